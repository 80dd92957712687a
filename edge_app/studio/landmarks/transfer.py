"""Carry the landmarks of a few labelled fish over to many unlabelled ones of a like shape.

Each point is placed twice: by bending the examples' outlines onto the fish's, and by where the
fish looks as the examples do at that point. It is kept where the two agree.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Points
from edge_app.config.measure import MeasureSettings
from edge_app.geometry import Box, fit_similarity, transform_points
from edge_app.measure import gates
from edge_app.orient.outline import BASE, SNOUT, Outline
from edge_app.orient.outliner import Outliner
from edge_app.orient.view import warp
from edge_app.studio.landmarks.thin_plate import thin_plate_weights
from edge_app.studio.synth.paste import Cutout

Features = Callable[[Image], Array]

_SIZE_PX = 336, 196
_ENDS_PX = np.array([[42.0, 102], [250, 102]])
_LENGTH_PX = float(_ENDS_PX[1, 0] - _ENDS_PX[0, 0])
_STATIONS = np.array([0.07, 0.18, 0.32, 0.5, 0.66, 0.8, 0.92])
_STIFFNESS = 3000.0
_MIN_LENGTH_PX, _MIN_SIDE_ON, _MAX_ARCH = 75, 0.9, 0.07
_GATES = MeasureSettings(min_length_px=_MIN_LENGTH_PX)
_DEPTH_RANGE = 0.64, 1.1
"""Of the examples' own. One that is not quite side-on looks deeper than it is, never slimmer."""
_SEARCH_SD_SHARE, _LIKENESS_SD = 0.05, 0.03
_AGREEING_SHARE, _INNER_AGREEING_SHARE = 0.055, 0.1
_LOOK_WEIGHT, _INNER_LOOK_WEIGHT = 0.4, 0.8
_SHARED_WAYS = 3
_INNER_SHARE = 0.07
"""An outline says little of a point this far inside it, such as the eye, so its look leads."""
_MIN_AGREED_SHARE = 0.8
_FINE = 4


@dataclass(frozen=True, eq=False)
class Level:
    """A fish that faces left, at one size and place in its picture."""

    pixels: Image
    outline: Outline
    merit: float
    points: Points | None = None

    @classmethod
    def of(cls, image: Image, outline: Outline, points: Points | None = None) -> "Level":
        to_level = fit_similarity(
            outline.ends[[SNOUT, BASE]], _ENDS_PX, outline.pose.facing == "right"
        )
        merit = math.sqrt(min(outline.lengths_px["length"], _LENGTH_PX)) / outline.expected_error
        points = None if points is None else transform_points(to_level, points)
        return cls(warp(image, to_level, _SIZE_PX), outline.moved(to_level), merit, points)

    @property
    def mask(self) -> Image:
        corners = np.rint(8 * self.outline.polygon).astype(np.int32)
        return cv2.fillPoly(np.zeros(_SIZE_PX[::-1], np.uint8), [corners], (255,), shift=3)

    @property
    def anchors(self) -> Points:
        """Its ends, and its back and belly at fixed shares of its length."""
        columns = np.rint(_ENDS_PX[0, 0] + _STATIONS * _LENGTH_PX).astype(int)
        inside = self.mask[:, columns]
        rows = inside.argmax(axis=0), len(inside) - 1 - inside[::-1].argmax(axis=0)
        return np.vstack([self.outline.ends[:3], *(np.column_stack([columns, y]) for y in rows)])


def clearest(
    boxed: Iterable[tuple[Image, Box]], outliner: Outliner, examples: Sequence[Level], most: int
) -> list[Level]:
    """The large, whole, straight and side-on fish that are about as deep as the examples."""
    low, high = np.multiply(_DEPTH_RANGE, np.median([e.outline.depth_share for e in examples]))
    found: list[Level] = []
    for image, box in boxed:
        if box.diagonal < _MIN_LENGTH_PX / 0.8:
            continue
        outline, frame = outliner.find(image, box), Box.of_image(image)
        if (
            not gates.reject_outline(outline, box, frame, _GATES)
            and not gates.runs_out_of_frame(outline, box, frame)
            and outline.side_on > _MIN_SIDE_ON
            and outline.arch_share < _MAX_ARCH
            and abs(outline.pose.tilt_rad) < math.pi / 4
            and low < outline.depth_share < high
        ):
            found.append(Level.of(image, outline))
        if len(found) > 2 * most:
            found = sorted(found, key=lambda fish: -fish.merit)[:most]
    return sorted(found, key=lambda fish: -fish.merit)[:most]


