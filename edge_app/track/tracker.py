"""Give each detection the identity of the track that it continues, as the frames come."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from edge_app.arrays import Array
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.track.matching import Candidates, Expected, Matcher
from edge_app.track.motion import Motion, channels
from edge_app.track.sightings import shared_areas
from edge_app.track.track import Track

# How far a fish may always stray from where it was expected, in its own lengths.
_SLACK_LENGTHS = 0.35
_STRAY_LENGTHS_PER_S = 0.8
_UNKNOWN_SPEED_LENGTHS_PER_S = 3.0
_MAX_STRAY_LENGTHS = 1.5
_NEAR_GAIN = 3.0
_MAX_LOG_SIZE_CHANGE, _CLUTTER_LOG_SIZE_CHANGE = 1.2, 0.48
_OWN_LENGTHS, _DOUBTED_SHARE = 0.4, 0.7
_YOUTH_S = 1.2
_BACKWARDS_COST, _BACKWARDS_LENGTHS = 3.0, 0.2
_RIGHTWARD = {"left": -1, None: 0, "right": 1}
_PART_INSIDE, _PART_MIN_AREA = 0.7, 0.08


class Tracker:
    def __init__(self, lost_after_s: float, numbers: Iterator[int] | None = None) -> None:
        self._lost_after_s = lost_after_s
        self._numbers = numbers or itertools.count(1)
        self._matcher = Matcher(Motion())
        self.tracks: list[Track] = []

    def assign(
        self, detections: Sequence[Detection], time_s: float, frame: Box
    ) -> list[Track | None]:
        """The track of each detection: an old one, a new one, or None for part of a fish.

        Old tracks are not moved, so that the caller can still interpolate from where they were.
        """
        present = [track for track in self.tracks if not track.has_left]
        if not detections:
            if present:
                self._caught_up(present)
            self._matcher.idle(time_s)
            self._miss(self.tracks)
            return []
        if all(found.track is not None for found in detections):
            return self._by_identity(detections, time_s, frame)
        boxes = _table((found.box for found in detections), 4)
        scores, values = np.array([found.score for found in detections]), channels(boxes)
        expected = self._expected(present, time_s)
        pairs = self._matcher.propose(expected, values, scores, time_s, frame)
        is_time_lapse = all(found.is_alone for found in detections)
        pairs = self._revised(pairs, present, boxes, time_s, is_time_lapse)
        rows, columns = self._matcher.decide(expected, pairs, values, time_s)

        owners: list[Track | None] = [None] * len(detections)
        for row, column in zip(rows, columns, strict=True):
            owners[column] = present[row]
        self._miss(set(self.tracks).difference(owners))
        spare = np.flatnonzero([owner is None for owner in owners])
        if len(spare) and len(columns):
            spare = spare[~_is_same_body(boxes[spare], boxes[columns])]
        for column in spare.tolist():
            number, box = next(self._numbers), detections[column].box
            owners[column] = track = Track(number, frame, box, time_s, time_s)
            self.tracks.append(track)
        return owners

    @staticmethod
    def _miss(tracks: Iterable[Track]) -> None:
        for track in tracks:
            if track.has_left:
                track.filtered = None  # should the landmarks find it again, it starts afresh
            track.misses += 1

    def _by_identity(
        self, detections: Sequence[Detection], time_s: float, frame: Box
    ) -> list[Track | None]:
        known = {track.given_number: track for track in self.tracks}
        for found in detections:
            if found.track not in known:
                known[found.track] = track = Track(
                    next(self._numbers), frame, found.box, time_s, time_s
                )
                track.given_number = found.track
                self.tracks.append(track)
        return [known[found.track] for found in detections]

    def expire(self, time_s: float) -> list[Track]:
        """Remove and return the tracks that have been missing for too long."""
        lost = [track for track in self.tracks if time_s - track.seen_s > self._lost_after_s]
        self.tracks = [
            track for track in self.tracks if time_s - track.seen_s <= self._lost_after_s
        ]
        return lost

    def _expected(self, tracks: Sequence[Track], time_s: float) -> Expected:
        elapsed_s = np.maximum([time_s - track.seen_s for track in tracks], 0.0)
        return Expected(
            self._matcher.motion.predict(self._caught_up(tracks), elapsed_s),
            elapsed_s,
            is_missing=np.array([track.misses > 0 for track in tracks], bool),
            is_fish=np.array([track.is_confirmed for track in tracks], bool),
        )

    def _caught_up(self, tracks: Sequence[Track]) -> Array:
        """The tracks' beliefs, after the last box that each was moved to. At once is cheaper."""
        motion, seen_s = self._matcher.motion, np.array([track.seen_s for track in tracks])
        values = channels(_table((track.given_box for track in tracks), 4))
        values -= self._matcher.sway.offset(seen_s[:, None])
        beliefs, believed_s = motion.begin(values), seen_s.copy()
        for row, track in enumerate(tracks):
            if track.filtered:
                beliefs[row], believed_s[row] = track.filtered
        if (moved := seen_s > believed_s).any():
            ahead = motion.predict(beliefs[moved], (seen_s - believed_s)[moved])
            beliefs[moved] = motion.correct(ahead, values[moved])
        for track, belief in zip(tracks, beliefs, strict=True):
            track.filtered = belief, track.seen_s
        return beliefs

    def _revised(
        self,
        pairs: Candidates,
        tracks: Sequence[Track],
        boxes: Array,
        time_s: float,
        is_time_lapse: bool,
    ) -> Candidates:
        """Add what only a camera knows: facing, the frame's edge, and which tracks are clutter."""
        if not len(pairs.gains):
            return pairs
        facts = _table((_facts(track, time_s) for track in tracks), 13)[pairs.tracks]
        found, expected, was = boxes[pairs.boxes], facts[:, :4], facts[:, 4:8]
        reach_lengths, facing = facts[:, 8:10].T
        is_fish, is_old, is_leaving = facts[:, 10:].T > 0
        strays, size_changes = _differences(expected, found)
        nearness = 1 - strays / reach_lengths

        moved = found[:, :2] - was[:, :2] + (found[:, 2:] - was[:, 2:]) / 2
        backwards = -facing * moved[:, 0] / (np.hypot(was[:, 2], was[:, 3]) + 1)
        gains = pairs.gains - _BACKWARDS_COST * (backwards / _BACKWARDS_LENGTHS).clip(0, 1)
        # A loose box, or a fish that backs up, must not end a track that has no better offer.
        gains = np.maximum(gains, _NEAR_GAIN * nearness)

        # A fish grows as it swims into view, but old clutter must not latch on to one that passes.
        is_clutter = ~is_fish & is_old
        stays_put = (nearness > 0) & (size_changes < _CLUTTER_LOG_SIZE_CHANGE)
        is_allowed = np.where(is_clutter, stays_put, size_changes < _MAX_LOG_SIZE_CHANGE)
        if is_time_lapse:  # the filter has too little to go by, and would link anything
            is_allowed &= nearness > 0
        # What remains of a fish on its way out is where it was. A box beside that is an arrival.
        is_beside = (np.abs(moved) > (found[:, 2:] + was[:, 2:]) / 2).any(axis=1)
        gains *= is_allowed & ~(is_beside & is_leaving)

        # Clutter that has lain still may predict a box better than the fish to which it belongs.
        if not is_fish.all():
            is_own = is_fish & (strays < _OWN_LENGTHS)
            doubted = np.full(len(boxes), _DOUBTED_SHARE)
            doubted[replace(pairs, gains=is_own * gains).best()[1]] = 0
            gains *= np.where(is_fish, 1, doubted[pairs.boxes])
        return replace(pairs, gains=gains)


