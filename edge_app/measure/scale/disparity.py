"""The disparity over a whole fish, to a fraction of a pixel, by Lucas-Kanade alignment.

Landmarks placed in each view on their own differ by pixels, and a fish's skin is too plain to match
point by point. So one smooth surface is fitted to all its pixels, and read at the landmarks.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Points
from edge_app.measure.scale.windows import Windows

# The terms of a warp, in rectified pixels. The first five and the flank's bulge make the disparity.
MIDDLE, SLANT, ROLL, BOW, WAVE, BULGE, ROW, ROW_SLANT = range(8)
TERMS = 8
_MARGIN_PX = 6
_LIGHT_TERMS = 4
# What a fish's bow, wave and bulge are likely to be, as shares of its length.
_LIKELY, _LIKELY_SD = np.array([0, 0, 0.04]), np.array([0.05, 0.03, 0.03])
_PIXELS_PER_INDEPENDENT = 10
_MAX_STEPS, _SETTLED_PX = 10, 0.04
_OUTLIER_SDS = 3.0


@dataclass(frozen=True, eq=False)
class Alignment:
    warp: Array
    likeness: float
    """The correlation of the two views over the body."""


class Template:
    """A fish in the left view, at one scale."""

    def __init__(self, left: Windows, outline: Points, ends: Points, length_px: float) -> None:
        """All is rectified. The fish is shrunk, never enlarged, to about `length_px`."""
        (head, tail), points = ends, np.vstack([outline, ends])
        self._middle, self._half = (head + tail) / 2, complex(*(tail - head)) / 2
        self.length_px = max(float(np.hypot(*np.ptp(points, axis=0))), 1)
        self.scale = min(length_px / self.length_px, 1)
        self.corner_px = points.min(axis=0) - _MARGIN_PX / self.scale
        local = (points - self.corner_px) * self.scale
        width, height = (local.max(axis=0) + _MARGIN_PX + 1).astype(int).tolist()
        self.grey = left.cut(self.corner_px, (width, height), self.scale)
        self.mask = _body_mask((height, width), local[:-2], local[-2:])
        rows, columns = np.nonzero(self.mask)
        self._pixels = np.array([columns, rows], np.float32)
        depth = cv2.distanceTransform(self.mask, cv2.DIST_L2, 3)[rows, columns] - 2
        bulge = np.sqrt(depth.clip(min=0) / max(depth.max(), 1))
        self._terms = self._terms_at(self._pixels.T / self.scale + self.corner_px, bulge)
        dx, dy = (
            cv2.Sobel(self.grey, -1, *order, scale=1 / 8)[rows, columns] * self.scale
            for order in ((1, 0), (0, 1))
        )
        levels = self.grey[rows, columns]
        self._columns = np.vstack(
            [
                self._terms[:ROW] * dx,
                self._terms[ROW:] * dy,
                levels - levels.mean(),
                self._terms[:3],
            ]
        ).astype(np.float32)

    def shifts_px(self, warp: Array, points: Points) -> Points:
        """Left minus right, for points in the fish's middle plane."""
        terms = self._terms_at(points, np.zeros(len(points)))
        return np.column_stack([warp[:ROW] @ terms[:ROW], warp[ROW:] @ terms[ROW:]])

    def warp_for(self, disparity_px: float, row_px: float, stretch: float) -> Array:
        """For a right view that is `stretch` times as wide, about the template's centre."""
        centre_px = self.corner_px[0] + (self.grey.shape[1] - 1) / 2 / self.scale
        warp, slope = np.zeros(TERMS), 1 - stretch
        warp[[MIDDLE, ROW]] = disparity_px + slope * (self._middle[0] - centre_px), row_px
        warp[[SLANT, ROLL]] = slope * self._half.real, -slope * self._half.imag
        return warp

    def align(self, right: Windows, warp: Array, focal_px: float) -> Alignment | None:
        """Refine `warp`. The two cameras may differ in gain and shading."""
        height, width = self.grey.shape
        slack = np.array([width // 4, _MARGIN_PX])
        origin_px = warp[[MIDDLE, ROW]] + slack / self.scale
        size = (width + 2 * int(slack[0]), height + 2 * _MARGIN_PX)
        window = right.cut(self.corner_px - origin_px, size, self.scale)
        px_per_length = 2 * abs(self._half) * max(warp[MIDDLE], 1) / focal_px
        likely, likely_sd = _LIKELY * px_per_length, _LIKELY_SD * px_per_length
        columns, shape, warp = self._columns, slice(BOW, ROW), warp.copy()
        weights, variance = np.ones(columns.shape[1], np.float32), float(columns[TERMS].var())
        for _ in range(_MAX_STEPS):
            levels = self._sample(window, warp, origin_px)
            weighted = columns * weights
            normal, moments = (weighted @ columns.T).astype(float), weighted @ levels
            prior = np.full(TERMS + _LIGHT_TERMS, 1e-6)
            prior[shape] += _PIXELS_PER_INDEPENDENT * variance / likely_sd**2
            moments[shape] += prior[shape] * (likely - warp[shape])
            solution = np.linalg.solve(normal + np.diag(prior), moments)
            if (gain := solution[TERMS]) < 0.2:
                return None
            warp += (step := solution[:TERMS] / gain)
            misses = np.square(levels - solution.astype(np.float32) @ columns)
            variance = float(misses @ weights / weights.sum()) + 0.1
            weights = 1 / (1 + misses / (_OUTLIER_SDS * variance))  # water seen past the fish
            if np.abs(step[[MIDDLE, SLANT, ROW]]).max() * self.scale < _SETTLED_PX:
                break
        levels = self._sample(window, warp, origin_px)
        spread = float(levels.std() * columns[TERMS].std()) * len(levels)
        return Alignment(warp, float(levels @ columns[TERMS]) / spread) if spread else None

    def _sample(self, window: Array, warp: Array, origin_px: Array) -> Array:
        shifts = np.array([warp[:ROW] @ self._terms[:ROW], warp[ROW:] @ self._terms[ROW:]])
        x, y = (self._pixels + (origin_px[:, None] - shifts) * self.scale).astype(np.float32)
        levels = cv2.remap(
            window, x[None], y[None], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        return np.asarray(levels[0] - levels.mean())

    def _terms_at(self, points: Points, bulge: Array) -> Array:
        x, y = (points - self._middle).T
        places = (x + 1j * y) / self._half
        along, across, one = places.real, places.imag, np.ones(len(points))
        bow = 1 - along**2  # like the wave and the bulge, it leaves the two ends alone
        bulge = bulge * (1 - along).clip(0, 1)  # a fish thins from its middle to a flat tail
        return np.array([one, along, across, bow, along * bow, bulge, one, along])


def _body_mask(shape: tuple[int, int], outline: Points, ends: Points) -> Array:
    """With the outline, which is often the only texture there is."""
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], 1)
    head, tail = np.rint(ends).astype(int).tolist()
    cv2.line(mask, head, tail, 1, 3)  # a scheme may have no points but these
    return cv2.dilate(mask, np.ones((3, 3), np.uint8))
