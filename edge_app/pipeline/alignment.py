"""Outlines and aligns all of a frame's fish. It reads each `Fish`, and changes none."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_app.capture.frame import Frame
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.measure.fitter import Request
from edge_app.measure.measurement import Measurement
from edge_app.pipeline.fish import Fish

_SHAPE_MEMORY_S = 0.5
_PERSIST_EVERY = 4
"""A fish that no landmarks fit, such as another species, is tried again only this often."""


@dataclass(frozen=True, eq=False)
class Target:
    """Where to look for a fish in a frame."""

    fish: Fish
    box: Box
    detection: Detection | None = None
    """None in a frame between two detector passes, and for a fish that the detector missed."""
    is_missed: bool = False
    """The box is only where the track expects it, but the outline may hold on to it there."""


def align(frame: Frame, targets: Sequence[Target]) -> list[Measurement | None]:
    """One for each target. A detection always gets a measurement, if only a rejected one."""
    found: dict[Target, Measurement | None] = {}
    for fitter in dict.fromkeys(target.fish.fitter for target in targets):
        requests = {
            each: _request(frame, each, targets) for each in targets if each.fish.fitter is fitter
        }
        measurements = fitter.measure(frame.pixels, list(requests.values()))
        for (target, request), seen in zip(requests.items(), measurements, strict=True):
            found[target] = seen
            if seen:
                seen.interpolated, seen.species = not target.detection, target.fish.species
                seen.shift_px_per_s = _shift_px_per_s(seen, request.last, frame.time_s)
    return [found[target] for target in targets]


def _request(frame: Frame, target: Target, targets: Sequence[Target]) -> Request:
    fish, box, track = target.fish, target.box, target.fish.track
    last, shift_px = None, (0.0, 0.0)
    if fish.last and frame.time_s - fish.last[0].time_s <= _SHAPE_MEMORY_S:
        last, (last_x, last_y) = fish.last[0], fish.last[1].centre
        x, y = (track.expected_box(frame.time_s) if track.velocity_px_per_s else box).centre
        shift_px = x - last_x, y - last_y
    is_cut, is_detected = box.touches_edge(track.frame), bool(target.detection)
    # What did not fit lately waits for a detection. But a large, fast fish may be whole only
    # between two of them.
    may_search = is_detected or ((bool(last) or fish.was_cut) and not (is_cut or target.is_missed))
    persist = fish.failures % _PERSIST_EVERY == 0 or fish.failures == 1
    if fish.fitter.needs_landmarks or fish.is_proven:
        persist = persist and not (fish.was_cut and is_cut)
    rightward_px_per_s, _ = track.velocity_px_per_s or (0.0, 0.0)
    request = Request(
        box, last, shift_px, is_detected, may_search, persist, rightward_px_per_s, fish.is_proven
    )
    if is_detected and not fish.is_outline_due(frame.time_s):
        # Only the network can tell that a neighbour hides a part of the fish.
        others = (each.box for each in targets if each is not target)
        request.is_outline_due = any(box.intersection(other).area for other in others)
    return request


def _shift_px_per_s(
    seen: Measurement, last: Measurement | None, time_s: float
) -> tuple[float, float] | None:
    if not last or time_s <= last.time_s:
        return None
    if seen.placing and last.placing and seen.placing.is_fitted and last.placing.is_fitted:
        moved_px = seen.placing.fit.start.centre - last.placing.fit.start.centre
    elif seen.outline and last.outline:
        moved_px = (sum(seen.outline.places) - sum(last.outline.places)) / len(seen.outline.places)
    else:
        return None
    return moved_px.real / (time_s - last.time_s), moved_px.imag / (time_s - last.time_s)
