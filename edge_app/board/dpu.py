"""The networks on a DPUCZDX8G, through pynq-dpu's `DpuOverlay` and its VART runner."""

import functools
import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_app.arrays import Array
from edge_app.board import fabric
from edge_app.board.dpu_emulation import EmulatedOverlay
from edge_app.board.probes import probe_inputs
from edge_app.config.detector import DetectorSettings
from edge_app.detect.litert import LiteRtNetwork, Network
from edge_app.detect.tensors import INPUT_SCALE, SIZE_STEP_PX
from edge_app.errors import FishgaugeError

MAX_DISAGREEMENT = 0.5
"""The DPU rounds more coarsely than LiteRT, so the two never agree exactly."""
EMULATED_SUFFIX = ".npz"

Limits = Mapping[str, tuple[float, float]]
"""A network's outputs by name, each with its range."""
Opener = Callable[[Path, str, Limits, int], Network]
"""Takes a model, its role, its outputs and a number of threads."""

_MIN_SPREAD = 0.1
_FISH_SHARE = 0.05
_MIN_EFFECT = 0.5
_BYTE_VALUES = np.arange(256, dtype=np.uint8).view(np.int8)
_log = logging.getLogger(__name__)


def opener(settings: DetectorSettings) -> Opener:
    """What puts each network on the back end that the settings choose."""
    return functools.partial(_open, settings) if settings.backend == "dpu" else LiteRtNetwork


def _open(
    settings: DetectorSettings, model: Path, role: str, outputs: Limits, threads: int
) -> Network:
    on_cpu, is_detector = LiteRtNetwork(model, role, outputs, threads), role == "detector"
    fabric.require_files(settings.xmodel)
    xmodel = settings.xmodel if is_detector else settings.xmodel.with_stem(role)
    if not xmodel.exists():
        _log.warning("%s is missing, so the %s runs on the CPU", xmodel, role)
        return on_cpu
    if xmodel.suffix == EMULATED_SUFFIX:
        overlay = EmulatedOverlay()
    else:
        overlay = fabric.open_overlay(settings.overlay, has_dpu=True)
    network = DpuNetwork(overlay, xmodel, role, outputs, on_cpu)
    if is_detector and settings.input_px not in (None, max(network.input_size_px)):
        raise FishgaugeError(
            f"{xmodel}: compiled for input_px = {max(network.input_size_px)}, not "
            f"{settings.input_px}; compile it again, or leave `input_px` out"
        )
    return network


class DpuNetwork:
    """Runs the self-test against `on_cpu`, the same network, which takes over if the DPU fails."""

    is_resizable = False

    def __init__(
        self, overlay: Any, xmodel: Path, role: str, outputs: Limits, on_cpu: Network
    ) -> None:
        self.alarm: str | None = None
        self._role, self._limits, self._on_cpu = role, list(outputs.values()), on_cpu
        self._name = "dpu-emulated" if isinstance(overlay, EmulatedOverlay) else "dpu"
        _load_model(overlay, xmodel)
        # A runner only points into its graph, which the overlay lets go at its next model.
        self._graph, self._runner = overlay.graph, overlay.runner
        sources, results = self._runner.get_input_tensors(), self._runner.get_output_tensors()
        self.input_size_px, self.sees_motion = on_cpu.input_size_px, on_cpu.sees_motion
        sides = max(_shapes(sources))[2:0:-1]
        if role == "detector" and len(sides) == 2 and not np.mod(sides, SIZE_STEP_PX).any():
            self.input_size_px = sides[0], sides[1]
        probes = probe_inputs(role, self.input_size_px, self.sees_motion)
        expected = [on_cpu.run(*probe) for probe in probes]
        found = _shapes(sources), _shapes(results)
        wanted = [[(1, *each.shape) for each in ends[0]] for ends in (probes, expected)]
        if list(map(sorted, found)) != list(map(sorted, wanted)):
            raise FishgaugeError(
                f"{xmodel}: not compiled from this {role}: it maps {found[0]} to {found[1]}, "
                f"not {wanted[0]} to {wanted[1]}"
            )
        self._input_order = [wanted[0].index(shape) for shape in found[0]]
        self._input_tables = [input_table(_step(source)) for source in sources]
        self._outputs = [np.empty(shape, np.int8) for shape in found[1]]
        self._steps = [np.float32(_step(result)) for result in results]
        self._test(probes, expected)

    @property
    def name(self) -> str:
        return self._on_cpu.name if self.alarm else self._name

    def run(self, *tensors: Array) -> list[Array]:
        outputs = self._execute(tensors)
        return self._arranged(outputs, self._order) if outputs else self._on_cpu.run(*tensors)

    def _test(self, probes: list[list[Array]], expected: list[list[Array]]) -> None:
        """The compiler renames and reorders the outputs, so this also finds which is which."""
        answers = [self._execute(probe) for probe in probes]
        if self.alarm:
            return

        def error(order: Sequence[int]) -> float:
            if [answers[0][at].shape for at in order] != [each.shape for each in expected[0]]:
                return np.inf
            arranged = [self._arranged(answer, order) for answer in answers]
            if not self.sees_motion:
                return disagreement(arranged, expected)
            return max(disagreement(arranged, expected), _motion_error(arranged, expected))

        self._order = min(itertools.permutations(range(len(self._limits))), key=error)
        if (worst := error(self._order)) > MAX_DISAGREEMENT:
            self._drop(f"it disagreed with the CPU in the self-test, by {worst:.0%}")

    def _execute(self, tensors: Sequence[Array]) -> list[Array]:
        """The outputs in the xmodel's order, or none once the DPU has been dropped."""
        if self.alarm:
            return []
        batches = [
            rescaled(tensors[index], table)
            for table, index in zip(self._input_tables, self._input_order, strict=True)
        ]
        try:
            job = self._runner.execute_async(batches, self._outputs)
            status = self._runner.wait(job) or job[1]
        except RuntimeError as error:
            status = error
        if status:
            self._drop(f"VART failed ({status})")
            return []
        return [output[0] * step for output, step in zip(self._outputs, self._steps, strict=True)]

    def _arranged(self, outputs: list[Array], order: Sequence[int]) -> list[Array]:
        """Within LiteRT's ranges, which the scores were fitted to."""
        return [outputs[at].clip(*limits) for at, limits in zip(order, self._limits, strict=True)]

    def _drop(self, reason: str) -> None:
        self.alarm = f"the DPU {self._role} was dropped for the CPU: {reason}"
        _log.error("%s", self.alarm)


