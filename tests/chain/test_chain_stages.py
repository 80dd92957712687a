"""The stages one at a time."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.align.patch import box_to_patch, cut_grey
from edge_app.config.track import TrackSettings
from edge_app.detect.tensors import (
    REACH_UNIT_PX,
    STRIDE_PX,
    Detection,
    cell_boxes,
    crop_input,
    merge,
)
from edge_app.geometry import Box, fit_similarity, similarity_matrix, transform_points
from edge_app.orient.cues import Cues
from edge_app.orient.methods import PAPER_METHODS, orient
from edge_app.orient.pose import QUADRANTS, Pose
from edge_app.track.evidence import Evidence, Sighting
from edge_app.track.interpolation import interpolate_box
from edge_app.track.pacing import Pacer
from edge_app.track.tracker import Tracker


@given(st.floats(0.1, 9), st.floats(-3, 3), st.booleans())
def test_a_similarity_is_recovered_from_its_points(scale, turn_rad, mirror):
    matrix = similarity_matrix((3, 4), (50, -7), scale, turn_rad, mirror)
    points = np.random.default_rng(0).normal(0, 30, (6, 2))
    assert fit_similarity(points, transform_points(matrix, points), mirror) == pytest.approx(
        matrix, abs=1e-8
    )


@given(st.integers(60, 1500), st.floats(-0.7, 0.7), st.booleans())
def test_a_spot_lands_in_the_patch_where_the_matrix_says(length_px, tilt_rad, mirror):
    image, spot = np.zeros((1080, 1920, 3), np.uint8), (961 + length_px // 9, 533)
    cv2.circle(image, spot, length_px // 20, (255, 255, 255), cv2.FILLED)
    matrix = box_to_patch(Box.centred(960, 540, length_px, length_px / 4), tilt_rad, mirror)
    moments = cv2.moments(cut_grey(image, matrix))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert centre == pytest.approx(transform_points(matrix, np.array(spot)), abs=0.15)


def test_tied_cells_decode_to_one_box_per_fish():
    logits, log_reach = np.full((30, 50, 1), -6.0), np.zeros((30, 50, 4))
    boxes = [Box(40, 40, 120, 48), Box(200, 120, 80, 40)]
    for box, logit in zip(boxes, (2.0, 1.0), strict=True):
        for row, column in np.ndindex(2, 3):
            cell = (
                int(box.centre[1] / STRIDE_PX) + row - 1,
                int(box.centre[0] / STRIDE_PX) + column - 1,
            )
            y, x = (np.array(cell) + 0.5) * STRIDE_PX
            logits[cell] = logit
            log_reach[cell] = np.log(
                np.array([x - box.x, y - box.y, box.x + box.w - x, box.y + box.h - y])
                / REACH_UNIT_PX
            )
    found = merge(cell_boxes(logits, log_reach, (2, 2), Box(0, 0, 800, 480), 0.3), 0.3)
    assert np.array([detection.box for detection in found]) == pytest.approx(2 * np.array(boxes))
    assert [round(detection.score, 2) for detection in found] == [0.88, 0.73]


@given(st.floats(0, 99), st.floats(0, 49), st.floats(0.5, 300), st.floats(0.5, 300))
def test_the_verifier_can_look_at_any_box_in_the_frame(x, y, w, h):
    image = np.random.default_rng(0).integers(0, 256, (50, 100, 3), np.uint8)
    assert crop_input(image, Box(x, y, w, h).clipped(100, 50), 160, 96).shape == (96, 160, 3)


def tadpole(quadrant, shades):
    """A body that is thick at the head end, with a dark eye, tilted by 20 degrees."""
    image = np.full((200, 300, 3), shades[0], np.uint8)
    is_right = quadrant.endswith("right")
    tilt_rad = math.radians(20) * (1 if is_right == quadrant.startswith("down") else -1)
    matrix = similarity_matrix((0, 0), (150, 100), 1, tilt_rad, is_right)
    outline = np.array(
        [[-110, 0], [-90, -22], [-40, -26], [110, -3], [110, 3], [-40, 26], [-90, 22]]
    )
    body = transform_points(matrix, outline).astype(np.int32)
    cv2.fillPoly(image, [body], (shades[1],) * 3)
    cv2.circle(
        image,
        transform_points(matrix, np.array([-85, 0])).astype(int).tolist(),
        4,
        (0, 0, 0),
        cv2.FILLED,
    )
    return image, Box.around(body).scaled(1.1), tilt_rad


@pytest.mark.parametrize("shades", [(90, 200), (220, 110)])
@pytest.mark.parametrize("quadrant", QUADRANTS)
def test_the_paper_s_methods_read_a_clear_silhouette(quadrant, shades):
    image, box, tilt_rad = tadpole(quadrant, shades)
    eye = cv2.circle(np.full((12, 12), 255, np.uint8), (6, 6), 3, 0, cv2.FILLED)
    cues = Cues(image, box, eye)
    assert cues.tilt_rad == pytest.approx(tilt_rad, abs=0.05)
    assert {method(cues) for name, method in PAPER_METHODS.items() if name != "pca"} == {quadrant}
    assert (orient(cues, "fused").right_log_odds > 0) == quadrant.endswith("right")
    assert Pose(quadrant.split("-")[1], tilt_rad).quadrant == quadrant


def test_the_heading_shifts_the_odds_but_never_settles_them():
    cues = Cues(np.zeros((50, 90, 3), np.uint8), Box(0, 0, 90, 50), None)
    leftward, rightward = (orient(cues, "fused", speed).right_log_odds for speed in (-1e9, 1e9))
    assert -2 < leftward < 0 < rightward < 2


def test_interpolation_follows_the_paper_s_equations():
    first, second = Box.centred(100, 50, 60, 20), Box.centred(180, 10, 60, 20)
    assert interpolate_box(first, second, 3 / 4, 3, 0.2) == pytest.approx(
        Box.centred(160, 20, 60 * 1.728, 20 * 1.728)
    )
    assert interpolate_box(first, second.scaled(2), 0.5, 2, 0) == Box.centred(140, 30, 90, 30)


@given(st.floats(8, 60), st.floats(0.5, 8))
def test_the_pacer_keeps_its_rate_under_jitter(fps, rate_hz):
    times_s = (
        np.arange(int(20 * fps)) + np.random.default_rng(0).uniform(-0.1, 0.1, int(20 * fps))
    ) / fps
    pacer = Pacer()
    assert sum(pacer.is_due(time_s, rate_hz) for time_s in times_s) == pytest.approx(
        20 * rate_hz, abs=2
    )


def numbers(tracker, boxes, time_s):
    owners = tracker.assign([Detection(box, 0.8) for box in boxes], time_s, Box(0, 0, 900, 500))
    for track, box in zip(owners, boxes, strict=True):
        if track:
            track.move_to(box, time_s)
    return [track and track.number for track in owners]


def test_fish_keep_their_numbers_as_they_cross_and_through_a_miss():
    tracker = Tracker(lost_after_s=1)
    for step in (0, 1, 2, 3, 4, 5, 6, 9, 10):
        boxes = [Box(50 * step, 100, 120, 30), Box(530 - 50 * step, 110, 120, 30)]
        assert numbers(tracker, boxes, step / 5) == [1, 2]
    assert tracker.expire(2.9) == []
    assert [track.number for track in tracker.expire(3.1)] == [1, 2]


def test_a_fish_that_swims_in_where_another_left_is_a_new_one():
    tracker = Tracker(lost_after_s=2)
    for step in range(4):
        numbers(tracker, [Box(680 + 50 * step, 100, 120, 30).clipped(900, 500)], step / 5)
    numbers(tracker, [], 0.8)
    assert numbers(tracker, [Box(830, 100, 70, 30)], 1.6) == [2]


@pytest.mark.parametrize("wrong", [Box(230, 110, 70, 30), Box(100, 90, 400, 80)])
def test_one_box_of_a_head_or_of_fish_and_weed_does_not_move_a_known_fish(wrong):
    tracker, fish = Tracker(lost_after_s=1), Box(100, 100, 200, 50)
    numbers(tracker, [fish], 0)
    (track,) = tracker.tracks
    track.is_confirmed = True
    track.move_to(wrong, 0.1)
    assert track.box.iou(fish) > 0.75


def test_part_of_a_followed_fish_is_no_new_fish_but_a_fry_before_it_is():
    tracker, fish = Tracker(lost_after_s=1), Box(0, 0, 200, 60)
    numbers(tracker, [fish], 0)
    assert numbers(tracker, [fish, Box(130, 5, 60, 50), Box(50, 20, 30, 10)], 0.2) == [1, None, 2]


@pytest.mark.parametrize(
    ("detector_scores", "probability", "is_fish"),
    [
        ([0.9] * 3, 0.95, True),
        ([0.9] * 2, 0.95, False),
        ([0.9] * 30, 0.1, False),
        ([0.9, 0, 0, 0] * 5, 0.95, False),
    ],
)
def test_a_fish_needs_several_sightings_and_the_verifier(detector_scores, probability, is_fish):
    evidence = Evidence(min_score=0.5)
    for step, score in enumerate(detector_scores):
        found = Detection(Box(10, 10, 50, 20), score)
        if not score:
            evidence.add_miss()
            continue
        if evidence.wants_verifying(found, step / 5):
            evidence.add_verification(probability, step / 5)
        evidence.add_sighting(Sighting(step, step / 5, found), Box(0, 0, 640, 360))
    assert evidence.is_fish == is_fish


@pytest.mark.parametrize(
    ("step_px", "is_camera_fixed", "is_fish"),
    [(20, True, True), (20, False, False), (0, True, False)],
)
def test_a_faint_fish_counts_if_it_swims_past_a_fixed_camera(step_px, is_camera_fixed, is_fish):
    evidence = Evidence(TrackSettings().min_score)
    for step in range(12):
        box = Box(100 + step * step_px, 100, 30, 12)
        evidence.add_verification(0.5, step / 5)
        found = Detection(box, 0.38, is_camera_fixed=is_camera_fixed)
        evidence.add_sighting(Sighting(step, step / 5, found), Box(0, 0, 640, 360))
    assert evidence.is_fish == is_fish


@pytest.mark.parametrize(("left_px", "is_fish"), [(300, True), (560, False)])
def test_what_stays_at_the_frame_s_edge_needs_the_verifier_s_word(left_px, is_fish):
    evidence = Evidence(TrackSettings().min_score)
    for step in range(12):
        evidence.add_verification(0.4, step / 5)
        found = Detection(Box(left_px, 100, 80, 25), 0.7, is_camera_fixed=True)
        evidence.add_sighting(Sighting(step, step / 5, found), Box(0, 0, 640, 360))
    assert evidence.is_fish == is_fish
