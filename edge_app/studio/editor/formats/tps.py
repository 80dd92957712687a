"""TPS. `SCALE=`, `ID=`, comments, curves and outlines are kept."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from edge_app.errors import FishgaugeError
from edge_app.studio.editor.fish import Fish
from edge_app.studio.editor.formats.base import LabelFile, line_end
from edge_app.studio.labels import tps
from edge_app.studio.labels.pictures import Size
from edge_app.studio.labels.text import at, format_numbers, parse_count, quoted, split_rows

_COUNT = re.compile(r"\n[ \t]*LM[ \t]*=", re.IGNORECASE)
_IMAGE = re.compile(r"\n[ \t]*IMAGE[ \t]*=(.*)", re.IGNORECASE)
_ID = re.compile(r"\n[ \t]*ID[ \t]*=[ \t]*(\d{1,18})", re.IGNORECASE)
_SCALE = re.compile(r"\n[ \t]*(SCALE[ \t]*=[^\r\n]*)", re.IGNORECASE)
_BOM = "\ufeff"


class TpsFile(LabelFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, [path.parent / "images"])

    def names(self) -> list[str]:
        return list(self._places)

    def record_for_copy(self, fish: Fish) -> str:
        return "".join(["LM=0\n", *(f"{row}\n" for row in _SCALE.findall(fish.record))])

    def _split(self, text: str) -> None:
        self._bom, self._line_end = _BOM * text.startswith(_BOM), line_end(text)
        text = text.removeprefix(_BOM)
        starts = [match.start() for match in _COUNT.finditer("\n" + text)]
        if text.strip() and not starts:
            tps.read_records(split_rows(text, self.path), self.path)  # Says why it is not TPS.
        ends = zip([0, *starts], [*starts, len(text)], strict=True)
        self._title, *self._specimens = (text[start:end] for start, end in ends)
        self._places: dict[str, list[int]] = {}
        self.point_count = 0
        for place, (start, specimen) in enumerate(zip(starts, self._specimens, strict=True)):
            if not (image := _IMAGE.search(specimen)):
                origin = at(self.path, text.count("\n", 0, start) + 1)
                raise FishgaugeError(f"{origin}: the specimen has no IMAGE= line")
            name = image[1].strip().rstrip(",; \t").strip('"')
            self._places.setdefault(name, []).append(place)
            if not self.point_count:
                count = specimen.partition("\n")[0].partition("=")[2].strip().rstrip(",; \t")
                self.point_count = parse_count(count, f"{self.path}, {quoted(name)}")

    def _joined(self) -> str:
        return "".join([self._bom, self._title, *self._specimens])

    def _read(self, name: str, size: Size) -> list[Fish]:
        found = (
            self._parsed(self._specimens[place], name, size) for place in self._places.get(name, ())
        )
        return [fish for fish in found if fish]

    def _change(
        self, name: str, size: Size, fish: Sequence[Fish], point_names: Sequence[str]
    ) -> None:
        places = self._places.setdefault(name, [])
        olds = [self._specimens[place] for place in places]
        # A new fish takes over a specimen without one, with its ID and scale.
        spare = olds.copy()
        for claimed in (_other_rows(one.record) for one in fish):
            if twin := next((old for old in spare if _other_rows(old) == claimed), None):
                spare.remove(twin)
        records = [one.record if _IMAGE.search(one.record) else "" for one in fish]
        records = [record or (spare.pop(0) if spare else "") for record in records]
        blanks = [old for old in spare if not self._parsed(old, name, size)]
        pairs: list[tuple[str, Fish | None]] = [*zip(records, fish, strict=True)]
        # The last specimen stays, without points, since it names the picture.
        pairs += [(blank, None) for blank in blanks or ([] if fish else spare[:1] or [""])]
        for place, pair in zip_longest(places.copy(), pairs):
            if place is None:
                place = self._append(places)
            record, one = pair or ("", None)
            if pair and not record:
                record = self._new_record(name, [one.record if one else "", *olds])
            self._specimens[place] = record and self._patched(record, one, name, size)
        places[:] = [place for place in places if self._specimens[place]]

    def _drop(self, name: str) -> None:
        for place in self._places.pop(name):
            self._specimens[place] = ""

    def _append(self, places: list[int]) -> int:
        last = next((text for text in reversed(self._specimens) if text), self._title)
        self._specimens += [self._line_end * bool(last and not last.endswith("\n")), ""]
        places.append(len(self._specimens) - 1)
        return places[-1]

    def _new_record(self, name: str, relatives: list[str]) -> str:
        specimen_id = 1 + max(map(int, _ID.findall("".join(self._specimens))), default=-1)
        rows = [
            "LM=0",
            f"IMAGE={name}",
            f"ID={specimen_id}",
            *_SCALE.findall("".join(relatives))[:1],
        ]
        return self._line_end.join([*rows, ""])

    def _parsed(self, record: str, name: str, size: Size) -> Fish | None:
        origin = f"{self.path}, {quoted(name)}"
        rows = ((origin, row) for _, row in split_rows(record, self.path))
        specimen, *others = tps.read_records(rows, self.path, is_quiet=True)
        specimen.check()
        if others or specimen.image != name:
            raise FishgaugeError(f"{origin}: this is not one specimen of that picture")
        return Fish.parsed(specimen.box, specimen.pixels(size[1]), specimen.marks, origin, record)

    def _patched(self, record: str, fish: Fish | None, name: str, size: Size) -> str:
        old = self._parsed(record, name, size)
        if _content(old) == _content(fish):
            return record if record.endswith("\n") else record + self._line_end
        points = fish.points if fish else ()
        rows = _point_rows(record) if old and len(old.points) == len(points) else [""] * len(points)
        for index in fish.moved_since(old, len(points)) if fish else ():
            point = points[index]
            rows[index] = format_numbers((point[0], size[1] - point[1]) if point else (-1, -1))
        comment = tps.comment_lines(fish.labelled) if fish else []
        return self._line_end.join([f"LM={len(rows)}", *rows, *_other_rows(record), *comment, ""])


def _content(fish: Fish | None) -> object:
    return fish and (fish.box, fish.points, fish.marks)


def _point_rows(record: str) -> list[str]:
    return _parts(record)[0]


def _other_rows(record: str) -> list[str]:
    return _parts(record)[1]


def _parts(record: str) -> tuple[list[str], list[str]]:
    """The rows of the points, and those that are not the editor's to change."""
    points: list[str] = []
    others: list[str] = []
    is_past_points = False
    for line in record.replace("\r\n", "\n").split("\n")[1:]:
        key, equals, value = (part.strip() for part in line.partition("="))
        is_remark = key.startswith("#")
        is_past_points |= bool(equals) and not is_remark
        is_ours = key.upper() == "COMMENT" and tps.COMMENT.fullmatch(value.rstrip(",; \t"))
        if line.strip(",; \t") and not is_ours:
            (others if is_past_points or is_remark else points).append(line)
    return points, others
