"""Which views of a fish can be measured. No number beats a wrong number."""

import math

from edge_app.align.landmarker import Fit
from edge_app.config.measure import MeasureSettings
from edge_app.geometry import Box
from edge_app.orient.outline import BACK, FORK, SNOUT, Outline
from edge_app.records import Rejection

# This near the frame's edge for its size, a fitted body or a loose box is taken to touch it.
_BODY_EDGE_SHARE, _BOX_EDGE_SHARE = 0.01, 0.1
_FRAME_EDGE_SHARE = 0.008
"""The least gap, for the frame's size: a head that pokes in can pass for a small, whole fish."""
_CLOSE_UP_SHARE, _CLOSE_UP_EDGE_SHARE = 0.65, 0.003
"""A fish that spans this much of a picture was framed by someone, often tightly."""
_BORDER_SHARE, _OUTLINE_BORDER_SHARE, _STRICTNESS_AT_EDGE = 0.1, 0.2, 0.5
"""The dim border of a picture can pass for a cut fish's tail."""
_LEAST_TAIL_SHARE = 0.1
_FOLLOWING_SLACK = 1.5
"""A fit somewhat too rough to measure is still good enough to draw, and to start the next from."""
_MIN_BOX_SHARE, _MAX_BOX_SHARE = 0.6, 1.5
_BOX_SLACK_SHARE = 0.1
_MIN_BOX_IOU = 0.5
_MIN_FISH, _MIN_WHOLE = 0.5, 0.7
_SURELY_WHOLE = 0.85
"""The tail's tips of such a close-up may reach the very edge."""
_FORK_EDGE_SHARE = 0.012
"""A tail that the edge has cut off passes for a square one."""
_MIN_SIDE_ON, _MIN_STEREO_SIDE_ON = 0.85, 0.1
_SURE_OUTLINE_ERROR = 0.027
_UPRIGHT_RAD, _MIN_UPRIGHT_TAIL_SHARE = math.radians(50), 0.16
"""A fish that faces the camera looks much like one that stands on its head."""
_ARCH_PER_DEPTH = 0.15
"""A deep fish's snout lies below its middle even when it is straight."""


def is_fitted(fit: Fit, box: Box, settings: MeasureSettings) -> bool:
    """The landmarks lie on this box's fish, rather than on a part of it or on its neighbour."""
    is_close = fit.expected_error <= _FOLLOWING_SLACK * settings.max_expected_error
    return is_close and _fills(fit.body, box)


def is_outlined(outline: Outline, box: Box, settings: MeasureSettings) -> bool:
    """The same of an outline."""
    is_close = outline.expected_error <= _FOLLOWING_SLACK * settings.max_outline_error
    return is_close and outline.fish >= _MIN_FISH and _fills(outline.body, box)


def _fills(body: Box, box: Box) -> bool:
    (x, y, w, h), (left, top, box_w, box_h) = body, box
    left, top = left - _BOX_SLACK_SHARE * box_w, top - _BOX_SLACK_SHARE * box_h
    grown = 1 + 2 * _BOX_SLACK_SHARE
    is_inside = left < x < x + w < left + grown * box_w and top < y < y + h < top + grown * box_h
    if not is_inside and body.intersection(box.scaled(grown)).area < 0.5 * w * h:
        return False
    return _MIN_BOX_SHARE < math.hypot(w, h) / (math.hypot(box_w, box_h) or 1) < _MAX_BOX_SHARE


def is_cut(body: Box, frame: Box) -> bool:
    return body.touches_edge(frame, _FRAME_EDGE_SHARE, _BODY_EDGE_SHARE)


def is_near_edge(box: Box, frame: Box) -> bool:
    return box.touches_edge(frame, _FRAME_EDGE_SHARE, _BOX_EDGE_SHARE)


