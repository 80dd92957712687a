"""`.pts` files beside their pictures, with DEST's optional `rectangles.csv`."""

from pathlib import Path

import numpy as np

from edge_app.arrays import Points
from edge_app.capture.stills import list_files
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels import sidecar
from edge_app.studio.labels.checks import FishChecker
from edge_app.studio.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, picture_size
from edge_app.studio.labels.saving import CheckedLabels, copy_pictures, staged
from edge_app.studio.labels.text import (
    at,
    format_numbers,
    is_mostly_numbers,
    parse_count,
    parse_numbers,
    parse_point,
    read_rows,
)

RECTANGLES = "rectangles.csv"
FIRST_PIXEL = 1
_MISSING = -1.0
_Rectangles = dict[Path, tuple[str, Box]]


def list_pts(folder: Path) -> list[Path]:
    """In DEST's order within a folder: by code point, so 10 comes before 2."""
    return sorted(list_files(folder, {".pts"}), key=lambda path: (path.parent.parts, path.name))


def read(path: Path) -> LabelSet:
    files = list_pts(path) if path.is_dir() else [path]
    rectangles: _Rectangles = {}
    folders = dict.fromkeys([path if path.is_dir() else path.parent, *(f.parent for f in files)])
    for folder in folders:
        rectangles |= _read_rectangles(folder)
    finder, checker = PictureFinder(), FishChecker()
    images = []
    for file in files:
        origin, points, point_origins = read_points(file)
        picture = finder.beside(file, at(file, 1))
        box_origin, box = rectangles.get(file, ("", None))
        size = picture_size(picture, origin)
        fish = checker.checked(box, points, size, origin, point_origins)
        # Only their order ties rectangles to files, so a renamed file shifts them unnoticed.
        if fish and box_misses_points(fish[0]):
            raise FishgaugeError(
                f"{box_origin}: the rectangle misses the points of {file.name}; "
                "rows must follow the file names in text order, 10 before 2"
            )
        images.append(LabelledImage(picture, tuple(fish), origin))
    return LabelSet(sidecar.with_marks(images, folders))


def write(labels: CheckedLabels, path: Path) -> None:
    # A .pts file holds one shape, so a picture is copied once for each of its fish.
    shapes = [
        (image.path, fish)
        for image in labels.images
        for fish in image.fish or [LabelledFish(None, None)]
    ]
    for _, fish in shapes:
        if box_misses_points(fish):
            raise FishgaugeError(f"{fish.origin}: the box misses the fish's points")
    with staged(path) as draft:
        copies = copy_pictures([picture for picture, _ in shapes], draft)
        for copy, (_, fish) in zip(copies, shapes, strict=True):
            points = np.empty((0, 2)) if fish.points is None else fish.points
            points = np.nan_to_num(points + FIRST_PIXEL, nan=_MISSING)
            lines = ["version: 1", f"n_points: {len(points)}", "{", *map(format_numbers, points)]
            copy.with_suffix(".pts").write_text("\n".join([*lines, "}", ""]), encoding="utf-8")
        fish_by_stem = {
            copy.stem: [fish]
            for copy, (_, fish) in zip(copies, shapes, strict=True)
            if fish.box or fish.points is not None
        }
        sidecar.write(fish_by_stem, draft, with_class=True)
        if any(fish.box for _, fish in shapes):
            boxes = (fish.box or Box(0, 0, 0, 0) for _, fish in shapes)
            rows = (format_numbers([x, x + w] * 2 + [y, y, y + h, y + h]) for x, y, w, h in boxes)
            (draft / RECTANGLES).write_text("\n".join([*rows, ""]), encoding="utf-8")


def read_points(path: Path) -> tuple[str, Points, list[str]]:
    count_origin, count = "", 0
    rows, origins = [], []
    for origin, row in read_rows(path):
        if row.lower().startswith("n_points") and not count_origin:
            count_origin = origin
            count = parse_count(row[len("n_points") :].strip(" \t:={"), origin)
        elif count_origin and (row := row.strip("{} \t")):
            rows.append(parse_point(row, origin))
            origins.append(origin)
    if not count_origin:
        raise FishgaugeError(f"{at(path, 1)}: not a .pts file: it has no `n_points:` line")
    if len(rows) != count:
        raise FishgaugeError(f"{count_origin}: n_points is {count}, but {len(rows)} points follow")
    points = np.array(rows).reshape(-1, 2)
    points[(points == _MISSING).all(axis=1)] = np.nan
    return count_origin, points - FIRST_PIXEL, origins


def _read_rectangles(folder: Path) -> _Rectangles:
    """Unlike the points, rectangles count pixels from 0."""
    path = next((path for path in folder.iterdir() if path.name.lower() == RECTANGLES), None)
    if path is None:
        return {}
    rectangles: list[tuple[str, Box]] = []
    for origin, row in read_rows(path):
        if not rectangles and not is_mostly_numbers(row):
            continue  # A title or header.
        values = parse_numbers(row, origin)
        if len(values) != 8 or np.isnan(values).any():
            raise FishgaugeError(f"{origin}: a rectangle needs 8 numbers, four x and then four y")
        rectangles.append((origin, Box.around(np.reshape(values, (2, 4)).T)))
    files = [file for file in list_pts(folder) if file.parent == folder]
    if len(rectangles) != len(files):
        origin = rectangles[min(len(files), len(rectangles) - 1)][0] if rectangles else at(path, 1)
        raise FishgaugeError(
            f"{origin}: {len(rectangles)} rectangles, but the folder has {len(files)} .pts files"
        )
    return dict(zip(files, rectangles, strict=True))


def box_misses_points(fish: LabelledFish) -> bool:
    if fish.box is None or fish.points is None:
        return False
    x, y, w, h = Box.around(fish.points)
    return not Box(x - 1, y - 1, w + 2, h + 2).intersection(fish.box).area and fish.box.area > 0
