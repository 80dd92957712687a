"""The cascade in plain NumPy: the definition that every other aligner must match bit for bit.

Shapes here are (count, points, 2); `owners` gives the patch of each.
"""

from collections.abc import Callable

import numpy as np

from edge_app.align import reference_patch
from edge_app.align.cascade import (
    COORDINATE_LIMIT,
    LEAF_SCALE_BITS,
    LEVELS,
    PATCH_HEIGHT,
    PATCH_WIDTH,
    SHAPE_BITS,
    SPLITS,
    TURN_BITS,
    TURN_LIMIT,
    WEIGHT_BITS,
    Aligner,
    Cascade,
    Forests,
    Votes,
)
from edge_app.arrays import Array, Image

Turn = tuple[Array, Array]
"""scale * cos and scale * sin from the mean shape to each shape, as (count, 1) columns."""


class ReferenceAligner:
    name = "numpy"

    def __init__(self, cascade: Cascade) -> None:
        self._cascade = cascade

    def align(self, patches: Array, shapes: Array) -> Array:
        regressor = self._cascade.regressor
        owners, current = _flatten(shapes)
        for stage in range(regressor.stages):
            turn, sums = self._stage(regressor, stage, patches, owners, current)
            current = move(current, sums, int(regressor.scales[stage]), turn)
        return current.astype(np.int16).reshape(shapes.shape)

    def judge(self, patches: Array, shapes: Array) -> Array:
        judge = self._cascade.judge
        owners, flat = _flatten(shapes)
        verdicts = np.zeros(len(flat), np.int32)
        for stage in range(judge.stages):
            _, sums = self._stage(judge, stage, patches, owners, flat)
            verdicts += scaled(sums[:, 0], int(judge.scales[stage]))
        return verdicts.reshape(shapes.shape[:2])

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        patches = [reference_patch.planes(reference_patch.cut(image, view)) for view in views]
        return vote(self, np.array(patches), starts, kept)

    def start(self, image: Image, views: Array, starts: Array, kept: int) -> Callable[[], Votes]:
        return lambda: self.fit(image, views, starts, kept)

    def _stage(
        self, forests: Forests, stage: int, patches: Array, owners: Array, shapes: Array
    ) -> tuple[Turn, Array]:
        turn = similarity(self._cascade.mean, self._cascade.weights, shapes)
        pool = forests.anchors[stage], forests.planes[stage], forests.offsets[stage]
        pixels = sample(patches, owners, shapes, turn, *pool)
        reached = walk(
            pixels, forests.firsts[stage], forests.seconds[stage], forests.thresholds[stage]
        )
        return turn, forests.leaves[stage, np.arange(forests.trees), reached].sum(
            axis=1, dtype=np.int32
        )


def vote(aligner: Aligner, patches: Array, starts: Array, kept: int) -> Votes:
    """`Aligner.fit`, from the patches on. Of starts that are judged alike, the earliest votes."""
    shapes = aligner.align(patches, starts[None].repeat(len(patches), axis=0))
    verdicts = aligner.judge(patches, shapes).astype(np.int64)
    best = np.arange(len(patches))[:, None], np.argsort(verdicts, kind="stable")[:, :kept]
    median = np.sort(shapes[best], axis=1)[:, None, kept // 2]
    apart = np.abs(shapes[best].astype(np.int64) - median).sum(axis=(1, 2, 3))
    sums = np.column_stack([verdicts, verdicts[best].sum(axis=1), apart])
    return Votes(np.concatenate([shapes, median], axis=1), sums)


def similarity(mean: Array, weights: Array, shapes: Array) -> Turn:
    """Least squares is linear in the shape: two dot products, no SVD and no division."""
    x, y = np.moveaxis(shapes.astype(np.int64) - mean, 2, 0)
    weight_x, weight_y = weights.T
    bits = WEIGHT_BITS + SHAPE_BITS - TURN_BITS
    cos = _round_shift(x @ weight_x + y @ weight_y, bits) + (1 << TURN_BITS)
    sin = _round_shift(y @ weight_x - x @ weight_y, bits)
    return _clamp(cos, TURN_LIMIT)[:, None], _clamp(sin, TURN_LIMIT)[:, None]


def sample(
    patches: Array,
    owners: Array,
    shapes: Array,
    turn: Turn,
    anchors: Array,
    planes: Array,
    offsets: Array,
) -> Array:
    """Read the pool's pixels, which follow the shape; one off the patch reads the nearest edge."""
    offset_x, offset_y = _rotate(turn, offsets[0], offsets[1])
    x = np.clip(_round_shift(shapes[:, anchors, 0] + offset_x, SHAPE_BITS), 0, PATCH_WIDTH - 1)
    y = np.clip(_round_shift(shapes[:, anchors, 1] + offset_y, SHAPE_BITS), 0, PATCH_HEIGHT - 1)
    pixels: Array = patches[owners[:, None], planes, y, x]
    return pixels


def walk(pixels: Array, firsts: Array, seconds: Array, thresholds: Array) -> Array:
    """The leaf that each row of pixels reaches in each tree."""
    rows, trees = np.arange(len(pixels))[:, None], np.arange(firsts.shape[1])
    wide = pixels.astype(np.int16)
    nodes = np.zeros((len(pixels), len(trees)), np.intp)
    for _ in range(LEVELS):
        difference = wide[rows, firsts[nodes, trees]] - wide[rows, seconds[nodes, trees]]
        nodes = 2 * nodes + 1 + (difference > thresholds[nodes, trees])
    return nodes - SPLITS


def scaled(sums: Array, scale: int) -> Array:
    return _round_shift(sums.astype(np.int64) * scale, LEAF_SCALE_BITS)


def move(shapes: Array, sums: Array, scale: int, turn: Turn) -> Array:
    """Add a stage's summed leaves, which are steps on the mean shape."""
    steps = _clamp(scaled(sums, scale), COORDINATE_LIMIT)
    turned = np.stack(_rotate(turn, steps[:, 0::2], steps[:, 1::2]), axis=2)
    return _clamp(shapes + turned, COORDINATE_LIMIT)


def _flatten(shapes: Array) -> tuple[Array, Array]:
    owners = np.repeat(np.arange(len(shapes)), shapes.shape[1])
    return owners, shapes.reshape(-1, *shapes.shape[2:])


def _rotate(turn: Turn, x: Array, y: Array) -> tuple[Array, Array]:
    cos, sin = turn
    return _round_shift(cos * x - sin * y, TURN_BITS), _round_shift(sin * x + cos * y, TURN_BITS)


def _round_shift(values: Array, bits: int) -> Array:
    rounded: Array = (values + (1 << (bits - 1))) >> bits
    return rounded


def _clamp(values: Array, limit: int) -> Array:
    clamped: Array = np.clip(values, -limit, limit).astype(np.int32)
    return clamped