def input_table(step: float) -> Array:
    """An xmodel has input scales of its own, and VART copies int8 in as it is."""
    return np.asarray(np.clip(np.rint(_BYTE_VALUES * (INPUT_SCALE / step)), -128, 127), np.int8)


def rescaled(tensor: Array, table: Array) -> Array:
    """As a new batch of one: VART ignores strides, and wants even its input to be writable."""
    return cv2.LUT(tensor.view(np.uint8).reshape(len(tensor), -1), table).reshape(1, *tensor.shape)


def disagreement(answers: Sequence[Sequence[Array]], expected: Sequence[Sequence[Array]]) -> float:
    """The worst output's RMS error over several runs, as a share of its spread.

    The first output says where a fish is. Other maps count only there: elsewhere they were never
    trained, and even LiteRT's own rounding moves them a lot.
    """
    given, wanted = (list(map(np.stack, zip(*runs, strict=True))) for runs in (answers, expected))
    scores, errors = wanted[0].max(axis=-1), []
    is_fish = scores >= np.quantile(scores, 1 - _FISH_SHARE)
    for place, (got, right) in enumerate(zip(given, wanted, strict=True)):
        if place and right.shape[:-1] == scores.shape:
            got, right = got[is_fish], right[is_fish]
        errors.append(np.sqrt(np.mean((got - right) ** 2)) / max(right.std(), _MIN_SPREAD))
    return float(max(errors))


def _motion_error(answers: list[list[Array]], expected: list[list[Array]]) -> float:
    """The share of motion's effect on the scores that is lost or gained, where that is strong.

    The last two probes differ only in their motion. A detector that hardly heeds it passes.
    """
    got, wanted = (runs[-1][0] - runs[-2][0] for runs in (answers, expected))
    is_strong = np.abs(wanted) >= np.abs(wanted).max() / 2
    got, wanted = got[is_strong], wanted[is_strong]
    return float(abs(np.mean((got - wanted) * wanted)) / max(np.mean(wanted**2), _MIN_EFFECT**2))


def _load_model(overlay: Any, xmodel: Path) -> None:
    try:
        overlay.load_model(str(xmodel.absolute()))
    except AssertionError as error:
        raise FishgaugeError(f"{xmodel}: needs exactly one DPU subgraph") from error
    except (RuntimeError, ValueError) as error:
        raise FishgaugeError(f"{xmodel}: {error}") from error


def _shapes(tensors: list[Any]) -> list[tuple[int, ...]]:
    return [tuple(tensor.dims) for tensor in tensors]


def _step(tensor: Any) -> float:
    return float(2.0 ** -tensor.get_attr("fix_point"))
