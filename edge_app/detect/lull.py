"""While the picture stays as it was when the detector last saw nothing, no search is needed."""

import cv2

from edge_app.arrays import Image, Pixels
from edge_app.detect.background import strongest_spot
from edge_app.detect.tensors import shrink
from edge_app.io.planes import for_grey

_SHORTEST_S, _LONGEST_S = 1.0, 16.0
_MOST_GLIMPSE_SHARE = 1.4
"""Of the motion planes' size. Halving is so much cheaper that a glimpse is only about as large."""
_DEVIATIONS, _NOISE_LEVELS = 2, 2


class Lull:
    """It compares with the searched frame, not with the background, so that creeping adds up."""

    def __init__(self) -> None:
        self._searched: tuple[Image, Image] | None = None
        """A glimpse of that frame, and how far each of its pixels may stray."""
        self._until_s, self._length_s = 0.0, _SHORTEST_S

    def begin(self, pixels: Pixels, time_s: float, deviation: Image) -> None:
        """At a search of calm water. Each lull may last twice as long as the one before."""
        height, width = pixels.shape[:2]
        while width > _MOST_GLIMPSE_SHARE * deviation.shape[1] and min(height, width) > 1:
            height, width = height // 2, width // 2
        stray = cv2.convertScaleAbs(deviation, alpha=_DEVIATIONS)
        self._searched = _glimpse(pixels, width, height), cv2.resize(stray, (width, height))
        self._until_s = time_s + self._length_s
        self._length_s = min(2 * self._length_s, _LONGEST_S)

    def end(self) -> None:
        self._searched, self._length_s = None, _SHORTEST_S

    def lasts(self, pixels: Pixels, time_s: float) -> bool:
        if self._searched is None or time_s >= self._until_s:
            return False
        before, stray = self._searched
        change = cv2.absdiff(_glimpse(pixels, before.shape[1], len(before)), before)
        if strongest_spot(cv2.subtract(change, stray)) > _NOISE_LEVELS:
            self._searched = None
        return self._searched is not None


def _glimpse(pixels: Pixels, width: int, height: int) -> Image:
    small = shrink(for_grey(pixels), width, height)
    return small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
