"""From a box, or from a fish's last outline, to its outline and ends in this frame."""

import math
from dataclasses import replace

import cv2
import numpy as np

from edge_app.arrays import Array, Pixels
from edge_app.detect.litert import Network
from edge_app.detect.tensors import STRIDE_PX
from edge_app.geometry import Box, as_complex
from edge_app.orient.outline import BACK, BASE, FORK, LOWER_TIP, POINTS, SNOUT, UPPER_TIP, Outline
from edge_app.orient.view import VIEW_SIZE_PX, look_at, view_of_box, view_of_fish

OFFSET_UNIT_PX = 8.0
CELL_CENTRES_PX = np.dstack(
    np.meshgrid(*(np.arange((STRIDE_PX - 1) / 2, side, STRIDE_PX) for side in VIEW_SIZE_PX))
)
_CELLS: list[complex] = as_complex(CELL_CENTRES_PX.reshape(-1, 2)).tolist()
_PLACES = np.array([(cell.real, cell.imag, 1) for cell in _CELLS], np.float32)
_ROWS = len(CELL_CENTRES_PX)
_SUBCELLS = (
    np.arange(4 * len(_CELLS)).reshape(_ROWS, -1, 2, 2).swapaxes(1, 2).reshape(2 * _ROWS, -1)
)
"""Where each pixel of the mask is in its output, which has two by two of them to a cell."""
_APART_PX = np.abs(np.subtract.outer(_CELLS, _CELLS))
_IS_NEAR = (_APART_PX < 1.5 * STRIDE_PX).astype(np.float32)
_MIN_LENGTH_PX = 40
_STRAY_PX = 6.0
"""The miss to expect of the share of a point's heat that lies far from its peak."""
_SETTLED_SHARE = 0.06
_MASK_SHORTFALL = -0.003, 0.014
"""By this share of the length, a mask tends to stop short of the snout and of the tail's tip."""
_MIN_MASK_SHARE = 0.55
"""Ends that lie far beyond the mask may be one fish's head and another's tail."""
_FIN = [FORK, UPPER_TIP, LOWER_TIP]
_MIN_FISH = 0.1
_POLYGON_TOLERANCE_PX = 0.9


class Outliner:
    """It keeps nothing between calls."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def find(self, image: Pixels, box: Box) -> Outline:
        """A first look finds the pose, and a second, levelled one measures."""
        first = self._look(image, view_of_box(box))
        return _joined(self.follow(image, first), first) if first.fish > _MIN_FISH else first

    def follow(self, image: Pixels, last: Outline, box: Box | None = None) -> Outline:
        """`last` is where the fish should be. A detector's `box` gives a second opinion."""
        seen = self._look(image, _view_of(last))
        if seen.fish > _MIN_FISH and not _agree(seen, last):
            seen = self._look(image, _view_of(seen))
        return _joined(seen, self._look(image, view_of_box(box))) if box else seen

    def _look(self, image: Pixels, to_view: Array) -> Outline:
        """So few points are quicker as Python's complex numbers than as arrays."""
        mask, heat, offset, spread, view = self.network.run(look_at(image, to_view))
        ends, misses_px = _points(heat, offset, spread)
        error = sum(misses_px[:BACK]) / BACK / max(abs(ends[SNOUT] - ends[BASE]), 1)
        polygon = _polygon(mask, ends)
        is_torn = _meet(ends, polygon) < _MIN_MASK_SHARE
        (cos, _, x), (sin, _, y) = to_view.tolist()
        origin, scale = complex(x, y), 1 / complex(cos, sin)
        points = np.array([(each - origin) * scale for each in ends + polygon])
        points = points.view(float).reshape(-1, 2)
        fish, whole, side_on = [1 / (1 + math.exp(-logit)) for logit in view.tolist()[0][0]]
        verdicts = fish, 0.0 if is_torn else whole, side_on
        return Outline(points[: len(POINTS)], points[len(POINTS) :], min(error, 1.0), *verdicts)


