"""Finding fish without a network, where they stand out from the water.

This is the image-processing stage of Crescitelli et al., "NorFisk", MIC 42(1), 2021, section 2.2.
"""

import re
from collections.abc import Callable
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np

from edge_app.arrays import Image
from edge_app.detect.tensors import Detection, shrink
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.io.mistakes import plainly

WORKING_SIDE_PX = 480
"""Every frame is resized to this longer side, so that a preset suits any resolution."""
MAX_PRESETS = 96
MAX_PRESETS_BYTES = 1 << 20

Level = Annotated[int, msgspec.Meta(ge=0, le=255)]
RadiusPx = Annotated[int, msgspec.Meta(ge=0, le=20)]
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3])[:.]([0-5]\d)")


def _time_of_day(text: str) -> time:
    if not (match := _TIME_OF_DAY.fullmatch(text.strip())):
        raise ValueError(f"`starts` must be a time from 00:00 to 23:59, not {text[:20]!r}")
    return time(int(match[1]), int(match[2]))


class Channel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The steps for one channel, in their order. The defaults let every pixel pass."""

    blur_radius_px: RadiusPx = 0
    equalise: bool = False
    clahe_limit: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.0
    """0 leaves CLAHE out."""
    clahe_tiles: Annotated[int, msgspec.Meta(ge=1, le=16)] = 4
    close_radius_px: RadiusPx = 0
    open_radius_px: RadiusPx = 0
    low: Level = 0
    high: Level = 255
    """With `low` above `high` the range wraps round, as red does in hue."""


class ClassicSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults find dark fish against brighter water."""

    hue: Channel = Channel()
    saturation: Channel = Channel()
    value: Channel = Channel(
        blur_radius_px=2, clahe_limit=2.0, close_radius_px=2, open_radius_px=2, high=90
    )
    trim_share: Annotated[float, msgspec.Meta(ge=0, le=0.25)] = 0.0
    """Of the width and height, ignored along each border."""
    min_area_share: Annotated[float, msgspec.Meta(ge=0, le=0.1)] = 0.002
    max_area_share: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = 0.4
    keep_cut: bool = False
    """Also report shapes that reach the border."""


class Preset(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=64)] = "default"
    starts: str = "00:00"
    """Local time. A preset holds until the next one starts, past midnight too."""
    settings: ClassicSettings = ClassicSettings()

    def __post_init__(self) -> None:
        _time_of_day(self.starts)


class Presets(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1] = 1
    presets: Annotated[tuple[Preset, ...], msgspec.Meta(min_length=1, max_length=MAX_PRESETS)] = (
        Preset(),
    )

    def __post_init__(self) -> None:
        if len({preset.name for preset in self.presets}) < len(self.presets):
            raise ValueError("two presets share a name")
        if len({_time_of_day(preset.starts) for preset in self.presets}) < len(self.presets):
            raise ValueError("two presets start at the same time")

    def at(self, moment: time) -> Preset:
        in_order = sorted(self.presets, key=lambda preset: _time_of_day(preset.starts))
        begun = [preset for preset in in_order if _time_of_day(preset.starts) <= moment]
        return (begun or in_order)[-1]

    def named(self, name: str) -> Preset:
        for preset in self.presets:
            if preset.name == name:
                return preset
        names = ", ".join(repr(preset.name) for preset in self.presets)
        raise FishgaugeError(f"no preset is called {name!r}; choose {names}")


class ClassicDetector:
    """Stands in for the network, with the preset for the time of day."""

    name = "classic"

    def __init__(self, presets: Presets, clock: Callable[[], datetime] = datetime.now) -> None:
        self._presets, self._clock = presets, clock

    def detect(self, image: Image, min_score: float, motion: object = None) -> list[Detection]:
        settings = self._presets.at(self._clock().time()).settings
        return [found for found in find_shapes(image, settings) if found.score >= min_score]

    detect_in_still = detect


