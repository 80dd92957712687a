"""One fish as the editor and its page see it."""

import msgspec
import numpy as np

from edge_app.arrays import Points
from edge_app.geometry import Box
from edge_app.studio.labels.checks import marked
from edge_app.studio.labels.marks import Marks
from edge_app.studio.labels.model import ANY_FISH, LabelledFish, Maker
from edge_app.studio.labels.text import DECIMALS

Point = tuple[float, float]


class Fish(msgspec.Struct, frozen=True):
    box: Box | None
    points: tuple[Point | None, ...] = ()
    """Empty where there is only a box."""
    point_makers: tuple[Maker, ...] = ()
    made_by: Maker = "person"
    class_name: str = ANY_FISH
    record: str = ""
    """Its text in the label file. It travels with the fish, so that undo restores all of it."""

    def __post_init__(self) -> None:
        if len(self.points) != len(self.point_makers):
            raise ValueError("each point needs its maker")

    @classmethod
    def parsed(
        cls, box: Box | None, points: Points | None, marks: Marks, origin: str, record: str = ""
    ) -> "Fish | None":
        """None with neither a box nor a point. A point outside the picture passes, to be mended."""
        has_points = points is not None and not np.isnan(points).any(axis=1).all()
        box = box if box and any(box) and np.isfinite(box).all() else None
        if not box and not has_points:
            return None
        fish = marked(LabelledFish(box, points if has_points else None, origin), marks)
        return cls.of(fish, record)

    @classmethod
    def of(cls, fish: LabelledFish, record: str = "") -> "Fish":
        rows = [] if fish.points is None else fish.points.round(DECIMALS).tolist()
        return cls(
            fish.box and Box(*(round(value, DECIMALS) for value in fish.box)),
            tuple((x, y) if x == x and y == y else None for x, y in rows),  # NaN is unequal
            fish.point_makers,
            fish.made_by,
            fish.class_name,
            record,
        )

    @classmethod
    def unplaced(cls, box: Box | None, count: int, maker: Maker) -> "Fish":
        """Its points are missing if a person says so, and otherwise still to be placed."""
        return cls(box, (None,) * count, (maker,) * count, maker)

    @property
    def labelled(self) -> LabelledFish:
        rows = [point or (np.nan, np.nan) for point in self.points]
        points = np.array(rows, float) if rows else None
        return LabelledFish(self.box, points, "", *msgspec.structs.astuple(self.marks))

    @property
    def marks(self) -> Marks:
        is_uniform = set(self.point_makers) <= {self.made_by}
        return Marks(self.class_name, self.made_by, () if is_uniform else self.point_makers)

    @property
    def extent(self) -> Box:
        return self.box or self.labelled.extent

    @property
    def is_confirmed(self) -> bool:
        return "model" not in (self.made_by, *self.point_makers)

    def point(self, index: int) -> Point | None:
        return self.points[index] if index < len(self.points) else None

    def moved_since(self, old: "Fish | None", count: int) -> list[int]:
        """The points whose text in the file must be written anew."""
        return [
            index
            for index in range(count)
            if not old or not old.points or self.point(index) != old.point(index)
        ]
