"""The C-simulated kernel for a program under qemu, which shares one file with it as its memory.

    python a53_fabric.py FILE COMMAND...    serves FILE for as long as COMMAND runs

The program drives the kernel by the board's own native code. The simulation runs outside qemu, so
none of its instructions is counted.
"""

import ctypes
import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from edge_app.board._driver import ffi, lib

from edge_app.board import registers
from edge_app.board.driver import Buffer, Driver
from edge_app.board.layout import WORD_BYTES

_MEMORY_WORDS, _PAGE_WORDS = 1 << 22, 256
_POLL_S, _TIMEOUT_S = 0.005, 600


def open_driver(path: Path) -> Driver:
    """The file's first page holds the registers. No buffer is ever given back."""
    memory, bus = np.memmap(path, np.uint8).reshape(-1, WORD_BYTES), ffi.new("fpga_bus *")
    if not lib.fpga_map_bus(bus, ffi.from_buffer(memory)):
        raise SystemExit("this needs the board's processor; run it with `make -C cross budget`")
    pages = itertools.count(1)

    def allocate(words: int) -> Buffer:
        first = _PAGE_WORDS * min(itertools.islice(pages, -(-words // _PAGE_WORDS)))
        return Buffer(memory[first : first + words], first * WORD_BYTES)

    return Driver(bus, allocate, _TIMEOUT_S)


def serve(path: Path, command: list[str]) -> int:
    from edge_app.board.csim import Traffic  # pynq is only on this side
    from edge_app.pipeline.stages import CSIM_LIBRARY

    run = ctypes.CDLL(str(CSIM_LIBRARY)).ert_csim_run
    run.restype = ctypes.c_char_p
    memory = np.memmap(path, np.uint32, "w+", shape=_MEMORY_WORDS * WORD_BYTES // 4)
    control, low_words = (
        lib.FPGA_CONTROL // 4,
        [registers.OFFSETS[n] // 4 for n in registers.BUFFERS],
    )
    memory[control] = lib.FPGA_CONTROL_IDLE
    with subprocess.Popen(command) as program:
        while program.poll() is None:
            if memory[control] != lib.FPGA_CONTROL_START:
                time.sleep(_POLL_S)
                continue
            addresses = memory[low_words].astype(np.uint64)
            arguments = (
                addresses + np.uint64(memory.ctypes.data),
                _MEMORY_WORDS - addresses // WORD_BYTES,
                np.zeros((len(addresses), len(Traffic._fields)), np.uint64),
            )
            rounds = int(memory[registers.OFFSETS["rounds"] // 4])
            if fault := run(*(argument.ctypes for argument in arguments), rounds):
                program.kill()
                raise SystemExit(f"the kernel would hang: {fault.decode()}")
            memory[control] = lib.FPGA_CONTROL_DONE | lib.FPGA_CONTROL_IDLE
    return program.returncode


if __name__ == "__main__":
    sys.exit(serve(Path(sys.argv[1]), sys.argv[2:]))
