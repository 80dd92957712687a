"""A folder of one-fish crops per species, and where the fish lies in a crop."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from edge_app.arrays import Image
from edge_app.capture.stills import list_stills, read_still
from edge_app.detect.detector import Detector
from edge_app.detect.tensors import shrink
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.species.model import MAX_NAME_CHARACTERS, MAX_SPECIES, UNKNOWN

Item = TypeVar("Item")

_SAMPLED_CROPS = 60
_CROP_SHARE_OF_FRAME = 0.6
_MIN_SCORE = 0.3


def list_crops(folder: Path) -> dict[str, list[Path]]:
    """Each species' pictures in name order. A folder called `unknown` holds other fish."""
    if not folder.is_dir():
        raise FishgaugeError(f"{folder}: not a folder")
    crops: dict[str, list[Path]] = {}
    for path in list_stills(folder):
        first, *rest = path.relative_to(folder).parts
        if not rest:
            raise FishgaugeError(f"{path}: every picture must be in a folder named for its species")
        if first != "__MACOSX":
            crops.setdefault(_species_name(folder / first), []).append(path)
    if not crops:
        raise FishgaugeError(f"{folder}: no pictures; it needs a folder of crops for each species")
    if len(crops) > MAX_SPECIES:
        raise FishgaugeError(f"{folder}: {len(crops)} species, but the limit is {MAX_SPECIES}")
    spellings: dict[str, str] = {}
    for name in crops:
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise FishgaugeError(f"{folder}: {other!r} and {name!r} differ only in letter case")
    if {"train", "val"} <= spellings.keys() or {"train", "test"} <= spellings.keys():
        raise FishgaugeError(f"{folder}: holds the splits of a data set; name one of them")
    return crops


def _species_name(folder: Path) -> str:
    name = " ".join(unicodedata.normalize("NFC", folder.name).split())  # macOS splits accents off
    if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
        raise FishgaugeError(
            f"{str(folder)!r}: a species' name must be 1 to {MAX_NAME_CHARACTERS} "
            "printable characters"
        )
    return UNKNOWN if name.casefold() == UNKNOWN else name


def fish_box(crop: Image, fill: float) -> Box:
    return Box.of_image(crop).scaled(fill)


def measure_fill(crops: dict[str, list[Path]], detector: Detector) -> float:
    """The share of a crop's side that the detector's box typically spans.

    A model must be trained on the framing that it will get from the detector.
    """
    sample = spread([path for group in crops.values() for path in group], _SAMPLED_CROPS)
    fills = [fill for path in sample if (fill := _detected_fill(read_still(path), detector))]
    if 4 * len(fills) < len(sample):
        raise FishgaugeError(
            f"the detector finds the fish in only {len(fills)} of {len(sample)} crops; "
            "say with --fill how much of a crop's width and height the fish spans"
        )
    return round(float(np.median(fills)), 2)


def _detected_fill(crop: Image, detector: Detector) -> float | None:
    width, height = detector.network.input_size_px
    scale = _CROP_SHARE_OF_FRAME * min(width / crop.shape[1], height / crop.shape[0])
    w, h = (max(1, round(side * scale)) for side in crop.shape[1::-1])
    left, top = (width - w) // 2, (height - h) // 2
    borders = top, height - h - top, left, width - w - left
    frame = cv2.copyMakeBorder(shrink(crop, w, h), *borders, cv2.BORDER_REPLICATE)
    placed = Box(left, top, w, h)
    for found in detector.detect(frame, _MIN_SCORE):
        if found.box.intersection(placed.scaled(0.1)).area:
            return float(np.sqrt(found.box.intersection(placed).area / placed.area))
    return None


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most that many, evenly spaced."""
    count = min(len(items), most)
    return [items[place * len(items) // count] for place in range(count)]
