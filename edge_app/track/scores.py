"""IDF1 (Ristani et al. 2016) and HOTA (Luiten et al. 2021) of tracks against the truth."""

from dataclasses import dataclass

import numpy as np

from edge_app.arrays import Array
from edge_app.track.assignment import best_listed_pairs, best_pairs
from edge_app.track.sightings import Sightings, shared_areas

_IDENTITY_IOU = 0.5
_HOTA_IOUS = np.arange(1, 20) / 20
_ROUNDING = 1e-12


@dataclass(frozen=True)
class TrackScores:
    """From 0 to 1."""

    idf1: float
    hota: float
    detection_accuracy: float
    association_accuracy: float


def score_tracks(tracks: Sightings, truth: Sightings) -> TrackScores:
    true_rows, rows, ious = _overlaps(truth, tracks)
    if not len(ious):
        return TrackScores(0.0, 0.0, 0.0, 0.0)
    _, fish, fish_boxes = np.unique(truth.numbers, return_inverse=True, return_counts=True)
    _, track, track_boxes = np.unique(tracks.numbers, return_inverse=True, return_counts=True)
    # A couple is a fish and a track that ever overlap. Listing only these keeps long films small.
    codes, couple = np.unique(fish[true_rows] * len(track_boxes) + track[rows], return_inverse=True)
    its_fish, its_track = np.divmod(codes, len(track_boxes))
    couple_boxes = fish_boxes[its_fish] + track_boxes[its_track]
    all_boxes = len(truth) + len(tracks)

    together = np.bincount(couple, ious >= _IDENTITY_IOU - _ROUNDING)
    idf1 = 2 * together[best_listed_pairs(its_fish, its_track, together)].sum() / all_boxes

    rivalry = np.bincount(true_rows, ious)[true_rows] + np.bincount(rows, ious)[rows] - ious
    kinship = np.bincount(couple, ious / rivalry)
    gains = (kinship / (couple_boxes - kinship))[couple] * ious
    matched = _best_in_each_frame(truth.frames[true_rows], true_rows, rows, gains)
    detection, association = np.zeros((2, len(_HOTA_IOUS)))
    for place, least_iou in enumerate(_HOTA_IOUS):
        hits = np.bincount(couple[matched], ious[matched] >= least_iou - _ROUNDING, len(codes))
        detection[place] = hits.sum() / (all_boxes - hits.sum())
        association[place] = (hits**2 / (couple_boxes - hits)).sum() / max(hits.sum(), 1)
    hota = np.sqrt(detection * association)
    return TrackScores(*(float(np.mean(each)) for each in (idf1, hota, detection, association)))


def _overlaps(truth: Sightings, tracks: Sightings) -> tuple[Array, Array, Array]:
    """The rows of every two boxes that overlap in a frame, and their IoU."""
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    track_rows = tracks.rows_by_frame()
    for frame, true_rows in truth.rows_by_frame().items():
        if (rows := track_rows.get(frame)) is not None:
            shared = shared_areas(truth.boxes[true_rows], tracks.boxes[rows])
            first, second = np.nonzero(shared)
            shared, first, second = shared[first, second], true_rows[first], rows[second]
            areas = truth.boxes[first, 2:].prod(axis=1) + tracks.boxes[second, 2:].prod(axis=1)
            found.append((first, second, shared / (areas - shared)))
    true_rows, rows, ious = map(np.concatenate, zip(*found, strict=True))
    return true_rows, rows, ious


def _best_in_each_frame(frames: Array, true_rows: Array, rows: Array, gains: Array) -> Array:
    """Which overlaps are matches."""
    matched = []
    for listed in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames)) + 1):
        first, second = (each[listed] - each[listed].min() for each in (true_rows, rows))
        table = np.zeros((first.max() + 1, second.max() + 1))
        table[first, second] = gains[listed]
        is_made = np.zeros(table.shape, bool)
        is_made[best_pairs(table)] = True
        matched.append(listed[is_made[first, second]])
    return np.concatenate(matched)
