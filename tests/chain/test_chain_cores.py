import dataclasses
import os
import threading
import uuid

import pytest

from edge_app.errors import FishgaugeError
from edge_app.pipeline.detection import Finder
from edge_app.pipeline.driver import drive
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
