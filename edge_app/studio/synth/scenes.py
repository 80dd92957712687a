"""Whole scenes with known fish boxes, for the detector and the verifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image
from edge_app.detect.background import MOTION_PLANES
from edge_app.geometry import Box
from edge_app.studio.synth import clutter
from edge_app.studio.synth.backdrops import drawn_backdrop, patchwork
from edge_app.studio.synth.camera import at_night, degrade
from edge_app.studio.synth.fields import log_uniform, pick
from edge_app.studio.synth.frames import RealFrames, View
from edge_app.studio.synth.growth import draw_growth
from edge_app.studio.synth.history import motion_planes
from edge_app.studio.synth.paste import Cutout, Look, deform, paste, placement
from edge_app.studio.synth.snow import draw_snow
from edge_app.studio.synth.transplant import transplanted

_REAL_SHARE, _PATCHWORK_SHARE = 0.74, 0.16
_FILM_MOTION_SHARE, _STILL_MOTION_SHARE, _DRAWN_MOTION_SHARE = 0.75, 0.12, 0.5
_HOLDING_SHARE, _TRANSPLANTED_SHARE = 0.25, 0.35
_SNOW_SHARE = 0.3
_PIXELS_PER_PASTED_FISH = 18_000
_MAX_ENLARGEMENT = 2.2
"""Small crops blown up far would teach that fish are blurred."""
_DETAILED_PX, _BEHIND_GRASS_PX = 150, 70
_MIN_VISIBLE_SHARE, _MIN_VISIBLE_SHARE_IF_DETAILED = 0.55, 0.17
_MAX_HIDDEN_SHARE = 0.5
_CLEAR_DETAIL_LEVELS = 16.0


class _Least(NamedTuple):
    """A fish that is shorter, or changes its box less, cannot be told, and would teach guessing."""

    length_px: float
    change_levels: float


_MOVING, _STILL, _HOLDING = _Least(18, 3), _Least(28, 6), _Least(48, 7)


@dataclass(frozen=True, eq=False)
class Scene:
    image: Image
    motion: Array
    """The detector's planes, at half the size. They are zero for a still."""
    fish: list[Box]
    clutter: list[Box]

    def transposed(self) -> "Scene":
        fish, things = (
            [Box(y, x, h, w) for x, y, w, h in each] for each in (self.fish, self.clutter)
        )
        return Scene(cv2.transpose(self.image), cv2.transpose(self.motion), fish, things)

    def mirrored(self) -> "Scene":
        width = self.image.shape[1]
        fish, things = (
            [Box(width - x - w, y, w, h) for x, y, w, h in each]
            for each in (self.fish, self.clutter)
        )
        return Scene(cv2.flip(self.image, 1), cv2.flip(self.motion, 1), fish, things)


