"""Loads models for the ERT kernel in hls/, and hands each frame's fish to the driver in native/."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_app.align import _ert, native
from edge_app.align.cascade import Cascade, Votes
from edge_app.arrays import Array, Image
from edge_app.board import layout, registers
from edge_app.board._driver import ffi, lib
from edge_app.board.layout import MAXIMA
from edge_app.board.probes import probe_round
from edge_app.errors import FishgaugeError

_LIST_WORDS = lib.FPGA_MAX_ROUNDS * lib.FPGA_ROUND_WORDS
_PROBE_WORD = _LIST_WORDS + lib.FPGA_CALL_FISH * (lib.FPGA_START_WORDS + lib.FPGA_GREY_WORDS)
_FAULTS = {
    lib.FPGA_BUSY: "the kernel is busy with a call that is not ours",
    lib.FPGA_LATE: "the kernel did not finish within {timeout_s:g} s",
    lib.FPGA_MISREAD: "the kernel's checksum is wrong: it read other data than was sent, or its "
    "bitstream was built for another version of fishgauge",
    lib.FPGA_SPOILT: "the kernel's results were spoilt on their way back",
    lib.FPGA_WRONG: "the kernel got a known answer wrong",
}

_turn = threading.RLock()
"""Several threads, and several drivers, may take turns on the one kernel."""
_unfinished: dict["Driver", list[Votes]] = {}
"""The driver whose turn it is, with the arrays that its calls are yet to fill."""
_abandoned: list["Driver"] = []
"""A faulty kernel may still write to their buffers. Freed, those would go to someone else."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory that both the processor and the kernel reach."""

    words: Array
    address: int


class Driver:
    """It gives out no answer that is unchecked. After a fault it refuses all further work."""

    def __init__(self, bus: Any, allocate: Callable[[int], Buffer], timeout_s: float) -> None:
        """`bus` points to an `fpga_bus`, and `allocate` takes a number of words."""
        self.fault: str | None = None
        self._bus, self._allocate, self._timeout_s = bus, allocate, timeout_s
        self._state = ffi.new("fpga_driver *", {"bus": bus[0], "timeout_s": timeout_s})
        self._state.address_offsets = [registers.OFFSETS[name] for name in registers.BUFFERS]
        self._state.rounds_offset = registers.OFFSETS["rounds"]
        self._state.path = native.PATHS[native.FASTEST]
        # The cast is for its enum, of which each cffi module has a copy.
        cut = _ert.ffi.addressof(_ert.lib, "ert_cut")
        self._state.cut = ffi.cast(ffi.typeof(self._state.cut), cut)
        self._state.vote = _ert.ffi.addressof(_ert.lib, "ert_vote")

        cascade, grey, shapes = probe_round(MAXIMA["points"], MAXIMA["fish"], MAXIMA["per_fish"])
        cpu, patches = native.NativeAligner(cascade), np.array([native.planes(grey)] * len(shapes))
        moved = cpu.align(patches, shapes)
        self._known = layout.result_words(moved, cpu.judge(patches, moved))
        inputs = layout.input_words(grey, shapes)
        jobs = np.pad(inputs, [(_PROBE_WORD, 0), (0, 0)])
        results = np.zeros((1 + lib.FPGA_MAX_ROUNDS * len(self._known), layout.WORD_BYTES), "u1")
        self._calls = [(self._send(jobs), self._send(results)) for _ in self._state.calls]
        for call, buffers in zip(self._state.calls, self._calls, strict=True):
            call.jobs, call.results = (_pointer(each.words) for each in buffers)
        self._models: dict[str, Buffer] = {}
        probe = self.upload(cascade)
        probe.round.fish, probe.round.per_fish = shapes.shape[:2]
        probe.round.patches, probe.round.first_input_word = 1, _PROBE_WORD
        probe.checksum = (probe.checksum + layout.checksum(inputs)) % (1 << 32)
        self._state.probe, self._state.probe_results = probe[0], _pointer(self._known)

    def upload(self, cascade: Cascade) -> Any:
        """Returns the `fpga_model` by which to name it."""
        for name, size in layout.model_sizes(cascade).items():
            if size > MAXIMA[name]:
                raise FishgaugeError(
                    f"the FPGA kernel takes at most {MAXIMA[name]} {name.replace('_', ' ')}, and "
                    f'the landmark model has {size}; use aligner = "native"'
                )
        with _turn:
            self.finish()
            held = {name: np.asarray(buffer.words) for name, buffer in self._models.items()}
            contents, placed = layout.add_model(held, cascade)
            self._models = {name: self._send(contents[name]) for name in registers.MODEL_BUFFERS}
            for call, buffers in zip(self._state.calls, self._calls, strict=True):
                call.addresses = [each.address for each in (*self._models.values(), *buffers)]
        return ffi.new("fpga_model *", (placed.fields, placed.checksum))

    def submit(self, model: Any, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        """As `Aligner.fit`, but the votes count only once `finish` has returned True."""
        fish, count, points = len(views), len(starts), model.round.points
        native.check_starts(starts, kept, (points, 2))
        if count > MAXIMA["per_fish"]:
            raise ValueError(f"the kernel takes at most {MAXIMA['per_fish']} starts, not {count}")
        frame, _pixels = native.frame_struct(image)
        shapes = np.empty((fish, count + 1, points, 2), np.int16)
        votes = Votes(shapes, np.empty((fish, count + 2), np.int64))
        arguments = (
            native.views_pointer(views),
            fish,
            ffi.from_buffer("int16_t[]", np.ascontiguousarray(starts)),
            count,
            kept,
            ffi.from_buffer("int16_t[]", votes.shapes),
            ffi.from_buffer("int64_t[]", votes.verdicts),
        )
        with _turn:
            for other in _unfinished.keys() - {self}:
                other.finish()
            if not self.fault:
                _unfinished.setdefault(self, []).append(votes)
                self._heed(lib.fpga_submit(self._state, model, frame, *arguments))
        return votes

    def finish(self) -> bool:
        """Whether everything that was submitted has run, and passed its checks."""
        with _turn:
            if self in _unfinished:
                self._heed(lib.fpga_finish(self._state))
                _unfinished.pop(self, None)
            return not self.fault

    def condemn(self, fault: str) -> None:
        """Take the kernel out of service."""
        self.fault = fault
        _unfinished.pop(self, None)
        _abandoned.append(self)

    def _heed(self, status: int) -> None:
        if status != lib.FPGA_DONE:
            name = ffi.string(ffi.cast("fpga_status", status)).removeprefix("FPGA_")
            fault = _FAULTS.get(status, f"the kernel ended with status {name}")
            self.condemn(fault.format(timeout_s=self._timeout_s))

    def _send(self, words: Array) -> Buffer:
        buffer = self._allocate(len(words))
        buffer.words[:] = words
        self._bus.flush(_pointer(buffer.words), words.nbytes)
        return buffer


def _pointer(words: Array) -> Any:
    """The caller must keep `words`."""
    return ffi.cast("uint32_t *", words.ctypes.data)
