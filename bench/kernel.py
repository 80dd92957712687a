"""The FPGA kernel's bus traffic (counted), and its latency and block RAM (modelled).

Run it with `make -C hls bench`. The fish are those that the pipeline fits in the video. Each call
takes them from different moments, so they share fewer leaves than a steady school would.
"""

import argparse
import dataclasses
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from kernel_model import Assumptions, block_rams, cycles
from latency import Meter, measure
from school import FISH, school

from edge_app import models
from edge_app.align.cascade import Cascade, Votes, to_views
from edge_app.align.landmarker import Landmarker
from edge_app.align.model import LandmarkModel, load_model
from edge_app.align.native import NativeAligner, cut
from edge_app.arrays import Array, Image
from edge_app.board.aligner import FpgaAligner
from edge_app.board.csim import open_simulation
from edge_app.board.kernel import Kernel
from edge_app.board.layout import WORD_BYTES, model_sizes
from edge_app.capture.video import VideoFile
from edge_app.config import Config
from edge_app.config.track import TrackSettings
from edge_app.pipeline.stages import CSIM_LIBRARY, load_stages

CALLS_EACH = 4
_AS_IT_IS = to_views(np.eye(2, 3)[None])


class Recorder(NativeAligner):
    def __init__(self, cascade: Cascade) -> None:
        super().__init__(cascade)
        self.fish: defaultdict[int, list[tuple[Image, Array]]] = defaultdict(list)
        """Each one's patch and starts, by the number of those."""

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        self.fish[len(starts)] += ((np.dstack([cut(image, view)] * 3), starts) for view in views)
        return super().fit(image, views, starts, kept)


def record_fish(model: LandmarkModel, videos: list[Path]) -> dict[int, list[tuple[Image, Array]]]:
    recorder = Recorder(model.cascade)
    stages = load_stages(Config())
    alone = Landmarker([model], lambda _: recorder)
    fitter = dataclasses.replace(stages.fitter, landmarker=alone, others=(), needs_landmarks=True)
    stages = dataclasses.replace(stages, fitter=fitter)
    for film in [VideoFile(video) for video in videos] or (school(),):
        measure(film.frames(), stages, TrackSettings(), Meter(time.perf_counter))
    if not recorder.fish:
        raise SystemExit("no fish were found")
    return recorder.fish


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path, help="default: ten simulated fish")
    parser.add_argument("--model", type=Path, default=models.LANDMARKS)
    for field in dataclasses.fields(Assumptions):
        option = "--" + field.name.replace("_", "-")
        parser.add_argument(option, type=float, default=field.default, help="%(default)s")
    arguments = vars(parser.parse_args())
    model, videos = load_model(arguments.pop("model")), arguments.pop("videos")
    given, overlay = Assumptions(**arguments), open_simulation(CSIM_LIBRARY)
    aligner = FpgaAligner(model.cascade, Kernel(overlay, timeout_s=60), "csim")
    print(model_sizes(model.cascade), given, sep="\n")

    rng, device = np.random.default_rng(0), overlay.device
    for starts, fish in sorted(record_fish(model, videos).items()):
        for count in (FISH, 1) if len(fish) >= FISH else (1,):
            phases, megabytes = [], []
            for _ in range(CALLS_EACH):
                chosen = (fish[place] for place in rng.choice(len(fish), count, replace=False))
                results = [aligner.start(patch, _AS_IT_IS, shapes, 1) for patch, shapes in chosen]
                results[0]()
                phases.append(cycles(device.traffic, device.rounds, given))
                megabytes.append(sum(t.beats for t in device.traffic.values()) * WORD_BYTES / 1e6)
            if aligner.alarm:
                raise SystemExit(aligner.alarm)
            times_ms = [sum(call.values()) / given.clock_mhz / 1e3 / count for call in phases]
            print(f"\n{count} of the {len(fish)} fish with {starts} starts in each call")
            print(f"  counted:  {mean(megabytes) / count:.2f} MB per fish")
            print(f"  modelled: {mean(times_ms):.3f} ms per fish, at most {max(times_ms):.3f}")
            shares = (f"{name} {mean(call[name] for call in phases):.0f}" for name in phases[0])
            print("  cycles of a call:", ", ".join(shares))
    rams = block_rams(given)
    print(f"\nmodelled: {sum(rams.values()):g} BRAM36", rams)


if __name__ == "__main__":
    main()
