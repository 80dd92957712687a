"""`fishgauge train landmarks`, `reshaped` and `mean-fish`."""

import argparse
from pathlib import Path

import numpy as np

from edge_app import models
from edge_app.align.model import save_model
from edge_app.align.scheme import Scheme
from edge_app.cli.options import Options
from edge_app.config.detector import DetectorSettings
from edge_app.errors import FishgaugeError
from edge_app.labels.model import LabelSet
from edge_app.orient.pose import QUADRANTS
from edge_app.pipeline.stages import load_detector
from edge_app.studio.labels.files import read_labels, read_scheme
from edge_app.studio.landmarks.material import (
    default_scheme,
    has_length,
    in_scheme_order,
    point_count,
    training_fishes,
    without_model_points,
)
from edge_app.studio.landmarks.presets import PRESETS
from edge_app.studio.landmarks.reshape import is_whole, reshaped, turned_away, write_cutouts
from edge_app.studio.landmarks.trainer import Material, Recipe, train_model
from edge_app.studio.mean_fish import write_mean_fish
from edge_app.studio.synth.frames import RealFrames
from edge_app.studio.synth.outlined import cut_outlined
from edge_app.studio.synth.paste import Cutout, read_cutouts

_PATCHES_PER_FISH = 160
_MIN_PATCHES, _MAX_PATCHES = 4000, 40000


def configure(add: Options) -> None:
    add.parser.set_defaults(train=_train)
    add.path("labels LABELS", "COCO, dlib XML, TPS, .pts or YOLO-pose")
    add.path("--out FILE", "the model to write (.ert)", required=True)
    add.path(
        "--scheme FILE",
        "names the points, measures and regions (default: scheme.toml beside the labels)",
    )
    add.flag("--model-labels", "also train on points that no person confirmed")
    add("--preset", "the model's size", choices=PRESETS, default="M1")
    add.number(
        "--patches N",
        100,
        400_000,
        f"training patches, at 55 kB of memory each "
        f"(default: {_PATCHES_PER_FISH} per fish, from {_MIN_PATCHES} to {_MAX_PATCHES})",
    )
    add.path("--backgrounds BOXES", "frames with their fish boxed, to paste cut-out fish into")
    add.path(
        "--strangers CUTOUTS...",
        "other kinds of fish, cut out or outlined, for the model to refuse",
    )
    add.path(
        "--detector FILE",
        "whose boxes the model must cope with (default: the shipped one)",
        default=models.DETECTOR,
    )
    add("--quadrant", "train only for fish that head this way", choices=QUADRANTS)
    add.seed()


def configure_mean_fish(add: Options) -> None:
    add.parser.set_defaults(train=_average)
    add.path("labels CUTOUTS", "cut-out fish with landmarks")
    add.path("--out FILE", "the .png to write", required=True)


def configure_reshaped(add: Options) -> None:
    add.parser.set_defaults(train=_reshape)
    add.path("skins CUTOUTS", "many cut-out fish with landmarks")
    add.path(
        "--like CUTOUTS",
        "a few of the wanted kind, with the same landmarks; any without are views to refuse",
        required=True,
    )
    add.path("--out DIR", "gets fish.json and oblique.json", required=True)
    add.path("--scheme FILE", "as for `train landmarks`")
    add.seed()


def choose_scheme(stated: Path | None, labels_path: Path, labels: LabelSet) -> Scheme:
    """`annotate` leaves its scheme beside the labels."""
    beside = (labels_path if labels_path.is_dir() else labels_path.parent) / "scheme.toml"
    if stated:
        return read_scheme(stated)
    if beside.is_file() and len((scheme := read_scheme(beside)).points) == point_count(labels):
        print(f"Using the scheme in {beside}")
        return scheme
    return default_scheme(labels)


def _confirmed(labels: LabelSet, scheme: Scheme, path: Path) -> LabelSet:
    confirmed, count = without_model_points(labels)
    if count:
        advice = "confirm them in `fishgauge annotate`, or pass --model-labels"
        if not any(has_length(fish, scheme) for image in confirmed.images for fish in image.fish):
            raise FishgaugeError(f"{path}: the fish have only model-labelled lengths; {advice}")
        print(f"Leaving out {count} model-labelled points; to use them, {advice}")
    return confirmed


def _reshape(arguments: argparse.Namespace) -> None:
    if arguments.out.exists() and any(arguments.out.iterdir()):
        raise FishgaugeError(f"{arguments.out}: the folder is not empty")
    scheme = choose_scheme(arguments.scheme, arguments.like, read_labels(arguments.like))
    oblique = [fish for fish in read_cutouts(arguments.like) if not np.isfinite(fish.points).any()]
    skins, examples = (_whole_cutouts(path, scheme) for path in (arguments.skins, arguments.like))
    # Half of the set keeps the examples' own skins, and a third of that half their shapes too.
    rounds = -(-len(skins) // (3 * len(examples)))
    rng = np.random.default_rng(arguments.seed)
    made = list(reshaped(skins + 2 * rounds * examples, examples, scheme, rng))
    oblique = rounds * oblique + [turned_away(fish, rng) for fish in made[::4]]
    write_cutouts(made + rounds * examples, scheme.points, arguments.out / "fish.json")
    write_cutouts(oblique, (), arguments.out / "oblique.json")
    print(f"Wrote {arguments.out} from {len(skins)} fish and {len(examples)} examples")


def _whole_cutouts(path: Path, scheme: Scheme) -> list[Cutout]:
    whole = list(filter(is_whole, training_fishes(read_labels(path), scheme, None)))
    if not whole:
        raise FishgaugeError(
            f"{path}: no cut-out fish has every point; make them with `fishgauge train cutouts`"
        )
    return whole


def _average(arguments: argparse.Namespace) -> None:
    labels = read_labels(arguments.labels)
    scheme = default_scheme(labels)
    write_mean_fish(training_fishes(labels, scheme, None), scheme, arguments.out)


def _train(arguments: argparse.Namespace) -> None:
    labels = read_labels(arguments.labels)
    scheme = choose_scheme(arguments.scheme, arguments.labels, labels)
    if not arguments.model_labels:
        labels = _confirmed(in_scheme_order(labels, scheme), scheme, arguments.labels)
    fishes = training_fishes(labels, scheme, arguments.quadrant)
    total = sum(len(image.fish) for image in labels.images)
    print(
        "Training on {} of {} fish; length runs from point {} (head) to point {} (tail)".format(
            len(fishes), total, *scheme.measures["length"]
        ),
        flush=True,
    )
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    material = Material(
        fishes,
        scheme,
        load_detector(DetectorSettings(model=arguments.detector, threads=1)),
        RealFrames(read_labels(arguments.backgrounds)) if arguments.backgrounds else None,
        [
            fish
            for path in arguments.strangers
            for fish in cut_outlined(read_labels(path)) or read_cutouts(path)
        ],
    )
    patches = arguments.patches or min(
        max(_PATCHES_PER_FISH * len(fishes), _MIN_PATCHES), _MAX_PATCHES
    )
    recipe = Recipe(*PRESETS[arguments.preset], patches, arguments.seed, arguments.quadrant)
    save_model(train_model(material, recipe), arguments.out)
    print(f"Wrote {arguments.out}")
