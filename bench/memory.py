"""Whether the memory of `fishgauge analyze` grows with the length of a film.

    python bench/memory.py [--minutes N] [--cores N]

It compares the peak over a simulated 1080p film with that over its first tenth. Ten fish pass in
every minute, and the water is empty in between.
"""

import argparse
import json
import tempfile
from pathlib import Path

from film_runs import cost, simulated_film


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--cores", type=int, default=1)
    arguments, peaks_mb = parser.parse_args(), []
    for duration_s in (6 * arguments.minutes, 60 * arguments.minutes):
        with tempfile.TemporaryDirectory() as name:
            video = simulated_film(Path(name, "pen.mp4"), 1080, [10, 0, 0, 0, 0], duration_s)
            command = "-m", "edge_app", "analyze", video, "--out", Path(name, "out")
            peaks_mb.append(cost(*command, cores=arguments.cores).peak_mb)
    tenth_mb, whole_mb = peaks_mb
    figures = {"tenth_mb": tenth_mb, "whole_mb": whole_mb, "growth": whole_mb / tenth_mb}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
