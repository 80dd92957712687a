"""Whether a track is on a fish now, from what the detector and the verifier have said lately.

The scores are logistic models, which `fishgauge train score` fits.
"""

import math
import operator
from collections import deque
from dataclasses import dataclass
from statistics import fmean

import msgspec

from edge_app import models
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box

MIN_SIGHTINGS, _PASSES = 3, 5
"""A fish must be detected so often within so many passes."""
NEAR_SHARE = 0.6
"""Of `min_score`. A track that holds this much, and no more, is a near miss."""
_FOLLOWED_SHARE = 0.2
_TRAVEL_LOG_ODDS, _FAR_LENGTHS = 2.5, 2.0
"""Weed is tied to its place. The training clips hold too little of it to teach that."""
_SCORES_KEPT = 8
_MEMORY = 0.3
"""The newest result's least share of a running mean."""
_MISSED_SCORE = 0.08
_RECHECK_S = 1.0
WEAK_SCORE = 0.45
_DETAILED_PX = 80
_VETO_GAIN, _EDGE_VETO_GAIN, _REFUSED = 3.0, 1.0, 0.05


class Weights(msgspec.Struct, frozen=True):
    version: int
    still: tuple[float, ...]
    """Of `still_features`."""
    film: tuple[float, ...]
    """Of `Evidence.features`."""


WEIGHTS = msgspec.json.decode(models.SCORE.read_bytes(), type=Weights)


def still_features(found: Detection, fish_probability: float, frame: Box) -> tuple[float, ...]:
    return _box_features(found, _log_odds(fish_probability), frame)


def still_score(found: Detection, fish_probability: float, frame: Box) -> float:
    return _probability(WEIGHTS.still, still_features(found, fish_probability, frame))


@dataclass(frozen=True)
class Sighting:
    frame: int
    time_s: float
    found: Detection


class Evidence:
    def __init__(self, min_score: float) -> None:
        self.is_fish = False
        """It was one at some time. Whether its box is still on it is `is_promising`."""
        self.is_single = False
        """One picture decided it."""
        self.score = 0.0
        """The best that the track has held over several sightings."""
        self.best: Sighting | None = None
        self.features: tuple[float, ...] = ()
        self._min_score, self._now = min_score, 0.0
        self._detected, self._verified = _Recent(), _Recent()
        self._scores: deque[float] = deque(maxlen=_SCORES_KEPT)
        self._hits: deque[bool] = deque(maxlen=_PASSES)
        self._given, self._verified_s = 0, -math.inf
        self._origin: Box | None = None
        self._is_camera_fixed, self._has_met_edge = True, False
        self.travel_lengths = 0.0
        """How far it has been from its first box."""

    @property
    def is_promising(self) -> bool:
        """Its last box is likely enough to be a fish's to be followed and measured."""
        return self._now >= _FOLLOWED_SHARE * self._min_score

    @property
    def is_near_miss(self) -> bool:
        return not self.is_fish and self.score >= NEAR_SHARE * self._min_score

    def wants_verifying(self, found: Detection, time_s: float) -> bool:
        """Each time while a verdict is near or a fish looks doubtful, and otherwise seldom."""
        if self.is_fish:
            is_open = found.score < WEAK_SCORE or not self.is_promising
        else:
            is_open = self.is_promising or found.score >= WEAK_SCORE
        return is_open or time_s - self._verified_s >= _RECHECK_S

    def add_verification(self, fish_probability: float, time_s: float) -> None:
        self._verified.add(fish_probability)
        self._verified_s = time_s

    def add_miss(self) -> None:
        self._detected.add(_MISSED_SCORE)
        self._hits.append(False)

    def add_sighting(self, seen: Sighting, frame: Box) -> None:
        found = seen.found
        self._hits.append(True)
        away_lengths = self._away_lengths(found.box)
        self.travel_lengths = max(self.travel_lengths, away_lengths)
        if found.is_final:
            # Another program may have searched only some frames, so no miss counts.
            self._now, self._given = found.score, self._given + 1
            self.is_single |= found.is_alone
            is_seen_enough = (
                self.is_single or found.track is not None or self._given >= MIN_SIGHTINGS
            )
        else:
            is_seen_enough = sum(self._hits) >= MIN_SIGHTINGS
            self._detected.add(found.score)
            past = self._detected.vouched(1.0), 1 / self._detected.count
            self.features = *_box_features(found, self._verified.vouched(2.0), frame), *past
            self._is_camera_fixed &= found.is_camera_fixed  # or else stones travel too
            travelled = self._is_camera_fixed * min(away_lengths / _FAR_LENGTHS, 1.0)
            score = _probability(WEIGHTS.film, self.features, _TRAVEL_LOG_ODDS * travelled)
            self._now = _vetoed(score, found, self._verified.mean)
            if found.score < WEAK_SCORE and self._verified.last < _log_odds(_REFUSED):
                self._now = 0.0  # neither network sees a fish here, whatever the track was before
        self._scores.append(self._now)
        # Weed that is always there looks like a fish now and then, but not for long.
        held = min(fmean(self._scores), *list(self._scores)[-MIN_SIGHTINGS:])
        self._has_met_edge |= found.box.touches_edge(frame)
        # A tuft that grows in from the edge passes for a fish's head, until a fish would swim on.
        if self._has_met_edge and self.travel_lengths < 1:
            held = min(held, _EDGE_VETO_GAIN / (1 + math.exp(-self._verified.mean)))
        held = found.score if found.is_final else held
        if held >= self.score and is_seen_enough:
            self.score, self.best = held, seen
            self.is_fish = self.score >= self._min_score

    def _away_lengths(self, box: Box) -> float:
        """Opposite sides must both move, so that a box which only swells has not travelled."""
        self._origin = self._origin or box
        left, top, right, bottom = map(operator.sub, box.sides, self._origin.sides)
        moved = max(min(left, right), min(-left, -right), min(top, bottom), min(-top, -bottom))
        return max(moved, 0.0) / max(box.diagonal, 1.0)


@dataclass
class _Recent:
    """A running mean of log odds."""

    count: int = 0
    mean: float = 0.0
    last: float = 0.0

    def add(self, probability: float) -> None:
        self.count, self.last = self.count + 1, _log_odds(probability)
        self.mean += (self.last - self.mean) * max(1 / self.count, _MEMORY)

    def vouched(self, most: float) -> float:
        """A good past lifts the newest result only so far, since the box may have left the fish."""
        return min(self.mean, self.last + most)


def _vetoed(score: float, found: Detection, verified: float) -> float:
    """The training clips hold few things that fool the detector, so their fit trusts it too much
    elsewhere. The verifier may always refuse a box that is large enough for it to judge."""
    if found.box.diagonal < _DETAILED_PX / 2:
        return score
    return min(score, _VETO_GAIN / (1 + math.exp(-verified)))


def _box_features(found: Detection, verified: float, frame: Box) -> tuple[float, ...]:
    """The verifier has more to go by in a large box, and weed grows in from the frame's edge."""
    detail, is_cut = min(found.box.diagonal / _DETAILED_PX, 1.0), found.box.touches_edge(frame)
    return 1.0, _log_odds(found.score), verified * detail, detail, float(is_cut)


def _log_odds(probability: float) -> float:
    return math.log((probability + 1e-3) / (1 - probability + 1e-3))


def _probability(
    weights: tuple[float, ...], features: tuple[float, ...], log_odds: float = 0.0
) -> float:
    total = log_odds + sum(weight * value for weight, value in zip(weights, features, strict=True))
    return 1 / (1 + math.exp(-total))
