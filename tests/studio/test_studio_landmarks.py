"""Train and evaluate as a user would: on pictures of their own, with their own points."""

import dataclasses
import json

import cv2
import numpy as np
import pytest

from edge_app import models
from edge_app.align.landmarker import Fit
from edge_app.align.model import load_model
from edge_app.align.reference import walk
from edge_app.cli.main import main
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.measure.measurement import Measurement, Placing
from edge_app.orient.pose import QUADRANTS
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen
from edge_app.studio.evaluate.cases import Case
from edge_app.studio.evaluate.contrast import contrast
from edge_app.studio.evaluate.landmarks import Evaluation, Outcome
from edge_app.studio.labels.files import read_labels, read_scheme, write_labels
from edge_app.studio.landmarks.boosting import Boosting, boost
from edge_app.studio.landmarks.material import in_scheme_order
from edge_app.studio.synth.paste import Cutout, deform

FIVE = [0, 2, 7, 12, 16]
SCHEME = """
points = ["nose", "back", "tail", "belly", "eye"]
measures = { length = ["nose", "tail"], head = ["nose", "eye"] }
regions = { eye = ["eye"] }
"""


def labelled_pen(folder, seed, count, points):
    """Fish that head every way; every fourth lacks its second point."""
    rng, images = np.random.default_rng(seed), []
    for number in range(count):
        tilt_rad = rng.uniform(0.08, 0.3) * (1 if number & 2 else -1)
        fish = SimulatedFish(
            rng.uniform(150, 230),
            ["left", "right"][number % 2],
            0,
            (200, 120),
            (0, 0),
            tilt_rad,
            rng.uniform(0.85, 1.15),
        )
        path, truth = folder / f"{seed}-{number}.png", fish.landmarks(0)[points]
        cv2.imwrite(str(path), next(Pen([fish], 1, (400, 240)).frames()).image)
        if number % 4 == 3:
            truth[1] = np.nan
        images.append(
            LabelledImage(path, (LabelledFish(Box.around(fish.landmarks(0)).scaled(1.1), truth),))
        )
    write_labels(LabelSet(tuple(images)), folder / f"{seed}.json", "coco")
    return folder / f"{seed}.json"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "five.toml").write_text(SCHEME)
    return (
        labelled_pen(folder, 0, 12, FIVE),
        labelled_pen(folder, 1, 8, FIVE),
        folder / "five.toml",
    )


def fishgauge(*arguments):
    return main(list(map(str, arguments)))


def train(labels, out, *options, patches=100):
    assert (
        fishgauge(
            "train",
            "landmarks",
            labels,
            "--out",
            out,
            "--preset",
            "XS",
            "--patches",
            patches,
            *options,
        )
        == 0
    )
    return out


