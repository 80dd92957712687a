"""Text, rows of numbers and error lines, as every label format needs them."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from edge_app.errors import FishgaugeError

MAX_LABEL_FILE_MIB = 256
MAX_SETTINGS_FILE_MIB = 1
MAX_NESTING = 32
DECIMALS = 6
"""Enough for any label, and it hides the rounding error of a change of origin or unit."""

_NOT_AVAILABLE = frozenset({"na", "nan"})
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SEPARATOR = re.compile(r",?[\s;|][\s;|,]*")


def at(path: Path, line: int) -> str:
    return f"{path}, line {line}"


def quoted(text: str) -> str:
    """Users' text, made short and safe for a one-line message."""
    return repr(text if len(text) <= 120 else f"{text[:60]}...{text[-57:]}")


def read_text(path: Path, limit_mib: int = MAX_LABEL_FILE_MIB) -> str:
    if not path.is_file():
        raise FishgaugeError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size > limit_mib << 20:
        raise FishgaugeError(f"{path}: the file is larger than the limit of {limit_mib} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FishgaugeError(f"{at(path, line)}: not UTF-8 text; save the file as UTF-8") from None


def read_rows(path: Path) -> Iterator[tuple[str, str]]:
    """The origin and text of each line that is not empty or a `#` comment."""
    return split_rows(read_text(path), path)


def split_rows(text: str, path: Path, first_line: int = 1) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.split("\n"), first_line):
        # A spreadsheet pads short rows, and empty ones, with its separator.
        row = line.strip().rstrip(",; \t")
        if row and not row.startswith("#"):
            yield at(path, number), row


def is_mostly_numbers(row: str) -> bool:
    """Tells a row of data, even a flawed one, from a title or header."""
    fields = _fields(row)
    return 2 * sum(map(_is_number, fields)) > len(fields)


def parse_numbers(row: str, origin: str) -> list[float]:
    return [parse_number(field, origin) for field in _fields(row)]


def parse_number(field: str, origin: str) -> float:
    """A decimal point or comma; NA and NaN give NaN."""
    field = field.strip()
    if field.lower() in _NOT_AVAILABLE:
        return math.nan
    if not _is_number(field) or math.isinf(number := float(field.replace(",", "."))):
        raise FishgaugeError(f"{origin}: {quoted(field)} is not a number")
    return number


def parse_point(row: str, origin: str) -> list[float]:
    point = parse_numbers(row, origin)
    if len(point) != 2:
        raise FishgaugeError(f"{origin}: expected x and y, not {quoted(row)}")
    return point


def parse_count(field: str, origin: str) -> int:
    count = parse_number(field, origin)
    if count < 0 or not count.is_integer():
        raise FishgaugeError(f"{origin}: {quoted(field)} is not a count")
    return int(count)


def format_numbers(numbers: Iterable[float], decimals: int = DECIMALS) -> str:
    return " ".join(f"{number:.{decimals}f}".rstrip("0").rstrip(".") for number in numbers)


def _fields(row: str) -> list[str]:
    """A comma between digits is a decimal comma, unless the row has no other separator."""
    fields = _SEPARATOR.split(row)
    return [field.strip('"') for field in (fields if len(fields) > 1 else row.split(","))]


def _is_number(field: str) -> bool:
    return field.lower() in _NOT_AVAILABLE or bool(_NUMBER.fullmatch(field.replace(",", ".")))
