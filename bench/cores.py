"""How much faster `fishgauge analyze` reads one film on several cores than on one.

    python bench/cores.py [--cores N] [--rounds N] [VIDEO]

The film is two minutes of a simulated pen at 720p, unless another is named. Times are by the wall
clock and include the start, so the machine must be quiet. It fails if any result differs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from film_runs import cost, simulated_film


def contents(folder: Path) -> dict[Path, bytes]:
    """The report names its folder and the time."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".html")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    arguments, runs = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = arguments.video or simulated_film(folder / "pen.mp4", 720, [10], 120)
        command = "-m", "edge_app", "analyze", video, "--out"
        for run in range(arguments.rounds):
            alone, shared = folder / f"alone-{run}", folder / f"shared-{run}"
            one, many = cost(*command, alone), cost(*command, shared, cores=arguments.cores)
            if contents(alone) != contents(shared):
                sys.exit("the results depend on the number of cores")
            runs.append((one.wall_s / many.wall_s, one.wall_s, many.wall_s, many.cpu_s / one.cpu_s))
    names = "speedup", "one_core_s", "all_cores_s", "cpu_time_vs_one_core"
    figures = (round(median(each), 2) for each in zip(*runs, strict=True))
    print(json.dumps(dict(zip(names, figures, strict=True)), indent=1))


if __name__ == "__main__":
    main()
