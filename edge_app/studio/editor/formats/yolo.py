"""YOLO-pose. Classes, splits, visibility flags and `data.yaml` are kept."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_app.errors import FishgaugeError
from edge_app.studio.editor.fish import Fish
from edge_app.studio.editor.formats.base import exact_text, line_end, name_from
from edge_app.studio.editor.formats.file_per_picture import FilePerPicture
from edge_app.studio.labels import yolo
from edge_app.studio.labels.marks import Marks
from edge_app.studio.labels.model import ANY_FISH
from edge_app.studio.labels.pictures import Size
from edge_app.studio.labels.text import format_numbers, parse_numbers, read_rows
from edge_app.studio.labels.yolo_settings import read_settings

_DECIMALS = 12
_VISIBLE = 2


class YoloFolder(FilePerPicture):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._settings = yolo.folder_settings(path) if path.is_dir() else read_settings(path)
        self.point_names, self.point_count = self._settings.point_names, self._settings.point_count
        if not self.point_count:
            raise FishgaugeError(
                f"{path}: without a `kpt_shape` these labels have no room for points; "
                "add one to data.yaml, or convert them to COCO"
            )
        self._classes = self._settings.class_names or yolo.listed_classes([self.folder])
        self._label_folders: dict[Path, Path] = {}
        prefixes: dict[str, str] = {}
        self._names = {}
        for picture in self._settings.pictures:
            parent, _, name = str(picture).rpartition("/")
            if parent not in prefixes:
                prefixes[parent] = name_from(self.folder, picture).removesuffix(name)
            self._names[prefixes[parent] + name] = picture

    def names(self) -> list[str]:
        return list(self._names)

    def picture(self, name: str) -> Path:
        return self._names.get(name) or self.folder / name

    def forget(self, name: str) -> None:
        self._file(name).unlink(missing_ok=True)

    def _file(self, name: str) -> Path:
        picture = self.picture(name)
        if picture.parent not in self._label_folders:
            self._label_folders[picture.parent] = yolo.label_folder_of(picture.parent)
        folder = self._label_folders[picture.parent]
        spellings = [folder / f"{picture.stem}{suffix}" for suffix in (".txt", ".TXT")]
        return next(filter(Path.exists, spellings), spellings[0])

    def _read(self, name: str, size: Size) -> list[Fish]:
        file = self._file(name)
        found = (
            (self._parsed(row, size, origin) for origin, row in read_rows(file))
            if file.exists()
            else ()
        )
        return [fish for fish in found if fish]

    def _parsed(self, row: str, size: Size, origin: str) -> Fish | None:
        number, box, points = yolo.parse_row(row, self._settings, size, origin)
        name = self._classes.get(number, f"class {number}" if number else ANY_FISH)
        return Fish.parsed(box, points, Marks(name), origin, " ".join(row.split()))

    def _texts(
        self, name: str, size: Size, fish: Sequence[Fish], point_count: int
    ) -> tuple[Sequence[Fish], dict[Path, str]]:
        file, picture = self._file(name), self.picture(name).resolve()
        is_taken_whole = (
            picture.is_relative_to(f.resolve()) for f in self._settings.picture_folders
        )
        if name not in self._names and not any(is_taken_whole):
            raise FishgaugeError(f"{self.path}: its lists of pictures would leave out {name}")
        text = exact_text(file)
        remarks = [
            line
            for line in text.removeprefix("\ufeff").splitlines()
            if line.lstrip().startswith("#")
        ]
        rows = [self._row(one, size, str(file)) for one in fish]
        return fish, {file: "".join(row + line_end(text) for row in remarks + rows)}

    def _row(self, fish: Fish, size: Size, origin: str) -> str:
        old = self._parsed(fish.record, size, origin) if fish.record else None
        if old and (old.box, old.points) == (fish.box, fish.points):
            return old.record
        numbers = {name: number for number, name in self._classes.items()}
        stored = parse_numbers(fish.record, origin) if old else [numbers.get(fish.class_name, 0)]
        columns = np.zeros((self.point_count, self._settings.values_per_point))
        if old and old.points:
            columns[:] = np.reshape(stored[-columns.size :], columns.shape)
        for index in fish.moved_since(old, self.point_count):
            if not (point := fish.point(index)):
                columns[index] = 0
                continue
            # A real point in the corner must not read as the (0, 0) that means missing.
            columns[index, :2] = np.maximum(np.divide(point, size), 10.0**-_DECIMALS)
            if not (old and old.point(index)):
                columns[index, 2:] = _VISIBLE
        box = fish.extent
        fractions = np.divide([*box.centre, box.w, box.h], size * 2)
        return format_numbers([stored[0], *fractions, *columns.ravel()], _DECIMALS)
