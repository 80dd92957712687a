"""NorFisk (doi:10.18710/H5G3K5): `CLASS/img/NAME.png` and `CLASS/annotations/NAME.txt`.

A row is `file_name,class,xmin,ymin,xmax,ymax,width,height`. A model drew its boxes.
"""

import csv
import re
from pathlib import Path

from edge_app.capture.stills import STILL_SUFFIXES, list_files
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import FishChecker, check_stated_size
from edge_app.studio.labels.marks import Marks
from edge_app.studio.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, picture_size
from edge_app.studio.labels.text import is_mostly_numbers, parse_number, quoted, read_rows

_SUFFIXES = "|".join(map(re.escape, sorted(STILL_SUFFIXES)))
_SEPARATOR_AFTER_PICTURE = re.compile(rf'(?:{_SUFFIXES})"? *([,;|\t ])', re.IGNORECASE)
_MAX_ROW_LENGTH = 5000


def annotation_files(folder: Path) -> list[Path]:
    files = list_files(folder, {".txt"})
    return [file for file in files if file.absolute().parent.name.lower() == "annotations"]


def read(path: Path) -> LabelSet:
    finder, checker = PictureFinder(), FishChecker()
    found: dict[Path, list[LabelledFish]] = {}
    for file in annotation_files(path):
        for origin, row in read_rows(file):
            separator = _SEPARATOR_AFTER_PICTURE.search(row[:_MAX_ROW_LENGTH])
            if not separator and not is_mostly_numbers(row):
                continue  # A title or header.
            name, class_name, numbers = _parse_row(row, separator[1] if separator else "", origin)
            picture = finder.labelled_by(file, name, origin)
            size = picture_size(picture, origin)
            xmin, ymin, xmax, ymax, *stated_size = numbers
            check_stated_size(stated_size or size, size, origin)
            box, marks = Box(xmin, ymin, xmax - xmin, ymax - ymin), Marks(class_name, "model")
            found.setdefault(picture, []).extend(
                checker.checked(box, None, size, origin, (), marks)
            )
    return LabelSet(
        tuple(LabelledImage(picture, tuple(fish), str(picture)) for picture, fish in found.items())
    )


def _parse_row(row: str, separator: str, origin: str) -> tuple[str, str, list[float]]:
    cells = []
    if separator and len(row) <= _MAX_ROW_LENGTH:
        cells = next(csv.reader([row], delimiter=separator, skipinitialspace=True))
    if len(cells) not in (6, 8):
        raise FishgaugeError(
            f"{origin}: expected file_name,class,xmin,ymin,xmax,ymax,width,height, "
            f"not {quoted(row)}"
        )
    return cells[0].strip(), cells[1], [parse_number(cell, origin) for cell in cells[2:]]