def runs_out_of_frame(outline: Outline, box: Box, frame: Box) -> bool:
    """A fin may touch the edge, and the fish may fill the picture, while its ends are in sight."""
    if outline.whole < _MIN_WHOLE:
        return is_near_edge(box, frame) or is_near_edge(outline.body, frame)
    if outline.fish < _MIN_FISH:
        return False
    x, y, w, h = outline.body
    if not is_cut(Box(x + 0.5, y + 0.5, w, h), frame):  # most fish, and quickly told
        return False
    ends = Box.around(outline.ends[:BACK] + 0.5)
    if _is_close_up(outline, frame):
        snout, fork = (Box.around(outline.ends[[end]] + 0.5) for end in (SNOUT, FORK))
        return (
            ends.touches_edge(frame, 0 if outline.whole >= _SURELY_WHOLE else _CLOSE_UP_EDGE_SHARE)
            or snout.touches_edge(frame, _CLOSE_UP_EDGE_SHARE)
            or fork.touches_edge(frame, _FORK_EDGE_SHARE)
        )
    return is_cut(ends, frame)


def _is_close_up(outline: Outline, frame: Box) -> bool:
    return outline.body.diagonal > _CLOSE_UP_SHARE * frame.diagonal


def is_within(
    error: float, limit: float, outline: Outline, frame: Box, border_share: float = _BORDER_SHARE
) -> bool:
    """A view whose tail is near the frame's edge is allowed only a share of the limit."""
    if not _STRICTNESS_AT_EDGE * limit < error <= limit:
        return error <= limit
    snout, base, tail, *_ = outline.places
    if abs(tail - base) < _LEAST_TAIL_SHARE * abs(base - snout):  # the rest of it may be hidden
        tail = base + _LEAST_TAIL_SHARE * (base - snout)
    gap_px = border_share * outline.body.diagonal
    is_clear = gap_px < tail.real < frame.w - gap_px and gap_px < tail.imag < frame.h - gap_px
    return is_clear or _is_close_up(outline, frame)


def is_sure(outline: Outline) -> bool:
    return outline.expected_error <= _SURE_OUTLINE_ERROR


def is_turned(outline: Outline, is_stereo: bool) -> bool:
    least = _MIN_STEREO_SIDE_ON if is_stereo else _MIN_SIDE_ON
    snout, base, _, upper, lower, _, _ = outline.places
    may_face_us = math.atan2(abs((base - snout).imag), abs((base - snout).real)) > _UPRIGHT_RAD
    if may_face_us and is_sure(outline):
        may_face_us = abs(upper - lower) <= _MIN_UPRIGHT_TAIL_SHARE * abs(base - snout)
    return outline.fish >= _MIN_FISH and (outline.side_on < least or may_face_us)


def reject_outline(
    outline: Outline, box: Box, frame: Box, settings: MeasureSettings
) -> Rejection | None:
    if not is_outlined(outline, box, settings):
        return "too_small" if box.diagonal < settings.min_length_px else "bad_fit"
    if outline.lengths_px["length"] < settings.min_length_px:
        return "too_small"
    error, limit = outline.expected_error, settings.max_outline_error
    is_close = is_within(error, limit, outline, frame, _OUTLINE_BORDER_SHARE)
    is_astray = not is_sure(outline) and outline.body.iou(box) < _MIN_BOX_IOU
    if not is_close or outline.whole < _MIN_WHOLE or is_astray:
        return "bad_fit"
    is_bent = outline.arch_share > settings.max_bend + _ARCH_PER_DEPTH * outline.depth_share
    return "bent" if is_bent else None


def reject_fit(fit: Fit, is_on_fish: bool, box: Box, settings: MeasureSettings) -> Rejection | None:
    """`is_on_fish` is the answer of `is_fitted`."""
    if not is_on_fish:
        return "too_small" if box.diagonal < settings.min_length_px else "bad_fit"
    if fit.distances_px["length"] < settings.min_length_px:
        return "too_small"
    return "bad_fit" if fit.expected_error > settings.max_expected_error else None
