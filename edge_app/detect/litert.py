"""An int8 network on the CPU, through LiteRT or, on older board images, `tflite-runtime`."""

import contextlib
import functools
import importlib
import importlib.util
import os
import re
import threading
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from edge_app.arrays import Array
from edge_app.detect.tensors import INPUT_SCALE
from edge_app.errors import FishgaugeError

MAX_MODEL_BYTES = 256 << 20
_SIZES_KEPT = 6
_loading = threading.Lock()
"""Loading changes the whole process's warnings and standard error for a moment."""
_RUNTIME = "ai_edge_litert" if importlib.util.find_spec("ai_edge_litert") else "tflite_runtime"


class Network(Protocol):
    """What the detector and the verifier need of a back end."""

    @property
    def name(self) -> str: ...

    @property
    def input_size_px(self) -> tuple[int, int]:
        """Width and height."""

    @property
    def sees_motion(self) -> bool:
        """It takes the motion planes after the picture."""

    @property
    def is_resizable(self) -> bool:
        """It also runs at sizes other than `input_size_px`."""

    def run(self, *tensors: Array) -> list[Array]:
        """int8 (height, width, channels) inputs to float (rows, columns, channels) outputs."""


@contextlib.contextmanager
def _native_stderr_muted() -> Iterator[None]:
    """The runtime announces its delegate from C++, and no setting stops it."""
    kept, sink = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(sink)


class LiteRtNetwork:
    """Threads that run it at the same time each get an interpreter of their own."""

    name = _RUNTIME
    is_resizable = True

    def __init__(self, path: Path, role: str, output_names: Collection[str], threads: int) -> None:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise FishgaugeError(
                f"{path}: a {role} model may have at most {MAX_MODEL_BYTES >> 20} MB"
            )
        self._content, self._threads = path.read_bytes(), threads
        try:
            self._own = self._load(self._content)
        except (ValueError, RuntimeError) as error:
            raise FishgaugeError(f"{path}: not a TFLite model, or a damaged one") from error
        self._inputs = self._own.get_input_details()
        outputs = {output["name"]: output for output in self._own.get_output_details()}
        if not 1 <= len(self._inputs) <= 2 or set(outputs) != set(output_names):
            raise FishgaugeError(
                f"{path}: not a fishgauge {role}: "
                f"its outputs are {sorted(outputs)}, not {sorted(output_names)}"
            )
        self._outputs = [outputs[name] for name in output_names]
        is_int8 = all(tensor["dtype"] == np.int8 for tensor in (*self._inputs, *self._outputs))
        if not is_int8 or any(each["quantization"] != (INPUT_SCALE, 0) for each in self._inputs):
            raise FishgaugeError(
                f"{path}: a {role} must be int8 throughout, with input scale {INPUT_SCALE}"
            )
        if any(output["quantization"][0] > 1 for output in self._outputs):
            raise FishgaugeError(
                f"{path}: an output scale above 1 collapses the scores; calibrate again"
            )
        _, height, width, _ = self._inputs[0]["shape"].tolist()
        self.input_size_px: tuple[int, int] = width, height
        self.sees_motion = len(self._inputs) == 2
        self._idle_at = functools.lru_cache(_SIZES_KEPT)(lambda _size_px: list[Any]())
        self._idle_at(self.input_size_px).append(self._own)

    def run(self, *tensors: Array) -> list[Array]:
        idle = self._idle_at(size_px := tensors[0].shape[1::-1])
        try:
            interpreter = idle.pop()
        except IndexError:
            interpreter = self._resized(*size_px)
        for place, tensor in zip(self._inputs, tensors, strict=True):
            interpreter.set_tensor(place["index"], tensor[None])
        interpreter.invoke()
        results = []
        for output in self._outputs:
            scale, zero = output["quantization"]
            values = np.subtract(interpreter.get_tensor(output["index"])[0], zero, dtype=np.float32)
            values *= scale
            results.append(values)
        idle.append(interpreter)
        return results

    def _resized(self, width: int, height: int) -> Any:
        """A transposed convolution holds its output's shape as a constant, which the runtime's own
        resizing leaves alone. So every feature map's shape is rewritten in the file's bytes."""
        own_width, own_height = self.input_size_px
        if (width, height) == self.input_size_px:
            return self._load(self._content)
        shapes = {}
        for tensor in self._own.get_tensor_details():
            shape = tensor["shape"].astype("<i4")
            if len(shape) == 4 and shape[1] * own_width == shape[2] * own_height:
                resized = shape * (1, height, width, 1) // (1, own_height, own_width, 1)
                shapes[shape.tobytes()] = resized.astype("<i4").tobytes()
        pattern = b"|".join(map(re.escape, shapes))
        return self._load(re.sub(pattern, lambda found: shapes[found[0]], self._content))

    def _load(self, content: bytes) -> Any:
        # It warns that it will drop Python 3.10, which PYNQ 3 cannot leave.
        with _loading, warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            runtime = importlib.import_module(f"{_RUNTIME}.interpreter")
        interpreter = runtime.Interpreter(model_content=content, num_threads=self._threads)
        with _loading, _native_stderr_muted():
            interpreter.allocate_tensors()
        return interpreter
