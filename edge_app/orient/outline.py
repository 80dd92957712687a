"""A fish's outline and ends, as the outline network sees them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge_app.arrays import Array, Points
from edge_app.geometry import Box, transform_points
from edge_app.orient.pose import Pose

POINTS = ("snout", "tail_base", "tail_fork", "upper_tip", "lower_tip", "back", "belly")
SNOUT, BASE, FORK, UPPER_TIP, LOWER_TIP, BACK, BELLY = range(len(POINTS))
OUTLINE_OUTPUTS = {
    "mask": (-8.0, 8.0),
    "heat": (-12.0, 12.0),
    "offset": (-2.0, 2.0),
    "spread": (-3.0, 4.0),
    "view": (-8.0, 8.0),
}
"""Each with its range. At every eighth pixel: four logits of the mask, and for each point a logit
that it is here, the way to it, and the log of the pixels by which that may miss. Then the logits of
the three verdicts."""


@dataclass(eq=False, slots=True)
class Outline:
    """Nothing in it changes later."""

    ends: Points
    """The `POINTS`, in frame pixels."""
    polygon: Points
    expected_error: float
    """How far the snout and the tail's points are likely to be off, as a share of the length."""
    fish: float
    whole: float
    side_on: float
    """The three verdicts, as probabilities."""
    places: list[complex] = field(init=False)
    """The ends again, as x + iy, since plain Python is faster than NumPy on so few."""
    body: Box = field(init=False)
    lengths_px: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        ends, (xs, ys) = self.ends.tolist(), self.polygon.T.tolist()
        self.places, self.lengths_px = [complex(x, y) for x, y in ends], lengths(ends)
        for x, y in ends:
            xs.append(x)
            ys.append(y)
        self.body = Box.holding(xs, ys)

    @property
    def pose(self) -> Pose:
        return Pose.towards(self.ends[SNOUT], self.ends[BASE])

    @property
    def depth_share(self) -> float:
        return self.lengths_px["height"] / max(self.lengths_px["length"], 1)

    @property
    def arch_share(self) -> float:
        """How far the body's middle lies from the line between its ends, for its length."""
        snout, base, _, _, _, back, belly = self.places
        return abs((((back + belly) / 2 - snout) / (base - snout or 1)).imag)

    def moved(self, matrix: Array) -> "Outline":
        return self._at(*(transform_points(matrix, each) for each in (self.ends, self.polygon)))

    def carried(self, turn: complex, shift_px: complex) -> "Outline":
        """With each place multiplied by `turn`, and then shifted."""
        points = np.concatenate([self.ends, self.polygon], dtype=float)
        places = points.view(complex)
        places *= turn
        places += shift_px
        return self._at(points[: len(POINTS)], points[len(POINTS) :])

    def _at(self, ends: Points, polygon: Points) -> "Outline":
        return Outline(ends, polygon, self.expected_error, self.fish, self.whole, self.side_on)


def lengths(ends: Iterable[Sequence[float]]) -> dict[str, float]:
    """From the `POINTS`, in a picture or in space. A rounded tail is longest at its "fork"."""
    snout, base, fork, upper, lower, back, belly = ends
    length = math.dist(snout, base)
    height, fork_length = math.dist(back, belly), math.dist(snout, fork)
    # The dot product of the height and the length, by the law of cosines.
    crossed = math.dist(back, base) ** 2 + math.dist(belly, snout) ** 2
    along = (crossed - math.dist(back, snout) ** 2 - math.dist(belly, base) ** 2) / 2
    return {
        "length": length,
        "height": math.sqrt(max(height**2 - (along / (length or 1)) ** 2, 0)),
        "fork_length": fork_length,
        "total_length": max(fork_length, math.dist(snout, upper), math.dist(snout, lower)),
    }
