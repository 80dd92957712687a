"""YOLO: a text file per picture and a row per fish, in fractions of the picture's size."""

from pathlib import Path

import numpy as np
import yaml

from edge_app.arrays import Points
from edge_app.capture.stills import list_files, list_stills
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels import sidecar
from edge_app.studio.labels.checks import FishChecker
from edge_app.studio.labels.marks import Marks
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, Size, picture_size
from edge_app.studio.labels.saving import CheckedLabels, copy_pictures, staged
from edge_app.studio.labels.text import at, format_numbers, parse_numbers, read_rows, read_text
from edge_app.studio.labels.yolo_settings import Settings, read_settings

_BOX_COLUMNS = 5
_FRACTION_DECIMALS = 12
_VISIBLE = 2
_CLASS_LIST = "classes.txt"


def read(path: Path) -> LabelSet:
    settings = folder_settings(path) if path.is_dir() else read_settings(path)
    label_files = _match_label_files(settings)
    folder = path if path.is_dir() else path.parent
    class_names = settings.class_names or listed_classes(
        [folder, *dict.fromkeys(file.parent for file in label_files.values())]
    )
    checker = FishChecker()
    images = []
    for picture in settings.pictures:
        label_file = label_files.get(picture)
        size = picture_size(picture, str(label_file or path))
        fish = []
        for origin, row in read_rows(label_file) if label_file else ():
            number, box, points = parse_row(row, settings, size, origin)
            name = class_names.get(number, f"class {number}" if number else ANY_FISH)
            fish += checker.checked(box, points, size, origin, marks=Marks(name))
        images.append(LabelledImage(picture, tuple(fish), str(label_file or path)))
    if images and not label_files:
        raise FishgaugeError(f"{path}: no image has a label file, such as labels/NAME.txt")
    return LabelSet(sidecar.with_marks(images, [folder]), settings.point_names)


def write(labels: CheckedLabels, path: Path) -> None:
    # Trainers insist on `val`. Splitting is the user's choice, so it repeats `train`.
    settings: dict[str, object] = {"train": "images", "val": "images"}
    numbers = labels.class_numbers
    settings["names"] = dict(enumerate(numbers))
    if labels.point_count:
        settings["kpt_shape"] = [labels.point_count, 3]
    if labels.point_names:
        settings["kpt_names"] = {number: list(labels.point_names) for number in numbers.values()}
    with staged(path) as draft:
        copies = copy_pictures([image.path for image in labels.images], draft / "images")
        (draft / "labels").mkdir()
        for copy, image in zip(copies, labels.images, strict=True):
            rows = [
                _format_row(fish, numbers[fish.class_name], labels.point_count, image.size)
                for fish in image.fish
            ]
            (draft / "labels" / f"{copy.stem}.txt").write_text("".join(rows), encoding="utf-8")
        fish_by_stem = {
            copy.stem: image.fish for copy, image in zip(copies, labels.images, strict=True)
        }
        sidecar.write(fish_by_stem, draft, with_class=False)
        text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
        (draft / "data.yaml").write_text(text, encoding="utf-8")


def settings_files(folder: Path) -> list[Path]:
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
    ]
    return [path for path in found if path.stem.lower() == "data"] or found


def folder_settings(folder: Path) -> Settings:
    found = settings_files(folder)
    if len(found) > 1:
        raise FishgaugeError(f"{folder}: name one of {found[0].name} and {found[1].name}")
    if found:
        return read_settings(found[0])
    pictures = folder / "images" if (folder / "labels").is_dir() else folder
    return Settings(sorted(list_stills(pictures)), [pictures])


def listed_classes(folders: list[Path]) -> dict[int, str]:
    for folder in folders:
        if (folder / _CLASS_LIST).is_file():
            return dict(enumerate(read_text(folder / _CLASS_LIST).splitlines()))
    return {}


def label_folder_of(picture_folder: Path) -> Path:
    """`labels` in place of the last `images`, or else the pictures' own folder."""
    parts = picture_folder.absolute().parts
    for index in reversed(range(len(parts))):
        if parts[index].lower() == "images":
            for name in ("labels", "Labels", "LABELS"):
                if (folder := Path(*parts[:index], name, *parts[index + 1 :])).is_dir():
                    return folder
            break
    return picture_folder


def _match_label_files(settings: Settings) -> dict[Path, Path]:
    """The label file of each picture that has one."""
    finder = PictureFinder()
    matched = {}
    for folder in settings.picture_folders:
        label_folder = label_folder_of(folder)
        if label_folder == folder:
            continue  # Among pictures, a text file need not be a label file.
        for label_file in list_files(label_folder, {".txt"}):
            if label_file.name.lower() != _CLASS_LIST:
                twin = folder / label_file.relative_to(label_folder)
                matched[finder.beside(twin, at(label_file, 1))] = label_file
    for picture in settings.pictures:
        if picture not in matched:
            label_file = label_folder_of(picture.parent) / f"{picture.stem}.txt"
            if label_file.is_file():
                matched[picture] = label_file
    return matched


def parse_row(row: str, settings: Settings, size: Size, origin: str) -> tuple[int, Box, Points]:
    values = parse_numbers(row, origin)
    shape = [settings.point_count, settings.values_per_point]
    expected = _BOX_COLUMNS + settings.point_count * settings.values_per_point
    if len(values) not in (_BOX_COLUMNS, expected):
        rule = f"`kpt_shape` {shape} needs {expected}"
        if not settings.point_count:
            rule = f"a box has {_BOX_COLUMNS}, and points need a `kpt_shape` in data.yaml"
        raise FishgaugeError(f"{origin}: {len(values)} values, but {rule}")
    number = int(np.nan_to_num(values[0]))
    columns = np.reshape(values[_BOX_COLUMNS:], (-1, settings.values_per_point))
    fractions = columns[:, :2]
    missing = (fractions == 0).all(axis=1) | (fractions == -1).all(axis=1)
    missing |= (columns[:, 2:] <= 0).any(axis=1)
    box = Box.centred(
        *(value * px for value, px in zip(values[1:_BOX_COLUMNS], size * 2, strict=True))
    )
    with np.errstate(over="ignore"):
        return number, box, np.where(missing[:, None], np.nan, fractions * size)


def _format_row(fish: LabelledFish, class_number: int, point_count: int, size: Size) -> str:
    box = fish.extent
    columns = np.zeros((point_count, 3))
    if fish.points is not None:
        present = ~np.isnan(fish.points[:, 0])
        fractions = fish.points[present] / size
        # A real point in the corner must not read as the (0, 0) that means missing.
        fractions[(fractions == 0).all(axis=1)] = 10.0**-_FRACTION_DECIMALS
        columns[present, :2], columns[present, 2] = fractions, _VISIBLE
    box_fractions = np.divide([*box.centre, box.w, box.h], size * 2)
    return (
        format_numbers([class_number, *box_fractions, *columns.ravel()], _FRACTION_DECIMALS) + "\n"
    )
