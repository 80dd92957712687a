"""Gates and traits, on simulated fish through the whole chain."""

import dataclasses
import uuid

import cv2
import numpy as np
import pytest

from edge_app.capture.frame import Frame
from edge_app.config.measure import MeasureSettings
from edge_app.config.track import TrackSettings
from edge_app.geometry import Box
from edge_app.measure.overlap import Body, overlapped
from edge_app.measure.posture import deviation
from edge_app.pipeline.step import Pipeline
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen

FISH = SimulatedFish(240, "right", 0, (320, 180), (0, 0))
BOX = Box(170, 150, 280, 65)


def photo(*fish):
    return next(Pen(fish, 1, (640, 360)).frames()).image


def follow(stages, frames, watcher=None):
    pipeline = Pipeline(stages, TrackSettings(), "pen", uuid.uuid4())
    pipeline.watcher = watcher
    return [*map(pipeline.feed, frames), pipeline.finish()]


def moved(image, shift):
    """`shift` gives how far the picture moves at each x and y."""
    y, x = np.mgrid[:360, :640].astype(np.float32)
    dx, dy = shift(x, y)
    return cv2.remap(image, x - dx, y - dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 1.5), None),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 6), "blurred"),
        (lambda image: cv2.blur(image, (7, 1)), None),
        (lambda image: cv2.blur(image, (35, 1)), "blurred"),
        (lambda image: image // 5 + 90, None),
        (lambda image: moved(image, lambda x, _: (0, 6 * ((x - 320) / 120) ** 2 - 3)), None),
        (lambda image: moved(image, lambda x, _: (0, 24 * ((x - 320) / 120) ** 2 - 12)), "bent"),
    ],
)
def test_blur_and_bend_are_rejected_only_when_gross(stages, picture, spoil, reason):
    assert stages.fitter.search(spoil(picture), BOX).rejected == reason


def test_stoutness_is_a_gate_only_where_it_is_stated_and_for_one_camera(stages):
    fish = dataclasses.replace(FISH, length_px=240 * 0.7, depth_factor=1 / 0.7)
    image, box = photo(fish), Box.around(fish.landmarks(0)).scaled(1.15)
    strict = dataclasses.replace(stages.fitter, settings=MeasureSettings(max_stoutness=1.25))
    assert stages.fitter.search(image, box).rejected is None
    assert strict.search(image, box).rejected == "oblique"
    assert dataclasses.replace(strict, is_stereo=True).search(image, box).rejected is None


@pytest.mark.parametrize(("is_turn", "reason"), [(True, "oblique"), (False, None)])
def test_a_slim_fish_that_turns_is_oblique_but_not_one_that_swims_away(stages, is_turn, reason):
    shown = 1 - 0.2 * np.clip((np.arange(24) - 12) / 4, 0, 1)
    frames = (
        Frame(
            index,
            index / 10,
            photo(
                dataclasses.replace(FISH, length_px=240 * share, depth_factor=0.85 / share**is_turn)
            ),
        )
        for index, share in enumerate(shown)
    )
    reasons = [seen.rejected for results in follow(stages, frames) for seen in results.observations]
    assert (set(reasons[:10]), set(reasons[-5:])) == ({None}, {reason})


def test_two_fish_are_overlapped_while_they_pass_and_measured_outside_it(stages):
    pair = [
        SimulatedFish(200, "right", 0, (150, 170), (130, 0)),
        SimulatedFish(170, "left", 0, (500, 185), (-130, 0)),
    ]
    results = follow(stages, Pen(pair, 0.95, (640, 360), 15).frames())
    seen = [seen for each in results for seen in each.observations]
    assert {each.rejected for each in seen if each.time_s < 0.4} == {None}
    assert {each.rejected for each in seen if each.time_s > 0.79} == {"overlapped"}
    lengths = sorted(fish.length_px for each in results for fish in each.fish)
    assert lengths == pytest.approx([170, 200], rel=0.02)
    assert max(count for each in results for count in each.in_view.values()) == 2


@pytest.mark.parametrize(("neighbours", "looks_per_s"), [(0, 1), (1, 5)])
def test_a_well_fitted_fish_is_outlined_once_a_second_while_it_is_alone(
    stages, monkeypatch, neighbours, looks_per_s
):
    askew = dataclasses.replace(FISH, length_px=200, tilt_rad=0.3, start_px=(320, 150))
    school = [askew, *neighbours * [dataclasses.replace(askew, start_px=(320, 225))]]
    outliner, looks = stages.fitter.outliner, []
    look = outliner.follow
    monkeypatch.setattr(outliner, "follow", lambda *given: looks.append(1) or look(*given))
    pipeline = Pipeline(stages, TrackSettings(), "pen", uuid.uuid4())
    for frame in Pen(school, 3, (640, 360), 10).frames():
        if frame.index == 10:
            looks.clear()
        pipeline.feed(frame)
    assert len(looks) == 2 * looks_per_s * len(school)
    records = pipeline.finish().fish
    assert [fish.fork_length_px > fish.length_px for fish in records] == [True] * len(school)


