"""The ends of a fish, read from its outline. These points are model-labelled.

A fish narrows to its peduncle and flares again. That tells head from tail, and an outline
without it, such as one that has lost the tail fin, gives no points.
"""

import math

import cv2
import numpy as np

from edge_app.arrays import Array, Points
from edge_app.geometry import similarity_matrix, transform_points

DEEPEST_SHARE = 0.4
"""Height is taken this far along the standard length."""
_LENGTH_PX, _SIDE_PX = 200, 240
_PEDUNCLE_COLUMNS = slice(int(0.64 * _LENGTH_PX), int(0.93 * _LENGTH_PX))
_MIN_FLARE, _MIN_FLARE_PX = 1.12, 4
_TIP_ANGLE_RAD = math.radians(35)
# No outline shows the base of the tail. In spiny-rayed fish it lies about this far from the
# peduncle to the fork, and at about this share of the fork length; the two guesses are averaged.
_BASE_BEYOND_PEDUNCLE, _STANDARD_PER_FORK = 0.454, 0.895
_MAX_BEYOND_PEDUNCLE = 0.1
"""Of the length before it, as on salmon. Both guesses fall too far back in a long or round fin."""


class Silhouette:
    """An outline laid level, with its top still up, and drawn at one size."""

    def __init__(self, outline: Points) -> None:
        moments = cv2.moments(outline.astype(np.float32))
        self.tilt_rad = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
        level = transform_points(similarity_matrix((0, 0), (0, 0), 1, -self.tilt_rad), outline)
        low, high = level.min(axis=0), level.max(axis=0)
        scale = (_LENGTH_PX - 1) / max(high[0] - low[0], 1)
        origin = -scale * low[0], _SIDE_PX / 2 - scale * (low[1] + high[1]) / 2
        self._to_level = similarity_matrix((0, 0), origin, scale, -self.tilt_rad)
        self._mask = np.zeros((_SIDE_PX, _LENGTH_PX), np.uint8)
        drawn = np.rint(8 * transform_points(self._to_level, outline)).astype(np.int32)
        cv2.fillPoly(self._mask, [drawn], (255,), shift=3)
        self.depth_share = float(np.count_nonzero(self._mask, axis=0).max() / _LENGTH_PX)

    @property
    def raggedness_rad(self) -> float:
        """How much its edge turns to and fro. Where a segmenting model is lost, that is a lot."""
        edge = _edge(self._mask) @ (1, 1j)
        steps = np.roll(edge, -6) - edge
        return float(np.abs(np.angle(np.roll(steps, -6) * steps.conj())).sum() / 6)

    def ends(self) -> Points | None:
        """The network's points, in the outline's own pixels."""
        masks = self._mask, np.ascontiguousarray(self._mask[:, ::-1])
        flares, necks = zip(*map(_peduncle, masks), strict=True)
        way = int(flares[1] > flares[0])
        if flares[way] < max(_MIN_FLARE_PX, 2.5 * flares[1 - way]):
            return None
        if (points := _ends(masks[way], necks[way])) is None:
            return None
        if way:
            points[:, 0] = _LENGTH_PX - 1 - points[:, 0]
        return transform_points(cv2.invertAffineTransform(self._to_level), points)


def _edge(mask: Array) -> Points:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return np.asarray(max(contours, key=len)[:, 0], float)


def _profile(mask: Array) -> tuple[Array, Array]:
    """The top and bottom of each column."""
    top = mask.argmax(axis=0)
    return top, np.where(mask.any(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0), top)


def _peduncle(mask: Array) -> tuple[float, Points]:
    """How much a tail on the right flares, and the middle of its narrowest part."""
    top, bottom = _profile(mask)
    depth = np.convolve(bottom - top, np.ones(5) / 5, "same")
    behind = np.maximum.accumulate(depth[::-1])[::-1]
    columns = np.arange(_LENGTH_PX)[_PEDUNCLE_COLUMNS]
    neck = columns[(behind - depth)[columns].argmax()]
    near = columns[(depth[columns] <= 1.1 * depth[neck]) & (np.abs(columns - neck) < 12)]
    is_tail = _MIN_FLARE * depth[neck] < behind[neck] and 5 < depth[neck] < 0.6 * depth.max()
    centre = np.array([near.mean(), (top + bottom)[near].mean() / 2])
    return float(is_tail * (behind - depth)[neck]), centre


def _farthest(points: Points, reach: Array) -> Points:
    """A blunt end has no one farthest point, so those that nearly are share it."""
    middle: Points = points[reach > reach.max() - 0.8].mean(axis=0)
    return middle


def _ends(mask: Array, neck: Points) -> Points | None:
    edge = _edge(mask)
    snout = _farthest(edge, np.linalg.norm(edge - neck, axis=1))
    edge = np.roll(edge, -int(edge[:, 0].argmin()), axis=0)
    fin = edge[edge[:, 0] > neck[0] + 2] - neck
    heading_rad = 0.7 * math.atan2(*fin.mean(axis=0)[::-1])
    upper, lower = (
        _farthest(fin, fin @ (math.cos(heading_rad + turn), math.sin(heading_rad + turn)))
        for turn in (-_TIP_ANGLE_RAD, _TIP_ANGLE_RAD)
    )
    short_px, long_px = sorted(np.linalg.norm([upper, lower], axis=1))
    span = lower - upper
    if short_px < 0.6 * long_px or not 18 < long_px < 75 or span[1] < 10:
        return None
    middle = (upper + lower) / 2
    # The edge starts at the snout, so the fin's rear edge is what lies between its tips.
    first, last = sorted(int(np.square(fin - tip).sum(axis=1).argmin()) for tip in (upper, lower))
    rear = fin[first:last]
    rear = rear[np.abs((rear - middle) @ span) < 0.2 * span @ span]
    if not len(rear):
        return None
    notch = (middle - rear) @ (span[1], -span[0]) / np.linalg.norm(span)
    fork = neck + (_farthest(rear, notch) if notch.max() > 3 else rear.mean(axis=0))
    by_ratio = 1 - (1 - _STANDARD_PER_FORK) * math.dist(snout, fork) / math.dist(neck, fork)
    most = min(_MAX_BEYOND_PEDUNCLE * math.dist(snout, neck) / math.dist(neck, fork), 0.64)
    base = neck + (fork - neck) * min(max((_BASE_BEYOND_PEDUNCLE + by_ratio) / 2, 0.18), most)
    return np.array([snout, base, fork, neck + upper, neck + lower, *_height(mask, snout, base)])


def _height(mask: Array, snout: Points, base: Points) -> Points:
    """The back and the belly. A parabola through the inner part of each edge passes under fins."""
    columns = np.rint(snout[0] + np.linspace(0.12, 0.75, 40) * (base[0] - snout[0])).astype(int)
    at = snout[0] + DEEPEST_SHARE * (base[0] - snout[0])
    found = []
    for edge, outward in zip(_profile(mask), (-1, 1), strict=True):
        weights = np.ones(len(columns))
        for _ in range(3):
            curve = np.polyfit(columns - at, edge[columns], 2, w=weights)
            beyond = outward * (edge[columns] - np.polyval(curve, columns - at))
            weights = np.where(beyond > 1.5, 0.2, 1.0)
        found.append((at, curve[-1]))
    return np.array(found)