def _table(rows: Iterable[Iterable[float]], columns: int) -> Array:
    """Several times as fast as `np.array` on boxes."""
    return np.fromiter(itertools.chain.from_iterable(rows), float).reshape(-1, columns)


def _facts(track: Track, time_s: float) -> tuple[float, ...]:
    return (
        *track.expected_box(time_s).intersection(track.frame),
        *track.box,
        _reach_lengths(track, time_s),
        _RIGHTWARD[track.facing],
        track.is_confirmed,
        time_s - track.born_s > _YOUTH_S,
        track.is_leaving,
    )


def _reach_lengths(track: Track, time_s: float) -> float:
    rate = _STRAY_LENGTHS_PER_S if track.velocity_px_per_s else _UNKNOWN_SPEED_LENGTHS_PER_S
    return min(_SLACK_LENGTHS + rate * max(time_s - track.seen_s, 0), _MAX_STRAY_LENGTHS)


def _differences(expected: Array, found: Array) -> tuple[Array, Array]:
    """The distance in body lengths, and the logarithm of the ratio of sizes."""
    offsets = found[:, :2] - expected[:, :2] + (found[:, 2:] - expected[:, 2:]) / 2
    before, after = (np.hypot(box[:, 2], box[:, 3]) + 1 for box in (expected, found))
    extents = np.maximum(expected[:, 2:], found[:, 2:]) + np.maximum(before, after)[:, None]
    return np.linalg.norm(2 * offsets / extents, axis=1), np.abs(np.log(after / before))


def _is_same_body(boxes: Array, followed: Array) -> Array:
    """One box lies in the other, and is too large to be a small fish passing in front."""
    areas = boxes[:, 2:].prod(axis=1)[:, None], followed[:, 2:].prod(axis=1)
    small, large = np.minimum(*areas), np.maximum(*areas)
    is_inside = shared_areas(boxes, followed) > _PART_INSIDE * small
    is_same: Array = (is_inside & (small > _PART_MIN_AREA * large)).any(axis=1)
    return is_same
