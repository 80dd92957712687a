"""A rig's load on the board's emulated Cortex-A53 cores, with and without each accelerator.

Run it with `make -C cross budget`, which starts qemu with the plugin that fills COUNT_FILE.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle workers spin

import argparse
import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from a53_fabric import open_driver
from a53_ledger import DPU, KERNEL, NEON, NETWORK, Booked, BothAligners, BothNetworks, Ledger
from school import FISH, FPS

from edge_app.capture.frame import Frame
from edge_app.capture.video import VideoFile
from edge_app.config import load_config
from edge_app.daemon.picture import PictureWatch
from edge_app.measure.fitter import Request
from edge_app.pipeline import stages as loading
from edge_app.pipeline.detection import Finder
from edge_app.pipeline.driver import drive, open_live
from edge_app.pipeline.stages import Stages

CORES = 4
MOST_CORES, MOST_BUSY, MOST_KERNEL_SHARE = 2.6, 0.7, 0.5
CHOICES = {"ARM alone": (), "kernel": (KERNEL,), "DPU": (DPU,), "both": (KERNEL, DPU)}
_DECODING, _CAMERA, _PIPELINE = "decoding", -1, -2


def decode(video: Path, seconds: float, ledger: Ledger) -> tuple[list[Frame], Booked]:
    """As the camera's process does. Its threads count as one."""
    frames, source = [], VideoFile(video).frames()
    ledger.take()
    for frame in itertools.islice(source, round(seconds * FPS)):
        assert frame.planes
        for plane in (frame.planes.luma, *frame.planes.chroma):
            np.ascontiguousarray(plane)
        frames.append(Frame.of_planes(frame.index, frame.time_s, frame.planes))
    booked = Booked({(_CAMERA, _DECODING): ledger.take().total()})
    source.close()
    return frames, booked


def compare_fits(stages: Stages, frame: Frame, ledger: Ledger) -> bool:
    """Ten followed fish in one frame. It also takes the cost of every first call."""
    fitter, image = stages.fitter, frame.pixels
    found = Finder(stages, stages.config.track.min_score).detect(frame, None)[:FISH]
    seen = fitter.measure(image, [Request(each.box) for each in found])
    requests = [Request(each.box, each, (1.0, 0.5), is_detected=False) for each in seen if each]
    for _ in range(2):
        ledger.take()
        ledger.calls.clear()
        fitter.measure(image, requests)
        spent = by_stage(ledger.take())
    if ledger.calls[NEON] < FISH:
        raise SystemExit(f"only {ledger.calls[NEON]} of the {FISH} fish were followed")
    print(f"thousands of instructions per fish, with {FISH} followed fish in a frame")
    print(f"{'':28}{'NEON':>8}{'kernel':>8}{'share':>8}")
    gates = spent.total() - spent[NEON] - spent[KERNEL]
    for name, shared in (("from pixels to votes", 0), ("with the Python and the gates", gates)):
        neon, kernel = ((spent[way] + shared) / FISH / 1e3 for way in (NEON, KERNEL))
        print(f"{name:30}{neon:6.0f}{kernel:8.0f}{kernel / neon:8.2f}")
    return spent[KERNEL] <= MOST_KERNEL_SHARE * spent[NEON]


def analyse(stages: Stages, frames: Sequence[Frame], ledger: Ledger) -> Booked:
    """As the rig's analysis does, but without shedding a frame."""
    pipeline, picture = open_live(stages, "school"), PictureWatch(stages.config.picture)
    pipeline.stopwatch, fish = ledger, []
    ledger.take()
    ledger.calls.clear()
    for frame, results in drive(pipeline, frames):
        fish += results.fish
        if frame:
            picture.look(frame)
    booked = ledger.take()
    measured = sum(not record.rejected for record in fish)
    print(f"\n{measured} of {FISH} fish measured in {len(frames) / FPS:g} s")
    return booked


def by_stage(booked: Booked) -> Counter[str]:
    spent = Counter[str]()
    for (_, stage), count in booked.items():
        spent[stage] += count
    return spent


def with_accelerators(booked: Booked, chosen: Sequence[str]) -> Booked:
    kept = Booked()
    for (thread, stage), count in booked.items():
        replacement = KERNEL if stage == NEON else DPU if stage.endswith(NETWORK) else None
        if stage in chosen if stage in (KERNEL, DPU) else replacement not in chosen:
            # All three networks share the DPU, so with it the analysis has only one thread.
            kept[_PIPELINE if DPU in chosen and thread != _CAMERA else thread, stage] += count
    return kept


def busiest(booked: Booked, detector_threads: int) -> int:
    """The detector's network is taken to spread evenly over its threads."""
    threads = Counter[int]()
    for (thread, stage), count in booked.items():
        threads[thread] += count // (detector_threads if stage == f"detector{NETWORK}" else 1)
    return max(threads.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("count_file", "fabric_file", "video"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--clock-ghz", type=float, default=1.2)
    parser.add_argument("--instructions-per-cycle", type=float, default=1)
    arguments = parser.parse_args()
    config, ledger = load_config(arguments.config), Ledger(arguments.count_file)
    frames, booked = decode(arguments.video, arguments.seconds, ledger)
    both = functools.partial(BothAligners, driver=open_driver(arguments.fabric_file), ledger=ledger)
    with (
        mock.patch("os.sched_getaffinity", lambda _: set(range(CORES))),
        mock.patch.object(loading, "_aligner_maker", lambda _: both),
    ):
        stages = loading.load_stages(config, functools.partial(BothNetworks, ledger))
        is_halved = compare_fits(stages, frames[0], ledger)
        booked += analyse(stages, frames, ledger)

    duration_s = len(frames) / FPS
    core = arguments.clock_ghz * 1e9 * arguments.instructions_per_cycle * duration_s
    loads = [with_accelerators(booked, chosen) for chosen in CHOICES.values()]
    busy = [busiest(load, config.detector.threads or CORES - 1) / core for load in loads]
    print(f"{'cores':20}{'calls/s':>8}" + "".join(f"{name:>11}" for name in CHOICES))
    for stage, _ in by_stage(booked).most_common():
        shares = "".join(f"{by_stage(load)[stage] / core:11.2f}" for load in loads)
        print(f"{stage:20}{ledger.calls[stage] / duration_s or '':8.5}{shares}")
    print(f"{'all':28}" + "".join(f"{load.total() / core:11.2f}" for load in loads))
    print(f"{'the busiest thread':28}" + "".join(f"{share:11.0%}" for share in busy))
    for target, is_met in {
        f"the kernel leaves the ARM at most {MOST_KERNEL_SHARE:.0%} of a fit": is_halved,
        f"ARM alone needs at most {MOST_CORES} cores": loads[0].total() / core <= MOST_CORES,
        f"and no thread is over {MOST_BUSY:.0%} busy": busy[0] <= MOST_BUSY,
    }.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")


if __name__ == "__main__":
    main()
