"""A live camera, kept open: it is killed and reopened whenever it stops giving frames."""

import contextlib
import fcntl
import logging
import os
import select
import subprocess
import sys
import threading
import time
from collections import deque

import msgspec
import numpy as np

from edge_app.capture import grabber
from edge_app.capture.frame import Frame
from edge_app.config.camera import PIXEL_FORMATS, CameraSettings
from edge_app.io.planes import Colours, Planes

MAX_LAG_S = 0.5
_MAX_QUEUED_BYTES = 100_000_000
_MAX_QUEUED_FRAMES = 64
_OPENING_S = 15.0
"""Allowed on top of `stall_s` for the first frame: a stream starts at its next key frame."""
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10.0
POLL_S = 0.1
_PIPE_BYTES = 1 << 20

_log = logging.getLogger(__name__)


class LiveCamera:
    """One thread calls `step` and `close`; another takes frames with `next_frame`."""

    def __init__(self, settings: CameraSettings) -> None:
        self.name = settings.source.name
        self.origin_s = time.monotonic()
        """The monotonic time of a frame whose `time_s` is 0."""
        self.captured = self.shed = self.restarts = 0
        self.trouble: str | None = None
        self._settings = settings
        self._queue: deque[tuple[float, Frame]] = deque()
        self._arrived = threading.Condition()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_reading, self._time_s = False, -1.0
        self._deadline_s, self._reopen_s, self._pause_s = 0.0, 0.0, _FIRST_PAUSE_S

    @property
    def troubles(self) -> list[str]:
        return [trouble] if (trouble := self.trouble) else []

    @property
    def has_frame(self) -> bool:
        """`next_frame` would not wait."""
        return bool(self._queue)

    @property
    def pipe(self) -> int | None:
        process = self._process
        return process.stdout.fileno() if process and process.stdout and self._is_reading else None

    def next_frame(self, timeout_s: float, max_lag_s: float = MAX_LAG_S) -> Frame | None:
        """The oldest frame that is still fresh; staler ones are shed, unless there is no other."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: self._queue, timeout_s):
                return None
            while len(self._queue) > 1 and time.monotonic() - self._queue[0][0] > max_lag_s:
                self._queue.popleft()
                self.shed += 1
            return self._queue.popleft()[1]

    def step(self, wait_s: float = POLL_S) -> None:
        if (pipe := self.pipe) is not None:
            try:
                self._read(pipe, wait_s)
            except TimeoutError:
                self._give_up(f"gave no frame for {self._settings.stall_s:g} s")
            except EOFError:
                self._give_up(None)
        # One stuck in the kernel outlasts SIGKILL and holds the device: more would only pile up.
        elif time.monotonic() < self._reopen_s or (self._process and self._process.poll() is None):
            time.sleep(wait_s)
        else:
            self._open()

    def close(self) -> None:
        self._is_reading = False
        if process := self._process:
            process.kill()
            for pipe in (process.stdin, process.stdout):
                if pipe:
                    pipe.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)

    def _open(self) -> None:
        process = self._process = subprocess.Popen(
            # By its path: with -m, modules in the working folder could stand in for ours.
            [sys.executable, grabber.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # an error would show the address, password and all
            start_new_session=True,
        )
        self._is_reading = True
        self._deadline_s = time.monotonic() + _OPENING_S + self._settings.stall_s
        if process.stdin and process.stdout:
            with contextlib.suppress(BrokenPipeError):  # the next read finds that it has died
                process.stdin.write(msgspec.json.encode(self._order()) + b"\n")
            with contextlib.suppress(PermissionError):  # a larger pipe only saves wake-ups
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def _order(self) -> grabber.Order:
        settings, source = self._settings, self._settings.source
        if source.path is None:  # UDP loses packets, and a smeared frame gives a wrong length
            return grabber.Order(source.secret.encode(), None, {"rtsp_transport": "tcp"}, None)
        path = os.fsencode(source.path.resolve())
        if not source.is_device:
            return grabber.Order(
                b"file:" + path, None, {"protocol_whitelist": "file"}, settings.fps
            )
        wishes = {
            "input_format": settings.pixel_format and PIXEL_FORMATS[settings.pixel_format.upper()],
            "video_size": settings.width_px and f"{settings.width_px}x{settings.height_px}",
            "framerate": settings.fps,
        }
        options = {name: str(value) for name, value in wishes.items() if value}
        return grabber.Order(path, "v4l2", options, None)

    def _say_what_is_unmet(self, width: int, height: int) -> None:
        settings = self._settings
        if settings.width_px and (settings.width_px, settings.height_px) != (width, height):
            _log.warning(
                "the camera %s gives %dx%d, not the size asked for", self.name, width, height
            )
        if settings.fps and settings.source.path is None:
            _log.warning("the camera %s keeps its own rate, so `fps` is not used", self.name)

    def _read(self, pipe: int, wait_s: float) -> None:
        if time.monotonic() < self._deadline_s and not select.select([pipe], [], [], wait_s)[0]:
            return
        header = bytearray(grabber.HEADER.size)
        _fill(memoryview(header), pipe, 0)
        exposed_s, height, width, is_planar, *colours = grabber.HEADER.unpack(header)
        half = (height + 1) // 2, (width + 1) // 2
        shapes = [(height, width), half, half] if is_planar else [(height, width, 3)]
        images = [np.empty(shape, np.uint8) for shape in shapes]
        for image in images:
            _fill(image.data.cast("B"), pipe, self._settings.stall_s)
        if not self.captured:
            self.origin_s = exposed_s
            self._say_what_is_unmet(width, height)
        self._time_s = max(exposed_s - self.origin_s, self._time_s + 1e-4)
        now_s = time.monotonic()
        self._deadline_s, self._pause_s = now_s + self._settings.stall_s, _FIRST_PAUSE_S
        room = min(max(_MAX_QUEUED_BYTES // (3 * height * width), 2), _MAX_QUEUED_FRAMES)
        if is_planar:
            planes = Planes(images[0], images[1], images[2], Colours(*colours))
            frame = Frame.of_planes(self.captured, self._time_s, planes)
        else:
            frame = Frame(self.captured, self._time_s, images[0])
        with self._arrived:
            self._queue.append((now_s, frame))
            while len(self._queue) > room:
                self._queue.popleft()
                self.shed += 1
            self.captured, self.trouble = self.captured + 1, None
            self._arrived.notify()

    def _give_up(self, cause: str | None) -> None:
        if cause is None and self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(2)
            is_unopened = self._process.returncode == grabber.CANNOT_OPEN
            cause = self._why_unopened() if is_unopened else "stopped sending"
        self.close()
        self.trouble = f"the camera {self.name} {cause}"
        self.restarts += 1
        self._reopen_s = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)

    def _why_unopened(self) -> str:
        path = self._settings.source.path
        if path is None:
            return "cannot be opened; check its address, user and password, and the network"
        if not path.exists():
            return "is not there; check the cable, and the names in /dev/v4l/by-id"
        if not os.access(path, os.R_OK | os.W_OK):
            return "may not be opened by this user; add the user to the group `video`"
        return "cannot be opened; it gives no video, or another program holds it"


def _fill(buffer: memoryview, pipe: int, timeout_s: float) -> None:
    while buffer:
        if not select.select([pipe], [], [], timeout_s)[0]:
            raise TimeoutError
        if not (count := os.readv(pipe, [buffer])):
            raise EOFError
        buffer = buffer[count:]
