"""Train a whole landmark model from labelled fish. The same seed gives the same file."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm, trange

from edge_app.align.cascade import (
    PATCH_SHAPE,
    Cascade,
    Forests,
    from_fixed,
    to_fixed,
)
from edge_app.align.landmarker import Landmarker
from edge_app.align.model import ErrorModel, LandmarkModel
from edge_app.align.native import NativeAligner
from edge_app.align.patch import to_planes
from edge_app.align.scheme import Scheme
from edge_app.arrays import Array, Image, Points
from edge_app.detect.detector import Detector
from edge_app.geometry import transform_points
from edge_app.orient.pose import Quadrant
from edge_app.studio.landmarks.boosting import Boosting
from edge_app.studio.landmarks.misplacement import detector_misplacement
from edge_app.studio.landmarks.patches import PatchMaker, jitter
from edge_app.studio.landmarks.shapes import mean_eye, mean_shape
from edge_app.studio.landmarks.stages import JUDGE_REACHES_PX, Samples, train_judge, train_regressor
from edge_app.studio.synth.frames import RealFrames
from edge_app.studio.synth.paste import Cutout

STARTS_PER_PATCH = 2
_NARROW, _WIDE = 0.3, 0.9
_MIN_DETECTED = 30
_ERROR_RANGE = (0.004, 0.12)
"""Shares of the length. Whatever is no fish of this kind counts as the worst."""
_JUDGE_UNITS = 1024.0
_RATE, _JUDGE_RATE, _RATED_TREES = 0.16, 0.08, 500


@dataclass(frozen=True)
class Recipe:
    stages: int
    trees: int
    patches: int
    seed: int = 0
    quadrant: Quadrant | None = None


@dataclass(frozen=True)
class Material:
    fishes: Sequence[Cutout]
    """With landmarks, facing left."""
    scheme: Scheme
    detector: Detector
    frames: RealFrames | None = None
    strangers: Sequence[Cutout] = ()


def train_model(material: Material, recipe: Recipe) -> LandmarkModel:
    rng = np.random.default_rng(recipe.seed)
    mean, rough = _calibrate_on_detector(material, min(600, recipe.patches // 20), rng)
    maker = PatchMaker(material.fishes, mean, material.frames, material.strangers)
    length_px = material.scheme.distances(mean)["length"]

    def any_fish() -> tuple[Image, Points]:
        """Half as a first pass meets it, half as a second."""
        return maker.fish(rng, rough() if rng.random() < 0.5 else jitter(rng, _NARROW))

    def any_subject() -> tuple[Image, Points]:
        kind, nothing = rng.random(), np.full_like(mean, np.nan)
        if kind < 0.55:
            return any_fish()
        if kind < 0.65:
            return maker.fish(rng, jitter(rng, 2.2))
        return (cv2.flip(any_fish()[0], 1) if kind < 0.8 else maker.impostor(rng)), nothing

    cascade = train_unjudged(mean, *_make_patches(any_fish, recipe.patches), recipe, rng)
    cascade, error_model = _add_judge(
        cascade, *_make_patches(any_subject, recipe.patches // 2), length_px, rng
    )
    eye = mean_eye(material.fishes, material.scheme)
    model = LandmarkModel(material.scheme, cascade, error_model, eye)
    error_model = _calibrate_error(model, any_fish, max(100, recipe.patches // 30), length_px)
    return dataclasses.replace(model, error_model=error_model, quadrant=recipe.quadrant)


def _calibrate_on_detector(
    material: Material, trials: int, rng: Generator
) -> tuple[Points, Callable[[], Array]]:
    """The mean shape where the detector's boxes put it, and a source of their misplacements."""
    mean = mean_shape(material.fishes, material.scheme)
    tried = (
        detector_misplacement(material.fishes, mean, material.frames, material.detector, rng)
        for _ in trange(trials, desc="detector's boxes", unit="scene", disable=None)
    )
    found = [np.vstack([matrix, [0, 0, 1]]) for matrix in tried if matrix is not None]
    if len(found) < _MIN_DETECTED:
        return mean, lambda: jitter(rng, _WIDE)
    typical = np.mean(found, axis=0)
    centred = [matrix @ np.linalg.inv(typical) for matrix in found]
    # A new site gives looser boxes than our scenes do, hence the added jitter.
    return transform_points(
        typical[:2], mean
    ), lambda: jitter(rng, 0.6) @ centred[rng.integers(len(centred))]


