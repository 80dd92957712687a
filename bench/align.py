"""Whole fish, and one cascade, against one cascade of dlib: one thread, the same real fish.

A whole fish goes from the decoder's planes to gated landmarks, eight to a frame, and each is really
fitted. A followed one is between two detector passes, where the network seldom runs. A new one
starts from its box. The time of the outline (the views, the network and reading its outputs) is
taken out, and given beside it.

dlib has its default size, which is the paper's M1. Whole fish use the shipped model, which is
smaller. One cascade against one is like for like, at each of the two sizes.

python bench/align.py [--json] [--training]
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import dataclasses
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np
from align_training import compare_training, level_patch
from dlib_peer import FISH_BOX, train_dlib

from edge_app import models
from edge_app.align.cascade import from_fixed
from edge_app.align.model import load_model
from edge_app.align.native import NativeAligner
from edge_app.align.patch import to_planes
from edge_app.arrays import Array, Image, Pixels
from edge_app.capture.stills import read_still
from edge_app.config import Config
from edge_app.geometry import Box, transform_points
from edge_app.io.planes import Colours, Planes
from edge_app.labels.model import LabelledFish
from edge_app.measure.fitter import Request
from edge_app.orient.outline import Outline
from edge_app.orient.outliner import Outliner
from edge_app.pipeline.stages import load_stages
from edge_app.studio.labels.files import read_labels
from edge_app.studio.landmarks.presets import PRESETS
from edge_app.studio.landmarks.trainer import Recipe, train_unjudged

BATCH = 8
ROUNDS = 15
_BORDER_PX = 60
_MISPLACED_SHARE = 0.01
"""A followed fish is never just where its track expects it."""


class TimedOutliner(Outliner):
    spent_s = 0.0

    def _look(self, image: Pixels, to_view: Array) -> Outline:
        started_s = time.process_time()
        outline = super()._look(image, to_view)
        self.spent_s += time.process_time() - started_s
        return outline


def microseconds_each(
    jobs: Mapping[str, Callable[[], object]], outliner: TimedOutliner, count: int, rounds: int
) -> dict[str, float]:
    """Median CPU time per fish. The jobs take turns, so that load and caches treat them alike."""
    times_s = defaultdict(list)
    for _ in range(rounds):
        for name, job in jobs.items():
            started_s, outliner.spent_s = time.process_time(), 0.0
            job()
            times_s[name].append(time.process_time() - started_s - outliner.spent_s)
            if outliner.spent_s:
                times_s[f"outline_of_{name.removeprefix('whole_')}"].append(outliner.spent_s)
    return {name: round(1e6 * median(values) / count, 1) for name, values in times_s.items()}


def framed(fishes: Sequence[tuple[Image, LabelledFish]]) -> tuple[Image, list[Box]]:
    """One frame that holds these pictures one below the other, and each fish's box in it."""
    width = max(image.shape[1] for image, _ in fishes)
    top_px, gap_px, tiles, boxes = 0, _BORDER_PX, [], []
    for image, fish in fishes:
        x, y, w, h = fish.extent
        boxes.append(Box(x + gap_px, y + gap_px + top_px, w, h))
        sides_px = gap_px, gap_px, gap_px, gap_px + width - image.shape[1]
        tiles.append(cv2.copyMakeBorder(image, *sides_px, cv2.BORDER_REPLICATE))
        top_px += len(tiles[-1])
    return np.vstack(tiles), boxes


def decoded(image: Image) -> Planes:
    """As a film's frame comes from the decoder."""
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    return Planes(luma, blue[::2, ::2].copy(), red[::2, ::2].copy(), Colours(5, is_full_range=True))


def _fishes(labels: Path) -> list[tuple[Image, LabelledFish]]:
    images = read_labels(labels).images
    return [(read_still(image.path), fish) for image in images for fish in image.fish]


