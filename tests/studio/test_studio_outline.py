"""`train outline` and `train transfer`, on painted and simulated fish."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest

import fishgauge
from edge_app import models
from edge_app.cli.main import main
from edge_app.geometry import Box
from edge_app.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.orient.outline import BACK, BASE, BELLY, SNOUT, lengths
from edge_app.simulate.fish import SimulatedFish
from edge_app.studio.labels.files import read_labels, read_scheme, write_labels
from edge_app.studio.outline.painted import painted_fish
from edge_app.studio.outline.samples import MASK_STRIDE_PX, Sampler
from edge_app.studio.synth.fields import blend

WEIGHTS = Path(__file__).parents[2] / "weights" / "outline.safetensors"
NAMES = read_scheme(models.SCHEME).points


def train(*arguments):
    return main(["train", *map(str, arguments)])


def photograph(fish):
    canvas = np.full_like(fish.pixels, 240)
    blend(canvas, fish.pixels, fish.alpha / np.float32(255))
    return canvas


def written(path, pictures, names=()):
    """A label file of (pixels, fish) pairs."""
    images = []
    for number, (pixels, fish) in enumerate(pictures):
        cv2.imwrite(str(still := path.with_name(f"{path.stem}-{number}.png")), pixels)
        images.append(LabelledImage(still, (fish,)))
    write_labels(LabelSet(tuple(images), names), path, "coco")
    return path


def salmon(number):
    """One of a varied school, with its true points."""
    rng = np.random.default_rng(number)
    fish = SimulatedFish(
        length_px=rng.uniform(150, 230),
        facing="right" if number % 2 else "left",
        start_s=rng.random(),
        start_px=(160, 100),
        velocity_px_per_s=(0, 0),
        tilt_rad=rng.normal(0, 0.15),
        depth_factor=rng.uniform(0.9, 1.05),
    )
    water = np.array([110, 100, 50])
    fish.draw(canvas := np.full((200, 320, 3), water, np.uint8), 0, water)
    points = fish.landmarks(0)
    return canvas, LabelledFish(Box.around(points).scaled(1.15), points)


def test_a_training_view_moves_its_points_and_its_mask_together():
    rng = np.random.default_rng(0)
    sampler = Sampler([], [], [painted_fish(rng) for _ in range(5)])
    whole = [each for each in (sampler(rng) for _ in range(80)) if np.isfinite(each.points).all()]
    assert 40 < len(whole) < 80
    for sample in whole:
        x, y = (sample.points[[SNOUT, BASE, BACK, BELLY]].mean(axis=0) / MASK_STRIDE_PX).astype(int)
        assert sample.mask[y, x] > 0.9
        assert sample.points[BACK, 1] <= sample.points[BELLY, 1]


def test_the_tail_base_of_a_deep_fish_is_found_by_its_look_and_not_by_proportion():
    rng, errors, shares = np.random.default_rng(123), [], []
    for fish in (painted_fish(rng) for _ in range(12)):
        (seen,) = fishgauge.measure(cv2.resize(photograph(fish), None, fx=4, fy=4))
        true = lengths(4 * fish.ends)
        errors.append(abs(seen.length_px / true["length"] - 1))
        shares.append(true["length"] / true["fork_length"])
    assert np.ptp(shares) > 0.07
    assert np.mean(errors) < 0.025 and max(errors) < 0.05


def test_an_outline_network_trained_further_still_measures(tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    rng = np.random.default_rng(1)
    outlined = [
        (photograph(fish), LabelledFish(Box.around(fish.outline), None, outline=fish.outline))
        for fish in (painted_fish(rng) for _ in range(4))
    ]
    labels, model = written(tmp_path / "fish.json", outlined), tmp_path / "new" / "outline.tflite"
    options = "--start-from", WEIGHTS, "--steps", 2, "--keep", 0.5, "--out", model
    assert train("outline", "--segmented", labels, "--scenery", labels, *options) == 0
    assert model.with_suffix(".safetensors").read_bytes() != WEIGHTS.read_bytes()
    (new,) = fishgauge.measure(salmon(0)[0], {"landmarks": {"outline": str(model)}})
    (shipped,) = fishgauge.measure(salmon(0)[0])
    assert new.total_length_px == pytest.approx(shipped.total_length_px, rel=0.02)


def test_boxes_alone_cannot_train_an_outline_network(tmp_path, capsys):
    pytest.importorskip("torch", reason="needs the train extra")
    labels = written(tmp_path / "boxes.json", [salmon(0)], NAMES)
    assert train("outline", "--drawn", labels, "--out", tmp_path / "outline.tflite") != 0
    assert "no fish has an outline" in capsys.readouterr().err


def test_five_labelled_fish_give_their_points_to_others(tmp_path):
    pytest.importorskip("transformers", reason="needs the train extra")
    examples = written(tmp_path / "five.json", map(salmon, range(5)), NAMES)
    others = [(pixels, dataclasses.replace(f, points=None)) for pixels, f in map(salmon, (5, 6, 7))]
    water = np.full((200, 320, 3), 90, np.uint8), others[0][1]
    boxes = written(tmp_path / "boxes.json", [*others, water])
    assert train("transfer", examples, "--to", boxes, "--out", tmp_path / "many") == 0

    images = read_labels(tmp_path / "many" / "fish.json").images
    assert len(images) == 3 + 5
    for image in images[:3]:
        (fish,) = image.fish
        assert not fish.is_confirmed
        (seen,) = fishgauge.measure(cv2.imread(str(image.path)))
        misses_px = np.linalg.norm(fish.points - seen.landmarks, axis=1)
        assert np.mean(misses_px) < 0.02 * seen.length_px


def test_a_point_that_no_example_has_cannot_be_carried_over(tmp_path, capsys):
    pytest.importorskip("transformers", reason="needs the train extra")
    pixels, fish = salmon(0)
    fish.points[16] = np.nan
    examples = written(tmp_path / "one.json", [(pixels, fish)], NAMES)
    assert train("transfer", examples, "--to", examples, "--out", tmp_path / "many") != 0
    assert "each point must be labelled" in capsys.readouterr().err
