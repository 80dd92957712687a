import itertools
import json
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from edge_app.cli.main import main
from edge_app.geometry import Box
from edge_app.simulate.school import School
from edge_app.track.assignment import best_listed_pairs, best_pairs
from edge_app.track.recording import track_recording
from edge_app.track.scores import score_tracks


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.integers(-3, 6)))
def test_no_pairing_beats_the_solvers(gains):
    square = np.pad(gains.clip(0), [(0, 5 - side) for side in gains.shape])
    most = square[range(5), list(itertools.permutations(range(5)))].sum(axis=1).max()
    rows, columns = np.indices(gains.shape).reshape(2, -1)
    made = best_listed_pairs(rows, columns, gains.ravel())
    for pairs in (best_pairs(gains), (rows[made], columns[made])):
        assert gains[pairs].sum() == most
        assert (gains[pairs] > 0).all()
        assert all(len(set(side)) == len(side) for side in pairs)


def trackeval_scores(metrics, tracks, truth):
    sequence = {"similarity_scores": []}
    frames = range(1, truth.frames[-1] + 1)
    for side, boxes in (("gt", truth), ("tracker", tracks)):
        known, numbers = np.unique(boxes.numbers, return_inverse=True)
        sequence[f"{side}_ids"] = [numbers[boxes.frames == frame] for frame in frames]
        sequence[f"num_{side}_ids"], sequence[f"num_{side}_dets"] = len(known), len(boxes)
    for frame in frames:
        true, found = ([Box(*b) for b in s.boxes[s.frames == frame]] for s in (truth, tracks))
        ious = [box.iou(other) for box in true for other in found]
        sequence["similarity_scores"].append(np.reshape(ious, (len(true), len(found))))
    hota = metrics.HOTA().eval_sequence(sequence)
    idf1 = metrics.Identity({"PRINT_CONFIG": False}).eval_sequence(sequence)["IDF1"]
    return idf1, *(hota[name].mean() for name in ("HOTA", "DetA", "AssA"))


@pytest.mark.parametrize("seed", range(3))
def test_idf1_and_hota_are_trackevals(seed):
    metrics = pytest.importorskip("trackeval").metrics
    crowd = School(
        room_lengths=(6, 3, 3), box_noise=0.12, missed_share=0.2, false_boxes_per_frame=2
    )
    truth, found = (boxes.every(10) for boxes in crowd.film(4, seed))
    tracks = track_recording(found, 6, looks_ahead=False)
    truth, tracks = truth.where(truth.frames != 5), tracks.where(tracks.frames != 9)
    scores = score_tracks(tracks, truth)
    assert 0.1 < scores.idf1 < 0.8
    assert astuple(scores) == pytest.approx(trackeval_scores(metrics, tracks, truth), abs=1e-9)
    assert astuple(score_tracks(replace(truth, numbers=99 - truth.numbers), truth)) == (1, 1, 1, 1)


def fish(number, frames, y=0, mark=1):
    return [(frame, number, 10 * frame, y, 50, 20, mark) for frame in frames]


def test_the_command_scores_a_broken_track(mot_file, capsys):
    truth = mot_file(fish(7, range(10)) + fish(8, range(10), y=99, mark=0), "gt.txt")
    tracks = mot_file(fish(1, range(6)) + fish(2, range(6, 10)) + fish(-1, [3], y=50))
    assert main(["eval", "tracks", tracks, "--truth", truth, "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["idf1"], figures["hota"]) == pytest.approx((0.6, (0.6**2 + 0.4**2) ** 0.5))
    assert (figures["tracks"], figures["true_tracks"]) == (2, 1)
    assert main(["eval", "tracks", mot_file(""), "--truth", truth]) == 0
    assert capsys.readouterr().out.startswith("IDF1 0.000\nHOTA 0.000")


@pytest.mark.parametrize(
    ("tracks", "truth", "cause"),
    [
        (fish(-1, [1]), fish(1, [1]), "detections, not tracks"),
        (fish(1, [1, 2, 1]), fish(1, [1]), "line 3: this id already has a box"),
        (fish(1, [1]), [], "no box to score against"),
    ],
)
def test_what_cannot_be_scored_is_refused(mot_file, capsys, tracks, truth, cause):
    assert main(["eval", "tracks", mot_file(tracks), "--truth", mot_file(truth, "gt.txt")]) == 1
    assert cause in capsys.readouterr().err
