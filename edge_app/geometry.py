"""Boxes and plane transforms."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from edge_app.arrays import Array, Pixels, Points

_EDGE_SHARE = 0.015


class Box(NamedTuple):
    """Top-left corner and size, in pixels."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def centred(cls, centre_x: float, centre_y: float, w: float, h: float) -> Box:
        return cls(centre_x - w / 2, centre_y - h / 2, w, h)

    @classmethod
    def of_image(cls, image: Pixels) -> Box:
        return cls(0, 0, image.shape[1], image.shape[0])

    @classmethod
    def around(cls, points: Points) -> Box:
        """The smallest box that holds the points; missing (NaN) ones are ignored."""
        (x, y), (right, bottom) = np.fmin.reduce(points).tolist(), np.fmax.reduce(points).tolist()
        return cls(x, y, right - x, bottom - y)

    @classmethod
    def holding(cls, xs: list[float], ys: list[float]) -> Box:
        """The same of plain numbers, none missing. It sorts them, which beats `min` and `max`."""
        xs.sort()
        ys.sort()
        return cls(xs[0], ys[0], xs[-1] - xs[0], ys[-1] - ys[0])

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def sides(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x + self.w, self.y + self.h

    @property
    def area(self) -> float:
        return self.w * self.h

    @property
    def diagonal(self) -> float:
        return math.hypot(self.w, self.h)

    def scaled(self, factor: float) -> Box:
        x, y, w, h = self
        return Box(x + w / 2 - w * factor / 2, y + h / 2 - h * factor / 2, w * factor, h * factor)

    def intersection(self, other: Box) -> Box:
        (x, y, w, h), (other_x, other_y, other_w, other_h) = self, other
        # Without `min` and `max`, whose calls would double the time of this most used function.
        left, top = other_x if other_x > x else x, other_y if other_y > y else y
        w = (other_x + other_w if other_x + other_w < x + w else x + w) - left
        h = (other_y + other_h if other_y + other_h < y + h else y + h) - top
        return Box(left, top, 0.0 if w < 0 else w, 0.0 if h < 0 else h)

    def clipped(self, width_px: float, height_px: float) -> Box:
        return self.intersection(Box(0.0, 0.0, width_px, height_px))

    def free_sides(
        self, frame: Box, frame_share: float = _EDGE_SHARE, own_share: float = 0.0
    ) -> list[bool]:
        """Which of left, top, right and bottom are clear of the frame's edge.

        The margin is a share of the frame's diagonal or of this box's, whichever is more.
        """
        (x, y, w, h), (_, _, width, height) = self, frame
        gap_px = frame_share * math.hypot(width, height)
        if own_share and (own_px := own_share * math.hypot(w, h)) > gap_px:
            gap_px = own_px
        right, bottom = width - gap_px, height - gap_px
        return [
            gap_px < x < right,
            gap_px < y < bottom,
            gap_px < x + w < right,
            gap_px < y + h < bottom,
        ]

    def touches_edge(
        self, frame: Box, frame_share: float = _EDGE_SHARE, own_share: float = 0.0
    ) -> bool:
        return not all(self.free_sides(frame, frame_share, own_share))

    def iou(self, other: Box) -> float:
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0


def as_complex(points: Points) -> Array:
    """Each as x + iy, usually without a copy."""
    return np.ascontiguousarray(points, float).view(complex)[:, 0]


def transform_points(matrix: Array, points: Points) -> Points:
    """Apply a 2x3 affine matrix."""
    moved: Points = points @ matrix[:, :2].T + matrix[:, 2]
    return moved


def similarity_matrix(
    source: tuple[float, float],
    target: tuple[float, float],
    scale: float,
    turn_rad: float = 0.0,
    mirror: bool = False,
) -> Array:
    """Mirror left to right, turn clockwise on screen and scale, taking `source` to `target`."""
    cos, sin = scale * math.cos(turn_rad), scale * math.sin(turn_rad)
    flip = -1.0 if mirror else 1.0
    x, y = source
    return np.array(
        [
            [cos * flip, -sin, target[0] - cos * flip * x + sin * y],
            [sin * flip, cos, target[1] - sin * flip * x - cos * y],
        ]
    )


def fit_similarity(source: Points, target: Points, mirror: bool = False) -> Array:
    """The least-squares similarity from `source` to `target`, as a 2x3 matrix."""
    flip = -1.0 if mirror else 1.0
    origin, goal = as_complex(source), as_complex(target)
    origin = -origin.conj() if mirror else origin
    origin_centre, goal_centre = (sum(each.tolist()) / len(each) for each in (origin, goal))
    origin = origin - origin_centre
    ratio = complex(np.vdot(origin, goal)) / max(float(np.vdot(origin, origin).real), 1e-12)
    shift = goal_centre - ratio * origin_centre
    return np.array(
        [[flip * ratio.real, -ratio.imag, shift.real], [flip * ratio.imag, ratio.real, shift.imag]]
    )