def transferred(
    examples: Sequence[Level], fishes: Iterable[Level], ends: Sequence[int], features: Features
) -> Iterator[Cutout]:
    """The fish whose points are mostly agreed on; the other points are missing.

    `ends` are the points of the length, which the outline network places better than features.
    """
    shapes = [each.points for each in examples if each.points is not None]
    bends = [
        thin_plate_weights(each.anchors, points, _STIFFNESS)
        for each, points in zip(examples, shapes, strict=True)
    ]
    looks = np.nanmean(
        [_at(features(each.pixels), points) for each, points in zip(examples, shapes, strict=True)],
        axis=0,
    )
    looks /= np.linalg.norm(looks, axis=1, keepdims=True)
    is_inner = np.mean([_inward_px(each) for each in examples], axis=0) > _INNER_SHARE * _LENGTH_PX
    agreeing_px = np.where(is_inner, _INNER_AGREEING_SHARE, _AGREEING_SHARE) * _LENGTH_PX
    weights = np.where(is_inner, _INNER_LOOK_WEIGHT, _LOOK_WEIGHT)[:, None]
    weights[list(ends)] = 0
    kept, guesses, offsets = [], [], []
    for fish in fishes:
        by_outline = np.nanmedian(np.array(bends) @ fish.anchors, axis=0)
        offset = _best_places(features(fish.pixels) @ looks.T, by_outline) - by_outline
        is_agreed = np.linalg.norm(offset, axis=1) < agreeing_px
        if is_agreed.mean() >= _MIN_AGREED_SHARE and is_agreed[list(ends)].all():
            kept.append(fish)
            guesses.append(np.where(is_agreed[:, None], by_outline, np.nan))
            offsets.append(weights * offset * is_agreed[:, None])
    if not kept:
        return
    placed = np.array(guesses) + _shared_part(np.array(offsets))
    for number, (fish, points) in enumerate(zip(kept, placed, strict=True)):
        # Every other fish keeps its surroundings, as an outline is never quite the true edge.
        mask = fish.mask
        alpha = np.full_like(mask, 255) if number % 2 else mask
        yield Cutout(np.dstack([fish.pixels, alpha]), Box(*cv2.boundingRect(mask)), points)


def _shared_part(offsets: Points) -> Points:
    """Only their mean and their main ways of varying. In haze, the rest is the features' noise."""
    flat = offsets.reshape(len(offsets), -1)
    mean = flat.mean(axis=0)
    ways = np.linalg.svd(flat - mean, full_matrices=False)[2][:_SHARED_WAYS]
    return np.asarray(mean + (flat - mean) @ ways.T @ ways).reshape(offsets.shape)


def _inward_px(fish: Level) -> list[float]:
    assert fish.points is not None
    polygon = fish.outline.polygon.astype(np.float32)
    return [
        cv2.pointPolygonTest(polygon, xy, True) if xy[0] == xy[0] else 0
        for xy in fish.points.tolist()
    ]


def _at(cells: Array, points: Points) -> Array:
    """The features at each point, between those of its four cells; NaN for a missing point."""
    places = (points + 0.5) * len(cells) / _SIZE_PX[1] - 0.5
    across, down = (
        np.maximum(1 - np.abs(np.arange(count) - places[:, axis, None]), 1e-9)
        for axis, count in enumerate(cells.shape[1::-1])
    )
    return np.asarray(np.einsum("pr,pc,rcf->pf", down, across, cells, optimize=True))


def _best_places(likeness: Array, guesses: Points) -> Points:
    """For each point, the middle of what is both like it and near its guess."""
    size = _SIZE_PX[0] // _FINE, _SIZE_PX[1] // _FINE
    planes = likeness.transpose(2, 0, 1).astype(np.float32)
    fine = np.array([cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in planes])
    places = (np.dstack(np.meshgrid(*map(np.arange, size))).reshape(-1, 2) + 0.5) * _FINE - 0.5
    far = np.square(places - guesses[:, None]).sum(axis=2) / (_SEARCH_SD_SHARE * _LENGTH_PX) ** 2
    logits = fine.reshape(len(guesses), -1) / _LIKENESS_SD - far / 2
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds @ places / odds.sum(axis=1, keepdims=True))
