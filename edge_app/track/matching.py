"""Which box continues which track: the core of the live tracker and of `fishgauge track`."""

import math
from dataclasses import dataclass

import numpy as np

from edge_app.arrays import Array
from edge_app.geometry import Box
from edge_app.track.assignment import best_pairs
from edge_app.track.motion import LENGTH_PX, PLACE, SIZE, VALUE, Motion, diagonals_px, log_density
from edge_app.track.sway import MIN_FISH, Sway

_REACH_LENGTHS, _REACH_SPREADS = 1.5, 4.0
_OUTSIDE_LENGTHS, _EDGE_LENGTHS = 0.1, 0.3
_SHORT_STEP_S = 0.25
_LEAST_SIZE_VAR, _LONE_SIZE_VAR = 0.05**2, 0.3**2
_MOST_PER_SQUARE_LENGTH = 0.5
# Natural logarithms of odds.
_CONTINUING_ODDS, _LEAST_ODDS = 12.5, 8.0
_TURNOVER_COST = 3.5
_MISSING_COST, _MISSING_COST_PER_S = 2.0, 1.0
_LEFT_COST, _ENTERING_COST = 9.0, 3.0
_SCORE_WORTH = 3.0


@dataclass(frozen=True, eq=False)
class Expected:
    """The open tracks, by row."""

    ahead: Array
    """Their beliefs, predicted to now."""
    elapsed_s: Array
    is_missing: Array
    """Whether the pass before this one missed it."""
    is_fish: Array
    """Only these teach the noise levels and the sway."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The pairs of a track and a box that lie within reach."""

    tracks: Array
    boxes: Array
    gains: Array
    """The log odds that the box is that track rather than a newcomer."""

    def best(self) -> tuple[Array, Array]:
        table = np.zeros((self.tracks.max(initial=0) + 1, self.boxes.max(initial=0) + 1))
        table[self.tracks, self.boxes] = self.gains
        return best_pairs(table)


class Matcher:
    """Call `propose`, revise the gains by whatever else is known, then call `decide`."""

    def __init__(self, motion: Motion) -> None:
        self.motion, self.sway = motion, Sway()

    def idle(self, time_s: float) -> None:
        """In place of both, for a frame with no box."""
        self.sway.advance(time_s)
        self.sway.correct(np.empty((0, 2)), np.empty((0, 2)))

    def propose(
        self, expected: Expected, values: Array, scores: Array, time_s: float, view: Box
    ) -> Candidates:
        """`values` are the channels of this frame's boxes, and `scores` run from 0 to 1."""
        self.sway.advance(time_s)
        predicted, lengths_px = expected.ahead[:, VALUE], expected.ahead[:, LENGTH_PX, 0]
        spreads = self.motion.spreads(expected.ahead)
        unsteadied = np.sqrt(spreads**2 + np.append(self.sway.jolt_var_px2, (0, 0)))
        guessed = predicted + self.sway.offset(time_s)
        tracks, boxes = _within_reach(guessed, lengths_px, unsteadied, values)
        # In a longer step more fish go and more come, and it takes one of each to undo a pair.
        turnover = _TURNOVER_COST * math.log(max(self.sway.step_s / _SHORT_STEP_S, 1))
        odds = max(_CONTINUING_ODDS - turnover, _LEAST_ODDS) + _SCORE_WORTH * (scores[boxes] - 1)
        odds -= _log_crowding(values, view)

        def gains(spreads: Array) -> Array:
            misses = values[boxes] - self.sway.offset(time_s) - predicted[tracks]
            total: Array = odds + log_density(
                misses, spreads[tracks], lengths_px[tracks], expected.elapsed_s[tracks]
            )
            return total

        # A rough matching of the surest tracks shows how the camera has moved.
        is_sure = (expected.is_fish & ~expected.is_missing)[tracks]
        sure = its_box = tracks[:0]
        if np.count_nonzero(is_sure) >= MIN_FISH:
            sure, its_box = Candidates(tracks, boxes, is_sure * gains(unsteadied)).best()
        self.sway.correct((values[its_box] - guessed[sure])[:, PLACE], spreads[sure, PLACE])

        has_left = _margins_px(guessed, view) < -_OUTSIDE_LENGTHS * lengths_px
        is_entering = _margins_px(values, view) < _EDGE_LENGTHS * diagonals_px(values)
        absence = _MISSING_COST + _MISSING_COST_PER_S * expected.elapsed_s.clip(max=2)
        absence = expected.is_missing * (absence + _LEFT_COST * has_left)
        doubts = absence[tracks] + _ENTERING_COST * is_entering[boxes]
        return Candidates(tracks, boxes, gains(spreads) - doubts)

    def decide(
        self, expected: Expected, candidates: Candidates, values: Array, time_s: float
    ) -> tuple[Array, Array]:
        """The tracks that go on, and the box of each."""
        tracks, boxes = candidates.best()
        is_fish = expected.is_fish[tracks]
        steadied = values[boxes[is_fish]] - self.sway.offset(time_s)
        self.motion.learn(expected.ahead[tracks[is_fish]], steadied)
        return tracks, boxes


def _within_reach(
    guessed: Array, lengths_px: Array, spreads: Array, values: Array
) -> tuple[Array, ...]:
    """The only step whose cost is tracks times boxes, so it is kept light."""
    swim_px = _REACH_LENGTHS * np.maximum(lengths_px[:, None], diagonals_px(values))
    across, down = (
        (values[:, axis] - guessed[:, axis, None])
        / (swim_px + _REACH_SPREADS * spreads[:, axis, None])
        for axis in (0, 1)
    )
    return np.nonzero(across**2 + down**2 < 1)


def _log_crowding(values: Array, view: Box) -> float:
    """The density of fish, in the units of `log_density`.

    Among many that look alike, it says little that a box is near a track and of its size.
    """
    if not len(values):
        return 0.0
    per_square_length = (diagonals_px(values) ** 2).sum() / max(view.area, 1e-12)
    size_var = values[:, SIZE].var(axis=0) + _LEAST_SIZE_VAR + _LONE_SIZE_VAR / len(values) ** 2
    return math.log(
        min(per_square_length, _MOST_PER_SQUARE_LENGTH) / (2 * np.pi * math.sqrt(size_var.prod()))
    )


def _margins_px(values: Array, view: Box) -> Array:
    """From each box to the nearest edge, and negative where it sticks out."""
    from_centre_px = np.abs(values[:, PLACE] - view.centre) + np.exp(values[:, SIZE]) / 2
    margins_px: Array = (np.divide(view[2:], 2) - from_centre_px).min(axis=1)
    return margins_px
