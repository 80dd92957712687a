"""Write the testbench's cases into a folder, each with the NumPy reference's answer.

A case is the number of rounds, then each buffer as its number of words and its bytes, in the order
of the kernel's arguments. In the place of `results` stands what it should hold.
"""

import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from edge_app.board._driver import lib

from edge_app import models
from edge_app.align.cascade import COORDINATE_LIMIT, LEAVES, PATCH_SHAPE, POOL, SPLITS, Cascade
from edge_app.align.model import load_model
from edge_app.align.reference import ReferenceAligner
from edge_app.align.reference_patch import planes
from edge_app.arrays import Array
from edge_app.board import layout
from edge_app.board.layout import MAXIMA
from edge_app.board.probes import probe_batch, probe_round, random_cascade
from edge_app.board.registers import BUFFERS

Batch = tuple[Cascade, Array, Array]
"""A model, patches and starts. For the kernel, each patch's first plane serves as a grey patch."""


def batches() -> Iterator[tuple[str, Batch]]:
    rng = np.random.default_rng(0)

    def probed(cascade: Cascade, fish: int, per_fish: int) -> Batch:
        return cascade, *probe_batch(cascade, fish, per_fish)

    def changed(cascade: Cascade, **arrays: Array) -> Cascade:
        regressor = dataclasses.replace(cascade.regressor, **arrays)
        return dataclasses.replace(cascade, regressor=regressor)

    shipped = load_model(models.LANDMARKS).cascade
    yield "shipped-7-starts", probed(shipped, 1, 7)
    yield "shipped-6-fish", probed(shipped, 6, 1)
    largest = MAXIMA["stages"], MAXIMA["trees"]
    yield "maxima", probed(random_cascade(rng, MAXIMA["points"], *largest, largest), 1, 2)
    yield "small-largest-batch", probed(random_cascade(rng, MAXIMA["points"], 2, 6), 6, 8)
    yield "small-one-of-each", probed(random_cascade(rng, 1, 1, 1), 1, 1)
    for points, trees in ((1, 33), (8, 31), (9, 3), (18, 101), (25, 17)):
        cascade = random_cascade(rng, points, 3, trees, (2, 2 * points))
        yield f"small-{points}-points-{trees}-trees", probed(cascade, 3, 5)

    cascade, patches, shapes = probed(random_cascade(rng, 7, 2, 20), 2, 4)
    far = rng.integers(-COORDINATE_LIMIT, COORDINATE_LIMIT, (2, 2, POOL), np.int16, endpoint=True)
    yield "small-samples-off-the-patch", (changed(cascade, offsets=far), patches, shapes)
    anywhere = rng.integers(-(1 << 15), 1 << 15, shapes.shape, np.int16)
    yield "small-starts-off-the-patch", (changed(cascade, offsets=far), patches, anywhere)
    yield "small-lanes-alike", (cascade, patches, shapes[:, [0, 0, 1, 0]])
    # A tiny mean shape has huge weights, which drive the similarity transform to its limits.
    tiny = dataclasses.replace(cascade, mean=rng.integers(0, 2, (7, 2), np.int16))
    yield "small-saturated-turn", (tiny, patches, anywhere)
    extremes = np.array([-128, 127], np.int8)
    limits = rng.choice(np.array([-128, -1, 0, 126], np.int8), (2, SPLITS, 20))
    stark = rng.choice(extremes, patches.shape)
    yield "small-extreme-pixels", (changed(cascade, thresholds=limits), stark, shapes)

    cascade, patches, shapes = probed(random_cascade(rng, 9, 2, MAXIMA["trees"]), 1, 2)
    leaves = np.broadcast_to(rng.choice(extremes, (2, 1, 1, 18)), cascade.regressor.leaves.shape)
    for name, scale in (("sums", 100), ("steps", 65535)):
        pushed = changed(cascade, leaves=leaves, scales=np.full(2, scale, np.uint16))
        yield f"small-saturated-{name}", (pushed, patches, shapes)


