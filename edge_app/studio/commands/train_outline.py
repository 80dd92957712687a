"""`fishgauge train outline` and `transfer`."""

import argparse
import itertools
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from edge_app.arrays import Image
from edge_app.capture.stills import list_stills, read_still
from edge_app.cli.options import Options
from edge_app.config import Config
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.pipeline.stages import load_stages
from edge_app.studio.commands.train_landmarks import choose_scheme
from edge_app.studio.labelled_frames import by_file, read_frames
from edge_app.studio.labels.files import read_labels
from edge_app.studio.landmarks.material import training_fishes
from edge_app.studio.landmarks.reshape import write_cutouts
from edge_app.studio.landmarks.transfer import Level, clearest, transferred
from edge_app.studio.outline.examples import (
    landmarked_examples,
    outlined_examples,
    scenery_examples,
)
from edge_app.studio.outline.painted import painted_fish
from edge_app.studio.outline.samples import Sampler

_MOST_PAINTED = 2500
_CROP_FILL = 0.8
_FILM_STEP = 3
"""Neighbouring frames show the same fish in the same pose."""


def configure_outline(add: Options) -> None:
    add.parser.set_defaults(train=_train_outline)
    add.path("--drawn LABELS...", "COCO labels with outlines that people drew")
    add.path("--segmented LABELS...", "COCO labels with outlines that a model made")
    add.path("--landmarked CUTOUTS...", "cut-out fish with the shipped 18 points, facing left")
    add.path("--scenery BOXES...", "pictures whose fish are boxed, to paste fish into their gaps")
    add.path(
        "--out FILE",
        "the int8 .tflite; float .safetensors go beside it, as checkpoints too",
        required=True,
    )
    add.path(
        "--start-from WEIGHTS",
        "float weights of a detector or an outline network (default: the ImageNet backbone)",
    )
    add.number("--steps N", 0, 10**7, "0 only exports", default=5000)
    add.number(
        "--keep SHARE", 0.0, 1.0, "mix this much of the starting weights back in", default=0.0
    )
    add.seed()


def configure_transfer(add: Options) -> None:
    add.parser.set_defaults(train=_transfer)
    add.path("examples LABELS", "five or more side-on fish with landmarks")
    add.path("--to BOXES...", "boxed fish, on stills or frames of films, to carry the points to")
    add.path("--crops FOLDER...", "pictures of one fish each, likewise")
    add.path("--out DIR", "gets the labelled fish and fish.json", required=True)
    add.path("--scheme FILE", "as for `train landmarks`")
    add.number("--most N", 1, 20_000, "how many of the clearest fish to try", default=800)


def _train_outline(arguments: argparse.Namespace) -> None:
    from edge_app.studio.nets.fit import Schedule
    from edge_app.studio.outline.network import train_outline

    if arguments.out.suffix != ".tflite":
        raise FishgaugeError(f"{arguments.out}: the model's name must end in .tflite")
    outlined = [
        example
        for paths, is_drawn in ((arguments.drawn, True), (arguments.segmented, False))
        for path in paths
        for example in outlined_examples(read_labels(path), is_drawn)
    ]
    landmarked = [
        example
        for path in arguments.landmarked
        for example in landmarked_examples(read_labels(path))
    ]
    if not landmarked and all(example.ends is None for example in outlined):
        raise FishgaugeError(
            "no fish has an outline that shows its tail; give --drawn or --segmented"
        )
    outlined += [each for path in arguments.scenery for each in scenery_examples(read_labels(path))]
    rng = np.random.default_rng(arguments.seed)
    painted = [painted_fish(rng) for _ in range(min(arguments.steps + 10, _MOST_PAINTED))]
    schedule = Schedule(arguments.steps, arguments.seed, arguments.start_from)
    train_outline(Sampler(landmarked, outlined, painted), schedule, arguments.out, arguments.keep)
    print(f"Wrote {arguments.out} and {arguments.out.with_suffix('.safetensors')}")


def _transfer(arguments: argparse.Namespace) -> None:
    from edge_app.studio.landmarks.features import Dino

    if arguments.out.exists() and any(arguments.out.iterdir()):
        raise FishgaugeError(f"{arguments.out}: the folder is not empty")
    labels, outliner = read_labels(arguments.examples), load_stages(Config()).fitter.outliner
    scheme = choose_scheme(arguments.scheme, arguments.examples, labels)
    labelled, examples = training_fishes(labels, scheme, None), []
    for fish in labelled:
        image = np.ascontiguousarray(fish.pixels[..., :3])
        outline = outliner.find(image, fish.box)
        if outline.pose.facing == "left" and outline.body.iou(Box.around(fish.points)) > 0.3:
            examples.append(Level.of(image, outline, fish.points))
    shapes = np.array([each.points for each in examples])
    if not examples or np.isnan(shapes).all(axis=0).any():
        raise FishgaugeError(
            f"{arguments.examples}: each point must be labelled on a whole, side-on fish"
        )
    fishes = clearest(_boxed(arguments), outliner, examples, arguments.most)
    tried = tqdm(fishes, unit="fish", disable=None)
    if not (made := list(transferred(examples, tried, scheme.head_and_tail, Dino()))):
        raise FishgaugeError("no clear, side-on fish of the examples' shape is in --to or --crops")
    write_cutouts(made + labelled, scheme.points, arguments.out / "fish.json")
    print(
        f"Wrote {arguments.out}: {len(made)} of {len(fishes)} fish, from {len(examples)} examples"
    )


def _boxed(arguments: argparse.Namespace) -> Iterator[tuple[Image, Box]]:
    for path in itertools.chain.from_iterable(map(list_stills, arguments.crops)):
        pixels = read_still(path)
        yield pixels, Box.of_image(pixels).scaled(_CROP_FILL)
    for path in arguments.to:
        for images in by_file(read_labels(path)):
            images = images[::_FILM_STEP]
            for image, pixels in zip(images, read_frames(images), strict=True):
                yield from ((pixels, fish.extent) for fish in image.fish)
