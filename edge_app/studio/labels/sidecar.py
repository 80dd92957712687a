"""A file beside the labels, for the marks that their format has no room for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import marked
from edge_app.studio.labels.marks import UNMARKED, Marks
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, LabelledImage
from edge_app.studio.labels.text import read_text

NAME = "fishgauge-marks.json"


class Entry(msgspec.Struct, frozen=True):
    box: Box
    """Finds the fish again after another tool has added, removed, moved or reordered some."""
    marks: Marks


class _Sidecar(msgspec.Struct, frozen=True):
    version: Literal[1]
    pictures: dict[str, list[Entry]]
    """By file stem, which survives a split into train and val."""


def write(
    fish_by_stem: Mapping[str, Sequence[LabelledFish]], folder: Path, *, with_class: bool
) -> None:
    """Writes nothing where there is nothing to say."""
    pictures = {}
    for stem, all_fish in fish_by_stem.items():
        entries = [
            Entry(fish.extent, Marks.of(fish if with_class else replace(fish, class_name=ANY_FISH)))
            for fish in all_fish
        ]
        if any(entry.marks != UNMARKED for entry in entries):
            pictures[stem] = entries
    if pictures:
        (folder / NAME).write_bytes(encode(pictures))


def encode(pictures: dict[str, list[Entry]]) -> bytes:
    return msgspec.json.encode(_Sidecar(1, pictures))


def load(path: Path) -> dict[str, list[Entry]]:
    """Empty where there is no such file."""
    if not path.exists():
        return {}
    try:
        return msgspec.json.decode(read_text(path), type=_Sidecar).pictures
    except (msgspec.DecodeError, RecursionError) as error:
        raise FishgaugeError(f"{path}: {error}") from None


def with_marks(
    images: Iterable[LabelledImage], folders: Iterable[Path]
) -> tuple[LabelledImage, ...]:
    """The images, marked as the sidecars in `folders` say."""
    pictures: dict[str, list[Entry]] = {}
    for path in (folder / NAME for folder in folders):
        for stem, entries in load(path).items():
            pictures.setdefault(stem, []).extend(entries)
    return tuple(marked_image(image, pictures.get(image.path.stem, [])) for image in images)


def marked_image(image: LabelledImage, entries: list[Entry]) -> LabelledImage:
    if not entries or not image.fish:
        return image
    boxes = np.array([entry.box for entry in entries])
    distances_px = [np.abs(boxes - fish.extent).max(axis=1) for fish in image.fish]
    result, is_taken = list(image.fish), np.zeros(len(entries), bool)
    for place in sorted(range(len(result)), key=lambda place: distances_px[place].min()):
        fish, open_px = result[place], np.where(is_taken, np.inf, distances_px[place])
        nearest = int(open_px.argmin())
        if open_px[nearest] <= 1 + fish.extent.diagonal / 2:
            is_taken[nearest] = True
            marks = entries[nearest].marks
            name = fish.class_name if marks.class_name == ANY_FISH else marks.class_name
            result[place] = marked(fish, msgspec.structs.replace(marks, class_name=name))
    return replace(image, fish=tuple(result))
