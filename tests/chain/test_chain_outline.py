"""The outline network and its gates, through the whole chain, on drawn and simulated fish."""

import dataclasses
import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fishgauge
from edge_app.config import Config
from edge_app.config.landmarks import LandmarkSettings
from edge_app.geometry import Box, similarity_matrix, transform_points
from edge_app.measure.fitter import Request
from edge_app.measure.overlap import Body, overlapped
from edge_app.models import LANDMARKS
from edge_app.orient.outline import BASE, FORK, LOWER_TIP, SNOUT, UPPER_TIP, lengths
from edge_app.pipeline.stages import load_stages
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen
from edge_app.studio.outline.ends import Silhouette

FISH = SimulatedFish(200, "left", 0, (320, 180), (0, 0))
_BACK = [(0, 0), (12, -14), (35, -27), (70, -32), (110, -26), (145, -10), (155, -9), (200, -30)]
BREAM = np.array([*_BACK, (182, 0), *((x, -y) for x, y in _BACK[:0:-1])], float)


def photo(*fish):
    return next(Pen(fish, 1, (640, 360)).frames()).image


def box_of(fish):
    snout, base = fish.landmarks(0)[[0, 7]]
    return Box.around(np.vstack([fish.landmarks(0), base + 0.1 * (base - snout)])).scaled(1.03)


@pytest.mark.parametrize("tilt_deg", [0, 35, -60, 88])
@pytest.mark.parametrize("facing", ["left", "right"])
def test_a_fish_has_three_lengths_and_landmarks_at_any_tilt(stages, facing, tilt_deg):
    fish = dataclasses.replace(FISH, facing=facing, tilt_rad=math.radians(tilt_deg))
    seen = stages.fitter.search(photo(fish), box_of(fish))
    sizes = seen.measures_px
    assert (seen.rejected, seen.method) == (None, "landmarks")
    assert np.abs(seen.landmarks - fish.landmarks(0)).mean() < 2
    assert sizes["length"] == pytest.approx(200, rel=0.02)
    assert 1.03 * 200 < sizes["fork_length"] < sizes["total_length"] < 1.15 * 200


@pytest.mark.parametrize("depth", [0.75, 1.33])
def test_a_slim_or_deep_salmon_keeps_its_height(stages, depth):
    fish = dataclasses.replace(FISH, depth_factor=depth)
    seen = stages.fitter.search(photo(fish), box_of(fish))
    assert seen.measures_px["height"] == pytest.approx(
        seen.scheme.distances(fish.landmarks(0))["height"], rel=0.05
    )


def test_a_body_that_no_model_fits_keeps_its_lengths_unless_a_model_was_stated():
    def measured(landmarks):
        config = Config(landmarks=landmarks)
        strict = dataclasses.replace(
            fitter := load_stages(config).fitter,
            settings=type(fitter.settings)(max_expected_error=1e-4),
        )
        return strict.search(photo(FISH), box_of(FISH))

    seen = measured(LandmarkSettings())
    assert (seen.rejected, seen.method, seen.landmarks) == (None, "outline", None)
    assert seen.measures_px["length"] == pytest.approx(200, rel=0.03)
    assert measured(LandmarkSettings(LANDMARKS)).rejected == "bad_fit"


def test_a_frames_fish_are_aligned_in_one_call_with_each_ones_own_result(stages, monkeypatch):
    school = [dataclasses.replace(FISH, start_px=(320, y)) for y in (70, 180, 290)]
    image, aligner = photo(*school), stages.fitter.landmarker.aligners[0]
    alone = [stages.fitter.search(image, box_of(fish)).measures_px for fish in school]
    batches, fit = [], aligner.fit
    monkeypatch.setattr(aligner, "fit", lambda *given: batches.append(given[1]) or fit(*given))
    together = stages.fitter.measure(image, [Request(box_of(fish)) for fish in school])
    assert [seen.measures_px for seen in together] == alone
    assert [len(views) for views in batches] == [3]


@pytest.mark.parametrize("is_upright", [False, True])
def test_a_fish_that_fills_a_measuring_board_is_measured_once(is_upright):
    board = np.full((260, 920, 3), (225, 232, 235), np.uint8)
    board[:, ::23] = 60
    SimulatedFish(800, "left", 0, (420, 130), (0, 0), haze=0).draw(board, 0, np.zeros(3))
    (seen,) = fishgauge.measure(np.ascontiguousarray(np.rot90(board, is_upright)))
    assert seen.length_px == pytest.approx(800, rel=0.025)
    assert seen.length_px < seen.fork_length_px < seen.total_length_px


@pytest.mark.parametrize(("left", "right"), [(245, 640), (330, 640), (0, 415), (0, 300)])
def test_only_a_fish_that_is_cut_is_cut_by_the_frame(stages, left, right):
    def reason(left, right):
        box = box_of(FISH)._replace(x=box_of(FISH).x - left).clipped(right - left, 360)
        return stages.fitter.search(photo(FISH)[:, left:right], box).rejected

    assert reason(left, right) == "cut_by_frame"
    assert reason(214, 448) is None


def test_a_fish_that_faces_the_camera_is_not_measured(stages, data):
    for path in sorted((data / "species/deepfish/val/acanthopagrus").iterdir())[:48:6]:
        crop = cv2.imread(str(path))
        assert stages.fitter.search(crop, Box.of_image(crop).scaled(0.8)).rejected


def test_neighbours_whose_boxes_cross_overlap_only_if_their_outlines_do():
    def body(x, y):
        outline = transform_points(similarity_matrix((0, 0), (x, y), 1, 0.7), BREAM)
        return Body(Box.around(outline), outline, outline[[0, 8]] @ (1, 1j))

    assert body(0, 0).box.iou(body(45, -53).box) > 0.25
    assert overlapped([body(0, 0), body(45, -53)], 0.2) == [False, False]
    assert overlapped([body(0, 0), body(25, -25)], 0.2) == [True, True]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(-0.9, 0.9), st.floats(0.4, 4), st.booleans())
def test_the_ends_read_from_an_outline_follow_its_pose(turn_rad, scale, mirror):
    matrix = similarity_matrix((0, 0), (500, 400), scale, turn_rad, mirror)
    found = Silhouette(transform_points(matrix, BREAM)).ends()
    ends = transform_points(cv2.invertAffineTransform(matrix), found)
    assert np.abs(ends[[SNOUT, FORK, UPPER_TIP, LOWER_TIP]] - BREAM[[0, 8, 7, 9]]).max() < 3
    assert 155 < ends[BASE, 0] < 168
    assert lengths(ends)["height"] == pytest.approx(63, abs=3)


def test_an_outline_without_a_tail_gives_no_ends():
    assert Silhouette(np.delete(BREAM, [7, 8, 9], axis=0)).ends() is None
