"""The NEON path on an emulated Cortex-A53, against the NumPy reference."""

import runpy
import subprocess
import zlib

import numpy as np
import pytest
from edge_app.align._ert import lib

from edge_app.align import reference_patch
from edge_app.align.cascade import MAX_POINTS, MAX_TREES
from edge_app.align.native import kernel_arrays
from edge_app.align.reference import ReferenceAligner
from edge_app.board.probes import probe_batch, random_cascade


@pytest.fixture(scope="module")
def check(root, program, tmp_path_factory):
    compiler, qemu = program("aarch64-linux-gnu-gcc"), program("qemu-aarch64")
    kernel, runner = root / "edge_app/align/kernel", tmp_path_factory.mktemp("neon") / "runner"
    sources = [root / "cross/run_cascade.c", *kernel.glob("*.c")]
    flags = ["-O3", "-mcpu=cortex-a53", "-Wall", "-Wextra", "-Werror", "-static", f"-I{kernel}"]
    subprocess.run([compiler, *flags, *sources, "-o", runner], check=True)
    randoms = runpy.run_path(str(root / "tests/align/random_models.py"))

    def check(name, cascade, patches, shapes):
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        image = randoms["random_frame"](rng)[..., 0 if rng.integers(2) else slice(None)]
        polygon = rng.integers(-20, 200, (5, 2), np.int32)
        views = randoms["random_views"](rng, image, len(shapes))
        run = subprocess.run(
            [qemu, "-cpu", "cortex-a53", runner],
            input=encode(cascade, patches, shapes, image, views, polygon),
            stdout=subprocess.PIPE,
            check=True,
        )
        reference = ReferenceAligner(cascade)
        moved = reference.align(patches, shapes)
        expected = (
            np.int32(lib.ERT_NEON),
            reference.judge(patches, shapes),
            moved,
            *(reference_patch.planes(reference_patch.cut(image, view)) for view in views),
            *reference.fit(image, views, moved[0], (shapes.shape[1] + 1) // 2),
            np.array(reference_patch.edge_energies(image, views[0], polygon), np.int64),
        )
        assert run.stdout == b"".join(part.tobytes() for part in expected), name

    return check


def encode(cascade, patches, shapes, image, views, polygon):
    def numbers(*values):
        return np.array(values, np.int32).tobytes()

    def arrays(*values):
        return b"".join(numbers(array.nbytes) + array.tobytes() for array in values)

    model = b"".join(
        numbers(len(cascade.mean), forests.stages, forests.trees, forests.columns)
        + arrays(*kernel_arrays(cascade, forests).values())
        for forests in (cascade.regressor, cascade.judge)
    )
    frame = numbers(*image.shape[1::-1], image[0, 0].size) + arrays(image, views)
    return (
        model
        + numbers(*shapes.shape[:2])
        + arrays(patches, shapes)
        + frame
        + numbers(len(polygon))
        + arrays(polygon)
    )


def test_the_shipped_model_and_the_extreme_ones(check, cases):
    for name, batch in cases.batches():
        check(name, *batch)


@pytest.mark.parametrize("points", [*range(1, 35), 48, 49, 64, 65, MAX_POINTS])
def test_every_width_of_leaf(check, points):
    rng = np.random.default_rng(points)
    trees = MAX_TREES if points == MAX_POINTS else int(rng.integers(1, 300))
    cascade = random_cascade(rng, points, 2, trees)
    check(f"{trees} trees", cascade, *probe_batch(cascade, 2, 2))
