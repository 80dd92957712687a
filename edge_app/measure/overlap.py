"""Which fish of a frame are overlapped by another. Nothing says which is in front, so both are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Points
from edge_app.geometry import Box

_MIN_SIZE_SHARE = 0.4
"""A much smaller fish is behind, or hides little."""
_SAME_BODY_SHARE = 0.8
_FIN_SHARE = 0.02
"""Of its length, a fish reaches this far beyond its landmarks."""


@dataclass(frozen=True, eq=False)
class Body:
    box: Box
    landmarks: Points | None = None
    ends: Sequence[int] = ()
    """Which landmarks the length runs between."""
    can_hide: bool = True


def overlapped(bodies: Sequence[Body], max_share: float) -> list[bool]:
    """More than `max_share` of a fish is covered, or its snout or tail is."""
    if len(bodies) < 2 or max_share >= 1:
        return [False] * len(bodies)
    boxes = np.array([body.box for body in bodies])
    starts_before = (boxes[:, None, :2] < boxes[:, :2] + boxes[:, 2:]).all(axis=2)
    meets = starts_before & starts_before.T & ~np.eye(len(bodies), dtype=bool)
    return [
        any(_hides(bodies[other], body, max_share) for other in np.flatnonzero(row).tolist())
        for body, row in zip(bodies, meets, strict=True)
    ]


def _hides(other: Body, body: Body, max_share: float) -> bool:
    if not other.can_hide or other.box.diagonal < _MIN_SIZE_SHARE * body.box.diagonal:
        return False
    shared = body.box.intersection(other.box).area
    if body.landmarks is None:
        return shared > max_share * body.box.area
    if other.landmarks is None:
        # A second box on the same fish, as on its head or round it and some weed.
        if shared > _SAME_BODY_SHARE * min(body.box.area, other.box.area):
            return False
        covered = _in_ellipse(body.landmarks, other.box)
    elif body.box.iou(other.box) > _SAME_BODY_SHARE:
        return False
    else:
        covered = _in_outline(body.landmarks, other.landmarks, other.ends)
    return bool(covered.mean() > max_share or covered[list(body.ends)].any())


def _in_ellipse(points: Points, box: Box) -> Array:
    inside: Array = np.square((points - box.centre) / np.maximum(box[2:], 1)).sum(axis=1) < 0.25
    return inside


def _in_outline(points: Points, landmarks: Points, ends: Sequence[int]) -> Array:
    head, tail = landmarks[list(ends)]
    tail_fin = tail + 0.1 * (tail - head)
    hull = cv2.convexHull(np.vstack([landmarks, tail_fin]).astype(np.float32))
    inward_px = np.array([cv2.pointPolygonTest(hull, point, True) for point in points.tolist()])
    return inward_px > -_FIN_SHARE * math.dist(head, tail)
