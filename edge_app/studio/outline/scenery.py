"""What is drawn round a training fish: boards, walls, shadows, grass and things in front."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image, Points
from edge_app.geometry import Box
from edge_app.orient.view import VIEW_CENTRE, VIEW_SIZE_PX
from edge_app.studio.synth import clutter
from edge_app.studio.synth.backdrops import drawn_backdrop
from edge_app.studio.synth.fields import (
    blend,
    log_uniform,
    pick,
    random_colour,
    shade,
    smooth_noise,
)
from edge_app.studio.synth.paste import Cutout


def coin(rng: Generator) -> bool:
    return bool(rng.random() < 0.5)


def _soft(polygon: Points, blur_px: float) -> Image:
    inside = np.zeros(VIEW_SIZE_PX[::-1], np.float32)
    cv2.fillPoly(inside, [np.rint(polygon).astype(np.int32)], (1.0,))
    return cv2.GaussianBlur(inside, (0, 0), blur_px)


def wall(rng: Generator, fish: Points) -> Image:
    """A tank or a channel, with lines and a shadow that pass for the outline of the `fish`."""
    canvas, box = drawn_backdrop(rng, *VIEW_SIZE_PX), Box.around(fish)
    for _ in range(rng.integers(3)):
        clutter.draw_edge(canvas, rng, through_y=rng.normal(VIEW_CENTRE[1], 14))
    if rng.random() < 0.3:
        clutter.draw_weed(canvas, rng, rng.normal(box.centre, (45, 12)))
    if rng.random() < 0.75:
        shadow = (fish - box.centre) * rng.uniform(0.9, 1.3) + rng.normal(box.centre, (14, 10))
        canvas = shade(
            canvas, 1 - _soft(shadow, rng.uniform(1, 5)) * np.float32(rng.uniform(0.15, 0.6))
        )
    if coin(rng):  # a dark post or corner, behind one end
        x, lean = box.sides[2 * coin(rng)] + rng.normal(0, 14), rng.normal(0, 15)
        far = x + np.sign(x - VIEW_CENTRE[0]) * rng.uniform(10, 80)
        post = np.array([(x - lean, -9), (far, -9), (far, 110), (x + lean, 110)])
        canvas = shade(
            canvas, 1 - _soft(post, rng.uniform(0.5, 5)) * np.float32(rng.uniform(0.3, 0.8))
        )
    return canvas


def hide_beyond(view: Image, open_part: Points, cover: Image, rng: Generator) -> None:
    """All but a polygon is behind something, or is lost in the dark."""
    if rng.random() < 0.65:
        cover = cv2.convertScaleAbs(cv2.blur(cover, (9, 9)), alpha=rng.uniform(0.2, 0.7))
    blend(view, cover, 1 - _soft(open_part, log_uniform(rng, 0.5, 6)))


def sharpened(view: Image, rng: Generator) -> Image:
    """Nearly all the examples are hazy, but a photograph is not."""
    if rng.random() > 0.3:
        return view
    gain = rng.uniform(0.5, 2.5)
    soft = cv2.GaussianBlur(view, (5, 5), rng.uniform(0.7, 1.6))
    return cv2.addWeighted(view, 1 + gain, soft, -gain, 0)


def board(rng: Generator) -> Image:
    """A table or a measuring board: plain or grained, often with rules across it."""
    width, height = VIEW_SIZE_PX
    canvas = np.empty((height, width, 3), np.uint8)
    canvas[:] = random_colour(rng, rng.uniform(40, 250), 0.35 if coin(rng) else 0.03)
    grain = smooth_noise(rng, width // int(rng.choice([1, 10])), height, int(rng.integers(3, 40)))
    canvas = shade(canvas, 1 + cv2.resize(grain, VIEW_SIZE_PX) * np.float32(rng.uniform(0, 0.12)))
    ink = random_colour(rng, rng.uniform(0, 255))
    if coin(rng):
        top, depth = int(rng.integers(-20, height)), int(log_uniform(rng, 4, 200))
        if coin(rng):
            cv2.rectangle(canvas, (0, top), (width, top + depth), random_colour(rng, 210), -1)
        for x in np.arange(rng.uniform(0, 9), width, rng.uniform(3, 25)).astype(int).tolist():
            cv2.line(canvas, (x, top), (x, top + depth), ink)
    if rng.random() < 0.25:  # the board's end stop
        x = int(rng.integers(-10, 8)) + coin(rng) * (width - 6)
        cv2.rectangle(canvas, (x, 0), (x + 10, height), ink, -1)
    return canvas


def table(rng: Generator) -> Image:
    """What a fish is photographed on: a board, a plain sheet, ice or gravel, perhaps a plate."""
    canvas, luck = board(rng), rng.random()
    if luck < 0.25:
        canvas[:] = random_colour(rng, pick(rng, (255, 255, 10, rng.uniform(0, 255))), 0.01)
    elif luck < 0.5:
        colour, size_px = random_colour(rng, rng.uniform(70, 230), 0.1), log_uniform(rng, 2, 12)
        canvas[:] = colour
        pieces = rng.random((150, 1, 2)) * VIEW_SIZE_PX + rng.normal(0, size_px, (150, 4, 2))
        tones = np.outer(rng.normal(1, rng.uniform(0.05, 0.3), 150), colour)
        for piece, tone in zip(pieces.astype(np.int32), tones.tolist(), strict=True):
            cv2.fillConvexPoly(canvas, piece, tone)
    if rng.random() < 0.12:
        plate = rng.normal(VIEW_CENTRE, 6).tolist(), rng.uniform((110, 60), (190, 150)).tolist(), 0
        cv2.ellipse(canvas, plate, random_colour(rng, rng.uniform(120, 255)), -1, cv2.LINE_AA)
    return canvas


def lay(view: Image, cutout: Cutout, to_view: Array, rng: Generator) -> None:
    """Lay a fish on the view in white light, with crisp edges and perhaps its shadow."""
    pixels = cv2.warpAffine(cutout.pixels, to_view, VIEW_SIZE_PX)
    colour, alpha = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), cv2.extractChannel(pixels, 3)
    own, spread = (values.ravel() for values in cv2.meanStdDev(colour, mask=alpha))
    gain = min(rng.uniform(25, 60) / (spread.mean() + 1), 3.5)
    level = random_colour(rng, rng.uniform(70, 185), 0.06)
    colour = cv2.transform(colour, np.column_stack([np.eye(3) * gain, level - gain * own]))
    weight = alpha / np.float32(255)
    if coin(rng):
        shadow = np.roll(weight, rng.integers(-4, 6, 2), (0, 1))
        shadow = cv2.GaussianBlur(shadow, (0, 0), rng.uniform(0.7, 3))
        view[:] = shade(view, 1 - shadow * np.float32(rng.uniform(0.2, 0.75)))
    blend(view, colour, weight)


def draw_grass(view: Image, rng: Generator) -> None:
    blades, water, lean = view.copy(), cv2.mean(view)[:3], rng.normal(0, 50)
    for _ in range(rng.integers(1, 9)):
        colour = np.multiply(water, random_colour(rng, rng.uniform(0.5, 1.3), 0.1))
        x, top = rng.uniform(0, 160), rng.uniform(-80, 55)
        ends = (int(x), 96), (int(x + rng.normal(lean, 30)), int(top))
        width_px = int(log_uniform(rng, 1, 10))
        cv2.line(blades, *ends, colour.tolist(), width_px, cv2.LINE_AA)
    opacity = rng.uniform(0.7, 1)
    cv2.addWeighted(blades, opacity, view, 1 - opacity, 0, view)
