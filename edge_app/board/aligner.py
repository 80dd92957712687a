"""Fitting on the FPGA, with the CPU to test it and to take over."""

import logging
import weakref
from collections.abc import Callable

import numpy as np

from edge_app.align.cascade import Cascade, Votes
from edge_app.align.native import NativeAligner
from edge_app.arrays import Array, Image
from edge_app.board.driver import Driver
from edge_app.board.layout import MAXIMA
from edge_app.board.probes import probe_frame

_log = logging.getLogger(__name__)
_logged = weakref.WeakSet[Driver]()


class FpgaAligner:
    """Uploads the model and runs the self-test.

    The kernel makes the planes itself, so `align` and `judge`, which are given them, are the CPU's.
    """

    def __init__(self, cascade: Cascade, kernel: Driver, name: str) -> None:
        self._cpu, self._kernel, self._name = NativeAligner(cascade), kernel, name
        self.align, self.judge = self._cpu.align, self._cpu.judge
        self._model = kernel.upload(cascade)
        # The known answers of each call try every lane, so this is for the model's own sizes.
        probe = probe_frame(cascade, fish=2, per_fish=2)
        if not all(map(np.array_equal, self.fit(*probe), self._cpu.fit(*probe))):
            kernel.condemn("the kernel disagreed with the CPU in the self-test")
            self._log_once()

    @property
    def name(self) -> str:
        return self._cpu.name if self._kernel.fault else self._name

    @property
    def alarm(self) -> str | None:
        fault = self._kernel.fault
        return fault and f"the {self._name} aligner was dropped for the CPU: {fault}"

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        return self.start(image, views, starts, kept)()

    def start(self, image: Image, views: Array, starts: Array, kept: int) -> Callable[[], Votes]:
        if len(starts) > MAXIMA["per_fish"]:
            return self._cpu.start(image, views, starts, kept)
        votes = self._kernel.submit(self._model, image, views, starts, kept)

        def result() -> Votes:
            if self._kernel.finish():
                return votes
            self._log_once()
            return self._cpu.fit(image, views, starts, kept)

        return result

    def _log_once(self) -> None:
        if self._kernel not in _logged:
            _logged.add(self._kernel)
            _log.error("%s", self.alarm)
