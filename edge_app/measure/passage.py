"""One track's passage through the view: its landmarks from frame to frame.

Where the landmarks fit, they move the track, because a detector's box is loose: it may take in a
strand of weed, and would then drag the track away with it.
"""

import math
from collections.abc import Iterable

import numpy as np

from edge_app.align.landmarker import Fit
from edge_app.capture.frame import Frame
from edge_app.geometry import Box
from edge_app.measure.gauge import Gauge, View
from edge_app.track.evidence import Evidence
from edge_app.track.track import Track, free_sides

_SHAPE_MEMORY_S = 0.5
_TAKEN_IOU = 0.4
_MAX_STRETCH = 1.2
_PERSIST_EVERY = 4
"""A fish that keeps failing, such as another species, gets the costly search only this often."""


class Passage:
    def __init__(self, track: Track, evidence: Evidence, gauge: Gauge) -> None:
        self.track, self.evidence, self.gauge = track, evidence, gauge
        self._last: tuple[Fit, float, Box] | None = None
        """The last fit, its time, and the track's box then."""
        self._was_cut, self._failures = False, 0
        self._measured_px = math.inf
        self.velocity_px_per_s: tuple[float, float] | None = None
        """Of the landmarks between the last two fits, so it follows a change at once."""

    def use(self, gauge: Gauge) -> None:
        if gauge is not self.gauge:  # its landmarks may be other ones
            self.gauge, self._last, self._failures = gauge, None, 0

    def view_detected(self, frame: Frame, box: Box) -> View:
        view = self._best(frame, box, self._follow(frame, box))
        self._was_cut = view.rejected == "cut_by_frame"
        if not self._adopt(view, frame):
            self.track.move_to(box, frame.time_s)
            self._failures += 1
        return view

    def view_interpolated(self, frame: Frame, box: Box) -> View | None:
        """None where the alignment fails. What did not fit lately waits for a detection."""
        view = self._follow(frame, box)
        # A large, fast fish may be whole only between two detections.
        if (view or self._was_cut) and free_sides(box, self.track.frame).all():
            view = self._best(frame, box, view)
        return self._adopt(view, frame)

    def view_undetected(self, frame: Frame, others: Iterable[Box]) -> View | None:
        """The landmarks can hold on to a fish that the detector has missed."""
        if not self.evidence.is_fish:
            return None
        box = self.track.expected_box(frame.time_s)
        is_taken = any(box.iou(other) > _TAKEN_IOU for other in others)
        return None if is_taken else self._adopt(self._follow(frame, box), frame)

    def _follow(self, frame: Frame, box: Box) -> View | None:
        if not self._last or frame.time_s - self._last[1] > _SHAPE_MEMORY_S:
            return None
        fit, _, then = self._last
        expected = self.track.expected_box(frame.time_s) if self.track.velocity_px_per_s else box
        points = fit.points + np.subtract(expected.centre, then.centre)
        view = self.gauge.follow(frame.image, box, points, fit.pose.facing)
        if not _is_rough(view):
            return view
        again = self.gauge.follow(frame.image, box, view.fit.points, view.fit.pose.facing)
        return min(view, again, key=_demerit)

    def _best(self, frame: Frame, box: Box, followed: View | None) -> View:
        """Search the box afresh unless following went well: the fish may have turned."""
        views = [followed] if followed else []
        if not followed or not followed.is_fitted or _is_rough(followed):
            rightward_px_per_s, _ = self.track.velocity_px_per_s or (0.0, 0.0)
            is_still_cut = self._was_cut and not free_sides(box, self.track.frame).all()
            persist = not is_still_cut and self._failures % _PERSIST_EVERY == 0
            views.append(self.gauge.search(frame.image, box, rightward_px_per_s, persist))
        return min(views, key=_demerit)

    def _velocity(self, fit: Fit, time_s: float) -> tuple[float, float] | None:
        if not self._last or not 0 < (step_s := time_s - self._last[1]) <= _SHAPE_MEMORY_S:
            return None
        x, y = ((fit.points - self._last[0].points).mean(axis=0) / step_s).tolist()
        return x, y

    def _adopt(self, view: View | None, frame: Frame) -> View | None:
        if not view or not view.is_fitted:
            return None
        if view.posture:
            self._measured_px = view.fit.body.diagonal
        elif view.fit.body.diagonal > _MAX_STRETCH * self._measured_px:
            return None  # a rough fit that has run on along a strand of weed
        self.track.move_to(view.fit.body, frame.time_s)
        self.track.facing = view.facing
        self.velocity_px_per_s = self._velocity(view.fit, frame.time_s)
        self._last, self._failures = (view.fit, frame.time_s, self.track.box), 0
        return view


def _is_rough(view: View) -> bool:
    return not view.posture and view.rejected in ("bad_fit", "blurred")


def _demerit(view: View) -> tuple[bool, float]:
    return not view.is_fitted, view.fit.expected_error
