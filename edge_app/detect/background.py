"""What a fixed camera usually sees, and how a frame differs from it."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Image

MOTION_PLANES = 2
SAMPLES = 11
"""The background is the median of this many pictures, so a fish must linger to become part."""
MIN_SAMPLES = 3
_LONGEST_INTERVAL_S = 3.0
_STALE_S = 600.0
_NOISE_FLOOR_LEVELS = 1.0
_STEPS_PER_DEVIATION = 8
_SIGNED, _UNSIGNED = (
    np.rint(32 * np.arcsinh(np.arange(256).astype(byte) / _STEPS_PER_DEVIATION / 2)).astype(np.int8)
    for byte in (np.int8, np.uint8)
)
_CELLS = (16, 9)
_SHIFT_WIDTH_PX = 160
_MIN_SHIFT_PX = 0.6
_CHANGED_DEVIATIONS = 5.0
_SUSPECT_RISE = 1.2
_SPOT_PX, _STIRRED = (5, 3), 36


@dataclass(frozen=True, eq=False)
class Usual:
    """The scene without its fish."""

    picture: Image
    deviation: Image
    """How far each pixel usually is from `picture`, in levels. It is large where weed waves."""

    @classmethod
    def of(cls, samples: Sequence[Image]) -> "Usual":
        cells = _coarse(samples[-1])
        lit = [_relit(sample, cells) for sample in samples]
        picture = _median(lit)
        deviation = _median([_largest(cv2.absdiff(sample, picture)) for sample in lit])
        # Blades of grass seldom return to the same pixel, so neighbours share their unrest.
        return cls(picture, cv2.blur(deviation, (5, 5)))

    def motion(self, image: Image, change: Image | None = None) -> Array:
        """int8 planes: the signed change of brightness, and the largest change of colour.

        Both are in the pixel's usual deviations, through asinh. `image` must be `relit`.
        """
        change = self.change(image) if change is None else change
        grey, steps = self._grey_and_steps
        # Flicker and compression stir the whole frame at once; that is no fish.
        usual_steps = float(_middle((change[::8, ::8] * steps[::8, ::8]).ravel()))
        share = _STEPS_PER_DEVIATION / max(usual_steps, _STEPS_PER_DEVIATION)
        brighter = cv2.subtract(_grey(image), grey, dtype=cv2.CV_16S)
        signed = cv2.multiply(brighter, steps, scale=share, dtype=cv2.CV_8S).view(np.uint8)
        unsigned = cv2.multiply(change, steps, scale=share, dtype=cv2.CV_8U)
        return cv2.merge([cv2.LUT(signed, _SIGNED), cv2.LUT(unsigned, _UNSIGNED)])

    def change(self, image: Image) -> Image:
        """The largest among the colours, in levels."""
        return _largest(cv2.absdiff(image, self.picture))

    def upsets(self, change: Image) -> Array:
        """Each cell's `change` in its usual deviations, from the least to the most."""
        return np.sort(_coarse(change) / self._cell_deviations, axis=None)

    @functools.cached_property
    def cells(self) -> Array:
        return _coarse(self.picture)

    @functools.cached_property
    def _cell_deviations(self) -> Array:
        return _coarse(self.deviation) + 2

    @functools.cached_property
    def _grey_and_steps(self) -> tuple[Image, Array]:
        deviation = self.deviation.astype(np.float32) + np.float32(_NOISE_FLOOR_LEVELS)
        return _grey(self.picture), np.float32(_STEPS_PER_DEVIATION) / deviation


