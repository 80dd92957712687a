"""The driver, through real pynq, against the C-simulated kernel."""

import ctypes
import gc
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("pynq", reason="needs pynq, which pins numpy<2; `make -C hls test` runs this")

from edge_app.board._driver import lib

from edge_app.align import reference, reference_patch
from edge_app.align.native import NativeAligner
from edge_app.align.reference import ReferenceAligner
from edge_app.board import registers
from edge_app.board.aligner import FpgaAligner
from edge_app.board.csim import CsimDevice, open_simulation
from edge_app.board.kernel import Kernel
from edge_app.board.layout import WORD_BYTES
from edge_app.board.probes import probe_frame, probe_picture, random_cascade
from edge_app.errors import FishgaugeError


def connect(library, cascade, device=None):
    overlay = open_simulation(library, device)
    return FpgaAligner(cascade, Kernel(overlay, timeout_s=0.02), "fpga"), overlay.device


def are_equal(votes, expected):
    return all(map(np.array_equal, votes, expected))


def is_right(aligner, cascade, fish=2, per_fish=3):
    probe = probe_frame(cascade, fish, per_fish)
    return are_equal(aligner.fit(*probe), NativeAligner(cascade).fit(*probe))


def buffer_address(device, name):
    base = registers.OFFSETS[name]
    return int.from_bytes(
        device.read_registers(base, 4) + device.read_registers(base + 4, 4), "little"
    )


def memory_of(device, name):
    """Of the call that was started last."""
    return device.allocations[buffer_address(device, name)].memory


@pytest.fixture(scope="module")
def kernel(library):
    return Kernel(open_simulation(library), timeout_s=5)


@pytest.fixture
def around_calls(monkeypatch):
    """Has something happen just before and just after each run of the kernel."""

    def arrange(device, before=lambda: None, after=lambda: None):
        execute = device.execute
        monkeypatch.setattr(device, "execute", lambda: (before(), execute(), after()))

    return arrange


@given(*(st.integers(1, most) for most in (32, 3, 40, 40, 14, 8)))
def test_any_model_and_batch_match_the_reference(
    kernel, points, stages, trees, judge_trees, fish, starts
):
    rng = np.random.default_rng(trees)
    cascade = random_cascade(rng, points, stages, trees, (4 - stages, judge_trees))
    probe = probe_frame(cascade, fish, starts)
    votes = kernel.submit(kernel.upload(cascade), *probe)
    assert kernel.finish() and are_equal(votes, ReferenceAligner(cascade).fit(*probe))


def test_every_pixel_of_the_planes_matches_the_reference(library, cases):
    _, (_, patches, _) = next(cases.plane_batches())
    fish = reference_patch.cut(probe_picture(), np.int32([[1, 0, 70], [0, 1, 30]]) << 14)
    for grey in (fish, *(patches[:, 0].view(np.uint8) ^ 128)):
        planes = np.empty(patches.shape[1:], np.int8)
        ctypes.CDLL(library).ert_csim_planes(grey.ctypes, planes.ctypes)
        assert np.array_equal(planes, reference_patch.planes(grey))


def test_a_frame_of_several_models_is_one_call(library, small, around_calls):
    overlay, calls = open_simulation(library), []
    cascades = small, random_cascade(np.random.default_rng(5), points=18, stages=3, trees=4)
    kernel = Kernel(overlay, timeout_s=5)
    aligners = [FpgaAligner(cascade, kernel, "fpga") for cascade in cascades]
    around_calls(overlay.device, lambda: calls.append(None))
    jobs = [(0, 7, 3), (1, 2, 3), (1, 1, 7), (0, 2, 3)]
    probes = [(model, probe_frame(cascades[model], *sizes)) for model, *sizes in jobs]
    waiting = [aligners[model].start(*probe) for model, probe in probes]
    for (model, probe), result in zip(probes, waiting, strict=True):
        assert are_equal(result(), NativeAligner(cascades[model]).fit(*probe))
    assert len(calls) == 1 and not kernel.fault


def test_further_patches_are_cut_while_the_kernel_runs(library, small):
    aligner, device = connect(library, small)
    probe = probe_frame(small, 15, 2)
    result = aligner.start(*probe)
    assert device.is_running
    assert are_equal(result(), NativeAligner(small).fit(*probe)) and not aligner.alarm


def test_two_drivers_and_threads_take_turns(library, small):
    overlay = open_simulation(library)
    first, second = (FpgaAligner(small, Kernel(overlay, timeout_s=5), "fpga") for _ in range(2))
    probe = probe_frame(small, 13, 1)
    result = first.start(*probe)
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(is_right, [second, first] * 2, [small] * 4, range(1, 5)))
    assert are_equal(result(), NativeAligner(small).fit(*probe))
    assert not (first.alarm or second.alarm)


