"""What the kernel's buffers hold. Each is uint8 (words, 16), little-endian.

| Buffer       | Words                                                                          |
|--------------|--------------------------------------------------------------------------------|
| pairs_*      | per stage and tree: the first pixel of each node, then the second              |
| thresholds_* | per stage and tree: the threshold of each node                                 |
| leaves_*     | per stage, tree and leaf: its values, a check byte, and padding                |
| pools        | per point: mean x, y and weight x, y; then per stage: its scale, and its pixels |
| jobs         | each `fpga_round`; then, where each says, its starts and its grey patches      |
| results      | the status and two checksums; then per round, fish and start: points, verdict  |

In the first four, model follows model, and the judge's stages follow the regressor's. Byte 0 of a
tree's word is unused, and byte 1 is the root. A pooled pixel is half a word: offset x and y, anchor
and plane. The check byte makes a leaf's bytes add up to those of its place, modulo 256.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edge_app.align.cascade import Cascade, Forests
from edge_app.arrays import Array
from edge_app.board._driver import ffi, lib

WORD_BYTES: int = lib.FPGA_WORD_BYTES
MAXIMA: dict[str, int] = {
    "points": lib.FPGA_MAX_POINTS,
    "stages": lib.FPGA_MAX_STAGES,
    "trees": lib.FPGA_MAX_TREES,
    "judge_stages": lib.FPGA_MAX_STAGES,
    "judge_trees": lib.FPGA_MAX_TREES,
    "fish": lib.FPGA_MAX_FISH,
    "per_fish": lib.FPGA_MAX_PER_FISH,
}
"""The sizes of a round, each valid from 1 to this."""


@dataclass(frozen=True, eq=False)
class PlacedModel:
    fields: dict[str, int]
    """Those of an `fpga_round` that describe the model."""
    checksum: int
    """Of what a round reads in full, which is all but the leaves."""


def model_sizes(cascade: Cascade) -> dict[str, int]:
    regressor, judge = cascade.regressor, cascade.judge
    sizes = len(cascade.mean), regressor.stages, regressor.trees, judge.stages, judge.trees
    return dict(zip(MAXIMA, sizes, strict=False))


def add_model(held: Mapping[str, Array], cascade: Cascade) -> tuple[dict[str, Array], PlacedModel]:
    """The models' buffers with one more after those that they hold, which may be none."""
    regressor, judge = _forest_words(cascade.regressor), _forest_words(cascade.judge)
    mean = _padded(np.hstack([_bytes(cascade.mean), _bytes(cascade.weights)]), WORD_BYTES)
    regressor["pools"] = np.vstack([mean, regressor["pools"]])
    buffers, total = {}, 0
    for name in regressor:
        parts = [held[name]] if held else []
        for part, forests in ((regressor[name], cascade.regressor), (judge[name], cascade.judge)):
            if name.startswith("leaves"):
                part = _checked(part, forests.columns, sum(map(len, parts)))
            else:
                total += checksum(part)
            parts.append(part)
        buffers[name] = np.vstack(parts)
    firsts = {"tree": "thresholds_low", "leaf_word": "leaves_low", "pool_word": "pools"}
    places = {f"first_{unit}": len(held.get(name, ())) for unit, name in firsts.items()}
    return buffers, PlacedModel(model_sizes(cascade) | places, total % (1 << 32))


def checksum(words: Array) -> int:
    """The sum of every 32 bits."""
    return int(words.view("<u4").sum(dtype=np.uint32))


def round_words(fields: Mapping[str, int]) -> Array:
    return _words(np.frombuffer(bytes(ffi.buffer(ffi.new("fpga_round *", dict(fields)))), np.uint8))


def rounds_in(jobs: Array, count: int) -> list[dict[str, int]]:
    names = [name for name, _ in ffi.typeof("fpga_round").fields]
    rows = jobs.ravel()[: count * ffi.sizeof("fpga_round")].view("<u4").reshape(count, len(names))
    return [dict(zip(names, row, strict=True)) for row in rows.tolist()]


def input_words(greys: Array, shapes: Array) -> Array:
    """A round's starts, int16 (fish, per_fish, points, 2), and its patches."""
    starts = _padded(_bytes(shapes).ravel(), lib.FPGA_START_WORDS * WORD_BYTES)
    return np.vstack([_words(starts), _words(greys)])


def result_words(shapes: Array, verdicts: Array) -> Array:
    """What a round writes."""
    parts = _bytes(shapes.reshape(*verdicts.shape, -1)), _bytes(verdicts[..., None].astype("<i4"))
    return _words(_padded(np.dstack(parts).ravel(), WORD_BYTES))


def _forest_words(forests: Forests) -> dict[str, Array]:
    nodes = [
        np.pad(_bytes(field.transpose(0, 2, 1)), [(0, 0), (0, 0), (1, 0)])
        for field in (forests.firsts, forests.seconds, forests.thresholds)
    ]
    by_tree = {
        "pairs": np.stack(nodes[:2], axis=2),
        "thresholds": nodes[2],
        "leaves": _padded(_bytes(forests.leaves), _leaf_words(forests.columns) * WORD_BYTES),
    }
    words = {}
    for name, array in by_tree.items():
        # An odd forest gains a tree whose leaves are all zero, so that the halves are alike.
        filler = np.zeros_like(array[:, : forests.trees % 2])
        low, high = np.split(np.concatenate([array, filler], axis=1), 2, axis=1)
        words[f"{name}_low"], words[f"{name}_high"] = _words(low), _words(high)
    offsets = _bytes(forests.offsets.transpose(0, 2, 1))
    pixels = _padded(np.dstack([offsets, forests.anchors, forests.planes]), WORD_BYTES // 2)
    scales = _padded(_bytes(forests.scales[:, None]), WORD_BYTES)
    return words | {"pools": _words(np.hstack([scales, pixels.reshape(forests.stages, -1)]))}


def _checked(words: Array, columns: int, first_word: int) -> Array:
    leaves = words.reshape(-1, _leaf_words(columns) * WORD_BYTES).copy()
    places = first_word + _leaf_words(columns) * np.arange(len(leaves))
    leaves[:, columns] = (places + (places >> 8) + (places >> 16) - leaves.sum(1, np.int64)) % 256
    return _words(leaves)


def _leaf_words(columns: int) -> int:
    return columns // WORD_BYTES + 1


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).view(np.uint8)


def _padded(array: Array, multiple: int) -> Array:
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % multiple)])


def _words(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1, WORD_BYTES)
