"""From a track's measurements to its record."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.config.measure import MeasureSettings
from edge_app.geometry import Box
from edge_app.measure.crossings import Crossings
from edge_app.measure.estimate import ci95, most_broadside
from edge_app.measure.swimming import Fix, SwimLog
from edge_app.measure.totals import Totals


@pytest.fixture
def record(stages, picture):
    good = stages.fitter.search(picture, Box(170, 150, 280, 65))

    def make(views):
        totals = Totals(MeasureSettings(), is_stereo=False)
        for frame, view in enumerate(views):
            if isinstance(view, str):
                verdict = {"rejected": view}
            else:
                fit = replace(good.placing.fit, distances_px={"length": view})
                verdict = {"placing": replace(good.placing, fit=fit)}
            totals.add(replace(good, time_s=frame / 10, frame_size_px=(640, 360), **verdict))
        return totals.fields(stages.fitter, min_frames=3)

    return make


def test_a_record_is_the_median_of_the_good_frames(record):
    fish = record([100, "bad_fit", 104, 300, "cut_by_frame", 101, 102])
    assert (fish["length_px"], fish["frames_measured"], fish.get("rejected")) == (102, 5, None)
    assert record(["cut_by_frame"] * 3 + ["bad_fit", 100])["rejected"] == "cut_by_frame"
    assert record([100, 101])["rejected"] == "too_few_frames"
    assert "length_px" not in record([100, 101])


def test_the_reason_is_what_stopped_the_fish_while_it_was_whole(record):
    assert record(["cut_by_frame"] * 9 + ["oblique"] * 4)["rejected"] == "oblique"
    assert record(["cut_by_frame"] * 9 + ["oblique"])["rejected"] == "cut_by_frame"


def test_a_long_stay_is_measured_over_all_of_it(record):
    assert record(range(20_000))["length_px"] == pytest.approx(10_000, rel=0.01)


@pytest.mark.parametrize(("sway_deg", "median_bias"), [(0, 0), (25, -0.04)])
def test_one_camera_s_length_is_unbiased_by_noise_and_hardly_by_turns(sway_deg, median_bias):
    rng, estimates, medians = np.random.default_rng(0), [], []
    for phase in rng.uniform(0, 7, 400):
        shown = np.cos(np.radians(sway_deg) * np.sin(phase + np.arange(40) / 4))
        lengths = shown * rng.normal(1, 0.012, 40)
        estimates.append(
            np.median(most_broadside(lengths, rng.normal(1, 0.02, 40) / lengths, [0] * 40))
        )
        medians.append(np.median(lengths))
    assert np.mean(medians) - 1 == pytest.approx(median_bias, abs=0.01)
    assert abs(np.mean(estimates) - 1) < 0.001 + abs(median_bias) / 2.5


@pytest.mark.parametrize("frames", [1, 3, 30])
def test_the_interval_covers_95_percent(frames):
    rng = np.random.default_rng(frames)
    own = rng.normal(0, math.hypot(0.012, 0.01), (1000, 1))
    noise = rng.normal(0, 0.02, (1000, -(-frames // 3))).repeat(3, axis=1)[:, :frames]
    covered = [
        abs(np.median(lengths) - 1) <= ci95(lengths, 0.012, 0.02, 0.01)
        for lengths in (1 + own + noise).tolist()
    ]
    assert 0.93 <= np.mean(covered) <= 0.985


def swim(places):
    log = SwimLog()
    for step, (middle, heading_rad) in enumerate(places):
        half = 50 * np.array([math.cos(heading_rad), math.sin(heading_rad)])
        log.add(Fix(step / 20, middle + half, middle - half))
    return log.fields()


def test_a_circling_fish_has_its_speed_and_turn_and_nothing_sudden():
    angles = np.radians(30) * np.arange(200) / 20
    found = swim((300 * np.array([math.sin(a), -math.cos(a)]), a) for a in angles)
    assert [*found.values()] == pytest.approx((math.pi / 2, math.pi / 2, 30, 0), rel=0.05)


def test_a_burst_is_two_sudden_changes_and_jitter_is_none():
    speeds = np.repeat([0.5, 4, 0.5], 40) * 100
    x = np.cumsum(speeds / 20) + np.random.default_rng(0).normal(0, 1, 120)
    found = swim((np.array([place, 0]), 0) for place in x)
    assert (found["sudden_changes"], round(found["max_speed_bl_per_s"])) == (2, 4)
    assert swim([(np.zeros(2), 0)]) == {}


def crossings(line, centres):
    counter = Crossings(line, (1000, 500))
    for centre in centres:
        counter.add(Box.centred(*centre, 200, 50))
    return counter.counts


@given(st.booleans(), st.integers(1, 5))
def test_crossings_are_named_as_on_screen_whichever_way_the_line_is_drawn(is_reversed, legs):
    step, back = -1 if is_reversed else 1, legs // 2
    path = [(800, 400) if leg % 2 else (200, 100) for leg in range(legs + 1)]
    assert crossings(((0.5, 0), (0.5, 1))[::step], path) == {"right": legs - back, "left": back}
    assert crossings(((0, 0.5), (1, 0.5))[::step], path) == {"down": legs - back, "up": back}


def test_wavering_on_the_line_or_passing_its_end_is_no_crossing():
    none = {"left": 0, "right": 0}
    assert crossings(((0.5, 0), (0.5, 1)), [(x, 250) for x in (300, 520, 480, 520, 300)]) == none
    assert crossings(((0.5, 0), (0.5, 0.4)), [(300, 400), (700, 400)]) == none