@dataclass(frozen=True)
class SceneMaker:
    frames: RealFrames
    cutout_sets: Sequence[Sequence[Cutout]]
    """Each set is drawn from equally often, whatever its size."""

    def make(self, rng: Generator, width: int, height: int) -> Scene:
        kind = rng.random() if self.cutout_sets else 0.0
        is_real, is_bare = kind < _REAL_SHARE, kind >= _REAL_SHARE + _PATCHWORK_SHARE
        crowding = width * height / _PIXELS_PER_PASTED_FISH if self.cutout_sets else 0.0
        if is_real:
            view = self.frames.crop(rng, width, height)
            crowding *= rng.choice([0, 0, 0.3]) if view.fish else 0.6
            motion_share = _FILM_MOTION_SHARE if view.usual else _STILL_MOTION_SHARE
        elif is_bare:
            view, motion_share = View(drawn_backdrop(rng, width, height), []), _DRAWN_MOTION_SHARE
            crowding *= 0.45
        else:
            view = View(patchwork(lambda: self.frames.turned(rng, width, height), rng), [])
            motion_share = _DRAWN_MOTION_SHARE
        has_motion = rng.random() < motion_share
        if view.usual and has_motion and rng.random() < _TRANSPLANTED_SHARE:
            view = transplanted(view, view.usual, self._scenery(rng, width, height), rng)
        image, fish, things = view.image.copy(), list(view.fish), []
        if not fish:
            things += add_clutter(image, self.frames, rng, 1.0 if is_bare else 0.15)
            things += self._grow(image, rng, 0.3 if is_bare or is_real else 0.4 * crowding)
        if rng.random() < (0.6 if is_bare else 0.2 if has_motion else 0.08):
            clutter.draw_stains(image, rng)
        count, large_share = rng.poisson(crowding), 0.6 if is_bare else 0.15
        for _ in range(holding := rng.binomial(count, _HOLDING_SHARE) if has_motion else 0):
            self._add_fish(image, fish, rng, rng.random() < large_share + 0.2, _HOLDING)
        past = image.copy()
        if has_motion and self.cutout_sets and rng.random() < 0.25:  # a fish that has since left
            self._add_fish(past, list(fish), rng, rng.random() < large_share, _MOVING)
        for _ in range(count - holding):
            least = _MOVING if has_motion else _STILL
            self._add_fish(image, fish, rng, rng.random() < large_share, least)
        small_fish = sum(box.diagonal < _BEHIND_GRASS_PX for box in fish)  # grass would hide them
        if has_grass := rng.random() < (0.0 if small_fish > 1 else 0.22 if fish else 0.06):
            clutter.draw_blades(image, rng)
        things += self._drift(image, rng, 1.0 if is_bare or (has_motion and not view.fish) else 0.3)
        if rng.random() < _SNOW_SHARE:
            draw_snow(image, rng)
        motion = np.zeros((height // 2, width // 2, MOTION_PLANES), np.int8)
        if has_motion:
            motion = motion_planes(view, past, image, has_grass, rng)
        return Scene(_filmed(image, rng, is_bare), motion, fish, things)

    def _scenery(self, rng: Generator, width: int, height: int) -> Image:
        """Most views without fish are of open water, which hides none."""
        image = max((self.frames.turned(rng, width, height) for _ in range(4)), key=_detail_levels)
        add_clutter(image, self.frames, rng, 0.15)
        self._grow(image, rng, 0.7)
        return image

    def _grow(self, image: Image, rng: Generator, amount: float) -> list[Box]:
        count = rng.poisson(amount)
        return [draw_growth(image, self.frames.turned(rng, 64, 48), rng) for _ in range(count)]

    def _drift(self, image: Image, rng: Generator, amount: float) -> list[Box]:
        """What moves and is no fish."""
        if rng.random() < 0.45 * amount:
            clutter.draw_specks(image, rng)
        if rng.random() < 0.15 * amount:
            clutter.draw_light(image, rng)
        if rng.random() < 0.1 * amount:
            clutter.draw_caption(image, rng)
        chances = (clutter.draw_weed, 0.35), (clutter.draw_tuft, 0.3), (clutter.draw_debris, 0.08)
        return [draw(image, rng) for draw, chance in chances if rng.random() < chance * amount]

    def _add_fish(
        self, image: Image, fish: list[Box], rng: Generator, is_large: bool, least: _Least
    ) -> None:
        """One fish, or now and then a school of its like."""
        height, width = image.shape[:2]
        candidates = [pick(rng, pick(rng, self.cutout_sets)) for _ in range(3 if is_large else 1)]
        cutout = max(candidates, key=lambda candidate: candidate.box.diagonal)
        is_detailed = is_large and cutout.box.diagonal > _DETAILED_PX
        if _MAX_ENLARGEMENT * cutout.box.diagonal < 1.5 * least.length_px:
            return
        longest_px = min(1.2 * width if is_large else 160, _MAX_ENLARGEMENT * cutout.box.diagonal)
        shortest_px = 0.35 * longest_px if is_large else least.length_px
        length_px = log_uniform(rng, shortest_px, max(longest_px, shortest_px + 1))
        cutout, look, turn_rad = _posed(cutout.resized(length_px / cutout.box.diagonal), rng)
        centre = rng.uniform(-0.02, 1.02) * width, rng.uniform(0.04, 0.96) * height
        mirror, scale = rng.random() < 0.5, 1.0
        least_share = _MIN_VISIBLE_SHARE_IF_DETAILED if is_detailed else _MIN_VISIBLE_SHARE
        for _ in range(rng.integers(3, 9) if not is_large and rng.random() < 0.07 else 1):
            matrix, trial = placement(cutout, centre, scale, turn_rad, mirror), image.copy()
            box, visible_share = paste(trial, cutout, matrix, rng, look)
            hides = any(box.intersection(it).area > _MAX_HIDDEN_SHARE * it.area for it in fish)
            shows = cv2.norm(trial, image, cv2.NORM_L1) / 3 > least.change_levels * box.area
            if visible_share > least_share and box.area and shows and not hides:
                image[:] = trial
                # People leave a pixel or two around a fish.
                fish.append(Box.centred(*box.centre, box.w + 2, box.h + 2).clipped(width, height))
            centre = tuple(centre + rng.normal(0, 1, 2) * (0.8 * length_px, 0.5 * length_px))
            scale, turn_rad = rng.uniform(0.7, 1.1), turn_rad + rng.normal(0, 0.1)


def _posed(cutout: Cutout, rng: Generator) -> tuple[Cutout, Look, float]:
    """The fish as it might be seen, with its look and its turn in radians."""
    length_px = cutout.box.diagonal
    look: Look = "dark" if (chance := rng.random()) < 0.15 else "relit"
    look = "as_filmed" if chance > 0.45 else look
    turn_rad = rng.uniform(0, 7) if rng.random() < 0.2 else rng.normal(0, rng.choice([0.15, 0.45]))
    if rng.random() < 0.12 and cutout.box.w > 1.5 * cutout.box.h:  # from above: slim, and bent
        slim = cutout.squeezed(1, min(1.0, rng.uniform(0.16, 0.27) * cutout.box.w / cutout.box.h))
        room = round(0.1 * length_px)
        pixels = cv2.copyMakeBorder(slim.pixels, room, room, 0, 0, cv2.BORDER_REPLICATE)
        cutout = replace(slim, pixels=pixels, box=slim.box._replace(y=slim.box.y + room))
        return deform(cutout, rng, 2.2), "dark" if chance < 0.7 else look, rng.uniform(0, 7)
    cutout = deform(cutout, rng, 1.3)
    if rng.random() < 0.2:  # seen obliquely
        cutout = cutout.squeezed(rng.uniform(0.45, 0.9))
    if rng.random() < 0.25:  # swimming fast
        smear_px = 1 + 2 * int(length_px * rng.uniform(0.015, 0.045))
        pixels = cv2.blur(cutout.pixels, (smear_px, 1 + 2 * (smear_px // 5)))
        cutout = replace(cutout, pixels=pixels)
    return cutout, look, turn_rad


def _detail_levels(image: Image) -> float:
    return cv2.norm(image[4::4, ::4], image[:-4:4, ::4], cv2.NORM_L1) * 16 / image.size


def _filmed(image: Image, rng: Generator, is_bare: bool) -> Image:
    # A murky scene has little detail to spare.
    harshness = 0.6 if is_bare else 0.8 * min(_detail_levels(image) / _CLEAR_DETAIL_LEVELS, 1.0)
    return degrade(at_night(image, rng) if rng.random() < 0.05 else image, rng, 0.9, harshness)


def add_clutter(
    image: Image, frames: RealFrames | None, rng: Generator, amount: float
) -> list[Box]:
    """Draw walls, ropes, bolts, weed and debris; returns the boxes of the last two."""
    for draw, chance in (
        (clutter.draw_edge, 0.65),
        (clutter.draw_edge, 0.4),
        (clutter.draw_lines, 0.25),
        (clutter.draw_spots, 0.55),
    ):
        if rng.random() < chance * amount:
            draw(image, rng)
    boxes = [clutter.draw_weed(image, rng) for _ in range(rng.poisson(0.9 * amount))]
    boxes += [clutter.draw_tuft(image, rng) for _ in range(rng.poisson(1.0 * amount))]
    for _ in range(rng.poisson(0.6 * amount)):
        texture = frames.without_fish(rng, 96, 64) if frames and rng.random() < 0.6 else None
        boxes.append(clutter.draw_debris(image, rng, texture))
    return boxes
