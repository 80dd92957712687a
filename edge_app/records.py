"""What fishgauge gives out: a fish in one frame, and a fish's whole track.

The attributes are the fields of the JSON Lines files, which docs/records.md describes.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar, get_args

import msgspec

from edge_app.geometry import Box

SCHEMA_VERSION = 1

Facing = Literal["left", "right"]
Direction = Literal["left", "right", "up", "down"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
LengthType = Literal["standard", "fork", "total"]
MeasuredBy = Literal["landmarks", "outline", "clicks"]
ScaleSource = Literal["stereo", "range", "reference"]
Rejection = Literal[
    "cut_by_frame",
    "too_small",
    "bad_fit",
    "overlapped",
    "blurred",
    "bent",
    "oblique",
    "unmatched",
    "unsynchronised",
    "too_far",
    "bad_calibration",
    "too_few_frames",
]
REJECTIONS: tuple[Rejection, ...] = get_args(Rejection)
_DECIMALS = {"px": 2, "mm": 1, "deg": 1, "m": 3, "likeness": 3}

_names = functools.cache(frozenset[str])

_Self = TypeVar("_Self", bound="_Record")


@Mapping.register
class _Record(msgspec.Struct, frozen=True, kw_only=True):
    """It also reads as a mapping of its fields, so a list of records is a table to pandas."""

    _extra: dict[str, Any] = {}
    """The fields that a landmark scheme adds, such as `head_px`. They are attributes too."""
    get, keys, values, items = Mapping.get, Mapping.keys, Mapping.values, Mapping.items

    @classmethod
    def from_json(cls: type[_Self], line: Mapping[str, Any]) -> _Self:
        """Reads a line of any release, or raises `msgspec.ValidationError`."""
        known = _names(cls.__struct_fields__)
        extra = {name: line[name] for name in line if name not in known}
        return msgspec.convert({**line, "_extra": extra}, cls)

    def to_json(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        extra: dict[str, Any] = fields.pop("_extra")
        return fields | extra

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_json())

    def __len__(self) -> int:
        return len(self.to_json())

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name) if name in self.__struct_fields__ else self._extra[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._extra:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        return self._extra[name]


class Observation(_Record, frozen=True, kw_only=True):
    """One fish in one frame."""

    schema: int = SCHEMA_VERSION
    source: str
    frame: int
    time_s: float
    track: int
    box: Box
    score: float
    interpolated: bool = False
    facing: Facing | None = None
    landmarks: list[list[float]] | None = None
    outline: list[list[float]] | None = None
    ends: list[list[float]] | None = None
    """The snout, the tail's base, fork and two tips, the back and the belly."""
    expected_error: float | None = None
    length_px: float | None = None
    height_px: float | None = None
    length_mm: float | None = None
    height_mm: float | None = None
    fork_length_px: float | None = None
    total_length_px: float | None = None
    fork_length_mm: float | None = None
    total_length_mm: float | None = None
    method: MeasuredBy | None = None
    scale_source: ScaleSource | None = None
    range_m: float | None = None
    off_broadside_deg: float | None = None
    shape_deviation: float | None = None
    species: str | None = None
    frame_width_px: int | None = None
    frame_height_px: int | None = None
    regions: dict[str, dict[str, Any]] = {}
    """By the scheme's names, each with `centre_px`, `radius_px` and `colour`."""
    rejected: str | None = None
    """One of `REJECTIONS`, to which a later release may add."""
    scheme: int | None = None
    """The place, in the source's list of schemes, of the one that names the landmarks."""
    setup: str | None = None

    @property
    def length_text(self) -> str | None:
        length, unit = (self.length_mm, "mm") if self.length_mm else (self.length_px, "px")
        return f"{length:.0f} {unit}" if length else None


class FishRecord(_Record, frozen=True, kw_only=True):
    """One fish, from the first frame of its track to the last."""

    schema: int = SCHEMA_VERSION
    id: str
    source: str
    track: int
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    score: float
    facing: Facing | None = None
    frames_measured: int = 0
    length_px: float | None = None
    height_px: float | None = None
    length_mm: float | None = None
    height_mm: float | None = None
    fork_length_px: float | None = None
    total_length_px: float | None = None
    fork_length_mm: float | None = None
    total_length_mm: float | None = None
    method: MeasuredBy | None = None
    scale_source: ScaleSource | None = None
    range_m: float | None = None
    off_broadside_deg: float | None = None
    shape_deviation: float | None = None
    species: str | None = None
    frame_width_px: int | None = None
    frame_height_px: int | None = None
    species_likeness: float | None = None
    length_ci95_mm: float | None = None
    fork_length_ci95_mm: float | None = None
    total_length_ci95_mm: float | None = None
    height_ci95_mm: float | None = None
    length_ci95_px: float | None = None
    fork_length_ci95_px: float | None = None
    total_length_ci95_px: float | None = None
    height_ci95_px: float | None = None
    length_type: LengthType | None = None
    eye_colour: str | None = None
    gill_colour: str | None = None
    speed_bl_per_s: float | None = None
    max_speed_bl_per_s: float | None = None
    turn_deg_per_s: float | None = None
    sudden_changes: int | None = None
    crossings_left: int | None = None
    crossings_right: int | None = None
    crossings_up: int | None = None
    crossings_down: int | None = None
    rejected: str | None = None
    weight_g: float | None = None
    condition_factor: float | None = None
    setup: str | None = None
    time: str | None = None
    """When it was last seen, in UTC. None where the recording has no date."""
    recording: str | None = None
    """An id of the footage's contents alone. None for a live camera."""
    sighting: bool = False
    """A fish of an independent picture, which is not a count of fish."""
    upstream: Direction | None = None
    review: Literal["accepted", "corrected", "added"] | None = None
    """What a person said of it in `fishgauge review`."""


def rounded(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Each number to the decimals that records have for the last word of its name."""
    return {
        name: round(float(value), _decimals(name)) if isinstance(value, float) else value
        for name, value in fields.items()
    }


@functools.lru_cache(1000)
def _decimals(name: str) -> int:
    return _DECIMALS.get(name.rpartition("_")[2], 4)
