"""Which fish of a frame are overlapped by another, by their outlines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edge_app.arrays import Array, Points
from edge_app.geometry import Box

_MIN_SIZE_SHARE = 0.4
"""A much smaller fish is behind, or hides little."""
_SAME_BODY_SHARE = 0.8
_TOUCHING_SHARE = 0.01
"""An outline may stop where a neighbour begins, so an end this near to one may be under it."""
_DRAWN_PX = 48
_CIRCLE = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)
_BOX_CORE_SHARE = 0.85


@dataclass(frozen=True, eq=False)
class Body:
    box: Box
    outline: Points | None = None
    ends: Sequence[complex] | None = None
    """The points that its length runs between, as x + iy."""
    can_hide: bool = True

    @cached_property
    def polygon(self) -> Array:
        """Without an outline, a fish is taken to be an ellipse in its box."""
        ellipse = self.box.centre + _CIRCLE * self.box[2:] * _BOX_CORE_SHARE / 2
        return np.asarray(ellipse if self.outline is None else self.outline, np.float32)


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
    if body.ends is None:
        return shared > max_share * body.box.area
    # A second box on the same fish, as on its head or round it and some weed.
    if other.outline is None and shared > _SAME_BODY_SHARE * min(body.box.area, other.box.area):
        return False
    if body.box.iou(other.box) > _SAME_BODY_SHARE:
        return False
    reach_px = _TOUCHING_SHARE * abs(body.ends[0] - body.ends[1])
    inward_px = (cv2.pointPolygonTest(other.polygon, (at.real, at.imag), True) for at in body.ends)
    if max(inward_px) > -reach_px:
        return True
    own, others = (_drawn(each, body.box) for each in (body, other))
    return bool(np.count_nonzero(own & others) > max_share * np.count_nonzero(own))


def _drawn(body: Body, window: Box) -> Array:
    corners = (body.polygon - window[:2]) * _DRAWN_PX / np.maximum(window[2:], 1)
    return cv2.fillPoly(
        np.zeros((_DRAWN_PX, _DRAWN_PX), np.uint8), [corners.astype(np.int32)], (1,)
    )
