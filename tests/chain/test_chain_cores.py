import dataclasses
import os
import threading
import uuid

import pytest

from edge_app.config import Config
from edge_app.config.detector import DetectorSettings
from edge_app.detect.litert import LiteRtNetwork
from edge_app.errors import FishgaugeError
from edge_app.io.crew import Crew
from edge_app.pipeline.detection import Finder
from edge_app.pipeline.driver import drive
from edge_app.pipeline.stages import load_stages
from edge_app.pipeline.step import Pipeline
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen

FISH = SimulatedFish(240, "right", 0, (250, 180), (30, 0))


@pytest.fixture
def run(stages, monkeypatch):
    """What was given out, which frames were searched, and how many of them early."""
    search = Finder.search

    def run(frames, cores):
        observations, fish, searched, early = [], [], [], []

        def watched(finder, frame):
            searched.append(frame.index)
            early.append(threading.current_thread() is not threading.main_thread())
            return search(finder, frame)

        monkeypatch.setattr(Finder, "search", watched)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
        pipeline = Pipeline(stages, stages.config.track, "film", uuid.UUID(int=0))
        with pytest.raises(FishgaugeError, match="cut short"):
            for _, results in drive(pipeline, damaged(frames)):
                observations += results.observations
                fish += results.fish
        return fish, searched, observations, sum(early)

    return run


def damaged(frames):
    yield from frames
    raise FishgaugeError("cut short")


@pytest.mark.parametrize("gaps_s", [{}, {1: 9, 12: 0.7, 13: 0.7, 24: 5, 25: 0.2, 37: 5}])
def test_a_second_core_searches_early_and_changes_nothing(run, gaps_s):
    frames, late_s = [], 0
    for frame in Pen([FISH], 2.0, (640, 360), fps=20).frames():
        late_s += gaps_s.get(frame.index, 0)
        frames.append(dataclasses.replace(frame, time_s=frame.time_s + late_s))
    *alone, none = run(frames, cores=1)
    *overlapped, early = run(frames, cores=2)
    assert overlapped == alone
    assert alone[0]
    assert none == 0
    assert early >= len(alone[1]) / 2


def test_further_cores_take_a_fish_each_and_change_nothing(monkeypatch):
    school = [dataclasses.replace(FISH, start_px=(250, y)) for y in (60, 180, 300)]
    frames, outcomes, threads = [*Pen(school, 1.0, (640, 360), fps=10).frames()], [], set()
    run = LiteRtNetwork.run

    def watched(network, *tensors):
        threads.add((threading.current_thread().name.partition("_")[0], network.input_size_px))
        return run(network, *tensors)

    monkeypatch.setattr(LiteRtNetwork, "run", watched)
    for count in (1, 3):
        stages = load_stages(Config(detector=DetectorSettings(threads=1)))
        stages = dataclasses.replace(
            stages, fitter=dataclasses.replace(stages.fitter, crew=Crew(count))
        )
        pipeline = Pipeline(stages, stages.config.track, "film", uuid.UUID(int=0))
        outcomes.append([(r.observations, r.fish) for _, r in drive(pipeline, frames)])
    assert outcomes[0] == outcomes[1] and len(outcomes[0][-1][1]) == len(school)
    small = stages.verifier.network, stages.fitter.outliner.network
    assert {("fish", network.input_size_px) for network in small} <= threads
