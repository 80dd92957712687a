"""Putting label files and folders in place, whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge_app.capture.stills import STILL_SUFFIXES
from edge_app.errors import FishgaugeError
from edge_app.studio.labels.checks import FishChecker
from edge_app.studio.labels.marks import Marks
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, LabelSet
from edge_app.studio.labels.pictures import Size, picture_size


@dataclass(frozen=True)
class SizedImage:
    path: Path
    size: Size
    fish: tuple[LabelledFish, ...]


@dataclass(frozen=True)
class CheckedLabels:
    """Labels that have passed the checks that reading them back will apply."""

    images: tuple[SizedImage, ...]
    point_names: tuple[str, ...]
    point_count: int

    @property
    def class_numbers(self) -> dict[str, int]:
        """From 0, in the order of the names."""
        names = {fish.class_name for image in self.images for fish in image.fish} or {ANY_FISH}
        return {name: number for number, name in enumerate(sorted(names))}


def check_for_writing(labels: LabelSet, path: Path) -> CheckedLabels:
    if not labels.images:
        raise FishgaugeError(f"{path}: there are no images to write")
    checker = FishChecker(len(labels.point_names), "the list of point names")
    images = []
    for image in labels.images:
        size = picture_size(image.path, image.origin or str(path))
        fish = tuple(
            checked
            for one in image.fish
            for checked in checker.checked(
                one.box, one.points, size, one.origin or str(image.path), marks=Marks.of(one)
            )
        )
        images.append(SizedImage(image.path, size, fish))
    return CheckedLabels(tuple(images), labels.point_names, checker.point_count)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to build a file or folder, which becomes `path` if nothing goes wrong."""
    path = path.parent.resolve() / path.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        yield draft
        if path.is_dir():
            path.rmdir()
        draft.replace(path)


def save_text(text: str, path: Path) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def copy_pictures(pictures: Sequence[Path], folder: Path) -> list[Path]:
    """Copies with distinct stems that sort in the given order; numbered only if that needs it."""
    names = [picture.name for picture in pictures]
    for picture in pictures:
        if picture.suffix.lower() not in STILL_SUFFIXES:
            raise FishgaugeError(f"{picture}: this format needs a suffix such as .jpg or .png")
    pts_names = [f"{picture.stem}.pts" for picture in pictures]
    in_order = names == sorted(names) and pts_names == sorted(pts_names)
    distinct = len({picture.stem.casefold() for picture in pictures}) == len(pictures)
    if not distinct or not in_order or any(name.startswith(".") for name in names):
        digits = len(str(len(names)))
        names = [f"{number:0{digits}}_{name}" for number, name in enumerate(names, 1)]
    folder.mkdir(parents=True)
    return [shutil.copyfile(old, folder / name) for old, name in zip(pictures, names, strict=True)]
