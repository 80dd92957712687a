"""Identities for the boxes of a whole recording, where the frames to come are known too.

The recording is swept forwards, backwards and forwards again. The first sweep decides as the live
tracker does. Each later one also asks how well a track would go on along the path that the sweep
before it found beyond a box.
"""

from dataclasses import dataclass, replace

import numpy as np

from edge_app.arrays import Array
from edge_app.geometry import Box
from edge_app.track.matching import Candidates, Expected, Matcher
from edge_app.track.motion import LENGTH_PX, VALUE, Motion, channels, log_density
from edge_app.track.sightings import Sightings

_LOOK_AHEAD_S = 0.07
"""Far enough for movement to show above a box's jitter."""
_RIVAL_MARGIN, _HOPELESS_GAIN = 10.0, -3.0
_WRONG_PATH_ODDS = -6.0
"""The path beyond a box may be a mistake, so it can count only so much against a pair."""
_MAX_OPEN_TRACKS, _MAX_REVISED_PAIRS = 2000, 20_000


@dataclass(frozen=True, eq=False)
class _Recording:
    """By row, except for `frames`, which lists the rows of each frame."""

    frames: list[Array]
    values: Array
    scores: Array
    times_s: Array
    view: Box
    usual_step_s: float
    lost_after_s: float

    def backwards(self) -> "_Recording":
        return replace(self, frames=self.frames[::-1], times_s=-self.times_s)


@dataclass(frozen=True, eq=False)
class _Paths:
    """The result of a sweep, by row."""

    came_from: Array
    """The row before it on its track, or -1."""
    steadied: Array
    """Its channels, less the sway."""
    times_s: Array

    def earlier(self, rows: Array, least_s: float) -> Array:
        """The row at least so long before each on its track, or else the track's first."""
        found = rows
        while True:
            is_near = self.times_s[rows] - self.times_s[found] < least_s
            goes_on = is_near & (self.came_from[found] >= 0)
            if not goes_on.any():
                return found
            found = np.where(goes_on, self.came_from[found], found)


def link(found: Sightings, fps: float, lost_after_s: float, looks_ahead: bool = True) -> Array:
    """A number for each row, from 1 in order of appearance. Scores must run from 0 to 1."""
    if not len(found):
        return np.zeros(0, int)
    corners = np.vstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
    recording = _Recording(
        frames=list(found.rows_by_frame().values()),
        values=channels(found.boxes),
        scores=found.scores,
        times_s=(found.frames - found.frames[0]) / fps,
        view=Box.around(corners),
        usual_step_s=found.usual_step / fps,
        lost_after_s=lost_after_s,
    )
    motion = Motion()
    paths = _sweep(recording, motion, None)
    if looks_ahead:
        paths = _sweep(recording, motion, _sweep(recording.backwards(), motion, paths))
    is_first = paths.came_from < 0
    numbers: Array = np.cumsum(is_first)
    for rows in recording.frames:
        numbers[rows] = np.where(is_first[rows], numbers[rows], numbers[paths.came_from[rows]])
    return numbers


def _sweep(recording: _Recording, motion: Motion, beyond: _Paths | None) -> _Paths:
    matcher, times_s = Matcher(motion), recording.times_s
    paths = _Paths(np.full(len(times_s), -1), recording.values.copy(), times_s)
    beliefs, last_rows = motion.begin(recording.values[:0]), np.zeros(0, int)
    for rows in recording.frames:
        time_s, values = float(times_s[rows[0]]), recording.values[rows]
        is_open = time_s - times_s[last_rows] <= recording.lost_after_s + 1e-9
        beliefs, last_rows = beliefs[is_open], last_rows[is_open]
        elapsed_s = time_s - times_s[last_rows]
        is_missing = elapsed_s > 1.6 * recording.usual_step_s
        ahead = motion.predict(beliefs, elapsed_s)
        expected = Expected(ahead, elapsed_s, is_missing, is_fish=np.ones(len(ahead), bool))

        pairs = matcher.propose(expected, values, recording.scores[rows], time_s, recording.view)
        steadied = paths.steadied[rows] = values - matcher.sway.offset(time_s)
        if beyond:
            pairs = _with_hindsight(pairs, ahead, rows, steadied, motion, beyond)
        tracks, boxes = matcher.decide(expected, pairs, values, time_s)

        paths.came_from[rows[boxes]] = last_rows[tracks]
        seen = motion.begin(steadied)
        seen[boxes] = motion.correct(ahead[tracks], steadied[boxes])
        beliefs = np.concatenate([np.delete(beliefs, tracks, axis=0), seen])[-_MAX_OPEN_TRACKS:]
        last_rows = np.append(np.delete(last_rows, tracks), rows)[-_MAX_OPEN_TRACKS:]
    return paths


def _with_hindsight(
    pairs: Candidates, ahead: Array, rows: Array, steadied: Array, motion: Motion, beyond: _Paths
) -> Candidates:
    """Add how much better each track foretells its box's future than a newcomer would."""
    pairs = _rivals(pairs)
    beliefs = np.concatenate(
        [motion.begin(steadied), motion.correct(ahead[pairs.tracks], steadied[pairs.boxes])]
    )
    boxes = np.append(np.arange(len(rows)), pairs.boxes)
    later = beyond.earlier(rows, _LOOK_AHEAD_S)  # that sweep ran the other way
    elapsed_s = (beyond.times_s[rows] - beyond.times_s[later])[boxes]
    futures = (steadied + beyond.steadied[later] - beyond.steadied[rows])[boxes]
    beliefs = motion.predict(beliefs, elapsed_s)
    densities = (elapsed_s > 0) * log_density(
        futures - beliefs[:, VALUE], motion.spreads(beliefs), beliefs[:, LENGTH_PX, 0], elapsed_s
    )
    support: Array = densities[len(rows) :] - densities[pairs.boxes]
    return replace(pairs, gains=pairs.gains + np.logaddexp(support, _WRONG_PATH_ODDS))


def _rivals(pairs: Candidates) -> Candidates:
    """The pairs that hindsight could still make the best of their track or their box."""
    bests = []
    for owners in (pairs.tracks, pairs.boxes):
        best = np.full(owners.max(initial=0) + 1, -np.inf)
        np.maximum.at(best, owners, pairs.gains)
        bests.append(best[owners])
    behind = np.minimum(*bests) - pairs.gains
    kept = np.flatnonzero((behind < _RIVAL_MARGIN) & (pairs.gains > _HOPELESS_GAIN))
    kept = kept[np.argsort(behind[kept])[:_MAX_REVISED_PAIRS]]
    return Candidates(pairs.tracks[kept], pairs.boxes[kept], pairs.gains[kept])
