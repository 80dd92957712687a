"""The process that reads a live camera: a read can block for ever, and a thread cannot be killed.

It takes one `Order` on standard input, where no process list shows the password, and writes a
`HEADER` and the pixels of each frame to standard output. It ends when its input closes.
"""

import math
import os
import struct
import sys
import threading
import time

import av
import msgspec
import numpy as np

from edge_app.capture.decoding import Decoder, threads_for, video_streams

HEADER = struct.Struct("=dII?B?")
"""Monotonic time of exposure, height, width, whether `Planes` follow or BGR, and their colours."""
CANNOT_OPEN = 3

_MAX_DELAY_S = 2.0
_MAX_DRIFT = 0.001
_MIN_STEP_S = 1e-4


class Order(msgspec.Struct, frozen=True):
    address: bytes
    format: str | None
    options: dict[str, str]
    fps: float | None
    """Of a stream without times."""


class FrameClock:
    """Puts the camera's own stamps on the monotonic clock.

    Frames arrive in bursts, so their spacing is the camera's. The least delayed frame ties the two
    clocks together; stamps that stand still, run backwards or leap are replaced by arrival times.
    """

    def __init__(self) -> None:
        self._offset_s = self._stamp_s = math.inf
        self._time_s = -math.inf

    def time_s(self, stamp_s: float, arrival_s: float) -> float:
        step_s, offset_s = stamp_s - self._stamp_s, arrival_s - stamp_s
        if step_s > 0 and offset_s - self._offset_s < _MAX_DELAY_S:
            offset_s = min(offset_s, self._offset_s + _MAX_DRIFT * step_s)
        self._offset_s, self._stamp_s = offset_s, stamp_s
        self._time_s = max(stamp_s + offset_s, self._time_s + _MIN_STEP_S)
        return self._time_s


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> int:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Order)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        container = av.open(
            os.fsdecode(order.address),
            "r",
            order.format,
            container_options=order.options,
            metadata_errors="replace",
        )
        stream = video_streams(container)[0]
    except (av.FFmpegError, IndexError):
        return CANNOT_OPEN
    decoder = Decoder(container, threads_for((stream.width, stream.height)))
    clock, output, fps = FrameClock(), sys.stdout.buffer, order.fps or decoder.stated_fps
    for index, picture in enumerate(decoder.pictures()):
        stamp_s = picture.stamp_s if picture.stamp_s is not None else index / (fps or math.inf)
        time_s = clock.time_s(stamp_s, time.monotonic())
        if not picture.is_smeared:
            planes, (width, height) = picture.planes(), picture.size_px
            colours = planes.colours if planes else (0, False)
            output.write(HEADER.pack(time_s, height, width, bool(planes), *colours))
            for image in (planes.luma, *planes.chroma) if planes else (picture.bgr(),):
                output.write(np.ascontiguousarray(image).data)
            output.flush()
    return 0


if __name__ == "__main__":
    sys.exit(main())