def test_a_sound_kernel_stays_in_service_and_gets_the_model_once(library, small, monkeypatch):
    aligner, device = connect(library, small)
    flushed, flush = set(), device.flush
    monkeypatch.setattr(device, "flush", lambda *call: (flushed.add(call[0]), flush(*call)))
    assert all(is_right(aligner, small, fish) for fish in (3, 1, 2))
    assert (aligner.name, aligner.alarm) == ("fpga", None)
    per_call = ("jobs", "results")
    assert flushed == {device.allocations[buffer_address(device, name)] for name in per_call}


def test_exactly_the_reached_leaves_are_read_and_the_splits_once(library, monkeypatch):
    cascade = random_cascade(np.random.default_rng(2), points=18, stages=3, trees=20)
    aligner, device = connect(library, cascade)
    walks, walk, surplus = [], reference.walk, set()
    monkeypatch.setattr(reference, "walk", lambda *call: walks.append(walk(*call)) or walks[-1])
    for sizes in ((1, 1), (2, 2), (6, 8)):
        probe = probe_frame(cascade, *sizes)
        assert are_equal(aligner.fit(*probe), ReferenceAligner(cascade).fit(*probe))
        reached = [sum(len(set(tree)) for tree in stage.T) for stage in walks[-4:]]
        beats = device.traffic["leaves_low"].beats + device.traffic["leaves_high"].beats
        surplus.add(beats - np.dot(reached, (3, 3, 3, 1)))
        # Half the trees of four stages, and of the two that give the known answers.
        assert device.traffic["thresholds_low"].beats == 4 * 10 + 2 * 16
    assert len(surplus) == 1, "only the known answers' leaves come on top"


@pytest.mark.parametrize(("fish", "most_mb_per_patch"), [(1, 0.8), (8, 0.4)])
def test_bus_traffic_of_m1(library, fish, most_mb_per_patch):
    cascade = random_cascade(np.random.default_rng(3), points=18, stages=10, trees=500)
    aligner, device = connect(library, cascade)
    assert is_right(aligner, cascade, fish, 1) and not aligner.alarm
    moved_mb = sum(port.beats for port in device.traffic.values()) * WORD_BYTES / 1e6
    assert moved_mb / fish <= most_mb_per_patch


@pytest.mark.parametrize("lost", ["flush", "invalidate"])
def test_the_self_test_notices_a_missing_sync(library, small, lost, caplog):
    device = CsimDevice()
    setattr(device, lost, lambda *_: None)
    aligner, _ = connect(library, small, device)
    assert aligner.name.startswith("native") and "dropped for the CPU" in aligner.alarm
    assert is_right(aligner, small)
    assert [record.message for record in caplog.records] == [aligner.alarm]


@pytest.mark.parametrize("lost", ["flush", "invalidate"])
def test_a_sync_that_fails_later_gives_no_stale_answer(library, small, lost):
    aligner, device = connect(library, small)
    image, views, *rest = probe_frame(small, 2, 2)
    setattr(device, lost, lambda *_: None)
    probe = 255 - image, views, *rest
    assert are_equal(aligner.fit(*probe), NativeAligner(small).fit(*probe))
    assert re.search("checksum is wrong|NOT_WRITTEN", aligner.alarm)


def test_a_hung_kernel_is_dropped_and_its_buffers_are_never_freed(library, small):
    aligner, device = connect(library, small)
    device.bus_fault = "stuck"
    assert is_right(aligner, small, fish=26)
    assert "did not finish within 0.02 s" in aligner.alarm

    # It wakes up after all: nothing reads what it writes, and nothing is handed to it again.
    device.bus_fault = None
    device.execute()
    late, count = memory_of(device, "results").copy(), len(device.allocations)
    assert is_right(aligner, small, fish=1)
    assert np.array_equal(memory_of(device, "results"), late)
    del aligner
    gc.collect()
    assert len(device.allocations) == count


def test_a_sound_kernel_gives_its_buffers_back(library, small):
    aligner, device = connect(library, small)
    del aligner
    gc.collect()
    assert not device.allocations


@pytest.mark.parametrize("buffer", registers.BUFFERS)
def test_a_port_that_goes_bad_gives_no_wrong_answer(library, small, buffer, around_calls):
    aligner, device = connect(library, small)

    def spoil():
        memory_of(device, buffer)[:] ^= 2

    around_calls(device, spoil, spoil)
    assert is_right(aligner, small, fish=1, per_fish=7)
    assert re.search("checksum is wrong|status BAD_|spoilt", aligner.alarm)


