"""Inputs for self-tests. They are the same on every run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edge_app.align.cascade import (
    LEAF_SCALE_BITS,
    LEAVES,
    PATCH_SHAPE,
    PLANES,
    POOL,
    SHAPE_BITS,
    SPLITS,
    Cascade,
    Forests,
    to_views,
)
from edge_app.arrays import Array, Image
from edge_app.detect.background import Usual
from edge_app.detect.detector import motion_input
from edge_app.detect.tensors import crop_input, fitted_size, frame_input, shrink
from edge_app.geometry import Box
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen

_SCATTER = 4 << SHAPE_BITS
_PROBE_TREES = 32
_FISH = (
    SimulatedFish(180, "left", 0, (170, 80), (0, 0)),
    SimulatedFish(130, "right", 0, (470, 170), (0, 0), tilt_rad=0.2),
    SimulatedFish(160, "right", 0, (240, 280), (0, 0), tilt_rad=-0.1),
)
_THICK_HAZE, _GRAIN_LEVELS = 0.95, 4


def random_cascade(
    rng: Generator, points: int, stages: int, trees: int, judge: tuple[int, int] | None = None
) -> Cascade:
    """`judge` is its stages and trees. By default it is one stage like the others."""

    def forests(stages: int, trees: int, columns: int) -> Forests:
        nodes = (stages, SPLITS, trees)
        return Forests(
            anchors=rng.integers(0, points, (stages, POOL), np.uint8),
            planes=rng.integers(0, PLANES, (stages, POOL), np.uint8),
            offsets=rng.integers(-1500, 1500, (stages, 2, POOL), np.int16),
            firsts=rng.integers(0, POOL, nodes, np.uint8),
            seconds=rng.integers(0, POOL, nodes, np.uint8),
            thresholds=rng.integers(-128, 127, nodes, np.int8),
            leaves=rng.integers(-128, 128, (stages, trees, LEAVES, columns), np.int8),
            scales=rng.integers(1, 4096 / trees**0.5, stages, np.uint16, endpoint=True),
        )

    mean = rng.integers(0, np.array(PATCH_SHAPE[:0:-1]) << SHAPE_BITS, (points, 2)).astype(np.int16)
    return Cascade(mean, forests(stages, trees, 2 * points), forests(*judge or (1, trees), 1))


def probe_round(points: int, fish: int, per_fish: int) -> tuple[Cascade, Image, Array]:
    """A small model, one grey patch and starts for every lane, whose answers check each call."""
    rng = np.random.default_rng(0)
    cascade = random_cascade(rng, points, 1, _PROBE_TREES)
    # With these, every branch is often taken, and the last bit of each sum shows in the answer.
    scales = np.array([2 << LEAF_SCALE_BITS], np.uint16)
    regressor, judge = (
        replace(each, thresholds=each.thresholds // 4, scales=scales)
        for each in (cascade.regressor, cascade.judge)
    )
    grey = rng.integers(0, 256, PATCH_SHAPE[1:], np.uint8)
    return Cascade(cascade.mean, regressor, judge), grey, probe_batch(cascade, fish, per_fish)[1]


def probe_frame(cascade: Cascade, fish: int, per_fish: int) -> tuple[Image, Array, Array, int]:
    """The arguments of `Aligner.fit`, on a frame of noise."""
    rng = np.random.default_rng([fish, per_fish])
    image = rng.integers(0, 256, (2 * PATCH_SHAPE[1], 2 * PATCH_SHAPE[2], 3), np.uint8)
    views = to_views(np.eye(2, 3) + rng.uniform(0, (0.2, 0.2, PATCH_SHAPE[1]), (fish, 2, 3)))
    return image, views, probe_batch(cascade, 1, per_fish)[1][0], (per_fish + 1) // 2


def probe_batch(cascade: Cascade, fish: int, per_fish: int) -> tuple[Array, Array]:
    """Patches of noise, on which the least error changes the path, and starts near the mean."""
    rng = np.random.default_rng([fish, per_fish])
    patches = rng.integers(-128, 128, (fish, *PATCH_SHAPE), np.int8)
    scatter = rng.integers(-_SCATTER, _SCATTER, (fish, per_fish, *cascade.mean.shape), np.int16)
    return patches, cascade.mean + scatter


def probe_picture(haze: float | None = None) -> Image:
    """Three simulated fish in their pen."""
    fish = _FISH if haze is None else [replace(each, haze=haze) for each in _FISH]
    return _photograph(fish)


def probe_inputs(role: str, size_px: tuple[int, int], sees_motion: bool) -> list[list[Array]]:
    """The inputs of several runs of a network. Any but the detector gets crops."""
    picture = probe_picture()
    if role != "detector":
        boxes = [Box.centred(*fish.start_px, fish.length_px, fish.length_px / 3) for fish in _FISH]
        water = _photograph([])
        return [[crop_input(each, box, *size_px)] for each in (picture, water) for box in boxes]
    clear = frame_input(picture, *size_px)[0]
    if not sees_motion:
        return [[clear]]
    # Fish that are hard to see but for their motion.
    hazy, half_px = probe_picture(_THICK_HAZE), (size_px[0] // 2, size_px[1] // 2)
    water, now = (shrink(each, *fitted_size(each, *half_px)) for each in (_photograph([]), picture))
    faint, still = frame_input(hazy, *size_px)[0], motion_input(None, *size_px)
    moving = motion_input(Usual.of([water]).motion(now), *size_px)
    return [[clear, still], [faint, still], [faint, moving]]


def _photograph(fish: Sequence[SimulatedFish]) -> Image:
    """With a sensor's grain. In smooth water, neighbouring pixels would all round the same way."""
    image = next(Pen(fish, duration_s=1, size_px=(640, 360)).frames()).image
    grain = np.random.default_rng(0).normal(0, _GRAIN_LEVELS, (*image.shape[:2], 1))
    return np.asarray(np.clip(image + grain, 0, 255), np.uint8)
