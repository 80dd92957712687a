"""Calm water costs few searches, and no fish."""

import uuid

import cv2
import numpy as np
import pytest

from edge_app.capture.frame import Frame
from edge_app.detect.detector import Detector
from edge_app.detect.lull import Lull
from edge_app.pipeline.driver import drive
from edge_app.pipeline.step import Pipeline
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen

WATER = next(Pen([], 1, (640, 360)).frames()).image
STEADY = np.zeros((144, 256), np.uint8)


def test_a_fish_that_dashes_through_a_long_lull_is_found(stages, monkeypatch):
    searches, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda *given: searches.append(1) or detect(*given))
    dash = Pen([SimulatedFish(160, "right", 0, (150, 180), (300, 0))], 1.2, (640, 360), fps=5)
    pipeline = Pipeline(stages, stages.config.track, "film", uuid.UUID(int=0))
    for index in range(300):
        pipeline.feed(Frame(index, index / 5, WATER))
    assert len(searches) <= 12
    frames = (frame.moved(300, 60.0) for frame in dash.frames())
    (fish,) = (fish for _, results in drive(pipeline, frames) for fish in results.fish)
    assert fish.first_frame == 300


@pytest.mark.parametrize("size_px", [(16, 6), (6, 16), (200, 60)])
def test_a_shape_that_creeps_in_ends_a_lull(size_px):
    """It darkens by a level at a time, which no two frames alone would show."""
    lull, body = Lull(), cv2.ellipse(0 * WATER, ((320, 180), size_px, 0), (1, 1, 1), cv2.FILLED)
    lull.begin(WATER, 0.0, STEADY)
    lasts = [lull.lasts(WATER - levels * body, levels / 20) for levels in range(1, 12)]
    assert lasts[0]
    assert not lasts[-1]


def test_specks_and_usual_unrest_do_not():
    lull, deviation, now = Lull(), STEADY.copy(), WATER.copy()
    deviation[100:], now[260:] = 10, now[260:] + 15
    now[10:200:20, ::30] = 255
    lull.begin(WATER, 0.0, deviation)
    assert lull.lasts(now, 0.2)
    assert not lull.lasts(now, 1.0)