def _agree(one: Outline, other: Outline) -> bool:
    ways = [one.places[end] - other.places[end] for end in range(BACK)]
    apart_px = max([max(abs(way.real), abs(way.imag)) for way in ways])
    return apart_px < _SETTLED_SHARE * one.lengths_px["total_length"]


def _joined(seen: Outline, other: Outline) -> Outline:
    """Two looks err differently, so the mean of their ends is better than either."""
    if not _agree(seen, other):
        return seen
    share = seen.expected_error**2 / (seen.expected_error**2 + other.expected_error**2)
    return replace(seen, ends=seen.ends + share * (other.ends - seen.ends))


def _meet(ends: list[complex], polygon: list[complex]) -> float:
    """So do the points and the mask: the snout and the tail fin go half way to the mask's ends.

    Gives the share of the length that the mask spans.
    """
    snout = ends[SNOUT]
    span = max([ends[end] - snout for end in _FIN], key=abs) or 1
    reach = [((corner - snout) / span).real for corner in polygon]
    gaps = min(reach), max(reach) - 1
    for gap, shortfall, moved in zip(gaps, _MASK_SHORTFALL, ([SNOUT], _FIN), strict=True):
        for end in moved if abs(gap + shortfall) < _SETTLED_SHARE else ():
            ends[end] += (gap + shortfall) / 2 * span
    return 1 + gaps[1] - gaps[0]


def _view_of(outline: Outline) -> Array:
    ends = outline.ends
    return view_of_fish(ends[SNOUT], ends[BASE], np.concatenate([ends, outline.polygon]))


def _points(heat: Array, offset: Array, spread: Array) -> tuple[list[complex], list[float]]:
    """Each point in the view, by the vote of the cells round its peak, and its likely miss."""
    odds = np.exp(heat.reshape(len(_CELLS), -1).T, order="C")
    peaks = odds.argmax(axis=1).tolist()
    snout = _CELLS[peaks[SNOUT]]
    if min([abs(_CELLS[peak] - snout) for peak in peaks[1:BACK]]) < _MIN_LENGTH_PX:
        # Either end may be the head, but not both.
        is_far = _APART_PX[peaks[SNOUT]] >= _MIN_LENGTH_PX
        peaks[1:BACK] = (odds[1:BACK] * is_far).argmax(axis=1).tolist()
    votes = odds * _IS_NEAR.take(peaks, axis=0)
    ways = votes.dot(offset.reshape(len(_CELLS), -1)).tolist()
    spreads = votes.dot(spread.reshape(len(_CELLS), -1)).tolist()
    sums = zip(votes.dot(_PLACES).tolist(), odds.dot(_PLACES).tolist(), strict=True)
    points, misses_px = [], []
    for n, ((x, y, near), (_, _, total)) in enumerate(sums):
        points.append(
            (complex(x, y) + OFFSET_UNIT_PX * complex(*ways[n][2 * n : 2 * n + 2])) / near
        )
        misses_px.append(math.exp(spreads[n][n] / near) + _STRAY_PX * (1 - near / total) ** 2)
    return points, misses_px


def _polygon(mask: Array, ends: list[complex]) -> list[complex]:
    """The edge of the mask's largest part or, if the mask is empty, the hull of the ends."""
    inside = cv2.resize(mask.take(_SUBCELLS), VIEW_SIZE_PX) > 0
    parts = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    area, largest = max(
        [(cv2.contourArea(part), n) for n, part in enumerate(parts)], default=(0, 0)
    )
    if area < _MIN_LENGTH_PX:
        corners = cv2.convexHull(np.array([(end.real, end.imag) for end in ends], np.float32))
    else:
        corners = cv2.approxPolyDP(parts[largest], _POLYGON_TOLERANCE_PX, True)
    return [complex(x, y) for ((x, y),) in corners.tolist()]
