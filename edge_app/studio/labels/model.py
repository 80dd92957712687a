"""Labelled pictures, whatever file format they came from."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge_app.arrays import Points
from edge_app.geometry import Box

Maker = Literal["person", "model"]
"""A model's label becomes a person's once that person has confirmed or corrected it."""
ANY_FISH = "fish"
MAX_CLASS_NAME_LENGTH = 200
_BLANK_OR_UNWRITABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


def clean_class_name(text: str) -> str:
    """One line that every format can hold."""
    return _BLANK_OR_UNWRITABLE.sub(" ", text).strip()


@dataclass(frozen=True, eq=False)
class LabelledFish:
    box: Box | None
    """None where the format, or the labeller, gave only points."""
    points: Points | None
    """(count, 2), with NaN for a missing point; None where there is only a box."""
    origin: str = ""
    """The file and line that gave this fish, for error messages."""
    class_name: str = ANY_FISH
    made_by: Maker = "person"
    """Who made the box and the class. Labels that do not say count as a person's."""
    points_made_by: tuple[Maker, ...] = ()
    """One per point, or empty where all are as `made_by`."""

    @property
    def point_makers(self) -> tuple[Maker, ...]:
        """Who placed each point, or marked it as missing."""
        if self.points is None:
            return ()
        return self.points_made_by or (self.made_by,) * len(self.points)

    @property
    def is_confirmed(self) -> bool:
        """No part of it rests on a model alone."""
        return "model" not in (self.made_by, *self.point_makers)

    @property
    def extent(self) -> Box:
        """The labelled box, or failing that the box around the points."""
        if self.box is not None:
            return self.box
        assert self.points is not None
        return Box.around(self.points)


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    fish: tuple[LabelledFish, ...]
    origin: str = ""


@dataclass(frozen=True)
class LabelSet:
    images: tuple[LabelledImage, ...]
    point_names: tuple[str, ...] = ()
    """Empty where the format has no names."""
