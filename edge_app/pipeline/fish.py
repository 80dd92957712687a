"""The one owner of all that is known about a followed fish."""

import copy
import math
from collections import deque
from collections.abc import Iterator, Mapping

from edge_app.capture.frame import Frame
from edge_app.geometry import Box
from edge_app.measure.id_switch import IdSwitchCheck
from edge_app.measure.measurement import Measurement
from edge_app.measure.totals import Totals
from edge_app.pipeline.stages import Stages
from edge_app.records import FishRecord, Observation, rounded
from edge_app.species.vote import SpeciesVote
from edge_app.track.evidence import Evidence
from edge_app.track.track import Track

_MAX_STRETCH = 1.2
_PROVING_FITS = 3
_MAX_NEAR_FITS = 10
"""A fit that came close is tried again at the next pass, this many times for one fish."""
_SAME_FISH_IOU = 0.8
_SETTLING_LOOKS, _LOOK_EVERY_S = 3, 0.95


class Fish:
    """It may yet prove to be weed. Only one that its evidence confirms is ever given out."""

    def __init__(self, stages: Stages, number: int, track: Track, evidence: Evidence) -> None:
        self.number, self.track, self.evidence = number, track, evidence
        self.fitter = stages.fitter
        self.last: tuple[Measurement, Box] | None = None
        """The last good fit, and the track's box then."""
        self.was_cut, self.failures = False, 0
        """Whether the frame cut it when last detected, and its whole views without landmarks."""
        self.is_double: bool | None = None
        """Its track is a second one on another's fish. Not known before its first exact view."""
        self._sure_fits = self._near_fits = self._clear_looks = 0
        self._looked_s = -math.inf
        self.pending: deque[Measurement] = deque()
        """They wait for the evidence, and for the later frames that show whether it was turned."""
        self.totals = Totals(stages.config.measure, stages.fitter.is_stereo)
        self.id_switch = IdSwitchCheck()
        self.switched_s = math.inf
        """When its track went on with another fish."""
        self._stages, self._measured_px = stages, math.inf
        self._vote = SpeciesVote(stages.classifier) if stages.classifier else None

    @property
    def species(self) -> str | None:
        return self._vote.species if self._vote else None

    @property
    def is_proven(self) -> bool:
        """The usual model has shown that it knows this fish, and is trusted over the outline."""
        return self._sure_fits >= _PROVING_FITS

    def is_outline_due(self, time_s: float) -> bool:
        """Once it has been measured in a few looks in a row, a look a second is enough."""
        return self._clear_looks < _SETTLING_LOOKS or time_s - self._looked_s > _LOOK_EVERY_S

    def classify(self, frame: Frame, box: Box) -> None:
        """The species chooses the landmark model."""
        if self._vote:
            self._vote.consider(frame.pixels, box, frame.time_s)
            if (fitter := self._stages.fitter_for(self.species)) is not self.fitter:
                self.fitter, self.last, self.failures, self._sure_fits = fitter, None, 0, 0

    def follow(self, seen: Measurement, time_s: float) -> bool:
        """Moves the track. False for a failed fit with no detection behind it, which is dropped.

        Where the landmarks or the outline fit, they move the track, because a detector's box is
        loose: it may take in a strand of weed, and would then drag the track away with it.
        """
        body = seen.body
        if not seen.interpolated:
            self.was_cut = seen.rejected == "cut_by_frame"
            self.failures += not self.was_cut
        if seen.is_near_fit and self._near_fits < _MAX_NEAR_FITS:
            self.failures, self._near_fits = 0, self._near_fits + 1
        if not seen.is_carried:
            self._clear_looks, self._looked_s = self._clear_looks + 1, time_s
        if seen.rejected:
            self._clear_looks = 0
        if (placing := seen.placing) and placing.is_fitted:
            self.failures = 0
            self._sure_fits += self.fitter.is_sure(placing.landmarker, placing.fit)
        # A rough fit that is much longer than the last good one has run on along some weed.
        if body and (seen.is_exact or body.diagonal <= _MAX_STRETCH * self._measured_px):
            self._measured_px = body.diagonal if seen.is_exact else self._measured_px
            self.track.move_to(body, time_s)
            self.track.facing, self.last = seen.facing, (seen, self.track.box)
        elif seen.interpolated:
            return False
        else:
            self.track.move_to(seen.box, time_s)
        return True

    def hand_over(self, number: int, time_s: float) -> "Fish":
        """Ends this fish, and gives the one that its track has passed to."""
        other = Fish(self._stages, number, self.track, copy.deepcopy(self.evidence))
        other.fitter, other.last, other._measured_px = self.fitter, self.last, self._measured_px
        self.switched_s = time_s
        return other

    def keep(self, seen: Measurement, frame: Frame) -> None:
        self.totals.preview(seen, frame)
        self.pending.append(seen)

    def release(self, now_s: float, wait_s: float) -> Iterator[Measurement]:
        """Those that have waited long enough join the totals, or are dropped if it is no fish."""
        while self.pending and now_s - self.pending[0].time_s > wait_s:
            seen = self.pending.popleft()
            if self.evidence.is_fish:
                self.totals.add(seen)
                yield seen

    def near_miss(self, source: str) -> Observation | None:
        """The best sighting of a track that fell just short of being a fish."""
        if not (self.evidence.is_near_miss and (best := self.evidence.best)):
            return None
        seen = {
            "source": source,
            "frame": best.frame,
            "time_s": best.time_s,
            "track": self.number,
            "box": [round(float(value), 1) for value in best.found.box],
            "score": self.evidence.score,
            "frame_width_px": self.track.frame.w,
            "frame_height_px": self.track.frame.h,
        }
        return Observation.from_json(rounded(seen))

    def record(self, source: str, ids: Iterator[str]) -> FishRecord | None:
        min_frames = 1 if self.evidence.is_single else self._stages.config.measure.min_frames
        if not (self.evidence.is_fish and (totals := self.totals.fields(self.fitter, min_frames))):
            return None
        own = {
            "id": next(ids),
            "source": source,
            "track": self.number,
            "score": self.evidence.score,
            "species": self.species,
            "species_likeness": self._vote and self._vote.likeness,
        }
        return FishRecord.from_json(self._stages.config.weight.weighed(rounded(totals | own)))


def without_doubles(seen: Mapping[Fish, Measurement]) -> dict[Fish, Measurement]:
    """Two boxes on parts of one fish grow to the same body. The older track keeps the fish."""
    bodies: list[Box] = []
    for fish in sorted(seen, key=lambda fish: (fish.is_double is not False, fish.number)):
        if seen[fish].is_exact and (body := seen[fish].body):
            if fish.is_double is not False:
                fish.is_double = any(body.iou(other) > _SAME_FISH_IOU for other in bodies)
            if not fish.is_double and fish.evidence.is_fish:
                bodies.append(body)
    return {fish: each for fish, each in seen.items() if not fish.is_double}
