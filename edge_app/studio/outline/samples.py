"""One training view of an example: turned, reshaped, perhaps moved to another place or cut."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image, Points
from edge_app.geometry import Box, similarity_matrix, transform_points
from edge_app.orient.outline import BACK, BASE, BELLY, LOWER_TIP, POINTS, SNOUT, UPPER_TIP
from edge_app.orient.view import (
    VIEW_CENTRE,
    VIEW_SIZE_PX,
    corners,
    view_input,
    view_of_box,
    view_of_fish,
    warp,
)
from edge_app.studio.outline import scenery
from edge_app.studio.outline.examples import Example
from edge_app.studio.outline.scenery import coin
from edge_app.studio.synth.backdrops import drawn_backdrop
from edge_app.studio.synth.camera import degrade
from edge_app.studio.synth.fields import log_uniform, pick
from edge_app.studio.synth.paste import Cutout, deform, paste

MASK_STRIDE_PX = 4
_LEVELLED_SHARE = 0.58
_GUESSED_BASE_SHARE = 0.3
"""Taught more often, a guess by proportion would win over the look of the tail's base."""
_NO_FRAME = Box(-1e3, -1e3, 2e3, 2e3)


@dataclass(frozen=True, eq=False)
class Sample:
    tensor: Array
    mask: Array
    points: Points
    """NaN where a point is not known, or is out of sight."""
    view: Array
    """Whether it is a fish, whole and side-on: 1, 0, or NaN for not known."""