@pytest.mark.parametrize(
    ("buffer", "spoilt"),
    [
        *((name, -15) for name in registers.MODEL_BUFFERS if not name.startswith("leaves")),
        # In each leaf of the last tree.
        *((name, slice(-16 * WORD_BYTES, None, WORD_BYTES)) for name in registers.BUFFERS[4:6]),
        # In the first start, and in the first patch.
        ("jobs", 625),
        ("jobs", 9000),
    ],
)
def test_one_wrong_bit_in_what_a_call_reads_is_noticed(
    library, small, buffer, spoilt, around_calls
):
    aligner, device = connect(library, small)

    def spoil():
        memory_of(device, buffer)[spoilt] ^= 1

    around_calls(device, spoil)
    assert is_right(aligner, small, fish=1, per_fish=1)
    assert re.search("checksum is wrong|BAD_LEAF", aligner.alarm)


def test_a_sound_leaf_from_the_wrong_address_is_noticed(library, small):
    aligner, device = connect(library, small)
    last_two_trees = memory_of(device, "leaves_low")[-32 * WORD_BYTES :].reshape(2, -1)
    last_two_trees[1] = last_two_trees[0]
    assert is_right(aligner, small) and "BAD_LEAF" in aligner.alarm


def test_one_wrong_bit_in_the_results_is_noticed(library, small, around_calls):
    aligner, device = connect(library, small)

    def spoil():
        memory_of(device, "results")[WORD_BYTES] ^= 1

    around_calls(device, after=spoil)
    assert is_right(aligner, small) and "spoilt on their way back" in aligner.alarm


@pytest.mark.parametrize("lane", [0, 9, 47])
def test_a_lane_that_goes_bad_gives_no_wrong_answer(library, small, lane, around_calls):
    """It errs before the kernel sums its results, so only the known answers can tell."""
    aligner, device = connect(library, small)
    ours, known = len(small.mean) + 1, 32 + 1

    def spoil():
        numbers = memory_of(device, "results").view("<u4")
        numbers[[4 + lane * ours, 4 + 48 * ours + lane * known]] += 1
        numbers[2:3] += 2

    around_calls(device, after=spoil)
    assert is_right(aligner, small, fish=6, per_fish=8)
    assert "got a known answer wrong" in aligner.alarm


def test_an_error_status_is_named(library, small, around_calls):
    aligner, device = connect(library, small)
    around_calls(device, lambda: device.write_registers(registers.OFFSETS["rounds"], bytes(4)))
    assert is_right(aligner, small)
    assert "status BAD_ROUNDS" in aligner.alarm


def test_a_kernel_that_is_already_running_is_not_started(library, small):
    device = CsimDevice()
    device.write_registers(lib.FPGA_CONTROL, lib.FPGA_CONTROL_START.to_bytes(4, "little"))
    aligner, _ = connect(library, small, device)
    assert "busy" in aligner.alarm


def test_a_pause_of_the_process_is_not_a_hang(library, small, monkeypatch):
    aligner, device = connect(library, small)
    read = device.read_registers
    monkeypatch.setattr(device, "read_registers", lambda *call: (read(*call), time.sleep(0.05))[0])
    assert is_right(aligner, small) and not aligner.alarm


def test_bad_arrays_never_reach_the_kernel(library, small):
    aligner, _ = connect(library, small)
    image, views, starts, kept = probe_frame(small, 2, 1)
    for bad in (
        (image[..., :2], views, starts, kept),
        (image, views * 1.0, starts, kept),
        (image, views, starts[:, 1:], kept),
        (image, views, starts, 2),
    ):
        with pytest.raises(ValueError, match=r"must be|cannot keep"):
            aligner.fit(*bad)
    assert aligner.fit(image, views[:0], starts, kept).shapes.shape == (0, 2, 11, 2)
    assert is_right(aligner, small, per_fish=9), "more starts than lanes are left to the CPU"
    assert not aligner.alarm


@pytest.mark.parametrize(("points", "trees"), [(33, 1), (1, 1025)])
def test_a_model_beyond_the_maxima_is_refused(kernel, points, trees):
    cascade = random_cascade(np.random.default_rng(4), points, 1, trees)
    with pytest.raises(FishgaugeError, match=r"at most (32 points.*33|1024 trees.*1025)"):
        kernel.upload(cascade)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rounds"', '"fish"', "register 0x7c is fish, not rounds"),
        ('"pools_2"', '"reserved"', "register 0x5c is reserved, not pools"),
        ('VALUE="124"', 'VALUE="132"', "register 0x7c is missing, not rounds"),
        ("hls:ert_kernel", "hls:other", "has no ert_kernel"),
        ("</EDKSYSTEM>", "", r"ert_csim\.hwh: damaged"),
        ('MEMRANGE INSTANCE="ert"', 'MEMRANGE INSTANCE="lost"', "pynq cannot load it"),
    ],
)
def test_a_wrong_hwh_is_refused(library, tmp_path, old, new, message):
    copy = tmp_path / library.name
    shutil.copy(library, copy)
    copy.with_suffix(".hwh").write_text(library.with_suffix(".hwh").read_text().replace(old, new))
    with pytest.raises(FishgaugeError, match=message):
        Kernel(open_simulation(copy), timeout_s=1)