def figures(capsys, *arguments):
    capsys.readouterr()
    assert fishgauge("eval", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_a_model_of_five_points_measures_what_its_scheme_names(own, tmp_path, capsys):
    model = train(own[0], tmp_path / "own.ert", "--scheme", own[2], patches=2000)
    result = figures(capsys, "landmarks", own[1], "--model", model)
    assert result["measured_share"] >= 0.75
    assert result["facing_correct_share"] == 1
    assert result["error_pct"]["mean"] < 3
    assert result["measure_error_pct"].keys() == {"length", "head"}
    (tmp_path / "rig.toml").write_text('[landmarks]\nmodel = "own.ert"\n')
    assert (
        fishgauge(
            "analyze",
            own[1].parent / "1-0.png",
            "--config",
            tmp_path / "rig.toml",
            "--out",
            tmp_path,
        )
        == 0
    )
    fish = json.loads((tmp_path / "fish.jsonl").read_text())
    assert 0 < fish["head_px"] < fish["length_px"] / 5
    assert fish["height_px"] is None


def test_the_seed_decides_the_file_and_the_format_does_not(own, tmp_path):
    assert fishgauge("convert-labels", own[0], tmp_path / "copy.json", "--to", "coco") == 0
    first, again, other = (
        train(labels, tmp_path / f"{number}.ert", "--seed", seed)
        for number, (labels, seed) in enumerate(
            [(own[0], 1), (tmp_path / "copy.json", 1), (own[0], 2)]
        )
    )
    assert first.read_bytes() == again.read_bytes() != other.read_bytes()
    assert load_model(first).scheme.measures == {"length": ("1", "3")}


def test_a_model_per_quadrant_serves_fish_that_head_every_way(own, tmp_path, capsys):
    for quadrant in QUADRANTS:
        train(own[0], tmp_path / f"{quadrant}.ert", "--quadrant", quadrant, patches=800)
    (tmp_path / "rig.toml").write_text(
        f"[landmarks]\nquadrant_models = {[f'{quadrant}.ert' for quadrant in QUADRANTS]}\n"
    )
    assert (
        figures(capsys, "orientation", own[1], "--config", tmp_path / "rig.toml")["quadrant_share"][
            "fused"
        ]
        == 1
    )
    assert fishgauge("eval", "landmarks", own[1], "--model", tmp_path / "up-left.ert") == 1


def test_labels_that_do_not_suit_the_model_get_one_line(own, capsys):
    assert fishgauge("eval", "landmarks", own[1]) == 1
    assert (
        capsys.readouterr().err
        == "fishgauge: the labels have 5 points per fish, but the scheme has 18\n"
    )


def test_named_points_are_matched_by_name(own):
    labels, scheme = read_labels(own[0]), read_scheme(own[2])
    ordered = in_scheme_order(dataclasses.replace(labels, point_names=scheme.points[::-1]), scheme)
    np.testing.assert_array_equal(
        ordered.images[0].fish[0].points, labels.images[0].fish[0].points[::-1]
    )
    with pytest.raises(FishgaugeError, match="point 1 is 'tail'"):
        in_scheme_order(
            dataclasses.replace(labels, point_names=("tail", "a", "b", "c", "d")), scheme
        )


def test_both_tables_print(tmp_path, capsys):
    labels = labelled_pen(tmp_path, 2, 4, list(range(18)))
    assert fishgauge("eval", "landmarks", labels, "--true-boxes", "--out", tmp_path / "plots") == 0
    assert fishgauge("eval", "orientation", labels) == 0
    printed = capsys.readouterr().out
    assert all(
        row in printed
        for row in ("4 fish: 100.0% found, 100.0% measured", "gill region", "pca+tm-gated")
    )


def test_the_errors_follow_the_paper_s_equations():
    scheme, truth = (
        read_scheme(models.SCHEME),
        np.column_stack([np.arange(18.0) * 10, np.zeros(18)]),
    )

    def outcome(snout_offset_px, rejected=None):
        points = truth.copy()
        points[0] += snout_offset_px
        fit = Fit(points, None, None, scheme.distances(points), 0.01, Box.around(points), 0, 0)
        placing = Placing(None, fit, True)
        return Outcome(
            Case(None, Box(0, 0, 100, 50), truth, Box(0, 0, 1, 1)),
            Measurement(None, fit.body, None, placing, rejected, facing="left"),
            points,
        )

    summary = Evaluation(
        scheme, [outcome((-7, 0)), outcome((3, 2)), outcome((90, 90), "bad_fit")], [{"rms": 1}] * 4
    ).summary()
    assert (summary["found_share"], summary["measured_share"], summary["rejected"]) == (
        0.75,
        0.5,
        {"bad_fit": 1},
    )
    assert summary["per_landmark_error_pct"]["snout"] == {"mean": 6, "sd": 1, "min": 5, "max": 7}
    assert summary["error_pct"]["mean"] == pytest.approx(6 / 18, abs=1e-4)
    assert summary["within_fish_sd_pct"]["max"] == pytest.approx(7 * 17**0.5 / 18, abs=1e-4)
    assert summary["per_fish_error_pct"]["sd"] == pytest.approx(1 / 18, abs=1e-4)
    assert summary["measure_error_pct"]["length"]["max"] == 10


def test_contrast_follows_the_paper_s_equations():
    image = np.full((10, 10, 3), 50, np.uint8)
    image[5:] = 150
    assert contrast(image, Box(0, 0, 10, 10)) == {
        "rms_grey_levels": 50,
        "michelson": 0.5,
        "entropy_bits": 1,
    }


def test_boosting_learns_and_agrees_with_the_aligner_s_walk():
    rng = np.random.default_rng(0)
    pixels = rng.integers(-128, 128, (5000, 256), np.int8)
    signal = pixels[:, :2].astype(np.float32) - pixels[:, 2:4]
    targets = np.where(rng.random(signal.shape) < 0.1, np.nan, signal)
    pair_weights = np.pad(np.triu(np.ones((4, 4)), 1), (0, 252))
    forest = boost(pixels, targets, pair_weights, Boosting(trees=80, rate=0.16), rng, lambda: None)
    reached = walk(pixels, forest.firsts, forest.seconds, forest.thresholds)
    np.testing.assert_array_equal(forest.leaves[np.arange(80), reached].sum(axis=1), forest.sums)
    assert np.std(forest.sums * forest.scale / 4096 - signal) < 0.15 * np.std(signal)


@pytest.mark.parametrize("seed", range(5))
def test_points_follow_the_pixels_through_a_body_warp(seed):
    pixels, point = np.zeros((160, 300, 4), np.uint8), (50 + 45 * seed, 70)
    cv2.circle(pixels, point, 2, (255,) * 4, cv2.FILLED)
    warped = deform(
        Cutout(pixels, Box(30, 50, 240, 60), np.array([point], float)), np.random.default_rng(seed)
    )
    moments = cv2.moments(warped.pixels[..., 3])
    assert warped.points[0] == pytest.approx(
        (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]), abs=0.2
    )
