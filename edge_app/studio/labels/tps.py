"""TPS, as tpsDig writes it: one record per specimen, with y pointing up."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from edge_app.arrays import Points
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.checks import FishChecker
from edge_app.studio.labels.marks import UNMARKED, Marks
from edge_app.studio.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.studio.labels.pictures import PictureFinder, picture_size, relative_reference
from edge_app.studio.labels.saving import CheckedLabels, save_text
from edge_app.studio.labels.text import (
    format_numbers,
    is_mostly_numbers,
    parse_count,
    parse_numbers,
    parse_point,
    quoted,
    read_rows,
)

_log = logging.getLogger(__name__)
COMMENT = re.compile(r"fishgauge (?:box ([^{]*))?(\{.*)?", re.IGNORECASE)
_KEYS_WITH_OTHER_ROWS = frozenset({"POINTS", "OUTLINES", "RADII", "RADIIXY", "CHAIN"})


@dataclass
class Record:
    origin: str
    count: int
    points: list[list[float]] = field(default_factory=list)
    point_origins: list[str] = field(default_factory=list)
    image: str = ""
    image_origin: str = ""
    box: Box | None = None
    marks: Marks = UNMARKED

    def check(self) -> None:
        if len(self.points) != self.count:
            raise FishgaugeError(
                f"{self.origin}: LM={self.count}, but {len(self.points)} points follow"
            )
        if not self.image:
            raise FishgaugeError(f"{self.origin}: the specimen has no IMAGE= line")

    def pixels(self, height_px: int) -> Points:
        points = np.array(self.points).reshape(-1, 2)
        points[(points < 0).any(axis=1)] = np.nan
        points[:, 1] = height_px - points[:, 1]
        return points


def read(path: Path) -> LabelSet:
    finder, checker = PictureFinder(), FishChecker()
    found: dict[Path, tuple[str, list[LabelledFish]]] = {}
    for record in read_records(read_rows(path), path):
        record.check()
        picture = finder.find(
            record.image, path.parent, record.image_origin, [path.parent / "images"]
        )
        size = picture_size(picture, record.image_origin)
        points = record.pixels(size[1])
        _, fish = found.setdefault(picture, (record.image_origin, []))
        fish += checker.checked(
            record.box, points, size, record.origin, record.point_origins, record.marks
        )
    return LabelSet(
        tuple(LabelledImage(picture, tuple(fish), at) for picture, (at, fish) in found.items())
    )


def write(labels: CheckedLabels, path: Path) -> None:
    lines, specimen_id = [], 0
    for image in labels.images:
        reference = relative_reference(image.path, path)
        for fish in image.fish or [LabelledFish(None, None)]:
            points = np.empty((0, 2)) if fish.points is None else fish.points
            if (points[:, 0] < 0).any():
                raise FishgaugeError(
                    f"{fish.origin}: a point has a negative x, which TPS would read as missing"
                )
            upward = np.nan_to_num(points * (1, -1) + (0, image.size[1]), nan=-1)
            lines += [f"LM={len(points)}", *map(format_numbers, upward.tolist())]
            lines += [f"IMAGE={reference}", f"ID={specimen_id}"]
            lines += comment_lines(fish)
            specimen_id += 1
    save_text("\n".join([*lines, ""]), path)


def read_records(
    rows: Iterable[tuple[str, str]], path: Path, is_quiet: bool = False
) -> list[Record]:
    records: list[Record] = []
    key, skipped_rows = "", 0
    for origin, row in rows:
        name, equals, value = row.partition("=")
        if equals:
            key = name.strip().upper()
            _read_key(key, value.strip(), origin, records)
        elif not records and not is_mostly_numbers(row):
            continue  # A title.
        elif key == "LM":
            records[-1].points.append(parse_point(row, origin))
            records[-1].point_origins.append(origin)
        elif key in _KEYS_WITH_OTHER_ROWS:
            skipped_rows += 1
        elif is_mostly_numbers(row):
            raise FishgaugeError(f"{origin}: a point that belongs to no LM= or POINTS= line")
    if not records:
        raise FishgaugeError(f"{path}: not a TPS file: it has no LM= line")
    if skipped_rows and not is_quiet:
        _log.warning("%s: left out %d rows of curves and outlines", path, skipped_rows)
    return records


def _read_key(key: str, value: str, origin: str, records: list[Record]) -> None:
    if key == "LM":
        records.append(Record(origin, parse_count(value, origin)))
    elif key == "LM3":
        raise FishgaugeError(f"{origin}: LM3= holds 3D points; only 2D ones can be read")
    elif key == "IMAGE":
        if not records or records[-1].image:
            raise FishgaugeError(f"{origin}: each IMAGE= line must follow its own LM= line")
        records[-1].image, records[-1].image_origin = value.strip('"'), origin
    elif key == "COMMENT" and records and (comment := COMMENT.fullmatch(value)):
        _read_comment(comment, origin, records[-1])


def _read_comment(comment: re.Match[str], origin: str, record: Record) -> None:
    box_text, marks_text = comment.groups()
    if box_text is not None:
        box = parse_numbers(box_text.strip(), origin)
        if len(box) != 4:
            raise FishgaugeError(f"{origin}: {quoted(comment[0])} needs x, y, width and height")
        record.box = Box(*box)
    if marks_text:
        try:
            record.marks = msgspec.json.decode(marks_text, type=Marks)
        except (msgspec.DecodeError, RecursionError) as error:
            raise FishgaugeError(f"{origin}: {error}") from None


def comment_lines(fish: LabelledFish) -> list[str]:
    """One line at most, since a specimen has one comment."""
    parts = [] if fish.box is None else [f"box {format_numbers(fish.box)}"]
    if (marks := Marks.of(fish)) != UNMARKED:
        parts.append(msgspec.json.encode(marks).decode())
    return [f"COMMENT=fishgauge {' '.join(parts)}"] if parts else []
