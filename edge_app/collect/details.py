"""The columns that format 2 added to `fish`. Each repeats a field of the payload."""

import json
import math
from collections.abc import Iterable

_NUMBER, _COUNT, _TEXT = "DOUBLE PRECISION", "INTEGER", "TEXT"
COLUMNS = {
    "height_mm": _NUMBER,
    "length_ci95_mm": _NUMBER,
    "length_type": _TEXT,
    "scale_source": _TEXT,
    "range_m": _NUMBER,
    "weight_g": _NUMBER,
    "species": _TEXT,
    "shape_deviation": _NUMBER,
    "speed_bl_per_s": _NUMBER,
    **{f"crossings_{way}": _COUNT for way in ("left", "right", "up", "down")},
}
_MAX_WHOLE = 1 << 31


def details_of(payload: str, names: Iterable[str]) -> list[object]:
    """A value that does not suit its column stays in the payload alone."""
    try:
        fields = dict(json.loads(payload))
    except (ValueError, TypeError, RecursionError):
        fields = {}
    return [_suited(fields.get(name), COLUMNS[name]) for name in names]


def _suited(value: object, kind: str) -> object:
    if kind == _TEXT:
        return value if isinstance(value, str) and "\0" not in value else None
    if type(value) is int and abs(value) < _MAX_WHOLE:
        return value if kind == _COUNT else float(value)
    return value if kind == _NUMBER and isinstance(value, float) and math.isfinite(value) else None
