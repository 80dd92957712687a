"""The result files of `analyze`."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.records import SCHEMA_VERSION

OBSERVATIONS_FILE, FISH_FILE = "observations.jsonl", "fish.jsonl"
WINDOWS_FILE, SOURCES_FILE = "summary.jsonl", "sources.jsonl"
NEAR_MISSES_FILE = "near_misses.jsonl"
TOTAL_FILE = "summary.json"
"""Written last, so it shows that the run was finished."""
MAX_LINE_BYTES = 64 << 20


def read_lines(path: Path, needs: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """A last line that is still being written is left out."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise FishgaugeError(f"{path}, line {number}: over {MAX_LINE_BYTES >> 20} MB long")
            if line.isspace():
                continue
            try:
                record = _parsed(line)
            except (ValueError, RecursionError):
                if line.startswith(b'{"schema"') and not line.endswith(b"\n"):
                    return
                record = None
            if not isinstance(record, dict) or any(key not in record for key in needs):
                raise FishgaugeError(f"{path}, line {number}: not a line that fishgauge wrote")
            if record.get("schema", SCHEMA_VERSION) != SCHEMA_VERSION:
                raise FishgaugeError(f"{path}: it is from a later fishgauge; upgrade this one")
            yield record


def _parsed(line: bytes) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError:  # it is faster, but refuses a file's name that is not Unicode
        return json.loads(line)


def as_line(record: Mapping[str, Any]) -> bytes:
    """In ASCII, which every program reads alike. msgspec is faster, but escapes no letter."""
    with contextlib.suppress(TypeError, UnicodeEncodeError):
        if (line := msgspec.json.encode(record)).isascii():
            return line + b"\n"
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
