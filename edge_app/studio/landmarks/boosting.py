"""Gradient boosting of one forest over pooled pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_app.align.cascade import LEAF_SCALE_BITS, LEAVES, LEVELS, POOL, SPLITS
from edge_app.arrays import Array

_CHUNK_ROWS = 4096
_STEPS_PER_SPREAD = 300
"""Few leaves ask for half of their targets' spread, so this leaves int8 little to clip."""
_LEAF_NUMBERS = np.arange(LEAVES, dtype=np.uint8)[:, None]


@dataclass(frozen=True)
class Boosting:
    trees: int
    rate: float
    candidates: int = 160
    """Pixel pairs tried per tree; all its nodes choose among the same ones."""
    split_rows: int = 4096
    """Samples that choose a tree's splits. Its leaves use all."""
    damping_rows: float = 30.0
    """Shrinks a leaf that few samples reach."""


@dataclass(frozen=True, eq=False)
class Forest:
    firsts: Array
    seconds: Array
    thresholds: Array
    leaves: Array
    scale: int
    sums: Array
    """The summed leaves that the training samples reach."""


def boost(
    pixels: Array,
    targets: Array,
    pair_weights: Array,
    settings: Boosting,
    rng: Generator,
    on_tree: Callable[[], object],
) -> Forest:
    """Fit `targets` (samples, columns; NaN where unknown) from int8 `pixels` (samples, POOL).

    The samples must be in random order. Leaves are rounded to int8 as they are made, so later
    trees make up for the rounding of earlier ones.
    """
    count, columns = targets.shape
    known = ~np.isnan(targets)
    mask = None if known.all() else known.astype(np.float32)
    spread = float(np.sqrt(np.nanmean(targets**2, axis=0).max()))
    scale = int(
        np.clip(
            np.ceil(spread * settings.rate / _STEPS_PER_SPREAD * (1 << LEAF_SCALE_BITS)), 1, 0xFFFF
        )
    )
    # The column of ones makes the products that sum residuals count samples too.
    residuals = np.ones((count, columns + 1), np.float32)
    residuals[:, :-1] = np.nan_to_num(targets) * ((1 << LEAF_SCALE_BITS) / scale)
    initial = residuals[:, :-1].copy()
    by_pixel = np.ascontiguousarray(pixels.T, np.int16)
    pair_odds = np.cumsum(pair_weights.ravel() / pair_weights.sum())
    splits = np.empty((3, SPLITS, settings.trees), np.int16)
    leaves = np.zeros((settings.trees, LEAVES, columns + 1), np.float32)
    rows = min(settings.split_rows, max(count // 8, min(count, 256)))
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, count, _CHUNK_ROWS)]
    unknown_sums = np.zeros_like(initial) if mask is not None else None
    for tree in range(settings.trees):
        start = rng.integers(count - rows + 1)
        pairs = np.minimum(np.searchsorted(pair_odds, rng.random(settings.candidates)), POOL**2 - 1)
        block = slice(start, start + rows)
        splits[:, :, tree] = _choose_splits(
            by_pixel[:, block], residuals[block], pairs, settings, rng
        )
        reached = _reach(by_pixel, *splits[:, :, tree])
        totals = sum(
            (reached[chunk] == _LEAF_NUMBERS).astype(np.float32) @ residuals[chunk]
            for chunk in chunks
        )
        assert isinstance(totals, np.ndarray)
        means = totals[:, :-1] / (totals[:, -1:] + settings.damping_rows)
        leaves[tree, :, :-1] = np.clip(np.rint(means * settings.rate), -127, 127)
        for chunk in chunks:
            steps = leaves[tree].take(reached[chunk], axis=0)
            if mask is not None and unknown_sums is not None:
                unknown_sums[chunk] += steps[:, :-1] * (1 - mask[chunk])
                steps[:, :-1] *= mask[chunk]
            residuals[chunk] -= steps
        on_tree()
    sums = initial - residuals[:, :-1] + (0 if unknown_sums is None else unknown_sums)
    return Forest(
        splits[0].astype(np.uint8),
        splits[1].astype(np.uint8),
        splits[2].astype(np.int8),
        leaves[..., :-1].astype(np.int8),
        scale,
        np.rint(sums).astype(np.int32),
    )


def _choose_splits(
    by_pixel: Array, residuals: Array, pairs: Array, settings: Boosting, rng: Generator
) -> Array:
    """(3, SPLITS): the first pixel, second pixel and threshold of each node.

    One matrix product scores every candidate at a node, and a sibling's comes by subtraction.
    """
    firsts, seconds = np.divmod(pairs, POOL)
    differences = by_pixel[firsts] - by_pixel[seconds]
    # The mean of two samples' own differences: a threshold where the data is, rarely in its tails.
    examples = differences[
        np.arange(len(pairs)), rng.integers(len(residuals), size=(2, len(pairs)))
    ]
    thresholds = np.clip(examples.sum(axis=0) // 2, -128, 126).astype(np.int16)
    goes_right = np.ascontiguousarray((differences > thresholds[:, None]).T)

    def right_sums(members: Array) -> Array:
        sums: Array = goes_right.take(members, axis=0).astype(np.float32).T @ residuals.take(
            members, axis=0
        )
        return sums

    def purity(sums: Array) -> Array:
        values: Array = np.einsum("ij,ij->i", sums[:, :-1], sums[:, :-1]) / (
            sums[:, -1] + settings.damping_rows
        )
        return values

    everyone = np.arange(len(residuals))
    nodes = [(everyone, residuals.sum(axis=0), right_sums(everyone))]
    chosen = []
    for node in range(SPLITS):
        members, total, right = nodes[node]
        best = int(np.argmax(purity(right) + purity(total - right)))
        chosen.append(best)
        if node < SPLITS // 2:
            side = goes_right[members, best]
            left_members, right_members = members[~side], members[side]
            if len(left_members) < len(right_members):
                of_left = right_sums(left_members)
            else:
                of_left = right - right_sums(right_members)
            nodes += [
                (left_members, total - right[best], of_left),
                (right_members, right[best], right - of_left),
            ]
    return np.stack([firsts[chosen], seconds[chosen], thresholds[chosen]])


def _reach(by_pixel: Array, firsts: Array, seconds: Array, thresholds: Array) -> Array:
    """The leaf of every sample. Testing all nodes on whole rows beats following each sample."""
    leaf = np.zeros(by_pixel.shape[1], np.uint8)
    for level in range(LEVELS):
        goes_right = np.zeros(len(leaf), np.bool_)
        for position in range(1 << level):
            node = (1 << level) - 1 + position
            goes_right |= (by_pixel[firsts[node]] - by_pixel[seconds[node]] > thresholds[node]) & (
                leaf == position
            )
        leaf = leaf + leaf + goes_right.view(np.uint8)
    return leaf