def plane_batches() -> Iterator[tuple[str, Batch]]:
    """Stark and faint patches, with trees so many that a pixel's last bit changes some path."""
    rng = np.random.default_rng(1)
    rows, columns = np.indices(PATCH_SHAPE[1:])
    greys = [
        (rows // 3 + columns // 5) % 2 * 255,
        rows + columns // 2,
        rng.integers(0, 4, rows.shape),
        (rng.random(rows.shape) < 0.01) * 255,
        np.full(rows.shape, 255),
        rng.integers(0, 256, rows.shape),
    ]
    patches = np.repeat(np.int8(np.array(greys)[:, None] - 128), PATCH_SHAPE[0], axis=1)
    cascade = random_cascade(rng, 32, 1, 300)
    yield "small-planes", (cascade, patches, probe_batch(cascade, len(greys), 4)[1])
    cascade, _, shapes = probe_round(MAXIMA["points"], MAXIMA["fish"], MAXIMA["per_fish"])
    yield "small-fewer-patches-than-fish", (cascade, patches[[0, 5]], shapes)


def encode(rounds: Sequence[Batch], status: str = "DONE", /, **overrides: int) -> bytes:
    """`overrides` change the number of rounds, or the fields of each."""
    buffers, listed, inputs, outputs, read = dict[str, Array](), [], [], [], 0
    count, has_run = overrides.pop("rounds", len(rounds)), status in ("DONE", "BAD_LEAF")
    for cascade, patches, shapes in rounds:
        buffers, model = layout.add_model(buffers, cascade)
        greys = patches[:, 0].view(np.uint8) ^ 128
        fields = model.fields | {
            "fish": len(shapes),
            "per_fish": shapes.shape[1],
            "patches": len(greys),
            "first_input_word": len(rounds) * lib.FPGA_ROUND_WORDS + sum(map(len, inputs)),
        }
        listed.append(layout.round_words(fields | overrides))
        inputs.append(layout.input_words(greys, shapes))
        seen = np.array([*map(planes, greys)]).take(range(len(shapes)), axis=0, mode="clip")
        moved = (reference := ReferenceAligner(cascade)).align(seen, shapes)
        outputs.append(layout.result_words(moved, reference.judge(seen, moved)) * has_run)
        read += layout.checksum(listed[-1]) * (status != "BAD_ROUNDS")
        read += (model.checksum + layout.checksum(inputs[-1])) * has_run
    written = np.vstack(outputs)
    report = getattr(lib, f"FPGA_{status}"), read % (1 << 32), layout.checksum(written), 0
    buffers["jobs"] = np.vstack(listed + inputs)
    buffers["results"] = np.vstack([np.array(report, "<u4").view(np.uint8), written])
    if status == "BAD_LEAF":
        # Padding, so the shapes move as before. Two bad trees in a half cancel in a plain sum.
        buffers["leaves_high"][: 2 * LEAVES, -1] += np.repeat(np.uint8([1, 255]), LEAVES)
    parts = [np.array(count, "<u4")]
    for name in BUFFERS:
        parts += [np.array(len(buffers[name]), "<u4"), buffers[name]]
    return b"".join(part.tobytes() for part in parts)


def main(folder: Path) -> None:
    named = dict(batches()) | dict(plane_batches())
    cases = {name: encode([batch]) for name, batch in named.items()}
    least = named["small-one-of-each"]
    mixed = [named[f"small-{name}"] for name in ("18-points-101-trees", "9-points-3-trees")]
    cases["small-most-rounds"] = encode(mixed + [least] * (lib.FPGA_MAX_ROUNDS - len(mixed)))
    for field, maximum in dict(MAXIMA, patches=1, rounds=lib.FPGA_MAX_ROUNDS).items():
        # The last would pass a check that looked only at the low bits.
        for value in (0, maximum + 1, (1 << 31) + 1):
            status = f"BAD_{field.removeprefix('judge_').upper()}"
            cases[f"small-refuses-{field}-{value}"] = encode([least], status, **{field: value})
    cascade, patches, shapes = named["small-1-points-33-trees"]
    cases["small-spoilt-leaves"] = encode([(cascade, patches[:1], shapes[:1, :1])], "BAD_LEAF")
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in cases.items():
        (folder / f"{name}.case").write_bytes(case)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
