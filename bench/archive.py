"""`fishgauge analyze` on copies of a simulated film: several workers against one.

python bench/archive.py [--workers N] [--films N]
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from film_runs import cost

from edge_app.simulate.pen import Pen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--films", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        films, runs = Path(name, "films"), []
        films.mkdir()
        first = Pen.stocked(6).write_video(films / "0.mp4")
        for number in range(1, arguments.films):
            shutil.copy(first, first.with_stem(str(number)))
        for workers in (1, arguments.workers):
            out = Path(name, "out")
            words = "-m", "edge_app", "analyze", films, "--out", out, "--workers", workers
            cpu_s, wall_s, _ = cost(*words, cores=len(os.sched_getaffinity(0)))
            runs.append((wall_s, cpu_s, (out / "fish.jsonl").read_bytes()))
    (one_s, one_cpu_s, one_fish), (many_s, many_cpu_s, many_fish) = runs
    print(
        f"{arguments.workers} workers: {one_s / many_s:.2f} times as fast as one, for"
        f" {many_cpu_s / one_cpu_s:.2f} times the CPU time;"
        f" the fish {'are the same' if one_fish == many_fish else 'DIFFER'}"
    )


if __name__ == "__main__":
    main()
