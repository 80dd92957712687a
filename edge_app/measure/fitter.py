"""Outline, align and gate all the fish of one frame."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from edge_app.align.landmarker import Fit, Landmarker, Start
from edge_app.arrays import Image, Pixels, Points
from edge_app.config.landmarks import Method
from edge_app.config.measure import MeasureSettings
from edge_app.geometry import Box
from edge_app.io.crew import Crew
from edge_app.io.planes import for_grey
from edge_app.measure import gates
from edge_app.measure.measurement import Measurement, Placing
from edge_app.measure.posture import MeanFish
from edge_app.measure.sharpness import sharpness
from edge_app.orient.cues import Cues
from edge_app.orient.methods import orient
from edge_app.orient.outline import BASE, FORK, LOWER_TIP, SNOUT, UPPER_TIP, Outline
from edge_app.orient.outliner import Outliner
from edge_app.records import Facing, LengthType, Rejection

_CRISP_ERROR, _CRISP_OUTLINE_ERROR = 0.006, 0.015
"""No blur that matters leaves a fit this good, so most views are spared the test."""
_SETTLED_ERROR, _HOPELESS_ERROR = 0.01, 0.035
_SURE_ERROR = 0.014
"""The first model learnt from people's points. A fit this good by it needs no second opinion."""
_UNDOUBTED_ERROR = 0.009
"""Not even a sure outline overrules a fit of it that is this good."""
_OTHER_SIZES = 0.95, 1.05
_SLIM_DEPTH_RATIO = 1.35
_MAX_DEPTH_RATIO = 1.55
"""A model is tried on bodies up to this much deeper or slimmer than its own."""
_AGREEING_SHARE, _AGREEING_LENGTH_SHARE = 0.05, 0.025
_STEEP_RAD = math.radians(65)
"""Beyond this tilt, the back may be on either side."""
_FACING_ERROR, _FACING_OUTLINE_ERROR = 0.07, 0.12
"""A worse fit says nothing even of which end is the head."""
_LENGTH_TYPES: dict[str, LengthType] = {
    r"(caudal|tail)_(fin_)?base(_cent(re|er))?": "standard",
    r"((caudal|tail)_(fin_)?)?fork": "fork",
    r"(caudal|tail)_(fin_)?tip": "total",
}


@dataclass(eq=False, slots=True)
class Request:
    box: Box
    last: Measurement | None = None
    shift_px: tuple[float, float] = (0.0, 0.0)
    """How far the fish should have moved since `last`."""
    is_detected: bool = True
    may_search: bool = True
    """If following fails, the fish may be looked for afresh in the box."""
    persist: bool = True
    """A fish without landmarks is worth another try."""
    rightward_px_per_s: float = 0.0
    is_proven: bool = False
    """The first model has fitted this fish surely and often, and is as good as stated for it."""
    is_outline_due: bool = True
    """If not, a detected fish that is fitted surely, and in the clear, is spared the network."""

    @property
    def is_worth_a_try(self) -> bool:
        return self.persist and (self.is_detected or not self.last)


@dataclass(eq=False, slots=True)
class _Work:
    request: Request
    frame: Box
    needs_landmarks: bool
    outline: Outline | None = None
    best: Placing | None = None
    """Of the fits so far."""
    is_good: bool = False
    """That one is good enough to measure by."""
    is_carried: bool = False
    """The outline is an earlier frame's."""


_Job = tuple[_Work, Start]


