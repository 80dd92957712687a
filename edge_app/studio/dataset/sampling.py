"""Choosing the frames, and the fish in them, that add something new."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from edge_app.arrays import Array, Image
from edge_app.capture.frame import Frame
from edge_app.detect.tensors import shrink
from edge_app.geometry import Box

_FRAME_THUMBNAIL_PX = (96, 54)
_NOISE_LEVELS = 6
"""A frame in which no cell of the thumbnail has changed by more than this is the same frame."""
_FISH_THUMBNAIL_PX = (16, 12)
_SAME_PLACE_IOU = 0.7
_SAME_LOOK_CORRELATION = 0.9
_FISH_REMEMBERED = 500
_TIME_SLACK_S = 1e-3


def sample_frames(frames: Iterable[Frame], every_s: float = 1.0) -> Iterator[Frame]:
    """The first frame of each period, unless nothing has changed since the last one given."""
    last_period, last_look = -math.inf, None
    for frame in frames:
        period = (frame.time_s + _TIME_SLACK_S) // every_s if every_s else frame.index
        if period == last_period:
            continue
        last_period, look = period, _thumbnail(frame.image, _FRAME_THUMBNAIL_PX)
        if last_look is None or cv2.norm(look, last_look, cv2.NORM_INF) > _NOISE_LEVELS:
            last_look = look
            yield frame


class SeenFish:
    """Tells a near copy: a fish that holds station, or a bolt that is taken for one all day."""

    def __init__(self) -> None:
        self._seen: deque[tuple[Box, Array]] = deque(maxlen=_FISH_REMEMBERED)

    def add(self, image: Image, box: Box) -> None:
        self._seen.append((box, _look(image, box)))

    def has(self, image: Image, box: Box) -> bool:
        # The earlier box is used for both views, so that a box's jitter does not count as change.
        return any(
            old_box.iou(box) >= _SAME_PLACE_IOU
            and float(look @ _look(image, old_box)) >= _SAME_LOOK_CORRELATION
            for old_box, look in reversed(self._seen)
        )


def _look(image: Image, box: Box) -> Array:
    """A unit vector that brightness and contrast do not change."""
    x, y, w, h = map(int, box.scaled(1.2).clipped(*image.shape[1::-1]))
    if not w or not h:
        return np.zeros(math.prod(_FISH_THUMBNAIL_PX), np.float32)
    look = _thumbnail(image[y : y + h, x : x + w], _FISH_THUMBNAIL_PX).mean(axis=2).ravel()
    look -= look.mean()
    unit: Array = look / max(float(np.linalg.norm(look)), 1e-6)
    return unit


def _thumbnail(image: Image, size_px: tuple[int, int]) -> Image:
    rough = shrink(image, 4 * size_px[0], 4 * size_px[1])
    return cv2.resize(rough, size_px, interpolation=cv2.INTER_AREA)
