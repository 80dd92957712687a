"""Long simulated films, and the cost of a process, for the benches of `analyze`.

Run as a program, it writes the film. A child's peak memory starts from its parent's, so a bench
must not load the product itself.
"""

import compileall
import functools
import importlib.util
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_FPS, _EMPTY_LAP_S = 25, 12


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def cost(*arguments: object, cores: int = 1) -> Cost:
    """Of a Python process with so many cores."""
    _compile_product()
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < cores:
        sys.exit(f"this needs {cores} cores")
    command, started_s = [sys.executable, *map(str, arguments)], time.monotonic()
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed[:cores]),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    wall_s = time.monotonic() - started_s
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / 1024)


def simulated_film(path: Path, height_px: int, laps: Sequence[int], duration_s: float) -> Path:
    """Laps of a pen with so many fish each, repeated until the film is at least that long."""
    cost(__file__, json.dumps([str(path), height_px, laps, duration_s]))
    return path


@functools.cache
def _compile_product() -> None:
    """As pip does when it installs. A source folder may have no bytecode."""
    spec = importlib.util.find_spec("edge_app")
    assert spec and spec.origin
    compileall.compile_dir(Path(spec.origin).parent, quiet=2)


def _write(path: Path, height_px: int, laps: Sequence[int], duration_s: float) -> None:
    import av

    from edge_app.simulate.pen import Pen

    size_px = height_px * 16 // 9, height_px
    files = {fish: path.with_name(f"lap-{fish}.mp4") for fish in laps}
    for fish, file in files.items():
        empty = Pen([], _EMPTY_LAP_S, size_px, _FPS)
        (Pen.stocked(fish, size_px=size_px, fps=_FPS) if fish else empty).write_video(file)
    with av.open(path, "w") as film:
        with av.open(files[laps[0]]) as first:
            stream = film.add_stream_from_template(first.streams.video[0])
        frames, order = 0, itertools.cycle(laps)
        while frames < duration_s * _FPS:
            with av.open(files[next(order)]) as lap:
                for packet in (each for each in lap.demux() if each.size):
                    packet.pts = packet.dts = frames * (packet.duration or 0)
                    packet.stream, frames = stream, frames + 1
                    film.mux(packet)


if __name__ == "__main__":
    name, *others = json.loads(sys.argv[1])
    _write(Path(name), *others)