@dataclass(frozen=True, eq=False)
class Fitter:
    """The models, with the gates that judge their results. It keeps nothing between calls."""

    outliner: Outliner
    landmarker: Landmarker
    method: Method
    settings: MeasureSettings
    is_stereo: bool = False
    others: tuple[Landmarker, ...] = ()
    """Models of the same scheme for other bodies."""
    needs_landmarks: bool = True
    """The model was stated, so a fish that it does not fit is not measured."""
    crew: Crew = field(default_factory=Crew)

    def measure(self, image: Pixels, requests: Sequence[Request]) -> list[Measurement | None]:
        """Each step aligns all the fish that need it in one call per model.

        None is for a fish that could be neither followed nor searched for.
        """
        frame = Box.of_image(image)
        works = [_Work(each, frame, self.needs_landmarks or each.is_proven) for each in requests]
        followed: dict[Landmarker, list[_Job]] = {}
        for work in works:
            if work.request.last and (last := work.request.last.placing):
                start = last.fit.start.shifted(complex(*work.request.shift_px))
                followed.setdefault(last.landmarker, []).append((work, start))
        self._align(for_grey(image), followed, is_following=True)
        unseen = [work for work in works if not self._carry(work)]
        outlines = self.crew.map(functools.partial(self._outline, image), unseen)
        for work, outline in zip(unseen, outlines, strict=True):
            work.outline = outline
        for work in works:
            work.is_good = work.is_good and self._is_upheld(work)
        if unfitted := [work for work in works if not work.is_good]:
            self._fit_afresh(image, unfitted)
        return [self._judge(image, work) if work.outline or work.best else None for work in works]

    def search(self, image: Pixels, box: Box) -> Measurement:
        """One new fish."""
        (seen,) = self.measure(image, [Request(box)])
        assert seen
        return seen

    def follow(self, image: Image, box: Box, points: Points, facing: Facing) -> Measurement:
        """The landmarks alone, from a guess at them."""
        work = _Work(Request(box), Box.of_image(image), True)
        self._offer(work, self.landmarker, self.landmarker.refine(image, points, facing))
        return self._judge(image, work)

    def is_sure(self, model: Landmarker, fit: Fit) -> bool:
        return model is self.landmarker and fit.expected_error <= _SURE_ERROR

    @property
    def landmarkers(self) -> tuple[Landmarker, ...]:
        return self.landmarker, *self.others

    @functools.cached_property
    def length_type(self) -> LengthType | None:
        tail = self.landmarker.scheme.measures["length"][1]
        named = (kind for name, kind in _LENGTH_TYPES.items() if re.fullmatch(name, tail, re.I))
        return next(named, self.settings.length_type)

    @functools.cached_property
    def _mean_fish(self) -> dict[Landmarker, MeanFish]:
        return {each: MeanFish(each.mean, each.scheme) for each in self.landmarkers}

    def _fit_afresh(self, image: Pixels, works: list[_Work]) -> None:
        """From the outline, then from the box, and last from a shorter and a longer outline."""
        grey, started = for_grey(image), {model: list[_Job]() for model in self.landmarkers}
        for work in works:
            for model, start in self._starts(work):
                started[model].append((work, start))
        self._align(grey, started, is_following=False)
        for work in works:
            self._search_blindly(image, work)
        resized = [
            (work, start.scaled(factor))
            for work, start in started[self.landmarker]
            if self._is_near_fit(work) and not work.request.last  # others get a next frame
            for factor in _OTHER_SIZES
        ]
        self._align(grey, {self.landmarker: resized}, is_following=False)

    def _is_near_fit(self, work: _Work) -> bool:
        best = None if work.is_good else work.best
        return bool(best and best.is_fitted and best.landmarker is self.landmarker)

    def _align(self, image: Image, jobs: dict[Landmarker, list[_Job]], is_following: bool) -> None:
        """A doubtful fit is refined once more. Every model begins before any is waited for."""
        settled_error = self.settings.max_expected_error if is_following else _SETTLED_ERROR
        for is_near in (is_following, False):
            begun = [
                (model, own, model.begin(image, [start for _, start in own], is_near))
                for model, own in jobs.items()
                if own
            ]
            jobs = {}
            for model, own, fits in begun:
                for (work, _), fit in zip(own, fits(), strict=True):
                    self._offer(work, model, fit)
                    if settled_error < fit.expected_error < _HOPELESS_ERROR:
                        jobs.setdefault(model, []).append((work, fit.start))
            if not jobs:
                return

    def _offer(self, work: _Work, model: Landmarker, fit: Fit) -> None:
        """The fit is kept if it is the best so far."""
        is_fitted, best = gates.is_fitted(fit, work.request.box, self.settings), work.best
        if best and (best.is_fitted, -best.fit.expected_error) >= (is_fitted, -fit.expected_error):
            return
        work.best = Placing(model, fit, is_fitted)
        is_close = fit.expected_error <= self.settings.max_expected_error
        work.is_good = is_fitted and is_close and self._is_upheld(work)

    def _is_upheld(self, work: _Work) -> bool:
        """Unless the model was stated, the outline must agree, or be far less sure than the fit."""
        outline, best = work.outline, work.best
        if work.needs_landmarks or not (outline and best):
            return True
        model, fit, error = best.landmarker, best.fit, best.fit.expected_error
        if not gates.is_within(error, self.settings.max_expected_error, outline, work.frame):
            return False
        if self.is_sure(model, fit) and (error <= _UNDOUBTED_ERROR or not gates.is_sure(outline)):
            return True
        longer = fit.distances_px["length"] / max(outline.lengths_px["length"], 1) - 1
        is_as_long = model is self.landmarker or abs(longer) < _AGREEING_LENGTH_SHARE
        return is_as_long and _agree(outline, fit)

    def _carry(self, work: _Work) -> bool:
        """Moves the last outline with the landmarks, if that will do, and says whether it did."""
        last, best = work.request.last, work.best
        if last and last.placing and best and work.is_good and self._may_carry(work, best):
            was, now = last.placing.fit.start, best.fit.start
            turn = now.right / (was.right or 1)
            work.outline = last.outline and last.outline.carried(
                turn, now.centre - turn * was.centre
            )
            work.is_carried = True
        return work.is_carried

    def _outline(self, image: Pixels, work: _Work) -> Outline | None:
        request, last = work.request, work.request.last
        if not last:
            return self.outliner.find(image, request.box) if request.may_search else None
        outline = None
        if last.outline:
            expected = last.outline.carried(1, complex(*request.shift_px))
            is_wanted = request.is_detected and not last.placing
            outline = self.outliner.follow(image, expected, request.box if is_wanted else None)
        is_held = outline and gates.is_outlined(outline, request.box, self.settings)
        return (
            outline if is_held or not request.may_search else self.outliner.find(image, request.box)
        )

    def _may_carry(self, work: _Work, placing: Placing) -> bool:
        """Whether good landmarks may take the last outline along, in place of a look."""
        request = work.request
        return not request.is_detected or (
            not request.is_outline_due
            and self.is_sure(placing.landmarker, placing.fit)
            and not gates.is_near_edge(placing.fit.body, work.frame)
        )

    def _starts(self, work: _Work) -> list[tuple[Landmarker, Start]]:
        """Each model that suits the body, laid on its outline."""
        request, outline = work.request, work.outline
        is_wanted = work.needs_landmarks or work.best or request.is_worth_a_try
        if not (outline and is_wanted and self.method == "fused"):
            return []
        if not gates.is_outlined(outline, request.box, self.settings):
            return []
        is_cut = gates.runs_out_of_frame(outline, request.box, work.frame)
        if not work.needs_landmarks and (is_cut or gates.is_turned(outline, self.is_stereo)):
            return []
        ends, pose = outline.ends, outline.pose
        tails = {"standard": [BASE], "fork": [FORK], "total": [UPPER_TIP, LOWER_TIP]}
        tail = ends[tails[self.length_type or "total"]].mean(axis=0)
        depth_px = outline.lengths_px["height"]
        facings = get_args(Facing) if abs(pose.tilt_rad) > _STEEP_RAD else (pose.facing,)
        return [
            (model, model.start_on(ends[SNOUT], tail, depth_px, facing, bool(self.length_type)))
            for model in ([self.landmarker] if request.is_proven else self.landmarkers)
            if work.needs_landmarks or _is_like(model.depth_share, outline.depth_share)
            for facing in facings
        ]

    def _search_blindly(self, image: Pixels, work: _Work) -> None:
        """The model may know a body that the network does not, or see through a shadow."""
        request, box, outline = work.request, work.request.box, work.outline
        is_wanted = work.needs_landmarks or self.method != "fused"
        if outline and not is_wanted and request.is_worth_a_try:
            is_slim = outline.depth_share < _SLIM_DEPTH_RATIO * (self.landmarker.depth_share or 0)
            is_large = box.diagonal > self.settings.min_length_px
            is_wanted = is_slim and is_large and outline.whole > 0.5
        if is_wanted and request.may_search and not work.is_good:
            is_known = outline and gates.is_outlined(outline, box, self.settings)
            polygon = outline.polygon if outline and is_known else None
            # The eye is the dearest cue and the weakest, so a search on the off chance skips it.
            is_off_chance = self.method == "fused" and not work.needs_landmarks
            cues = Cues(
                image, box, None if is_off_chance else self.landmarker.eye_template, polygon
            )
            heading = request.rightward_px_per_s / max(box.diagonal, 1.0)
            orientation = orient(cues, self.method, heading)
            fit = self.landmarker.search(
                for_grey(image), box, orientation, request.persist and work.needs_landmarks
            )
            self._offer(work, self.landmarker, fit)

    def _judge(self, image: Pixels, work: _Work) -> Measurement:
        box, outline, frame = work.request.box, work.outline, work.frame
        seen, is_cut = Measurement(self.landmarker, box, None, None, "bad_fit"), False
        seen.is_carried = work.is_carried
        if outline:
            if not (work.is_good and self.length_type == "standard"):  # or the landmarks decide
                seen.rejected = gates.reject_outline(outline, box, frame, self.settings)
            is_cut = gates.runs_out_of_frame(outline, box, frame)
            if not is_cut and gates.is_outlined(outline, box, self.settings):
                seen.outline, seen.has_outline_lengths = outline, not seen.rejected
        if work.needs_landmarks or not outline:
            placing, seen.rejected = work.best, "bad_fit"
        else:
            placing = work.best if work.is_good else None
        seen.is_near_fit = not placing and self._is_near_fit(work)
        if placing:
            self._add_landmarks(seen, placing)
            if not seen.outline:
                at_edge = gates.is_cut(placing.fit.body, frame)
                is_cut |= at_edge if placing.is_fitted else gates.is_near_edge(box, frame)
                if placing.posture and work.needs_landmarks:
                    is_cut = at_edge
        seen.facing, seen.expected_error = _facing_and_error(seen.placing, outline)
        seen.rejected = "cut_by_frame" if is_cut else self._reject_view(image, seen, outline)
        return seen

    def _add_landmarks(self, seen: Measurement, placing: Placing) -> None:
        """Their gates then decide, in place of the outline's."""
        settings, fit, is_fitted = self.settings, placing.fit, placing.is_fitted
        seen.placing, seen.rejected = placing, gates.reject_fit(fit, is_fitted, seen.box, settings)
        if not seen.rejected:
            placing.posture = self._mean_fish[placing.landmarker].posture(fit)
            seen.rejected = "bent" if placing.posture.bend > settings.max_bend else None
        if seen.outline and is_fitted and self.length_type == "standard":
            seen.has_outline_lengths = _agree(seen.outline, fit)
        if seen.rejected == "bad_fit" or (is_fitted and not seen.has_outline_lengths):
            seen.outline, seen.has_outline_lengths = None, False  # it may have taken in a shadow

    def _reject_view(
        self, image: Pixels, seen: Measurement, outline: Outline | None
    ) -> Rejection | None:
        """A turn or blur also makes fits bad, and is then the more useful reason."""
        settings, posture = self.settings, seen.placing and seen.placing.posture
        if seen.rejected == "too_small":
            return seen.rejected
        is_overruled = posture and not seen.outline  # good landmarks lie elsewhere
        if outline and not is_overruled and gates.is_turned(outline, self.is_stereo):
            return "oblique"
        crisp_error = _CRISP_ERROR if seen.placing else _CRISP_OUTLINE_ERROR
        shape = seen.shape if seen.expected_error > crisp_error else None
        if shape and sharpness(for_grey(image), *shape) < settings.min_sharpness:
            return "blurred"
        limit = None if self.is_stereo else settings.max_stoutness
        return seen.rejected or (
            "oblique" if posture and limit and posture.stoutness > limit else None
        )


def _is_like(model_depth: float | None, depth: float) -> bool:
    return bool(model_depth and 1 / _MAX_DEPTH_RATIO < depth / model_depth < _MAX_DEPTH_RATIO)


def _agree(outline: Outline, fit: Fit) -> bool:
    (head, tail), places = fit.ends, outline.places
    most_px = max(_AGREEING_SHARE, 2 * outline.expected_error) * outline.lengths_px["length"]
    return abs(head - places[SNOUT]) < most_px and abs(tail - places[BASE]) < most_px


def _facing_and_error(
    placing: Placing | None, outline: Outline | None
) -> tuple[Facing | None, float]:
    if placing and (placing.is_fitted or not outline):
        error = placing.fit.expected_error
        return placing.fit.start.facing if error < _FACING_ERROR else None, error
    assert outline
    facing = outline.pose.facing if outline.expected_error < _FACING_OUTLINE_ERROR else None
    return facing, placing.fit.expected_error if placing else outline.expected_error