def test_a_fit_that_comes_close_is_tried_again_at_once_but_not_for_ever(stages, monkeypatch):
    strict = MeasureSettings(max_expected_error=0.005)
    fitter = dataclasses.replace(stages.fitter, settings=strict, others=())
    tried_s, now_s, begin = set(), 0.0, fitter.landmarker.begin

    def nearly(*given):
        tried_s.add(now_s)
        fits = [dataclasses.replace(fit, expected_error=0.006) for fit in begin(*given)()]
        return lambda: fits

    monkeypatch.setattr(fitter.landmarker, "begin", nearly)
    pipeline = Pipeline(
        dataclasses.replace(stages, fitter=fitter), TrackSettings(), "pen", uuid.uuid4()
    )
    for frame in Pen([FISH], 5, (640, 360), 5).frames():
        now_s = frame.time_s
        pipeline.feed(frame)
    assert sum(0.5 < time_s < 2.1 for time_s in tried_s) == 8
    assert sum(time_s > 3.3 for time_s in tried_s) == 2


def test_a_second_box_on_a_fish_or_a_fry_before_it_is_no_overlap():
    fish = Body(BOX, FISH.landmarks(0)[:14], FISH.landmarks(0)[[0, 7]] @ (1, 1j))
    for harmless in (Box(330, 150, 120, 60), BOX.scaled(1.6), Box(425, 170, 40, 15)):
        assert not overlapped([fish, Body(harmless)], 0.2)[0]
    assert overlapped([fish, Body(Box(400, 150, 250, 60))], 0.2)[0]


def test_a_malformed_fish_deviates_more_than_a_stout_or_slim_one(stages, picture):
    def score(image):
        return deviation(stages.fitter.search(image, BOX).posture.residual)

    sound = [score(photo(dataclasses.replace(FISH, depth_factor=depth))) for depth in (0.85, 1.15)]
    kinked = moved(picture, lambda x, _: (0, 8 * np.sin((x - 320) / 38)))
    assert score(kinked) > 1.5 * max(sound)


def test_a_record_has_colours_speed_crossings_and_its_best_picture(stages):
    fish = SimulatedFish(200, "left", 0, (470, 180), (-150, 0))

    def with_red_gill(frame):
        centre = fish.landmarks(frame.time_s)[13:16].mean(axis=0).round().astype(int)
        cv2.circle(frame.image, centre.tolist(), 6, (110, 130, 210), cv2.FILLED)
        return frame

    frames, snapshots = [*map(with_red_gill, Pen([fish], 2, (640, 360), 10).frames())], []
    results = follow(stages, frames, snapshots.append)[-1]
    (record,) = results.fish
    line, crop = record.to_json(), results.crops[record.id]
    assert tuple(bytes.fromhex(record.gill_colour[1:])) == pytest.approx((210, 130, 110), abs=12)
    assert line["eye_colour"] < "#80" < line["gill_colour"]
    assert line["speed_bl_per_s"] == pytest.approx(0.75, rel=0.03)
    assert [line[f"crossings_{way}"] for way in ("left", "right", "up")] == [1, 0, None]
    assert (line["length_type"], line["length_mm"], line["scale_source"]) == (
        "standard",
        None,
        None,
    )
    x, y = crop.in_image(crop.landmarks)[13:16].mean(axis=0).round().astype(int)
    assert crop.image[y, x].tolist() == [110, 130, 210]
    assert not np.shares_memory(crop.image, frames[crop.frame].image)
    assert (len(snapshots[0].fish), len(snapshots[0].candidates)) == (0, 1)
    assert [seen.frame for seen in snapshots[-1].fish] == [snapshots[-1].frame.index]


def test_the_image_processing_stage_can_be_the_detector(analyze, tmp_path):
    pen = Pen([dataclasses.replace(FISH, haze=0.65)], 1.2, (640, 360), 10)
    water = np.full((360, 640, 3), (235, 235, 225), np.uint8)
    (folder := tmp_path / "film").mkdir()
    for index in range(pen.frame_count):
        pen.fish[0].draw(image := water.copy(), index / 10, np.zeros(3))
        cv2.imwrite(str(folder / f"{index}.png"), image)
    (tmp_path / "rig.toml").write_text('[detector]\nbackend = "classic"\n')
    (fish,) = analyze(folder, "--fps", 10, "--config", tmp_path / "rig.toml").fish
    assert fish["length_px"] == pytest.approx(240, rel=0.03)
