"""Tracks from any detector's boxes, whatever its scores mean and however it numbers frames."""

from dataclasses import replace

import numpy as np

from edge_app.arrays import Array
from edge_app.track.linking import link
from edge_app.track.sightings import Sightings

LOST_AFTER_S = 2.0
_SPARSE_MIN_FRAMES, _FASTEST_CAMERA_FPS = 5, 120
_SURE_SCORE, _SURE_SIGHTINGS = 0.5, 3


def track_recording(
    found: Sightings, fps: float, lost_after_s: float = LOST_AFTER_S, looks_ahead: bool = True
) -> Sightings:
    """The boxes with their identities, less stray ones: those both faint and hardly seen again."""
    scores = _probabilities(found.scores)
    numbers = link(replace(found, scores=scores), fps, lost_after_s, looks_ahead)
    is_sure = np.bincount(numbers, scores >= _SURE_SCORE) > 0
    is_kept = is_sure | (np.bincount(numbers) >= _SURE_SIGHTINGS)
    return replace(found, numbers=np.cumsum(is_kept)[numbers]).where(is_kept[numbers])


def _probabilities(scores: Array) -> Array:
    """Scores that never differ, or that are on a scale of their own, tell us nothing."""
    is_telling = len(scores) and 0 <= scores.min() < scores.max() <= 1
    return scores if is_telling else np.ones(len(scores))


def numbers_per_s(found: Sightings, fps: float) -> float:
    """`fps`, unless it is plainly the rate of listed frames that keep a faster film's numbers.

    Plainly: they would be a second or more apart, and read the other way they suit a camera.
    """
    step = found.usual_step
    is_sparse = step > 1 and len(np.unique(found.frames)) >= _SPARSE_MIN_FRAMES
    return fps * step if is_sparse and fps <= step <= _FASTEST_CAMERA_FPS / fps else fps
