"""The boxes of a whole recording, as columns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edge_app.arrays import Array


@dataclass(frozen=True, eq=False)
class Sightings:
    """A row per box, in order of frame."""

    frames: Array
    numbers: Array
    """Identities, or -1."""
    boxes: Array
    """(rows, 4): x, y, width and height in pixels."""
    scores: Array

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def usual_step(self) -> float:
        """How far apart the numbers of the frames that hold boxes mostly are."""
        steps = np.diff(np.unique(self.frames))
        return float(np.median(steps)) if len(steps) else 1.0

    def where(self, rows: Array) -> Sightings:
        return Sightings(self.frames[rows], self.numbers[rows], self.boxes[rows], self.scores[rows])

    def every(self, step: int) -> Sightings:
        """As a camera `step` times slower would have seen and numbered it."""
        kept = self.where((self.frames - 1) % step == 0)
        return replace(kept, frames=(kept.frames - 1) // step + 1)

    def rows_by_frame(self) -> dict[int, Array]:
        frames, starts = np.unique(self.frames, return_index=True)
        return dict(zip(frames.tolist(), np.split(np.arange(len(self)), starts[1:]), strict=False))


def shared_areas(boxes: Array, others: Array) -> Array:
    """Of each box with each of the others."""
    first, second = boxes[:, None], others[None]
    high = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    sides = np.maximum(high - np.maximum(first[..., :2], second[..., :2]), 0)
    areas: Array = sides[..., 0] * sides[..., 1]
    return areas