class Sampler:
    def __init__(
        self, landmarked: Sequence[Example], outlined: Sequence[Example], painted: Sequence[Example]
    ) -> None:
        self._scenery = [each for each in outlined if not len(each.outline)]
        self._clear = [each for each in outlined if each.is_clear]
        pointed = [each for each in outlined if each.ends is not None]
        others = [each for each in outlined if each.ends is None and len(each.outline)]
        pools = (
            (landmarked, 0.2),
            (painted, 0.16),
            (self._clear, 0.27),
            (pointed, 0.48),
            (others, 0.13),
            (self._scenery, 0.03),
        )
        self._examples = [each for pool, _ in pools for each in pool]
        self._landmarked = set(landmarked)
        shares = []
        for pool, share in pools:
            sizes = np.clip([each.size_px for each in pool], 70, 220)
            shares.append(share * sizes / max(sizes.sum(), 1))
        self._bounds = np.cumsum(np.concatenate(shares))

    def __call__(self, rng: Generator) -> Sample:
        example = self._examples[np.searchsorted(self._bounds, rng.random() * self._bounds[-1])]
        if not len(example.outline):
            tensor = view_input(degrade(self._place(rng), rng, 1.5), corners(_NO_FRAME))
            nothing = np.full((len(POINTS), 2), np.nan)
            return Sample(tensor, _mask(example.outline), nothing, np.array([0, np.nan, np.nan]))
        is_salmon = example in self._landmarked
        is_painted = example.alpha is not None
        is_pasted = example.is_clear and rng.random() < (0.85 if is_salmon else 0.4)
        cutout = _cutout(example) if is_pasted or is_painted else None
        is_photo = bool(cutout) and rng.random() < (0.7 if is_painted else 0.25)
        outline, ends = example.outline, example.ends
        if cutout and (is_salmon or is_painted):
            cutout = deform(cutout, rng, 1 if is_salmon else 0.6)
            ends, outline = np.split(cutout.points, [len(POINTS)])
        depth = log_uniform(rng, 0.75, 1.7) if is_salmon else math.exp(rng.normal(0, 0.1))
        to_scene = _posed(outline, ends, depth, rng)
        body = transform_points(to_scene, outline)
        frame, is_whole = _frame(body, example, is_photo, rng)
        placed = None if ends is None else transform_points(to_scene, ends)
        from_scene = _loose_view(body, placed if is_whole else None, frame, rng)
        to_view = from_scene @ np.vstack([to_scene, (0, 0, 1)])

        shown = transform_points(to_view, outline)
        if cutout and is_photo:
            view = scenery.table(rng) if rng.random() < 0.55 else self._place(rng)
            scenery.lay(view, cutout, to_view, rng)
        elif cutout:
            view = self._behind(shown, rng)
            paste(view, cutout, to_view, rng, "as_filmed" if rng.random() < 0.5 else "relit")
        else:
            view = warp(example.pixels, to_view, VIEW_SIZE_PX)
        self._clutter(view, rng)
        open_part = edge = transform_points(from_scene, corners(frame))
        if example.is_whole and not is_whole and coin(rng):  # hidden, and cut only further out
            scenery.hide_beyond(view, open_part, self._place(rng), rng)
            grown = np.add(frame[2:], 2 * log_uniform(rng, 3, 60))
            edge = transform_points(from_scene, corners(Box.centred(*frame.centre, *grown)))
        harshness = 0.8 if (is_salmon or is_painted) and not is_photo else 0.35
        view = degrade(scenery.sharpened(view, rng), rng, 1.4, harshness)

        if not (example.is_whole or cutout):  # the piece ends where the real frame does
            open_part = edge = transform_points(to_view, corners(Box.of_image(example.pixels)))
        points = np.full((len(POINTS), 2), np.nan)
        if placed is not None:
            is_seen = ((placed > frame[:2]) & (placed < frame.sides[2:])).all(axis=1)
            points[is_seen] = transform_points(from_scene, placed)[is_seen]
            if _is_belly_up(transform_points(from_scene, placed)):
                points[[UPPER_TIP, LOWER_TIP, BACK, BELLY]] = points[
                    [LOWER_TIP, UPPER_TIP, BELLY, BACK]
                ]
        if not (is_salmon or is_painted) and rng.random() > _GUESSED_BASE_SHARE:
            points[BASE] = np.nan
        verdicts = np.array([1, is_whole, example.is_side_on if is_whole else None], float)
        mask = _mask(shown) * _mask(open_part)
        return Sample(view_input(view, edge), mask, points, verdicts)

    def _behind(self, fish: Points, rng: Generator) -> Image:
        luck = rng.random()
        if luck < 0.45:
            return scenery.wall(rng, fish)
        return scenery.board(rng) if luck < 0.7 else self._place(rng)

    def _place(self, rng: Generator) -> Image:
        if not self._scenery or rng.random() < 0.2:
            return drawn_backdrop(rng, *VIEW_SIZE_PX)
        pixels = pick(rng, self._scenery).pixels
        centre, scale = Box.of_image(pixels).centre, rng.uniform(0.85, 1.6)
        to_view = similarity_matrix(centre, VIEW_CENTRE, scale, rng.normal(0, 0.3), coin(rng))
        return warp(pixels, to_view, VIEW_SIZE_PX)

    def _clutter(self, view: Image, rng: Generator) -> None:
        """A neighbour at the view's edge, or blades of grass in front."""
        if self._clear and rng.random() < 0.08:
            other, angle = _cutout(pick(rng, self._clear)), rng.uniform(0, 2 * math.pi)
            x, y = np.add(VIEW_CENTRE, (120 * math.cos(angle), 52 * math.sin(angle)))
            scale = rng.uniform(70, 140) / other.box.diagonal
            matrix = similarity_matrix(other.box.centre, (x, y), scale, rng.normal(0, 0.2))
            paste(view, other, matrix, rng, "as_filmed")
        if rng.random() < 0.16:
            scenery.draw_grass(view, rng)


def _cutout(example: Example) -> Cutout:
    assert example.ends is not None
    if (alpha := example.alpha) is None:
        alpha = np.zeros(example.pixels.shape[:2], np.uint8)
        cv2.fillPoly(alpha, [np.rint(8 * example.outline).astype(np.int32)], (255,), shift=3)
    points = np.vstack([example.ends, example.outline])
    return Cutout(np.dstack([example.pixels, alpha]), Box(*cv2.boundingRect(alpha)), points)


