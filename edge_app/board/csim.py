"""A pynq device whose fabric is the C-simulated kernel, so that the driver runs without a board.

Its overlay is the shared library that `make -C hls library` builds, with a .hwh beside it.
"""

import ctypes
import struct
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pynq
from pynq.buffer import PynqBuffer
from pynqmetadata.frontends import Metadata
from pynqmetadata.views.runtime import RuntimeMetadataParser

from edge_app.arrays import Array
from edge_app.board import registers
from edge_app.board._driver import lib
from edge_app.board.fabric import loading, require_files
from edge_app.board.layout import WORD_BYTES, rounds_in

_PAGE_BYTES = 4096
_FIRST_ADDRESS = 0x8_7000_0000  # in the upper DDR, so that both halves of an address count
_STALE_BYTE = 0xA5


class Traffic(NamedTuple):
    requests: int
    bursts: int
    beats: int
    singles: int
    """Requests for a single word."""


@dataclass(eq=False)
class _Allocation:
    """A cache that never writes back and never refills unless told to: the worst there can be."""

    cached: Array
    memory: Array


class CsimDevice(pynq.Device):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("csim")
        self.capabilities = {"REGISTER_RW": True}
        self.allocations: weakref.WeakValueDictionary[int, _Allocation] = (
            weakref.WeakValueDictionary()
        )
        self.traffic: dict[str, Traffic] = {}
        """Per buffer, in the last call."""
        self.rounds: list[dict[str, int]] = []
        """Those of the last call."""
        self.bus_fault: str | None = None
        """Why the kernel hangs, if it does."""
        self._next_address = _FIRST_ADDRESS
        self._words: dict[int, int] = {}
        self._polls_left: int | None = None

    @property
    def is_running(self) -> bool:
        return self._polls_left is not None

    def get_bitfile_metadata(self, bitfile_name: str) -> Any:
        parser = RuntimeMetadataParser(Metadata(input=str(Path(bitfile_name).with_suffix(".hwh"))))
        parser.clock_dict = {}  # there are no clocks to set
        return parser

    def download(self, bitstream: Any, parser: Any = None) -> None:
        self._run = ctypes.CDLL(bitstream.bitfile_name).ert_csim_run
        self._run.restype = ctypes.c_char_p
        self.post_download(bitstream, parser)

    def allocate(self, shape: tuple[int, ...], dtype: Any, **_: Any) -> Any:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        allocation = _Allocation(np.zeros(size, np.uint8), np.full(size, _STALE_BYTE, np.uint8))
        address = self._next_address
        self._next_address += size + -size % _PAGE_BYTES
        self.allocations[address] = allocation
        return PynqBuffer(
            shape, dtype, allocation.cached, device=self, device_address=address, bo=allocation
        )

    def flush(self, allocation: _Allocation, offset: int, _: int, size: int) -> None:
        allocation.memory[offset : offset + size] = allocation.cached[offset : offset + size]

    def invalidate(self, allocation: _Allocation, offset: int, _: int, size: int) -> None:
        allocation.cached[offset : offset + size] = allocation.memory[offset : offset + size]

    def write_registers(self, address: int, data: bytes) -> None:
        offset, (value,) = address % _PAGE_BYTES, struct.unpack("<I", data)
        if offset != lib.FPGA_CONTROL:
            self._words[offset] = value
        elif value & lib.FPGA_CONTROL_START and self._polls_left is None:
            self._polls_left = 1  # so that a driver that does not wait finds no results

    def read_registers(self, address: int, length: int) -> bytes:
        offset = address % _PAGE_BYTES
        value = self._poll() if offset == lib.FPGA_CONTROL else self._words.get(offset, 0)
        return value.to_bytes(length, "little")

    def execute(self) -> None:
        """Run the kernel on what the registers and the memory hold now."""
        words, memories = self._words, []
        for name in registers.BUFFERS:
            offset = registers.OFFSETS[name]
            allocation = self.allocations.get(words.get(offset, 0) | words.get(offset + 4, 0) << 32)
            if allocation is None:
                self.bus_fault = f"{name} is not the address of a buffer"
                return
            memories.append(allocation.memory)
        traffic = np.zeros((len(memories), len(Traffic._fields)), np.uint64)
        arguments = (
            np.array([memory.ctypes.data for memory in memories], np.uintp),
            np.array([len(memory) // WORD_BYTES for memory in memories], np.uint64),
            traffic,
        )
        rounds = words[registers.OFFSETS["rounds"]]
        fault = self._run(*(each.ctypes for each in arguments), rounds)
        self.rounds = rounds_in(memories[registers.BUFFERS.index("jobs")], rounds)
        self.bus_fault = fault and fault.decode()
        rows = map(Traffic._make, traffic.tolist())
        self.traffic = dict(zip(registers.BUFFERS, rows, strict=True))

    def _poll(self) -> int:
        if self._polls_left is None:
            return int(lib.FPGA_CONTROL_IDLE)
        if self._polls_left:
            self._polls_left -= 1
            return 0
        if not self.bus_fault:
            self.execute()
        if self.bus_fault:
            return 0
        self._polls_left = None
        return int(lib.FPGA_CONTROL_DONE | lib.FPGA_CONTROL_IDLE)


def open_simulation(library: Path, device: CsimDevice | None = None) -> Any:
    """A real `pynq.Overlay` on a device of its own."""
    require_files(library, ".hwh")
    with loading(library):
        return pynq.Overlay(str(library.absolute()), device=device or CsimDevice())
