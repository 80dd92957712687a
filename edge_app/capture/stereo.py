"""Two views of one moment: from a side-by-side frame, or from two recordings paired by time."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from edge_app.capture.frame import Footage, Frame
from edge_app.errors import FishgaugeError

MAX_LAG_S = 0.06
"""Half the period of a slow camera. Views further apart than this are no pair."""


def split(frame: Frame) -> Frame:
    half = frame.image.shape[1] // 2
    return Frame(frame.index, frame.time_s, frame.image[:, :half], frame.image[:, -half:])


def paired(left: Frame, right: Frame | None, offset_s: float) -> Frame:
    """The left frame stays alone if the right one is too far from it in time."""
    if right is None or abs(lag_s := right.time_s + offset_s - left.time_s) > MAX_LAG_S:
        return dataclasses.replace(left, is_unpaired=True)
    return dataclasses.replace(left, right=right.image, right_lag_s=lag_s)


@dataclass(frozen=True)
class StereoFootage:
    """With no `right`, each frame of `left` holds both views."""

    left: Footage
    right: Footage | None = None
    right_offset_s: float = 0.0

    @property
    def name(self) -> str:
        return self.left.name

    @property
    def fps(self) -> float | None:
        return self.left.fps

    @property
    def frame_count(self) -> int | None:
        return self.left.frame_count

    def frames(self) -> Iterator[Frame]:
        """Every left frame. Damage to the right recording is raised after the last of them."""
        if self.right is None:
            yield from map(split, self.left.frames())
            return
        damage: list[FishgaugeError] = []
        rights = _until_damaged(self.right, damage)
        nearest, coming = next(rights, None), next(rights, None)
        offset_s = self.right_offset_s if self.fps else 0.0
        for frame in self.left.frames():
            time_s = frame.time_s - offset_s
            while nearest and coming and coming.time_s - time_s < time_s - nearest.time_s:
                nearest, coming = coming, next(rights, None)
            yield paired(frame, nearest, offset_s)
        if damage:
            raise damage[0]


def _until_damaged(footage: Footage, damage: list[FishgaugeError]) -> Iterator[Frame]:
    try:
        yield from footage.frames()
    except FishgaugeError as error:
        damage.append(error)
