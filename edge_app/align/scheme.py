"""What a model's landmarks are called, and what is measured between them."""

import math
import re

import msgspec

from edge_app.align.cascade import MAX_POINTS
from edge_app.arrays import Points

_MEASURE_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class Scheme(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    points: tuple[str, ...]
    measures: dict[str, tuple[str, str]]
    """`length` is required and runs from head to tail; that order tells which way a fish faces."""
    regions: dict[str, tuple[str, ...]] = {}
    """Such as `eye` and `gill`; each lies at the centre of its points."""
    version: int = 1

    def __post_init__(self) -> None:
        if self.version != 1:
            raise ValueError(f"scheme version {self.version} is newer than this fishgauge reads")
        if not 2 <= len(self.points) <= MAX_POINTS:
            raise ValueError(f"a scheme needs 2 to {MAX_POINTS} points, not {len(self.points)}")
        if len(set(self.points)) != len(self.points):
            raise ValueError("two points share a name")
        if "length" not in self.measures:
            raise ValueError(
                "`measures` needs a `length`, from a point on the head to one on the tail"
            )
        for name, members in (*self.measures.items(), *self.regions.items()):
            if not _MEASURE_NAME.fullmatch(name):
                raise ValueError(f"{name!r} must be at most 40 lower-case letters, digits and _")
            if not members or len(set(members)) != len(members):
                raise ValueError(f"`{name}` needs points, each named once")
            if unknown := set(members) - set(self.points):
                raise ValueError(f"`{name}` names {min(unknown)!r}, which is not among the points")

    @property
    def head_and_tail(self) -> list[int]:
        return self._indices(self.measures["length"])

    @property
    def measured_pairs(self) -> list[list[int]]:
        return [self._indices(pair) for pair in self.measures.values()]

    def distances(self, points: Points) -> dict[str, float]:
        return {
            name: math.dist(*(points[index].tolist() for index in self._indices(pair)))
            for name, pair in self.measures.items()
        }

    def region_centres(self, points: Points) -> dict[str, tuple[float, float]]:
        (xs, ys), centres = points.T.tolist(), {}
        for name, members in self.regions.items():
            own = self._indices(members)
            centres[name] = (
                sum([xs[i] for i in own]) / len(own),
                sum([ys[i] for i in own]) / len(own),
            )
        return centres

    def _indices(self, names: tuple[str, ...]) -> list[int]:
        return [self.points.index(name) for name in names]
