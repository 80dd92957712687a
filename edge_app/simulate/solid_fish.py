"""A simulated fish in space: the mean salmon with rounded flanks, beating its tail sideways."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Image
from edge_app.simulate.fish import SNOUT, TAIL_BASE, sprite

_HALF_WIDTH, _BEAT_SHARE, _BEATS_PER_S, _WAVE_RAD = 0.06, 0.05, 1.8, 6.0
_SWAYS_PER_S = 0.4
_ALONG = np.linspace(-0.3, 1.4, 35)
"""Places on the spine, in lengths from the snout."""
_TRACING_STEPS = 4


@functools.cache
def _flank() -> Array:
    """How far the skin stands off the middle plane at each pixel of the sprite, in lengths."""
    pixels, points = sprite()
    inward = cv2.distanceTransform((pixels[..., 3] > 127).astype(np.uint8), cv2.DIST_L2, 5)
    fin_x = points[TAIL_BASE, 0]
    taper = ((fin_x - np.arange(inward.shape[1])) / (0.3 * fin_x)).clip(0, 1)
    return np.asarray(_HALF_WIDTH * np.sin(inward / inward.max() * np.pi / 2) * taper, np.float32)


@functools.cache
def _skin(level: int) -> Image:
    return cv2.pyrDown(_skin(level - 1)) if level else sprite()[0]


@dataclass(frozen=True)
class SolidFish:
    """In the left camera's axes."""

    length_mm: float
    """Standard length, along the spine."""
    passing_s: float
    passing_mm: tuple[float, float, float]
    """Where its middle is at `passing_s`."""
    velocity_mm_per_s: tuple[float, float, float]
    yaw_rad: float = 0.0
    """Where it heads: 0 is to the right, a quarter turn is away, half a turn is to the left."""
    pitch_rad: float = 0.0
    sway_rad: float = 0.0
    """How far it swings to either side of `yaw_rad` as it goes."""
    curl_rad: float = 0.0
    """A sideways bend: the angle between its head and its tail."""
    depth_factor: float = 1.0

    def middle_mm(self, time_s: float) -> Array:
        moved_mm = np.multiply(self.velocity_mm_per_s, time_s - self.passing_s)
        return np.asarray(moved_mm + self.passing_mm)

    def landmarks_mm(self, time_s: float) -> Array:
        points, (back, aside) = sprite()[1], self._spine(time_s)
        along, down = ((points - points[SNOUT]) / self._sprite_length_px).T
        own = [np.interp(along, _ALONG, back), down * self.depth_factor]
        own.append(np.interp(along, _ALONG, aside))
        return np.asarray(
            self.middle_mm(time_s) + self.length_mm * (np.transpose(own) @ self._axes(time_s))
        )

    def trace(self, time_s: float, eye_mm: Array, rays: Array) -> Array:
        """The pixel of the sprite that each ray (rows, columns, 3) from `eye_mm` meets."""
        axes, (back, aside) = self._axes(time_s), self._spine(time_s)
        eye = axes @ (eye_mm - self.middle_mm(time_s)) / self.length_mm
        ways: Array = cv2.transform(rays, axes)
        ways = ways / ways[..., 2:]
        snout_px, size_px = sprite()[1][SNOUT], self._sprite_length_px
        offset = np.zeros(rays.shape[:2])
        for _ in range(_TRACING_STEPS):
            along = np.interp(eye[0] + ways[..., 0] * (offset - eye[2]), back, _ALONG)
            down = (eye[1] + ways[..., 1] * (offset - eye[2])) / self.depth_factor
            source = (np.dstack([along, down]) * size_px + snout_px).astype(np.float32)
            flank = cv2.remap(_flank(), source[..., 0], source[..., 1], cv2.INTER_LINEAR)
            offset = np.interp(along, _ALONG, aside) + math.copysign(1, eye[2]) * flank
        return np.asarray(source)

    def skin(self, source_px: Array, length_px: float) -> Image:
        """BGRA at those pixels of the sprite, for a fish that appears `length_px` long."""
        level = max(round(math.log2(self._sprite_length_px / length_px) - 0.1), 0)
        x, y = cv2.split(source_px / 2**level)
        return cv2.remap(_skin(level), x, y, cv2.INTER_LINEAR)

    @property
    def _sprite_length_px(self) -> float:
        return math.dist(*sprite()[1][[SNOUT, TAIL_BASE]])

    def _axes(self, time_s: float) -> Array:
        """Its own: towards the tail, down, and aside."""
        swing = math.sin(2 * math.pi * _SWAYS_PER_S * (time_s - self.passing_s) + self.length_mm)
        yaw_rad = self.yaw_rad + self.sway_rad * swing
        level, plumb = np.array([math.cos(yaw_rad), 0, math.sin(yaw_rad)]), np.array([0, 1.0, 0])
        cos, sin = math.cos(self.pitch_rad), math.sin(self.pitch_rad)
        aside = [level[2], 0, -level[0]]
        return np.array([sin * plumb - cos * level, cos * plumb + sin * level, aside])

    def _spine(self, time_s: float) -> tuple[Array, Array]:
        """Bending keeps its length, so that its ends come closer."""
        phase = 2 * math.pi * _BEATS_PER_S * (time_s - self.passing_s) - _WAVE_RAD * _ALONG
        beat = _BEAT_SHARE * _ALONG.clip(0, 1.2) ** 2 * np.sin(phase)
        step, between = _ALONG[1] - _ALONG[0], (_ALONG[1:] + _ALONG[:-1]) / 2
        angles = np.diff(beat) / step + self.curl_rad * (between.clip(0, 1) - 0.5)
        spine = np.concatenate([[0], np.cumsum(step * np.exp(1j * angles))])
        spine -= np.interp(0.5, _ALONG, spine)
        return spine.real, spine.imag