class Background:
    """Learns one camera's `Usual` from the frames as they come, in fixed memory."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, Image]] = []
        self.usual: Usual | None = None
        self._steady_upset = 0.0
        """How much the scene differed when the camera was last shown to have stayed put."""

    def warm_up(self, ahead: Sequence[tuple[float, Image]]) -> None:
        """Start from a recording's coming frames, with their times, up to its camera's move."""

        def is_steady(sample: tuple[float, Image]) -> bool:
            first, image = ahead[0][1], sample[1]
            return image.shape == first.shape and not _has_shifted(relit(image, first), first)

        steady = list(itertools.takewhile(is_steady, ahead))
        if len(steady) >= MIN_SAMPLES:
            self._samples, self.usual = steady, Usual.of([image for _, image in steady])

    def motion(self, image: Image, time_s: float) -> Array | None:
        """None until the scene is learnt, which starts again when the camera moves."""
        if self.usual and (
            image.shape != self.usual.picture.shape or time_s - self._samples[-1][0] > _STALE_S
        ):
            self._samples, self.usual = [], None
        planes = None
        if usual := self.usual:
            lit = _relit(image, usual.cells)
            change = usual.change(lit)
            if self._has_moved(lit, usual, change, time_s):
                self._samples = []
            elif len(self._samples) >= MIN_SAMPLES:
                planes = usual.motion(lit, change)
        if self._is_sample_due(time_s):
            self._samples = [*self._samples[1 - SAMPLES :], (time_s, image)]
            self.usual = Usual.of([sample for _, sample in self._samples])
        return planes

    def _has_moved(self, image: Image, usual: Usual, change: Image, time_s: float) -> bool:
        """The full test is dear. It waits for a sample unless a fifth of the scene differs more."""
        upsets = usual.upsets(change)
        upset = float(upsets[-len(upsets) // 5])
        if upset <= _SUSPECT_RISE * self._steady_upset and not self._is_sample_due(time_s):
            return False
        self._steady_upset = upset
        return has_moved(image, usual)

    def _is_sample_due(self, time_s: float) -> bool:
        """Samples come quickly at first, and then ever more slowly."""
        if not self._samples:
            return True
        first_s, last_s = self._samples[0][0], self._samples[-1][0]
        return time_s - last_s >= min((last_s - first_s) / 5, _LONGEST_INTERVAL_S)


def is_stirred(motion: Array) -> bool:
    """Some spot of a small fish's size differs from the background by a few usual deviations."""
    return strongest_spot(cv2.extractChannel(motion.view(np.uint8), 1)) > _STIRRED


def strongest_spot(change: Image) -> int:
    """The largest mean over a small fish's area. Drifting specks do not count, however bright."""
    return int(cv2.blur(cv2.medianBlur(change, 3), _SPOT_PX).max())


def relit(image: Image, like: Image) -> Image:
    """Undo a change of exposure or white balance, by what most of the picture agrees on."""
    return _relit(image, _coarse(like))


def _relit(image: Image, cells: Array) -> Image:
    gains = _middle(((cells + 2) / (_coarse(image) + 2)).reshape(-1, 3))
    # OpenCV 4 has a way of its own for a diagonal matrix, which is eight times as slow.
    return cv2.transform(image, np.diag(gains) + 1e-6)


def has_moved(image: Image, usual: Usual) -> bool:
    """Most of the scene has shifted one way, or has changed altogether. No fish does either."""
    has_changed = _middle(usual.upsets(usual.change(image))) > _CHANGED_DEVIATIONS
    return bool(has_changed) or _has_shifted(image, usual.picture)


def _has_shifted(image: Image, earlier: Image) -> bool:
    size = _SHIFT_WIDTH_PX, max(8, _SHIFT_WIDTH_PX * image.shape[0] // max(image.shape[:2]))
    before, now = (
        cv2.resize(_grey(each), size, interpolation=cv2.INTER_AREA).astype(np.float32)
        for each in (earlier, image)
    )
    window = cv2.createHanningWindow(size, cv2.CV_32F)
    (x, y), _ = cv2.phaseCorrelate(*((each - each.mean()) * window for each in (before, now)))
    if not math.hypot(x, y) >= _MIN_SHIFT_PX:
        return False
    shifted = cv2.warpAffine(
        before, np.array([[1, 0, x], [0, 1, y]]), size, borderMode=cv2.BORDER_REPLICATE
    )
    if_still, if_moved = (_coarse(cv2.absdiff(now, each)) + 0.5 for each in (before, shifted))
    moved, still = np.mean(if_moved < 0.75 * if_still), np.mean(if_still < 0.75 * if_moved)
    return bool(moved > max(0.2, 3 * still))


def _middle(values: Array) -> Array:
    """The median along the first axis, without the overhead of NumPy's."""
    ranked = np.sort(values, axis=0)
    middle: Array = (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
    return middle


def _median(images: Sequence[Image]) -> Image:
    """By a partial selection sort of whole pictures, which is far faster than NumPy's."""
    rest = list(images)
    for _ in range(len(rest) // 2 + 1):
        least = rest.pop()
        for place, other in enumerate(rest):
            least, rest[place] = cv2.min(least, other), cv2.max(least, other)
    return least


def _largest(image: Image) -> Image:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def _grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _coarse(image: Array) -> Array:
    fine = cv2.resize(image, (4 * _CELLS[0], 4 * _CELLS[1])).astype(np.float32)
    return cv2.resize(fine, _CELLS, interpolation=cv2.INTER_AREA)