def _posed(outline: Points, ends: Points | None, depth: float, rng: Generator) -> Array:
    """To a scene with the fish at its origin, about 100 px long and `depth` times as deep."""
    dx, dy = (1.0, 0.0) if ends is None else (ends[BASE] - ends[SNOUT]).tolist()
    own_rad, box = math.atan(dy / (dx or 1e-9)), Box.around(outline)
    level = similarity_matrix(box.centre, (0, 0), 100 / box.diagonal, -own_rad)
    level[1] *= -depth if rng.random() < 0.06 else depth
    level[0] += rng.normal(0, 0.04) * level[1]
    tilt_rad = rng.uniform(-1.6, 1.6) if rng.random() < 0.2 else rng.normal(own_rad / 2, 0.2)
    return np.asarray(similarity_matrix((0, 0), (0, 0), 1, tilt_rad, coin(rng))[:, :2] @ level)


def _frame(
    body: Points, example: Example, is_photo: bool, rng: Generator
) -> tuple[Box, bool | None]:
    """Now and then the frame comes close round the fish, or cuts off one of its ends."""
    box, luck = Box.around(body), rng.random()
    if not example.is_whole or luck > (0.6 if is_photo else 0.36):
        return _NO_FRAME, example.is_whole
    margins = np.where(
        rng.random(4) < (0.9 if is_photo else 0.6), 0.7 + 14 * rng.random(4) ** 2, 200
    )
    is_tall = int(box.h > box.w)
    margins[1 - is_tall :: 2] -= 0.04 * min(box[2:])  # a fin may touch the edge
    if is_cut := luck < 0.13:
        margins[2 * coin(rng) + is_tall] = -max(box[2:]) * log_uniform(rng, 0.04, 0.75)
    left, top, right, bottom = (box.sides + margins * (-1, -1, 1, 1)).tolist()
    return Box(left, top, right - left, bottom - top), not is_cut


def _loose_view(body: Points, ends: Points | None, frame: Box, rng: Generator) -> Array:
    """From a detector's kind of box, or from a first guess at the fish."""
    if ends is not None and rng.random() < _LEVELLED_SHARE:
        exact = view_of_fish(ends[SNOUT], ends[BASE], body)
        x, y = rng.normal(VIEW_CENTRE, (4, 2.5))
        scale, turn_rad = math.exp(rng.normal(0, 0.06)), rng.normal(0, 0.06)
        return np.asarray(
            similarity_matrix(VIEW_CENTRE, (x, y), scale, turn_rad) @ np.vstack([exact, (0, 0, 1)])
        )
    box, slack = Box.around(body), 2.5 if rng.random() < 0.15 else 1
    if rng.random() < 0.08:  # as when a whole photograph is looked at
        box = Box.centred(*box.centre, *(rng.uniform(1, (1.4, 2.2)) * box[2:]))
    centre = box.centre + rng.normal(0, 0.04 * slack, 2) * box[2:]
    loose = Box.centred(*centre, *(np.exp(rng.normal(0, 0.07 * slack, 2)) * box[2:]))
    return view_of_box(loose.intersection(frame))


def _is_belly_up(points: Points) -> bool:
    return bool(points[BACK, 1] > points[BELLY, 1])


def _mask(outline: Points) -> Array:
    """The share of each of the mask's cells that lies inside."""
    width, height = VIEW_SIZE_PX
    mask = np.zeros((height, width), np.uint8)
    if len(outline):
        cv2.fillPoly(mask, [np.rint(8 * outline).astype(np.int32)], (255,), shift=3)
    size = width // MASK_STRIDE_PX, height // MASK_STRIDE_PX
    return cv2.resize(mask, size, interpolation=cv2.INTER_AREA) / np.float32(255)
