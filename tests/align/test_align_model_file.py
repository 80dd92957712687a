import contextlib
import struct
import zlib
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app import models
from edge_app.align.cascade import PATCH_SHAPE
from edge_app.align.model import load_model, save_model
from edge_app.align.native import NativeAligner
from edge_app.align.reference import ReferenceAligner
from edge_app.errors import FishgaugeError

# Written once, by the first release. It must open, and give the same shape, in every later one.
FORMAT_1 = Path(__file__).with_name("format-1.ert")
PATCHES = (
    (np.arange(np.prod(PATCH_SHAPE)) * 7919 % 251 - 125).astype(np.int8).reshape(1, *PATCH_SHAPE)
)


def sealed(body, version=1):
    return struct.pack("<8sII", b"FGAUGERT", version, zlib.crc32(body)) + body


def test_a_format_1_file_still_gives_its_result():
    model = load_model(FORMAT_1)
    aligner, start = NativeAligner(model.cascade), model.cascade.mean[None, None]
    assert model.scheme.points == ("head", "back", "tail")
    assert aligner.align(PATCHES, start).ravel().tolist() == [905, 3105, 5015, 1989, 10306, 3143]
    assert aligner.judge(PATCHES, start).item() == -4


def test_the_shipped_model_is_sm_within_2_mb_and_saves_as_it_loads(tmp_path):
    model = load_model(models.LANDMARKS)
    regressor = model.cascade.regressor
    assert (regressor.stages, regressor.trees, len(model.scheme.points)) == (10, 192, 18)
    assert models.LANDMARKS.stat().st_size <= 2_000_000
    save_model(model, tmp_path / "copy.ert")
    assert (tmp_path / "copy.ert").read_bytes() == models.LANDMARKS.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "not a fishgauge landmark model"),
        (lambda data: models.DETECTOR.read_bytes(), "not a fishgauge landmark model"),
        (lambda data: data[:-1], "checksum"),
        (lambda data: data[:99] + bytes([data[99] ^ 1]) + data[100:], "checksum"),
        (lambda data: sealed(data[16:], version=2), "format 2"),
        (lambda data: sealed(b"\x91" * 100_000), "invalid"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, spoil, cause):
    (tmp_path / "bad.ert").write_bytes(spoil(FORMAT_1.read_bytes()))
    with pytest.raises(FishgaugeError, match=cause):
        load_model(tmp_path / "bad.ert")


def filled(array, value):
    array["data"] = np.full(array["shape"], value, array["dtype"]).tobytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: filled(model["regressor"]["anchors"], 3), "does not exist"),
        (lambda model: filled(model["judge"]["anchors"], 200), "does not exist"),
        (lambda model: filled(model["regressor"]["planes"], 3), "plane"),
        (lambda model: filled(model["regressor"]["offsets"], -32768), "too far"),
        (lambda model: filled(model["regressor"]["thresholds"], 127), "threshold"),
        (lambda model: filled(model["mean"], 32767), "too far"),
        (lambda model: filled(model["mean"], 5), "face left"),
        (lambda model: model["regressor"]["leaves"].update(shape=[2**31, 2**31, 16, 6]), "invalid"),
        (lambda model: model["regressor"]["scales"].update(shape=[0], data=b""), "scales"),
        (lambda model: model["regressor"]["firsts"].update(dtype="O"), "invalid"),
        (lambda model: model["regressor"].pop("leaves"), "leaves"),
        (lambda model: model.update(judge=model["regressor"]), "judge"),
        (lambda model: model["scheme"].update(points=["head", "tail"]), "number of points"),
        (lambda model: model["error_model"].update(intercept=float("nan")), "out of range"),
    ],
)
def test_a_well_sealed_file_with_wrong_contents_is_refused(tmp_path, spoil, cause):
    model = msgspec.msgpack.decode(FORMAT_1.read_bytes()[16:])
    spoil(model)
    (tmp_path / "bad.ert").write_bytes(sealed(msgspec.msgpack.encode(model)))
    with pytest.raises(FishgaugeError, match=cause):
        load_model(tmp_path / "bad.ert")


@given(st.lists(st.tuples(st.floats(0, 0.9999), st.integers(0, 255)), min_size=1, max_size=3))
def test_whatever_loads_is_safe_to_run(tmp_path_factory, changes):
    body = bytearray(FORMAT_1.read_bytes()[16:])
    for place, value in changes:
        body[int(place * len(body))] = value
    path = tmp_path_factory.mktemp("model") / "changed.ert"
    path.write_bytes(sealed(bytes(body)))
    with contextlib.suppress(FishgaugeError):
        cascade = load_model(path).cascade
        start = cascade.mean[None, None]
        expected = ReferenceAligner(cascade).align(PATCHES, start)
        np.testing.assert_array_equal(NativeAligner(cascade).align(PATCHES, start), expected)
