"""Whole scenes with known fish boxes, for the detector and the verifier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
from numpy.random import Generator

from edge_app.arrays import Image
from edge_app.geometry import Box
from edge_app.studio.synth import clutter
from edge_app.studio.synth.backdrops import RealFrames, drawn_backdrop, patchwork
from edge_app.studio.synth.camera import degrade
from edge_app.studio.synth.fields import log_uniform, pick
from edge_app.studio.synth.growth import draw_growth
from edge_app.studio.synth.paste import Cutout, deform, paste, placement

_REAL_SHARE, _PATCHWORK_SHARE = 0.53, 0.3
_PIXELS_PER_PASTED_FISH = 15_000
_MAX_ENLARGEMENT = 1.9
"""Small crops blown up far would teach that fish are blurred."""
_DETAILED_PX = 150
_MIN_VISIBLE_SHARE, _MIN_VISIBLE_SHARE_IF_DETAILED = 0.6, 0.17
_MAX_HIDDEN_SHARE = 0.4
_CLEAR_DETAIL_LEVELS = 16.0
_MIN_CHANGE_LEVELS = 5.0
"""A fish that changes its box less than this cannot be seen, and would teach guessing."""


@dataclass(frozen=True, eq=False)
class Scene:
    image: Image
    fish: list[Box]
    clutter: list[Box]


@dataclass(frozen=True)
class SceneMaker:
    frames: RealFrames
    cutout_sets: Sequence[Sequence[Cutout]]
    """Each set is drawn from equally often, whatever its size."""

    def make(self, rng: Generator, width: int, height: int) -> Scene:
        kind = rng.random() if self.cutout_sets else 0.0
        fish: list[Box] = []
        things: list[Box] = []
        crowding = width * height / _PIXELS_PER_PASTED_FISH
        if kind < _REAL_SHARE:
            image, fish = self.frames.crop(rng, width, height)
            crowding *= rng.choice([0, 0.4, 0.8])
            if not fish:
                things = self._grow(image, rng, 0.8) + add_clutter(image, self.frames, rng, 0.2)
        elif kind < _REAL_SHARE + _PATCHWORK_SHARE:
            image = patchwork(self.frames, rng, width, height)
            things = self._grow(image, rng, 0.7 * crowding)
            things += add_clutter(image, self.frames, rng, 0.2)
        else:
            image = drawn_backdrop(rng, width, height)
            things = add_clutter(image, self.frames, rng, 1.1) + self._grow(image, rng, 0.3)
            crowding *= 0.4
        is_bare = kind >= _REAL_SHARE + _PATCHWORK_SHARE
        for _ in range(rng.poisson(crowding) if self.cutout_sets else 0):
            self._add_fish(image, fish, rng, is_large=rng.random() < (0.6 if is_bare else 0.12))
        if rng.random() < 0.12:
            things.append(clutter.draw_weed(image, rng))
        if rng.random() < (0.5 if is_bare else 0.25):
            clutter.draw_specks(image, rng)
        if rng.random() < 0.06:
            clutter.draw_caption(image, rng)
        # A murky scene has little detail to spare.
        detail_levels = cv2.norm(image[4::4, ::4], image[:-4:4, ::4], cv2.NORM_L1) * 16 / image.size
        harshness = 0.6 if is_bare else min(detail_levels / _CLEAR_DETAIL_LEVELS, 1.0)
        return Scene(degrade(image, rng, 0.9, harshness), fish, things)

    def _grow(self, image: Image, rng: Generator, amount: float) -> list[Box]:
        if rng.random() < 0.25:
            clutter.draw_light(image, rng)
        count = rng.poisson(amount)
        return [draw_growth(image, self.frames.turned(rng, 64, 48), rng) for _ in range(count)]

    def _add_fish(self, image: Image, fish: list[Box], rng: Generator, is_large: bool) -> None:
        height, width = image.shape[:2]
        candidates = [pick(rng, pick(rng, self.cutout_sets)) for _ in range(3 if is_large else 1)]
        cutout = max(candidates, key=lambda candidate: candidate.box.diagonal)
        is_detailed = cutout.box.diagonal > _DETAILED_PX
        longest_px = min(1.2 * width if is_large else 160, _MAX_ENLARGEMENT * cutout.box.diagonal)
        length_px = log_uniform(rng, 0.35 * longest_px if is_large else 32, max(longest_px, 33))
        cutout = deform(cutout.resized(length_px / cutout.box.diagonal), rng, 1.3)
        if rng.random() < 0.25:  # seen obliquely
            cutout = cutout.shortened(rng.uniform(0.45, 0.9))
        if rng.random() < 0.25:  # swimming fast
            smear_px = 1 + 2 * int(length_px * rng.uniform(0.015, 0.045))
            cutout = replace(
                cutout, pixels=cv2.blur(cutout.pixels, (smear_px, 1 + 2 * (smear_px // 5)))
            )
        centre = rng.uniform(-0.02, 1.02) * width, rng.uniform(0.04, 0.96) * height
        turn_rad = rng.normal(0, rng.choice([0.12, 0.25, 0.6]))
        matrix = placement(cutout, centre, 1, turn_rad, rng.random() < 0.5)
        trial = image.copy()
        box, visible_share = paste(
            trial, cutout, matrix, rng, as_filmed=rng.random() < (0.35 if is_large else 0.6)
        )
        hides = any(box.intersection(other).area > _MAX_HIDDEN_SHARE * other.area for other in fish)
        shows = cv2.norm(trial, image, cv2.NORM_L1) / 3 > _MIN_CHANGE_LEVELS * box.area
        least = _MIN_VISIBLE_SHARE_IF_DETAILED if is_detailed and is_large else _MIN_VISIBLE_SHARE
        if visible_share > least and box.area and shows and not hides:
            image[:] = trial
            # People leave a pixel or two around a fish.
            fish.append(Box.centred(*box.centre, box.w + 3, box.h + 3).clipped(width, height))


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
    boxes += [clutter.draw_tuft(image, rng) for _ in range(rng.poisson(0.6 * amount))]
    for _ in range(rng.poisson(0.6 * amount)):
        texture = frames.without_fish(rng, 96, 64) if frames and rng.random() < 0.6 else None
        boxes.append(clutter.draw_debris(image, rng, texture))
    return boxes
