"""Books an emulated Cortex-A53's instructions to threads and stages.

Work that an accelerator can take is done both ways and booked apart, so that one run gives the load
with and without it.
"""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from edge_app.align.cascade import Cascade, Votes
from edge_app.align.native import NativeAligner
from edge_app.arrays import Array, Image
from edge_app.board import dpu
from edge_app.board.aligner import FpgaAligner
from edge_app.board.driver import Driver
from edge_app.detect.litert import LiteRtNetwork
from edge_app.detect.tensors import INPUT_SCALE
from edge_app.pipeline.stopwatch import Stopwatch

NEON, KERNEL, DPU, REST = "fits on NEON", "fits on the kernel", "feeding the DPU", "the rest"
NETWORK = " network"
UNBOOKED = "the bench's own"

Booked = Counter[tuple[int, str]]
"""Instructions by thread and stage."""


class Ledger(Stopwatch):
    """A stage inside another is not part of it."""

    def __init__(self, count_file: Path) -> None:
        super().__init__()
        self._counts = np.memmap(count_file, np.uint64, "r")
        self._each = self._counts.data
        self._stacks = defaultdict[int, list[str]](lambda: [REST])
        self._booked, self._last = Booked(), Counter[int]()

    @contextlib.contextmanager
    def __call__(self, stage: str, calls: int = 1) -> Iterator[None]:
        thread = threading.get_native_id() % len(self._each)
        self._book(thread)
        self._stacks[thread].append(stage)
        self.calls[stage] += calls
        yield
        self._book(thread)
        self._stacks[thread].pop()

    def take(self) -> Booked:
        """All since the last time. No other thread may be at work."""
        with self(UNBOOKED):
            for thread in np.flatnonzero(self._counts).tolist():
                self._book(thread)
        booked, self._booked = self._booked, Booked()
        return Booked({key: count for key, count in booked.items() if key[1] != UNBOOKED})

    def _book(self, thread: int) -> None:
        now = self._each[thread]
        self._booked[thread, self._stacks[thread][-1]] += now - self._last[thread]
        self._last[thread] = now


class BothAligners(NativeAligner):
    def __init__(self, cascade: Cascade, driver: Driver, ledger: Ledger) -> None:
        super().__init__(cascade)
        self._fpga, self._ledger = FpgaAligner(cascade, driver, "csim"), ledger

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        return self.start(image, views, starts, kept)()

    def start(self, image: Image, views: Array, starts: Array, kept: int) -> Callable[[], Votes]:
        with self._ledger(NEON, len(views)):
            expected = super().fit(image, views, starts, kept)
        with self._ledger(KERNEL, len(views)):
            finish = self._fpga.start(image, views, starts, kept)

        def result() -> Votes:
            with self._ledger(KERNEL, 0):
                votes = finish()
            with self._ledger(UNBOOKED):
                if self._fpga.alarm or not all(map(np.array_equal, votes, expected)):
                    raise SystemExit(self._fpga.alarm or "the kernel and NEON disagree")
            return votes

        return result


class BothNetworks(LiteRtNetwork):
    """For the DPU, only fishgauge's part is counted. VART itself cannot run here."""

    def __init__(self, ledger: Ledger, path: Path, role: str, outputs: dpu.Limits, _: int) -> None:
        super().__init__(path, role, outputs, threads=1)  # spinning workers would be counted
        self._ledger, self._role, self._limits = ledger, role, list(outputs.values())
        self._table = dpu.input_table(INPUT_SCALE)

    def run(self, *tensors: Array) -> list[Array]:
        with self._ledger(self._role + NETWORK):
            outputs = super().run(*tensors)
        with self._ledger(DPU):
            for tensor in tensors:
                dpu.rescaled(tensor, self._table)
            for output, limits in zip(outputs, self._limits, strict=True):
                (np.zeros(output.shape, np.int8) * np.float32(1)).clip(*limits)
        return outputs
