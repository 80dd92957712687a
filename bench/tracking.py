"""Our tracker against ByteTrack on simulated schools, and its cost for 20 and for 200 fish.

    pip install --target build/peers "trackers==2.6.*"
    python bench/tracking.py --peers build/peers [--seeds N]

The peer is large and brings an OpenCV of its own, so it lives in a folder that is searched last.
Exits with 1 if ByteTrack is level or ahead anywhere, or if 200 fish cost over 15 times 20.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.simulate.school import FPS, SCHOOLS, VIEW_PX
from edge_app.track.evidence import MIN_SIGHTINGS
from edge_app.track.recording import LOST_AFTER_S, track_recording
from edge_app.track.scores import score_tracks
from edge_app.track.sightings import Sightings
from edge_app.track.track import Track
from edge_app.track.tracker import Tracker

RATES_FPS = (30, 10, 4)
DURATION_S = 10
FIRST_SEED = 100
"""The tracker's constants and the schools' paces were chosen on lower seeds."""
MAX_COST_RATIO = 15

Method = Callable[[Sightings, float], Sightings]


def bytetrack(found: Sightings, fps: float) -> Sightings:
    from supervision import Detections
    from trackers import ByteTrackTracker

    tracker, numbers = ByteTrackTracker(frame_rate=fps), np.full(len(found), -1)
    corners = np.hstack([found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
    for rows in found.rows_by_frame().values():
        given = Detections(corners[rows], confidence=found.scores[rows], data={"row": rows})
        tracked = tracker.update(given)
        numbers[tracked.data["row"]] = tracked.tracker_id
    return replace(found, numbers=numbers).where(numbers >= 0)


def live(found: Sightings, fps: float) -> Sightings:
    """As the daemon drives it, but with no landmarks, and so no facing."""
    tracker, numbers = Tracker(LOST_AFTER_S), np.full(len(found), -1)
    sightings: Counter[Track] = Counter()
    for frame, rows in found.rows_by_frame().items():
        detections = [Detection(Box(*found.boxes[row].tolist()), found.scores[row]) for row in rows]
        owners = tracker.assign(detections, frame / fps, Box(0, 0, *VIEW_PX))
        for row, detection, track in zip(rows, detections, owners, strict=True):
            if track:
                sightings[track] += 1
                track.is_confirmed = sightings[track] >= MIN_SIGHTINGS
                track.move_to(detection.box, frame / fps)
                numbers[row] = track.number
        tracker.expire(frame / fps)
    return replace(found, numbers=numbers).where(numbers >= 0)


OURS: dict[str, Method] = {"live": live, "file": track_recording}


def compare(seeds: range) -> bool:
    methods = {"ByteTrack": bytetrack} | OURS
    print(f"Simulated, seeds {seeds[0]} to {seeds[-1]}. In each cell: {', '.join(methods)}")
    print(f"{'':10}" + "".join(f"{f'{fps} fps':>18}" for fps in RATES_FPS))
    figures = np.zeros((len(SCHOOLS), len(RATES_FPS), len(methods), 2))
    for (name, school), by_rate in zip(SCHOOLS.items(), figures, strict=True):
        for seed in seeds:
            truth, found = school.film(DURATION_S, seed)
            for fps, by_method in zip(RATES_FPS, by_rate, strict=True):
                step = FPS // fps
                for method, means in zip(methods.values(), by_method, strict=True):
                    scores = score_tracks(method(found.every(step), fps), truth.every(step))
                    means += np.divide((scores.idf1, scores.hota), len(seeds))
        _print_row(name, by_rate[..., 0].tolist())
    _print_row("mean IDF1", figures[..., 0].mean(axis=0).tolist())
    _print_row("mean HOTA", figures[..., 1].mean(axis=0).tolist())
    return bool((figures[:, :, 1:, 0] > figures[:, :, :1, 0]).all())


def _print_row(name: str, cells: list[list[float]]) -> None:
    texts = (" ".join(f"{figure:.2f}" for figure in cell) for cell in cells)
    print(f"{name:10}" + "".join(f"{text:>18}" for text in texts), flush=True)


def scales() -> bool:
    fps = 10
    films = [SCHOOLS["dense"].with_fish(fish).film(4, FIRST_SEED)[1] for fish in (20, 200)]
    ratios = []
    for name, method in OURS.items():
        few_ms, many_ms = (_frame_ms(method, film.every(FPS // fps), fps) for film in films)
        ratios.append(many_ms / few_ms)
        print(f"{name}: {few_ms:.1f} ms a frame for 20 fish, {ratios[-1]:.1f} times that for 200")
    return max(ratios) <= MAX_COST_RATIO


def _frame_ms(method: Method, found: Sightings, fps: float) -> float:
    spent_s = []
    for _ in range(2):
        started_s = time.process_time()
        method(found, fps)
        spent_s.append(time.process_time() - started_s)
    return 1000 * min(spent_s) / int(found.frames[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="build/peers", help="where `trackers` is installed")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    sys.path.append(arguments.peers)
    is_ahead = compare(range(FIRST_SEED, FIRST_SEED + arguments.seeds))
    return 0 if scales() and is_ahead else 1


if __name__ == "__main__":
    sys.exit(main())
