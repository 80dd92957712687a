"""A picture as the decoder leaves it, so that only what is looked at has to be put in colour."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels

_BT_601 = 0.299, 0.114
_RED_AND_BLUE_SHARES = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
"""Of the luma, by the codes of ITU-T H.273."""
_SMALL_FRAME_PX, _SPOT_PX = 640 * 480, 32 * 32
"""Converting all of a small frame, once, costs no more than a few windows of a fish's size."""


class Colours(NamedTuple):
    """What the planes' values mean."""

    matrix_code: int
    is_full_range: bool


@functools.cache
def _to_bgr(colours: Colours) -> Array:
    red, blue = _RED_AND_BLUE_SHARES.get(colours.matrix_code, _BT_601)
    green, to_blue, to_red = 1 - red - blue, 2 * (1 - blue), 2 * (1 - red)
    mix = [[1, to_blue, 0], [1, -blue * to_blue / green, -red * to_red / green], [1, 0, to_red]]
    black, steps = (0, (255, 255, 255)) if colours.is_full_range else (16, (219, 224, 224))
    gains = np.multiply(mix, np.divide(255, steps))
    return np.column_stack([gains, -gains @ (black, 128, 128)]).astype(np.float32)


class Planes:
    """8-bit YUV 4:2:0, whose windows read as BGR. Nothing that it gives may be drawn on."""

    def __init__(self, luma: Image, blue: Image, red: Image, colours: Colours) -> None:
        self.luma, self.chroma, self.colours = luma, (blue, red), colours
        self.shape: tuple[int, ...] = (*luma.shape, 3)
        self._whole: Image | None = None
        self._resized: Image | None = None

    def __getitem__(self, window: tuple[slice, slice]) -> Image:
        (top, bottom, _), (left, right, _) = map(slice.indices, window, self.shape)
        if bottom <= top or right <= left:
            return np.empty((max(bottom - top, 0), max(right - left, 0), 3), np.uint8)
        if self.luma.size <= _SMALL_FRAME_PX and (bottom - top) * (right - left) > _SPOT_PX:
            if self._whole is None:
                self._whole = self._joined(self.luma, *self.chroma)
            return self._whole[window]
        rows, columns = slice(top // 2, (bottom + 1) // 2), slice(left // 2, (right + 1) // 2)
        luma = self.luma[2 * rows.start : 2 * rows.stop, 2 * columns.start : 2 * columns.stop]
        blue, red = self.chroma
        even = self._joined(luma, blue[rows, columns], red[rows, columns])
        return even[top % 2 : bottom - 2 * rows.start, left % 2 : right - 2 * columns.start]

    def resized(self, resize: Callable[[Image, int, int], Image], width: int, height: int) -> Image:
        """The last result is kept."""
        if (kept := self._resized) is None or kept.shape[:2] != (height, width):
            halves = (resize(each, (width + 1) // 2, (height + 1) // 2) for each in self.chroma)
            kept = self._resized = self._joined(resize(self.luma, width, height), *halves)
        return kept

    def _joined(self, luma: Image, *chroma: Image) -> Image:
        (rows, columns), (code, is_full_range) = luma.shape, self.colours
        if not (rows % 2 or columns % 2 or is_full_range or code in _RED_AND_BLUE_SHARES):
            in_a_row = np.concatenate([luma, *chroma], axis=None)  # OpenCV knows only this kind
            return cv2.cvtColor(in_a_row.reshape(-1, columns), cv2.COLOR_YUV2BGR_I420)
        # Times 257, a byte is there twice. OpenCV's own doubling is ten times as slow.
        wide = (np.multiply(each, 257, dtype=np.uint16).view(np.uint8) for each in chroma)
        doubled = (each.repeat(2, axis=0)[:rows, :columns] for each in wide)
        planes = [np.ascontiguousarray(each) for each in (luma, *doubled)]
        return cv2.transform(cv2.merge(planes), _to_bgr(self.colours))


def for_grey(pixels: Pixels) -> Image:
    """For those who need only the brightness, and can take it from grey or from BGR."""
    return pixels.luma if isinstance(pixels, Planes) else pixels[:, :]
