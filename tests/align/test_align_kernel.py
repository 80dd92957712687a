import os
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest
from edge_app.align._ert import lib
from hypothesis import example, given
from hypothesis import strategies as st
from random_models import random_case

from edge_app import models
from edge_app.align import cascade as limits
from edge_app.align import reference
from edge_app.align.model import load_model
from edge_app.align.native import PATHS, NativeAligner
from edge_app.geometry import fit_similarity, similarity_matrix, transform_points

ROOT = Path(__file__).parents[2]


@given(st.integers(0, 2**32), st.integers(1, 60), st.integers(1, 300), st.booleans())
@example(0, 1, 1, False)
@example(1, 18, 500, False)
@example(2, limits.MAX_POINTS, limits.MAX_TREES, True)
def test_every_path_equals_the_reference_bit_for_bit(seed, points, trees, is_wild):
    cascade, patches, starts = random_case(seed, points, trees, is_wild)
    expected = reference.ReferenceAligner(cascade)
    for native in (NativeAligner(cascade, path) for path in PATHS):
        np.testing.assert_array_equal(
            native.align(patches, starts), expected.align(patches, starts)
        )
        np.testing.assert_array_equal(
            native.judge(patches, starts), expected.judge(patches, starts)
        )


def test_the_header_states_the_same_limits():
    names = [name[4:] for name in dir(lib) if name.startswith("ERT_") and hasattr(limits, name[4:])]
    assert len(names) == 19
    assert [getattr(lib, f"ERT_{name}") for name in names] == [
        getattr(limits, name) for name in names
    ]


def test_the_vector_path_is_the_default_where_the_processor_has_one():
    flags = Path("/proc/cpuinfo").read_text().split()
    best = "avx2" if "avx2" in flags else "neon" if "asimd" in flags else "portable"
    assert best in PATHS
    best = "avx512" if "avx512vbmi" in flags else best
    assert NativeAligner(random_case(0, 2, 1, False)[0]).name == f"native-{best}"


@given(st.floats(0.5, 1.4), st.floats(-1, 1), st.integers(0, 99))
def test_two_dot_products_give_the_least_squares_similarity(scale, turn_rad, seed):
    mean = limits.to_fixed(np.random.default_rng(0).uniform(20, 120, (18, 2)))
    shape = transform_points(
        similarity_matrix((70, 70), (90, 50), scale, turn_rad), limits.from_fixed(mean)
    )
    shape += np.random.default_rng(seed).normal(0, 3, shape.shape)
    turn = reference.similarity(mean, limits.similarity_weights(mean), limits.to_fixed(shape)[None])
    expected = fit_similarity(limits.from_fixed(mean), shape)[:, 0]
    assert np.ravel(turn) / (1 << limits.TURN_BITS) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda patches, starts: (patches[:1], starts),
        lambda patches, starts: (patches[..., :-1], starts),
        lambda patches, starts: (patches.astype(np.int16), starts),
        lambda patches, starts: (patches, starts[:, :, :-1]),
        lambda patches, starts: (patches, starts.astype(np.int8)),
    ],
)
def test_arrays_of_the_wrong_size_never_reach_c(spoil):
    cascade, patches, starts = random_case(0, 5, 3, False)
    with pytest.raises(ValueError, match="must be int"):
        NativeAligner(cascade).align(*spoil(patches, starts))


def test_python_runs_while_the_kernel_does():
    cascade = load_model(models.LANDMARKS).cascade
    aligner, steps = NativeAligner(cascade), []
    patches, starts = (
        np.zeros((1, *limits.PATCH_SHAPE), np.int8),
        np.tile(cascade.mean, (1, 20000, 1, 1)),
    )
    arguments = aligner._arguments(patches, starts)

    def align():
        steps.append("called")
        lib.ert_align(aligner._regressor, *arguments)
        steps.append("returned")

    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(100)  # now only giving up the GIL lets this thread go on
    try:
        thread = threading.Thread(target=align)
        thread.start()
        steps.append("python")
        thread.join()
    finally:
        sys.setswitchinterval(interval_s)
    assert steps == ["called", "python", "returned"]


SANITIZED = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("edge_app.align._ert", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)

import numpy as np
from random_models import random_case, random_frame, random_views
from edge_app import models
from edge_app.align import native
from edge_app.align.landmarker import Landmarker
from edge_app.align.model import load_model
from edge_app.geometry import Box
from edge_app.orient.pose import Orientation

assert native.lib is sys.modules[spec.name].lib
sizes = [(1, 1), (7, 33), (8, 32), (18, 500), (25, 257), (128, 2048)]
for seed, (points, trees) in enumerate(sizes * 4):
    cascade, patches, starts = random_case(seed, points, trees, is_wild=seed >= 6)
    for path in native.PATHS:
        aligner = native.NativeAligner(cascade, path)
        aligner.judge(patches, aligner.align(patches, starts))
        rng = np.random.default_rng(seed)
        image = random_frame(rng)
        aligner.fit(image, random_views(rng, image, 9 if points == 7 else 1), starts[0], 2)
        polygon = rng.integers(-50, 250, (seed + 1, 2)).astype(np.int32)
        native.edge_energies(image[..., 0], random_views(rng, image, 1)[0], polygon, path)
landmarker = Landmarker([load_model(models.LANDMARKS)], native.NativeAligner)
image = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
boxes = (0, 0, 0, 0), (50, 50, 0, 9), (-900, -900, 80, 20), (150, 80, 500, 1), (-1e6, 0, 3e6, 9)
for box in boxes:
    assert np.isfinite(landmarker.search(image, Box(*box), Orientation(0.3, 0)).points).all()
print("clean")
"""


def test_the_kernel_is_clean_under_asan_and_ubsan(tmp_path):
    def output(*command, **options):
        result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout.strip()

    source, library, kernel = (
        tmp_path / "_ert.c",
        tmp_path / "_ert.so",
        ROOT / "edge_app/align/kernel",
    )
    output(
        sys.executable,
        "-c",
        f"from edge_app.align.kernel.build import builder; builder.emit_c_code({str(source)!r})",
    )
    flags = [
        "-shared",
        "-fPIC",
        "-O0",
        "-g",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    output(
        "gcc",
        *flags,
        f"-I{kernel}",
        f"-I{sysconfig.get_path('include')}",
        source,
        *kernel.glob("*.c"),
        "-o",
        library,
    )
    runtimes = [
        output("gcc", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python itself never frees everything
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(Path(__file__).parent),
    }
    assert output(sys.executable, "-c", SANITIZED, library, env=environment) == "clean"