def load_presets(path: Path) -> Presets:
    if path.stat().st_size > MAX_PRESETS_BYTES:
        raise FishgaugeError(f"{path}: presets may have at most {MAX_PRESETS_BYTES >> 20} MiB")
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Presets)
    except (msgspec.DecodeError, ValueError) as error:
        raise FishgaugeError(f"{path}: not valid presets: {plainly(error)}") from None


def encode_presets(presets: Presets) -> bytes:
    return msgspec.json.format(msgspec.json.encode(presets)) + b"\n"


def enhance(image: Image, settings: ClassicSettings) -> list[Image]:
    """Hue, saturation and value as the thresholds see them: 0 to 255, at the working size."""
    rows, columns = image.shape[:2]
    scale = WORKING_SIDE_PX / max(rows, columns)
    small = shrink(image, max(1, round(columns * scale)), max(1, round(rows * scale)))
    planes = cv2.split(cv2.cvtColor(small, cv2.COLOR_BGR2HSV_FULL))
    return [_cleaned(*pair) for pair in zip(planes, _channels(settings), strict=True)]


def fish_mask(image: Image, settings: ClassicSettings) -> Image:
    """255 where all three channels pass their thresholds, at the working size."""
    planes = enhance(image, settings)
    passes = np.zeros(planes[0].shape, bool)
    passes[_untrimmed(passes, settings)] = True
    for plane, channel in zip(planes, _channels(settings), strict=True):
        above, below = plane >= channel.low, plane <= channel.high
        passes &= above & below if channel.low <= channel.high else above | below
    return passes.astype(np.uint8) * 255


def find_shapes(image: Image, settings: ClassicSettings) -> list[Detection]:
    """The mask's cleaned contours, as boxes in frame pixels, best first.

    The score is the share of its convex hull that a shape fills: high for a fish, low for weed.
    """
    mask = fish_mask(image, settings)
    height, width = mask.shape
    rows, columns = _untrimmed(mask, settings)
    limits = np.array([columns.start, rows.start, columns.stop, rows.stop])
    to_frame = np.tile([image.shape[1] / width, image.shape[0] / height], 2)
    # A dark rim round the picture must not hide the fish inside it, so islands in holes count.
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    shapes = []
    for index, contour in enumerate(contours):
        area = cv2.contourArea(contour)
        fits = settings.min_area_share < area / mask.size <= settings.max_area_share
        if hierarchy[0, index, 3] >= 0 or not fits:
            continue
        x, y, w, h = cv2.boundingRect(contour)
        corners = np.array([x, y, x + w, y + h])
        is_cut = corners == limits
        if settings.keep_cut or not is_cut.any():
            # What the trim has cut must not pass for a whole fish.
            corners = np.where(is_cut, [0, 0, width, height], corners)
            left, top, right, bottom = (corners * to_frame).tolist()
            solidity = area / cv2.contourArea(cv2.convexHull(contour))
            shapes.append(Detection(Box(left, top, right - left, bottom - top), solidity))
    return sorted(shapes, key=lambda shape: -shape.score)


def _channels(settings: ClassicSettings) -> tuple[Channel, Channel, Channel]:
    return settings.hue, settings.saturation, settings.value


def _cleaned(plane: Image, channel: Channel) -> Image:
    if channel.blur_radius_px:
        plane = cv2.GaussianBlur(plane, (2 * channel.blur_radius_px + 1,) * 2, 0)
    if channel.equalise:
        plane = cv2.equalizeHist(plane)
    if channel.clahe_limit:
        plane = cv2.createCLAHE(channel.clahe_limit, (channel.clahe_tiles,) * 2).apply(plane)
    for step, radius_px in (
        (cv2.MORPH_CLOSE, channel.close_radius_px),
        (cv2.MORPH_OPEN, channel.open_radius_px),
    ):
        if radius_px:
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)
            plane = cv2.morphologyEx(plane, step, disc)
    return plane


def _untrimmed(mask: Image, settings: ClassicSettings) -> tuple[slice, slice]:
    rows, columns = mask.shape
    top, left = int(rows * settings.trim_share), int(columns * settings.trim_share)
    return slice(top, rows - top), slice(left, columns - left)
