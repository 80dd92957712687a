"""Tracks from any detector's boxes, whatever its scores mean and however it numbers frames."""

from dataclasses import replace

import numpy as np

from edge_app.arrays import Array
from edge_app.track.linking import link
from edge_app.track.sightings import Sightings

LOST_AFTER_S = 2.0
_SPARSE_LIFETIME_STEPS, _SPARSE_MIN_FRAMES = 4, 5
_SURE_SCORE, _SURE_SIGHTINGS = 0.5, 3


def track_recording(
    found: Sightings, fps: float, lost_after_s: float | None = None, looks_ahead: bool = True
) -> Sightings:
    """The boxes with their identities, less stray ones: those both faint and hardly seen again."""
    scores = _probabilities(found.scores)
    lost_after_s = lost_after_s or _lifetime_s(found, fps)
    numbers = link(replace(found, scores=scores), fps, lost_after_s, looks_ahead)
    is_sure = np.bincount(numbers, scores >= _SURE_SCORE) > 0
    is_kept = is_sure | (np.bincount(numbers) >= _SURE_SIGHTINGS)
    return replace(found, numbers=np.cumsum(is_kept)[numbers]).where(is_kept[numbers])


def _probabilities(scores: Array) -> Array:
    """Scores that never differ, or that are on a scale of their own, tell us nothing."""
    is_telling = len(scores) and 0 <= scores.min() < scores.max() <= 1
    return scores if is_telling else np.ones(len(scores))


def _lifetime_s(found: Sightings, fps: float) -> float:
    """Where only every so many frames were looked at, a track must outlast a few of the steps."""
    is_sparse = found.usual_step > 1 and len(np.unique(found.frames)) >= _SPARSE_MIN_FRAMES
    return max(LOST_AFTER_S, is_sparse * _SPARSE_LIFETIME_STEPS * found.usual_step / fps)