def compare_speed(data: Path) -> dict[str, Any]:
    model = load_model(models.LANDMARKS)
    cascade, fitter = model.cascade, load_stages(Config()).fitter
    outliner = TimedOutliner(fitter.outliner.network)
    fitter = dataclasses.replace(fitter, outliner=outliner)
    fishes = _fishes(data / "salmon/train.json") + _fishes(data / "salmon/val.json")
    greys, shapes = [], []
    for image, fish in fishes:
        grey, matrix = level_patch(image, fish.extent, fish, model.scheme)
        greys.append(grey)
        shapes.append(transform_points(matrix, np.asarray(fish.points)))
    patches = np.array([to_planes(grey) for grey in greys])
    starts, rng = np.tile(cascade.mean, (len(greys), 1, 1, 1)), np.random.default_rng(0)
    # Only their size matters here, not how well these three are trained.
    shipped_size = cascade.regressor.stages, cascade.regressor.trees
    predictor, small_predictor = (
        train_dlib(greys, np.array(shapes), *size, 2) for size in (PRESETS["M1"], shipped_size)
    )
    recipe = Recipe(*PRESETS["M1"], len(greys))
    large = train_unjudged(from_fixed(cascade.mean), patches, np.array(shapes), recipe, rng)

    def batches(aligner: NativeAligner, size: int) -> Callable[[], object]:
        return lambda: [
            aligner.align(patches[at : at + size], starts[at : at + size])
            for at in range(0, len(greys), size)
        ]

    native = NativeAligner(large)
    cascades = {
        "dlib": lambda: [predictor(grey, FISH_BOX) for grey in greys],
        "batch_of_8": batches(native, BATCH),
        "batch_of_1": batches(native, 1),
        "portable_batch_of_8": batches(NativeAligner(large, "portable"), BATCH),
        "dlib_at_shipped_size": lambda: [small_predictor(grey, FISH_BOX) for grey in greys],
        "shipped_batch_of_8": batches(NativeAligner(cascade), BATCH),
    }
    pictures = [framed(fishes[at : at + BATCH]) for at in range(0, len(fishes), BATCH)]
    frames = [(decoded(image), boxes) for image, boxes in pictures]
    new = [(image, [Request(box) for box in boxes]) for image, boxes in frames]

    def following(image: Pixels, box: Box) -> Request:
        x, y = (rng.normal(0, _MISPLACED_SHARE, 2) * box.diagonal).tolist()
        return Request(box, fitter.search(image, box), (x, y))

    at_pass = [(image, [following(image, box) for box in boxes]) for image, boxes in frames]
    followed = [
        (image, [dataclasses.replace(each, is_detected=False) for each in requests])
        for image, requests in at_pass
    ]
    # Most of those salmon trained the model. These it has never seen, and they are harder to see.
    composites = _fishes(data / "scenes/val.json")
    murky = [
        (
            decoded(image),
            [dataclasses.replace(following(image, box), is_detected=False) for box in boxes],
        )
        for image, boxes in (
            framed(composites[at : at + BATCH]) for at in range(0, len(composites), BATCH)
        )
    ]
    alone = [(image, [each]) for image, requests in followed for each in requests]

    in_colour = [(image, each) for (image, _), (_, each) in zip(pictures, followed, strict=True)]

    def measuring(calls: Sequence[tuple[Pixels, list[Request]]]) -> Callable[[], object]:
        return lambda: [fitter.measure(*each) for each in calls]

    quick = cascades | {
        "patch_planes": lambda: [to_planes(grey) for grey in greys],
        "whole_followed_fish": measuring(followed),
        "whole_followed_fish_alone": measuring(alone),
        "whole_followed_fish_from_bgr": measuring(in_colour),
    }
    outlined = {"whole_followed_fish_at_pass": measuring(at_pass), "whole_new_fish": measuring(new)}
    costs_us = microseconds_each(quick, outliner, len(greys), ROUNDS)
    costs_us |= microseconds_each(outlined, outliner, len(greys), 3)
    costs_us |= microseconds_each(
        {"whole_followed_composite": measuring(murky)}, outliner, len(composites), ROUNDS
    )
    return {
        "speedup_vs_dlib": round(costs_us["dlib"] / costs_us["batch_of_8"], 2),
        "speedup_vs_dlib_batch_of_1": round(costs_us["dlib"] / costs_us["batch_of_1"], 2),
        "speedup_vs_dlib_at_shipped_size": round(
            costs_us["dlib_at_shipped_size"] / costs_us["shipped_batch_of_8"], 2
        ),
        "followed_speedup_vs_dlib": round(costs_us["dlib"] / costs_us["whole_followed_fish"], 2),
        "new_speedup_vs_dlib": round(costs_us["dlib"] / costs_us["whole_new_fish"], 2),
        "aligner": native.name,
        "stages": large.regressor.stages,
        "trees": large.regressor.trees,
        "shipped_stages": cascade.regressor.stages,
        "shipped_trees": cascade.regressor.trees,
        "fish": len(greys),
        "followed_fish_measured": sum(
            bool(seen and seen.placing and not seen.rejected)
            for each in followed
            for seen in fitter.measure(*each)
        ),
        **{f"{name}_us": cost for name, cost in costs_us.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--training",
        action="store_true",
        help="also compare training time, and find the smallest preset as accurate as dlib",
    )
    arguments = parser.parse_args()
    if not (arguments.data / "salmon").is_dir():
        sys.exit(f"{arguments.data}: the labelled salmon are not there; give --data")
    cv2.setNumThreads(1)
    figures = compare_speed(arguments.data) | (
        compare_training(arguments.data) if arguments.training else {}
    )
    print(
        json.dumps(figures, indent=1)
        if arguments.json
        else "\n".join(f"{name:40}{value}" for name, value in figures.items())
    )


if __name__ == "__main__":
    main()
