"""How a fish's landmarks differ from the model's mean fish: turned, bent, or of another shape."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.align.landmarker import Fit
from edge_app.align.scheme import Scheme
from edge_app.arrays import Points
from edge_app.geometry import as_complex

_RIDGE = 1e-6
"""Lets a scheme with too few points to show a stretch or a bend report none."""


@dataclass(eq=False, slots=True)
class Posture:
    stoutness: float
    """Depth for its length, against the mean fish. A fish turned by an angle has 1 / cos more."""
    bend: float
    """How far the middle stands off the line from head to tail, as a share of the length."""
    residual: Points
    """What no size, turn or stretch of the mean fish explains, as shares of the length, for a fish
    that faces left."""


class MeanFish:
    """Fish are compared with the head at (0, 0), the tail at (1, 0) and the belly down."""

    def __init__(self, points: Points, scheme: Scheme) -> None:
        """`points` face left."""
        head, tail = as_complex(points)[scheme.head_and_tail]
        level = (as_complex(points) - head) / (tail - head)
        along, across = level.real, level.imag
        affine = np.column_stack([np.ones_like(along), along, across])
        bowed = np.column_stack([affine, 4 * along * (1 - along)])
        unexplained = np.eye(len(points)) - affine @ np.linalg.pinv(affine)
        solver = np.linalg.solve(bowed.T @ bowed + _RIDGE * np.eye(4), bowed.T)[2:]
        self._of_mean: list[float] = (solver @ across).tolist()
        # Times a fish: its stretch, its bow and its residual. They are linear in its points, so the
        # fish can be levelled afterwards, and this puts its head at 0.
        self._terms = np.vstack([solver, unexplained]).astype(complex)
        self._terms[:, scheme.head_and_tail[0]] -= self._terms.sum(axis=1)

    def posture(self, fit: Fit) -> Posture:
        head, tail = fit.ends
        terms = self._terms.dot(as_complex(fit.points)) * (1 / (tail - head or 1))
        parts = (terms.conj() if fit.start.facing == "right" else terms).view(float).reshape(-1, 2)
        stretch, bow = self._of_mean
        return Posture(1 + parts.item(1) - stretch, abs(parts.item(3) - bow), parts[2:])


def deviation(residual: Points) -> float:
    return math.sqrt(np.vdot(residual, residual) / len(residual))
