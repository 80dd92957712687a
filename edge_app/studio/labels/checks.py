"""What must hold for labels in any format, on reading and before writing."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from edge_app.arrays import Points
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.studio.labels.marks import UNMARKED, Marks
from edge_app.studio.labels.model import (
    ANY_FISH,
    MAX_CLASS_NAME_LENGTH,
    LabelledFish,
    clean_class_name,
)
from edge_app.studio.labels.pictures import Size
from edge_app.studio.labels.text import DECIMALS, format_numbers, quoted

MAX_POINTS_PER_FISH = 2000
_FIRST_PIXEL_EDGE_PX = -0.5


class FishChecker:
    """Checks the fish of one label set, which all have the same number of points."""

    def __init__(self, point_count: int = 0, count_source: str = "") -> None:
        self.point_count = point_count
        self._count_source = count_source

    def checked(
        self,
        box: Box | None,
        points: Points | None,
        size: Size,
        origin: str,
        point_origins: Sequence[str] = (),
        marks: Marks = UNMARKED,
    ) -> list[LabelledFish]:
        """The fish, or nothing where the entry has neither a box nor a point."""
        if points is not None and len(points):
            self._check_count(len(points), origin)
            points = _checked_points(points, size, point_origins or [origin] * len(points))
        else:
            points = None
        box = None if box is None else _checked_box(box, size, origin)
        if box is None and points is None:
            return []
        return [marked(LabelledFish(box, points, origin), marks)]

    def _check_count(self, count: int, origin: str) -> None:
        check_point_limit(count, origin)
        if not self.point_count:
            self.point_count, self._count_source = count, f"the fish at {origin}"
        if count != self.point_count:
            raise FishgaugeError(
                f"{origin}: {count} points, but {self._count_source} has {self.point_count}"
            )


def marked(fish: LabelledFish, marks: Marks) -> LabelledFish:
    name = clean_class_name(marks.class_name) or ANY_FISH
    if len(name) > MAX_CLASS_NAME_LENGTH:
        raise FishgaugeError(
            f"{fish.origin}: the class {quoted(name)} has over {MAX_CLASS_NAME_LENGTH} characters"
        )
    makers = marks.points_made_by
    if fish.points is None or set(makers) <= {marks.made_by}:
        makers = ()
    elif len(makers) != len(fish.points):
        raise FishgaugeError(
            f"{fish.origin}: {len(fish.points)} points, but it is said who made {len(makers)}"
        )
    return LabelledFish(fish.box, fish.points, fish.origin, name, marks.made_by, makers)


def check_point_limit(count: int, origin: str) -> None:
    if count > MAX_POINTS_PER_FISH:
        raise FishgaugeError(f"{origin}: {count} points; the limit is {MAX_POINTS_PER_FISH}")


def check_stated_size(stated: Iterable[float | None], size: Size, origin: str) -> None:
    """Labels for a resized or turned copy could all lie inside the picture and still be wrong."""
    width_px, height_px = stated
    if width_px and height_px and (width_px, height_px) != size:
        raise FishgaugeError(
            f"{origin}: the labels are for a {width_px:g} x {height_px:g} image, "
            f"but the upright picture is {size[0]} x {size[1]}"
        )


def _checked_points(points: Points, size: Size, origins: Sequence[str]) -> Points | None:
    missing = np.isnan(points).any(axis=1)
    if missing.all():
        return None
    with np.errstate(over="ignore"):
        points = np.where(
            np.reshape(missing, (-1, 1)), np.nan, points.astype(float).round(DECIMALS)
        )
    # Tools disagree on whether whole numbers are pixel centres or corners; both ranges pass.
    outside = ((points < _FIRST_PIXEL_EDGE_PX) | (points > size)).any(axis=1)
    if outside.any():
        index = int(outside.argmax())
        x, y = points[index]
        raise FishgaugeError(
            f"{origins[index]}: point {index + 1} of {len(points)}, at pixel ({x:g}, {y:g}), "
            f"is outside the {size[0]} x {size[1]} image"
        )
    return points


def _checked_box(box: Box, size: Size, origin: str) -> Box | None:
    if not any(box):  # How COCO exporters and DEST say "no box".
        return None
    box = Box(*(round(float(value), DECIMALS) for value in box))
    if not all(map(math.isfinite, box)) or box.w < 0 or box.h < 0:
        raise FishgaugeError(f"{origin}: the box {format_numbers(box)} has no valid size")
    # A fish that is leaving the picture may have a box that reaches past the edge.
    if box.x > size[0] or box.y > size[1] or min(box.x + box.w, box.y + box.h) < -1:
        raise FishgaugeError(f"{origin}: the box is outside the {size[0]} x {size[1]} image")
    return box
