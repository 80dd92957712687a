"""Finding fish: the detector proposes boxes, and the verifier checks them."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels
from edge_app.capture.frame import Frame
from edge_app.config.zones import Polygons, ZoneSettings
from edge_app.detect.background import Background, is_stirred
from edge_app.detect.detector import Detector, is_upright
from edge_app.detect.lull import Lull
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.pipeline.stages import Stages
from edge_app.pipeline.stopwatch import Stopwatch
from edge_app.track.evidence import NEAR_SHARE, WEAK_SCORE, Evidence, Sighting, still_score

PROPOSAL_SCORE, _LOWEST_PROPOSAL_SCORE = 0.2, 0.05
TIME_LAPSE_S = 0.6
"""Pictures further apart than this may show a fish once only, so each is judged as a still."""
_MAX_VERIFIED = 100
_DOUBTED_SCORE, _SURE_PROBABILITY = 0.55, 0.85
LOOK_AHEAD_S = 5.0
_IDLE_S = 1.0
"""A change too slow or faint to count as motion is searched within this time."""

GivenBoxes = Callable[[Frame], list[Detection]]


class Finder:
    """Serves one source."""

    def __init__(self, stages: Stages, min_score: float) -> None:
        self.given: GivenBoxes | None = None
        """Another program's final detections, in place of the detector's."""
        self._stages, self._min_score = stages, min_score
        self._background, self._lull = Background(), Lull()
        self._awake_s = self._searched_s = -math.inf

    def look_ahead(self, frames: Iterable[Frame]) -> None:
        """Learn the background from a few frames of a recording's first `LOOK_AHEAD_S`."""
        ahead = []
        for frame in frames:
            if (small := self._for_background(frame)) is None:
                return
            ahead.append((frame.time_s, small))
        self._background.warm_up(ahead)

    def search(self, frame: Frame) -> list[Detection]:
        """Call for each of a film's detector passes, in order. The background learns from it.

        Where nothing moves and nothing likely has been seen of late, the detector mostly idles.
        """
        pixels, time_s, is_awake = frame.pixels, frame.time_s, self.is_awake(frame.time_s)
        if not is_awake and self._lull.lasts(pixels, time_s):
            return []
        small = self._for_background(frame)
        motion = None if small is None else self._background.motion(small, time_s)
        if is_awake or motion is None or is_stirred(motion):
            self._lull.end()
        elif time_s - self._searched_s < _IDLE_S:
            return []
        elif usual := self._background.usual:
            self._lull.begin(pixels, time_s, usual.deviation)
        self._searched_s = time_s
        return self.detect(frame, motion)

    def is_awake(self, time_s: float) -> bool:
        """Something likely has been seen of late. No later evidence takes that back."""
        return time_s <= self._awake_s

    def detect(self, frame: Frame, motion: Array | None) -> list[Detection]:
        """Changes nothing."""
        detector, floor = self._stages.detector, _floor(self._min_score)
        if self.given:
            found = self.given(frame)
        elif isinstance(detector, Detector):
            boxes, is_fixed = detector.detect(frame.pixels, floor, motion), motion is not None
            found = [Detection(each.box, each.score, is_camera_fixed=is_fixed) for each in boxes]
        else:
            found = detector.detect(frame.image, floor)
        return [each for each in found if self.admits(each.box, frame)]

    def detect_alone(self, frame: Frame) -> list[Detection]:
        """With final scores, for a picture that no other is near in time. Near misses are in."""
        least = NEAR_SHARE * self._min_score
        found = self.given(frame) if self.given else find_in_still(self._stages, frame.image, least)
        return [
            dataclasses.replace(each, is_alone=True)
            for each in found
            if self.admits(each.box, frame)
        ]

    def admits(self, box: Box, frame: Frame) -> bool:
        return is_in_zones(self._stages.config.zones, box, frame.size_px)

    def add_all_evidence(
        self, frame: Frame, found: Mapping[Evidence, Detection | None], stopwatch: Stopwatch
    ) -> None:
        """`add_evidence` for each track, with the verifications side by side."""

        def add(evidence: Evidence) -> None:
            self.add_evidence(evidence, frame, found[evidence], stopwatch)

        doubted = []
        for evidence, each in found.items():
            if each and _is_to_be_verified(evidence, each, frame):
                doubted.append(evidence)
            else:
                add(evidence)
        self._stages.fitter.crew.map(add, doubted)

    def add_evidence(
        self, evidence: Evidence, frame: Frame, found: Detection | None, stopwatch: Stopwatch
    ) -> None:
        """Call for every track after each detector pass, with None for one that it missed."""
        if not found:
            evidence.add_miss()
            return
        if _is_to_be_verified(evidence, found, frame):
            with stopwatch("verify"):
                probability = self._stages.verifier.fish_probability(frame.pixels, found.box)
                found = _levelled(self._stages, frame.pixels, found, probability)
            evidence.add_verification(probability, frame.time_s)
        evidence.add_sighting(Sighting(frame.index, frame.time_s, found), frame.box)
        if evidence.is_promising or found.score >= WEAK_SCORE:
            self._awake_s = frame.time_s + self._stages.config.track.lost_after_s

    def _for_background(self, frame: Frame) -> Image | None:
        detector = self._stages.detector
        if self.given or not isinstance(detector, Detector):
            return None
        return detector.for_background(frame.pixels)


def find_in_still(stages: Stages, image: Image, min_score: float) -> list[Detection]:
    """The fish of an independent picture, with their final scores."""
    found, frame = [], Box.of_image(image)
    for place, each in enumerate(stages.detector.detect_in_still(image, _floor(min_score))):
        # The weakest of very many boxes are not worth the verifier's time.
        if place < _MAX_VERIFIED or each.score >= PROPOSAL_SCORE:
            probability = stages.verifier.fish_probability(image, each.box)
            each = _levelled(stages, image, each, probability)
            score = still_score(each, probability, frame)
            found += [Detection(each.box, score, is_final=True)] if score >= min_score else []
    return found


def _is_to_be_verified(evidence: Evidence, found: Detection, frame: Frame) -> bool:
    return not found.is_final and evidence.wants_verifying(found, frame.time_s)


def _levelled(stages: Stages, image: Pixels, found: Detection, verified: float) -> Detection:
    """The detector knows level fish best. If it doubts an upright one that the verifier is sure
    of, it looks again with the frame on its side."""
    is_disputed = found.score < _DOUBTED_SCORE and verified > _SURE_PROBABILITY
    if is_disputed and is_upright(found.box) and isinstance(stages.detector, Detector):
        score = max(found.score, stages.detector.score_if_level(image, found.box))
        return dataclasses.replace(found, score=score)
    return found


def is_in_zones(zones: ZoneSettings, box: Box, frame_px: tuple[int, int]) -> bool:
    """A fish is where the centre of its box is."""

    def is_in(polygons: Polygons) -> bool:
        centre = np.divide(box.centre, frame_px).tolist()
        corners = (np.array(polygon, np.float32) for polygon in polygons)
        return any(cv2.pointPolygonTest(each, centre, measureDist=False) >= 0 for each in corners)

    return (not zones.keep or is_in(zones.keep)) and not (zones.ignore and is_in(zones.ignore))


def _floor(min_score: float) -> float:
    return max(min(PROPOSAL_SCORE, min_score), _LOWEST_PROPOSAL_SCORE)
