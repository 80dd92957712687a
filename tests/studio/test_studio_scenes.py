"""The scenes that the networks learn from must be labelled rightly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.studio.synth import frames
from edge_app.studio.synth.lifting import lift_fish
from edge_app.studio.synth.scenes import Scene, SceneMaker
from edge_app.studio.synth.snow import draw_snow
from edge_app.studio.synth.transplant import transplanted

RED = (0, 0, 255)


def fixed_camera(folder, centres):
    """A green, mottled scene, with one red fish of 48 by 20 px in each frame."""
    mottle = np.random.default_rng(0).integers(60, 110, (18, 32), np.uint8)
    scene = cv2.merge([cv2.resize(mottle, (640, 360))] * 2 + [np.zeros((360, 640), np.uint8)])
    images = []
    for number, centre in enumerate(centres):
        path = folder / f"{number}.png"
        cv2.imwrite(str(path), cv2.ellipse(scene.copy(), (centre, (48, 20), 0), RED, cv2.FILLED))
        images.append(LabelledImage(path, (LabelledFish(Box.centred(*centre, 54, 26), None),)))
    return LabelSet(tuple(images))


def test_a_fixed_cameras_fish_are_lifted_by_their_outline(tmp_path):
    lifted = list(lift_fish(fixed_camera(tmp_path, [(80 + 110 * at, 150) for at in range(5)])))
    assert len(lifted) == 5
    for crop, alpha in lifted:
        fish = crop[..., 2] > 0
        assert (fish & (alpha > 0)).sum() > 0.8 * (fish | (alpha > 0)).sum()


def test_a_fish_that_never_moves_is_not_lifted(tmp_path):
    assert list(lift_fish(fixed_camera(tmp_path, [(200, 150)] * 5))) == []


def test_a_turned_backdrop_shows_no_fish_even_by_reflection(tmp_path, monkeypatch):
    real = frames.RealFrames(fixed_camera(tmp_path, [(40, 330), (600, 300), (320, 340)]))
    monkeypatch.setattr(frames, "drawn_backdrop", lambda *_: np.zeros((1, 1, 3), np.uint8))
    rng = np.random.default_rng(0)
    views = [real.turned(rng, 256, 160) for _ in range(200)]
    assert sum(len(view) == 160 for view in views) > 150
    assert max(view[..., 2].max() for view in views) == 0


def test_every_view_keeps_its_box_on_its_fish(tmp_path):
    real = frames.RealFrames(fixed_camera(tmp_path, [(100, 100), (300, 200), (500, 100)]))
    rng, overlaps = np.random.default_rng(0), []
    for view in (real.crop(rng, 256, 160) for _ in range(150)):
        red = Box(*cv2.boundingRect(np.uint8(view.image[..., 2] > 127)))
        overlaps += [box.iou(red) for box in view.fish]
    assert len(overlaps) > 80
    assert np.quantile(overlaps, 0.05) > 0.55


def fixed_film(folder, count=14):
    """The same scene as a film, in which the fish swims along."""
    stills = fixed_camera(folder, [(60 + 40 * index, 150) for index in range(count)]).images
    path = folder / "film.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 5, (640, 360))
    for still in stills:
        writer.write(cv2.imread(str(still.path)))
    writer.release()
    return LabelSet(tuple(LabelledImage(path, s.fish, frame=n) for n, s in enumerate(stills)))


@pytest.mark.parametrize("is_film", [True, False])
def test_films_and_stills_both_teach_that_fish_move(tmp_path, is_film):
    labels = fixed_film(tmp_path) if is_film else fixed_camera(tmp_path, [(320, 180)])
    maker, rng = SceneMaker(frames.RealFrames(labels), []), np.random.default_rng(0)
    scenes = [maker.make(rng, 256, 160) for _ in range(40 if is_film else 200)]
    leads = []
    for scene in (scene for scene in scenes if scene.fish and scene.motion.any()):
        x, y = np.divide(scene.fish[0].centre, 2).astype(int)
        leads.append(scene.motion[y, x, 1] - np.median(scene.motion[..., 1]))
    assert len(leads) > 10
    assert np.median(leads) > 30
    assert not all(scene.motion.any() for scene in scenes)


def test_a_label_past_the_films_end_is_named(tmp_path):
    (first, *_) = fixed_film(tmp_path, 3).images
    with pytest.raises(FishgaugeError, match=r"film\.avi: it has no frame 9"):
        frames.RealFrames(LabelSet((replace(first, frame=9),)))


def test_a_film_s_fish_keeps_its_motion_before_other_scenery(tmp_path):
    real, rng = frames.RealFrames(fixed_film(tmp_path)), np.random.default_rng(0)
    scenery = cv2.resize(rng.integers(0, 256, (40, 64, 3), np.uint8), (256, 160))
    views = [view for _ in range(20) if (view := real.crop(rng, 256, 160)).fish and view.usual]
    assert len(views) > 5
    for view in views:
        moved = transplanted(view, view.usual, scenery, rng)
        change, (x, y) = moved.usual.change(moved.image), view.fish[0].centre
        assert cv2.absdiff(moved.usual.picture, view.usual.picture).mean() > 2
        assert np.median(change) < 3 < 20 < change[int(y), int(x)]


def test_snow_only_brightens_and_covers_little():
    rng = np.random.default_rng(0)
    for _ in range(20):
        water = np.full((160, 256, 3), 80, np.uint8)
        draw_snow(water, rng)
        assert water.min() == 80 < water.max()
        assert (water > 100).mean() < 0.05


def test_a_mirrored_scene_keeps_its_boxes_on_its_fish():
    image = np.zeros((160, 256, 3), np.uint8)
    image[20:40, 10:60] = RED
    scene = Scene(image, np.zeros((80, 128, 2), np.int8), [Box(10, 20, 50, 20)], []).mirrored()
    assert scene.fish == [Box(*cv2.boundingRect(scene.image[..., 2]))]
