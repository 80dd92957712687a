"""What `fishgauge analyze` costs, against bare decoding plus the bare networks.

    python bench/analyze.py [--json] [--rounds N] [FILM...]

A film is a video, or one of: pen (a minute), empty (five minutes; both simulated at 1080p), river,
tank. Each side is a process of its own on one core, and its CPU time includes its start. The peer
decodes every frame with PyAV, converts none, and runs each network as often and as large as
`analyze` did, and nothing else.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from film_runs import cost, simulated_film

PEN_S, EMPTY_S = 60, 300
# Keeps each network at each size that it ran at, and counts its runs.
_COUNTED = """
import atexit, collections, json, pathlib, runpy, sys
from edge_app.detect.litert import LiteRtNetwork as Network
counts, record = collections.Counter(), pathlib.Path(sys.argv.pop(1))
start, load = Network.__init__, Network._load
def starting(self, path, role, *others):
    self.role = role
    start(self, path, role, *others)
def loading(self, content):
    network = load(self, content)
    invoke, (_, rows, columns, _) = network.invoke, network.get_input_details()[0]["shape"]
    file = record.with_name(f"{self.role}_{columns}x{rows}.tflite")
    file.write_bytes(content)
    network.invoke = lambda: (counts.update([str(file)]), invoke())
    return network
Network.__init__, Network._load = starting, loading
atexit.register(lambda: record.write_text(json.dumps(counts)))
runpy.run_module("edge_app", run_name="__main__")
"""
_BARE = """
import json, sys, av
from ai_edge_litert.interpreter import Interpreter
for video in sys.argv[2:]:
    with av.open(video) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass
for file, count in json.loads(sys.argv[1]).items():
    network = Interpreter(file, num_threads=1)
    network.allocate_tensors()
    for _ in range(count):
        network.invoke()
"""


def videos_of(film: str, folder: Path, data: Path, fish: int) -> list[Path]:
    if film in ("pen", "empty"):
        counts, duration_s = ([fish], PEN_S) if film == "pen" else ([0], EMPTY_S)
        return [simulated_film(folder / "pen.mp4", 1080, counts, duration_s)]
    path = {"river": data / "video/river", "tank": data / "video/tank.mp4"}.get(film, Path(film))
    if not path.exists():
        sys.exit(f"{path}: not there; give --data, or name other films")
    return sorted(path.glob("*.mp4")) if path.is_dir() else [path]


def compare(videos: list[Path], folder: Path, rounds: int) -> dict[str, float]:
    record, runs = folder / "counts.json", []
    for run in range(rounds):
        ours = cost("-c", _COUNTED, record, "analyze", *videos, "--out", folder / str(run))
        bare = cost("-c", _BARE, record.read_text(), *videos)
        decoding = cost("-c", _BARE, "{}", *videos)
        runs.append((ours.cpu_s, ours.peak_mb, bare.cpu_s, decoding.cpu_s))
    analyze_s, analyze_mb, bare_s, decoding_s = map(median, zip(*runs, strict=True))
    figures = {
        "cost_vs_bare": analyze_s / bare_s,
        "cost_vs_decoding": analyze_s / decoding_s,
        "analyze_cpu_s": analyze_s,
        "bare_cpu_s": bare_s,
        "decoding_cpu_s": decoding_s,
        "analyze_peak_mb": analyze_mb,
    }
    figures |= {f"{Path(file).stem}_runs": n for file, n in json.loads(record.read_text()).items()}
    return {name: round(value, 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films", nargs="*", default=["pen", "river", "tank", "empty"])
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data"
    )
    parser.add_argument("--fish", type=int, default=10, help="in each lap of the simulated pen")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    arguments, figures = parser.parse_args(), {}
    for film in arguments.films:
        with tempfile.TemporaryDirectory() as folder:
            videos = videos_of(film, Path(folder), arguments.data, arguments.fish)
            figures[film] = compare(videos, Path(folder), arguments.rounds)
        if not arguments.json:
            print(film, *(f"  {name:24}{value}" for name, value in figures[film].items()), sep="\n")
    if arguments.json:
        print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