def _make_patches(make: Callable[[], tuple[Image, Points]], count: int) -> tuple[Array, Points]:
    patches, truth = np.empty((count, *PATCH_SHAPE), np.int8), []
    for index in trange(count, desc="patches", unit="patch", disable=None):
        grey, points = make()
        patches[index] = to_planes(grey)
        truth.append(points)
    return patches, np.array(truth)


def _starts(mean: Points, count: int, rng: Generator) -> Array:
    return to_fixed(np.array([transform_points(jitter(rng, _NARROW), mean) for _ in range(count)]))


def _boosting(trees: int, rate: float) -> Boosting:
    """Fewer trees must each take a longer step, or a stage stops short of the fish."""
    return Boosting(trees, rate * min(math.sqrt(_RATED_TREES / trees), 2))


def train_unjudged(
    mean: Points, patches: Array, truth: Points, recipe: Recipe, rng: Generator
) -> Cascade:
    """A cascade that places landmarks, with a judge that has no opinion yet."""
    owners = rng.permutation(np.repeat(np.arange(len(patches)), STARTS_PER_PATCH))
    samples = Samples(patches, owners, _starts(mean, len(owners), rng))
    with tqdm(
        total=recipe.stages * recipe.trees, desc="cascade", unit="tree", disable=None
    ) as progress:
        regressor = train_regressor(
            to_fixed(mean),
            samples,
            truth[owners],
            recipe.stages,
            _boosting(recipe.trees, _RATE),
            rng,
            progress.update,
        )
    first_stage = {
        field.name: getattr(regressor, field.name)[:1] for field in dataclasses.fields(regressor)
    }
    silent = Forests(**first_stage | {"leaves": np.zeros_like(regressor.leaves[:1, ..., :1])})
    return Cascade(to_fixed(mean), regressor, silent)


def _add_judge(
    cascade: Cascade, patches: Array, truth: Points, length_px: float, rng: Generator
) -> tuple[Cascade, ErrorModel]:
    """The judge learns from where the finished cascade ends on patches that it has not seen."""
    starts = _starts(from_fixed(cascade.mean), len(patches) * STARTS_PER_PATCH, rng)
    ends = NativeAligner(cascade).align(
        patches, starts.reshape(len(patches), -1, *cascade.mean.shape)
    )
    log_errors = _log_errors(from_fixed(ends), truth[:, None], length_px).ravel()
    order = rng.permutation(len(log_errors))
    samples = Samples(patches, order // STARTS_PER_PATCH, ends.reshape(starts.shape)[order])
    offset = float(log_errors.mean())
    settings = _boosting(cascade.regressor.trees, _JUDGE_RATE)
    with tqdm(
        total=len(JUDGE_REACHES_PX) * settings.trees, desc="judge", unit="tree", disable=None
    ) as progress:
        judge = train_judge(
            cascade.mean,
            samples,
            (log_errors[order] - offset) * _JUDGE_UNITS,
            settings,
            rng,
            progress.update,
        )
    return dataclasses.replace(cascade, judge=judge), ErrorModel(offset, 1 / _JUDGE_UNITS)


def _calibrate_error(
    model: LandmarkModel, make: Callable[[], tuple[Image, Points]], count: int, length_px: float
) -> ErrorModel:
    """Weigh the judge's opinion against the scatter between starts, on new patches."""
    landmarker, mean = Landmarker([model], NativeAligner), from_fixed(model.cascade.mean)
    signs, log_errors = [], []
    for _ in trange(count, desc="fit score", unit="patch", disable=None):
        grey, truth = make()
        image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        fit = landmarker.refine(image, landmarker.refine(image, mean, "left").points, "left")
        signs.append((1, fit.judged, math.log(fit.scatter)))
        log_errors.append(_log_errors(fit.points, truth, length_px))
    _, *slopes = np.linalg.lstsq(np.array(signs), np.array(log_errors), rcond=None)[0]
    # These patches all hold a fish. The weights must sum to 1 for what is none to score as badly
    # as the judge says.
    weights = np.maximum(slopes, 0.01) / np.maximum(slopes, 0.01).sum()
    intercept = float(np.median(log_errors - np.array(signs)[:, 1:] @ weights))
    judge = model.error_model
    return ErrorModel(judge.judge_offset, judge.judge_unit, intercept, *weights.tolist())


def _log_errors(shapes: Points, truth: Points, length_px: float) -> Array:
    distances = np.ma.masked_invalid(np.linalg.norm(shapes - truth, axis=-1))
    errors = np.ma.filled(distances.mean(axis=-1), np.inf) / length_px
    log_errors: Array = np.log(np.clip(errors, *_ERROR_RANGE))
    return log_errors
