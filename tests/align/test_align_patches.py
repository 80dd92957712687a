import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from random_models import random_case, random_frame, random_views

from edge_app import models
from edge_app.align import native, reference_patch
from edge_app.align.cascade import MAX_POINTS, MAX_STARTS, PATCH_SHAPE, from_fixed, to_views
from edge_app.align.landmarker import Landmarker
from edge_app.align.model import load_model
from edge_app.align.native import NativeAligner
from edge_app.align.reference import ReferenceAligner
from edge_app.geometry import similarity_matrix, transform_points
from edge_app.simulate.fish import SimulatedFish

SEEDS = st.integers(0, 2**32)
SIZE = PATCH_SHAPE[:0:-1]


@given(SEEDS, st.booleans())
def test_every_path_cuts_as_the_reference_does(seed, is_grey):
    rng = np.random.default_rng(seed)
    image = random_frame(rng)[..., 0 if is_grey else slice(None)]
    for view in random_views(rng, image, 2):
        expected = reference_patch.cut(image, view)
        for path in native.PATHS:
            np.testing.assert_array_equal(native.cut(image, view, path), expected)


def test_a_grey_plane_with_padded_rows_is_cut_as_its_colour_twin():
    plane = np.random.default_rng(0).integers(0, 256, (300, 704), np.uint8)[:, :650]
    view = to_views(similarity_matrix((96, 48), (325, 150), 3.3, 0.2))
    colour = cv2.cvtColor(plane, cv2.COLOR_GRAY2BGR)
    np.testing.assert_array_equal(native.cut(plane, view), native.cut(colour, view))


@given(SEEDS, st.integers(1, 12), st.sampled_from([5, 60, 300]))
def test_every_path_sums_the_edges_as_the_reference_does(seed, corners, reach_px):
    rng = np.random.default_rng(seed)
    image = random_frame(rng)
    polygon = (rng.integers(0, SIZE) + rng.normal(0, reach_px, (corners, 2))).astype(np.int32)
    given = image, random_views(rng, image, 1)[0], polygon
    for path in native.PATHS:
        assert native.edge_energies(*given, path) == reference_patch.edge_energies(*given)


@pytest.mark.parametrize("stripe_px", [2, 3, 4, 6, 9])
def test_black_and_white_stripes_do_not_overflow_the_sums_of_edges(stripe_px):
    image = np.tile(np.arange(SIZE[0]) // stripe_px % 2 * 255, (SIZE[1], 1)).astype(np.uint8)
    given = image, to_views(np.eye(2, 3)), np.array([(0, 0), (999, 0), SIZE, (0, 99)], np.int32)
    assert native.edge_energies(*given) == reference_patch.edge_energies(*given)


@given(SEEDS, st.integers(1, 100), st.sampled_from([2, 3, 256]))
@example(0, 1, 2)
@example(0, 2, 2)
def test_every_path_makes_the_planes_of_the_reference(seed, grain_px, shades):
    """Black and white grains are the worst case for 16 bits."""
    coarse = np.random.default_rng(seed).integers(0, shades, PATCH_SHAPE[1:]) * (
        255 // (shades - 1)
    )
    grey = coarse.astype(np.uint8)[np.ix_(*(np.arange(n) // grain_px for n in PATCH_SHAPE[1:]))]
    for path in native.PATHS:
        np.testing.assert_array_equal(native.planes(grey, path), reference_patch.planes(grey))


@settings(max_examples=15)
@given(SEEDS, st.integers(1, 40), st.integers(1, MAX_STARTS), st.integers(1, 3))
@example(1, MAX_POINTS, MAX_STARTS, 17)
def test_the_whole_fit_equals_the_reference(seed, points, count, fish):
    rng = np.random.default_rng(seed)
    cascade, _, starts = random_case(seed, points, 5, is_wild=seed % 2)
    starts = rng.choice(starts.reshape(-1, points, 2), count)  # repeats make the verdicts tie
    image = random_frame(rng)
    given = image, random_views(rng, image, fish), starts, int(rng.integers(count)) + 1
    expected = ReferenceAligner(cascade).fit(*given)
    for path in native.PATHS:
        np.testing.assert_equal(NativeAligner(cascade, path).fit(*given), expected)


def float_planes(grey):
    """What the models of 0.2.0 were trained on."""

    def local_mean(plane):
        coarse = cv2.resize(plane, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        return cv2.resize(cv2.GaussianBlur(coarse, (5, 5), 1.2), SIZE)

    level = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.9)
    edges = np.abs([cv2.Sobel(level, -1, 0, 1), cv2.Sobel(level, -1, 1, 0)])
    contrast = np.array([local_mean(each) + 1.5 for each in edges])
    along, across = 330 * edges / (edges + 1.5 * contrast)
    detail = level - local_mean(level)
    return (
        127 * detail / (np.abs(detail) + 0.45 * contrast.sum(axis=0)),
        cv2.GaussianBlur(along, (5, 5), sigmaX=1.5, sigmaY=0.8).clip(max=255) - 128,
        cv2.GaussianBlur(across, (5, 5), 1.3).clip(max=255) - 128,
    )


@pytest.mark.parametrize("contrast", [0.1, 1])
def test_the_planes_are_those_that_released_models_learnt(contrast):
    rng = np.random.default_rng(0)
    image = rng.integers(90, 110, (*PATCH_SHAPE[1:], 3), np.uint8)
    SimulatedFish(140, "left", 0, (90, 48), (0, 0), haze=0).draw(image, 0, np.zeros(3))
    grey = (contrast * image[..., 1]).astype(np.uint8)
    apart = np.abs(native.planes(grey) - np.array(float_planes(grey)))
    assert apart.mean(axis=(1, 2)).max() < 1.2
    assert apart.max() < 8


@given(st.floats(0.3, 5), st.floats(-1.4, 1.4), st.booleans())
def test_a_start_that_is_the_mean_shape_is_cut_where_it_lies(scale, turn_rad, mirror):
    model = load_model(models.LANDMARKS)

    class Watched(NativeAligner):
        def fit(self, image, views, starts, kept):
            assert views[0] / 2**14 == pytest.approx(matrix, abs=1e-4)
            return super().fit(image, views, starts, kept)

    matrix = similarity_matrix((90, 50), (200, 150), scale, turn_rad, mirror)
    points = transform_points(matrix, from_fixed(model.cascade.mean))
    image = np.zeros((300, 400, 3), np.uint8)
    Landmarker([model], Watched).refine(image, points, "right" if mirror else "left")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image, views, starts: (image[..., :2], views, starts, 1),
        lambda image, views, starts: (image[:0], views, starts, 1),
        lambda image, views, starts: (image.astype(float), views, starts, 1),
        lambda image, views, starts: (image, views[:, :1], starts, 1),
        lambda image, views, starts: (image, views, starts[:, 1:], 1),
        lambda image, views, starts: (image, views, starts, 2),
        lambda image, views, starts: (image, views, starts.repeat(MAX_STARTS + 1, axis=0), 1),
    ],
)
def test_a_fit_of_the_wrong_size_never_reaches_c(spoil):
    cascade, rng = random_case(0, 5, 3, False)[0], np.random.default_rng(0)
    image = random_frame(rng)
    with pytest.raises(ValueError, match=r"must be|cannot keep"):
        NativeAligner(cascade).fit(*spoil(image, random_views(rng, image, 1), cascade.mean[None]))
