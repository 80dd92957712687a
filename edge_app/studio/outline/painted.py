"""Painted perch-like fish, as sharp as a photograph.

The filmed fish are hazy, and only on the salmon did people mark the base of the tail. On these it
is known exactly, and only their look tells it, since the proportions vary.
"""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image, Points
from edge_app.studio.outline.ends import DEEPEST_SHARE
from edge_app.studio.outline.examples import Example
from edge_app.studio.outline.scenery import coin
from edge_app.studio.synth.fields import blend, log_uniform, random_colour, shade, smooth_noise

# Places are in standard lengths from the snout, with y downward.
_LENGTH_PX, _SIZE_PX, _SNOUT_PX = 240, (360, 240), (14, 124)
_ALONG = np.linspace(0, 1, 81)
_STATIONS = 0, 0.02, 0.07, 0.15, 0.26, 0.38, 0.52, 0.66, 0.78
_STEEP_HEAD = 0.03, 0.2, 0.46, 0.73, 0.93, 1, 0.96, 0.79, 0.54
_POINTED_HEAD = 0.03, 0.12, 0.3, 0.56, 0.85, 1, 0.98, 0.8, 0.52
_X, _Y = (
    (np.arange(side, dtype=np.float32) - start) / _LENGTH_PX
    for side, start in zip(_SIZE_PX, _SNOUT_PX, strict=True)
)


class _Body:
    def __init__(self, rng: Generator) -> None:
        self.depth = rng.uniform(0.33, 0.48) if rng.random() < 0.7 else rng.uniform(0.2, 0.56)
        self.neck = rng.uniform(0.035, 0.052) + 0.025 * self.depth
        neck_at, snout_y = rng.uniform(0.89, 0.95), rng.uniform(-0.03, 0.16) * self.depth
        edges = []
        for side, steepness in ((-1, rng.uniform(0, 1.2)), (1, rng.uniform(-0.1, 0.9))):
            shares = steepness * np.array(_STEEP_HEAD) + (1 - steepness) * np.array(_POINTED_HEAD)
            reach = side * self.depth / 2 * shares * rng.normal(1, 0.03, len(shares))
            reach[:5] += snout_y * (1 - shares[:5])
            tail = side * self.neck * np.array([1.3, 1, rng.uniform(1.05, 1.3)])
            rough = np.interp(_ALONG, (*_STATIONS, neck_at - 0.05, neck_at, 1), (*reach, *tail))
            smooth = np.convolve(np.pad(rough, 3, "edge"), np.hanning(7) / 3, "valid")
            edges.append(np.where(_ALONG < 0.04, rough, smooth))
        self.back, self.belly = edges

    def at(self, along: Array | float, down: Array | float) -> Points:
        """`down` is 0 on the back and 1 on the belly."""
        back, belly = np.interp(along, _ALONG, self.back), np.interp(along, _ALONG, self.belly)
        return np.stack(np.broadcast_arrays(along, back + down * (belly - back)), axis=-1)


def painted_fish(rng: Generator) -> Example:
    body = _Body(rng)
    flank = np.array(random_colour(rng, rng.uniform(90, 215), 0.05 if rng.random() < 0.7 else 0.3))
    canvas: Image = np.full((*_SIZE_PX[::-1], 3), flank * 0.7, np.uint8)
    alpha: Image = np.zeros(_SIZE_PX[::-1], np.uint8)
    fin_colour = flank * random_colour(rng, log_uniform(rng, 0.3, 1.1), 0.08)
    opacity = 255 if coin(rng) else int(rng.integers(140, 255))
    tail = _tail(body, rng)
    for roots, tips in (*_fins(body, rng), tail):
        _paint_fin(canvas, alpha, roots, tips, fin_colour, opacity, rng)
    if coin(rng):
        rim = fin_colour * (rng.uniform(0.1, 0.5) if rng.random() < 0.8 else 1.5)
        _stroke(canvas, tail[1] - (0.006, 0), rim, int(rng.integers(2, 9)))
    blend(canvas, _skin(body, flank, rng), (inside := _trunk(body, rng)))
    alpha = np.maximum(alpha, (255 * inside).astype(np.uint8))
    _paint_head(canvas, body, flank, rng)
    root, turn = body.at(rng.uniform(0.28, 0.33), rng.uniform(0.55, 0.68)), rng.normal(0, 0.3)
    reach = np.linspace(rng.uniform(0.15, 0.35), 0.08, 8)
    pectoral = _fan(root, turn + np.linspace(-0.1, 0.6, 8), reach)
    _paint_fin(canvas, alpha, *pectoral, (fin_colour + flank) / 2, opacity, rng)

    upper, fork, lower = tail[1][[0, len(tail[1]) // 2, -1]]
    height = body.at(DEEPEST_SHARE, np.array([0, 1]))
    ends = np.vstack([body.at(np.array([0, 1]), 0.5), fork, upper, lower, height])
    canvas, alpha = (cv2.resize(each, None, fx=0.5, fy=0.5) for each in (canvas, alpha))
    parts = cv2.findContours((alpha > 70).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max(parts[0], key=len)[::2, 0].astype(float)
    ends = (ends * _LENGTH_PX + _SNOUT_PX) / 2 - 0.25
    return Example(canvas, outline, ends, True, True, _LENGTH_PX, True, alpha=alpha)


def _tail(body: _Body, rng: Generator) -> tuple[Points, Points]:
    """The roots and tips of its rays. It is forked, or now and then square or round."""
    across, middle = np.linspace(-1, 1, 19), rng.uniform(0.085, 0.175)
    lobes = rng.uniform(0.05, 0.16) * rng.normal(1, 0.12, 2)
    if rng.random() < 0.15:
        middle, lobes = rng.uniform(0.17, 0.25), np.full(2, rng.uniform(-0.04, 0.03))
    reach = middle + lobes[(across > 0).astype(int)] * np.abs(across) ** rng.uniform(0.9, 1.8)
    spread = across * rng.uniform(0.075, 0.21) + reach * rng.normal(0, 0.1)
    roots = body.at(0.99 - 0.04 * across**2, 0.5 + 0.5 * across)
    return roots, np.column_stack([1 + reach, spread])


def _fins(body: _Body, rng: Generator) -> list[tuple[Points, Points]]:
    """The dorsal, anal and pelvic fins, from folded to raised."""
    fins, last = [], rng.uniform(0.8, 0.87)
    for first, down, rays in (
        (rng.uniform(0.28, 0.38), 0.03, 23),
        (rng.uniform(0.6, 0.68), 0.97, 11),
    ):
        roots, raised = body.at(np.linspace(first, last, rays), down), rng.uniform(0.1, 1)
        heights = np.interp(
            np.linspace(0, 1, rays), (0, 0.15, 0.55, 0.8, 1), rng.uniform(0.05, 0.13, 5)
        )
        heights[0] /= 2
        lean = raised * np.linspace(1.2, 0.5, rays) * np.sign(down - 0.5)
        fins.append(
            (roots, roots + heights[:, None] * np.column_stack([np.cos(lean), np.sin(lean)]))
        )
    turns = rng.uniform(0.15, 1) * np.linspace(1, 0.2, 6)
    reach = np.linspace(rng.uniform(0.13, 0.22), 0.1, 6)
    return [*fins, _fan(body.at(rng.uniform(0.32, 0.39), 0.96), turns, reach)]


def _fan(root: Points, turns_rad: Array, reach: Array) -> tuple[Points, Points]:
    tips = root + reach[:, None] * np.column_stack([np.cos(turns_rad), np.sin(turns_rad)])
    return np.broadcast_to(root, tips.shape), tips


def _paint_fin(
    canvas: Image,
    alpha: Image,
    roots: Points,
    tips: Points,
    colour: Array,
    opacity: int,
    rng: Generator,
) -> None:
    web, cover = _pixels(np.vstack([roots, tips[::-1]])), np.zeros_like(alpha)
    cv2.fillPoly(canvas, [web], (colour * rng.uniform(0.8, 1.2)).tolist(), cv2.LINE_AA, 3)
    cv2.max(alpha, cv2.fillPoly(cover, [web], (opacity,), cv2.LINE_AA, 3), alpha)
    contrast = rng.normal(0, 0.3)
    for ray in np.stack([roots, tips], axis=1):
        _stroke(canvas, ray, colour * np.exp(rng.normal(contrast, 0.15)))
        _stroke(alpha, ray, np.array([min(opacity + 50, 255)]))


def _trunk(body: _Body, rng: Generator) -> Array:
    """Its opacity. The scales end in a curve at the tail's base, sharply or by degrees."""
    edge = _pixels(
        np.vstack([body.at(_ALONG, 0), body.at(1.05, np.array([0, 1])), body.at(_ALONG[::-1], 1)])
    )
    inside = cv2.fillPoly(np.zeros(_SIZE_PX[::-1], np.uint8), [edge], (255,), cv2.LINE_AA, 3)
    end = rng.uniform(1, 1.02) - rng.uniform(0.003, 0.03) * np.minimum((_Y / body.neck) ** 2, 1.5)
    fading = np.clip(0.5 + (end[:, None] - _X) / log_uniform(rng, 0.008, 0.06), 0, 1)
    return np.asarray(inside * fading / 255, np.float32)


def _skin(body: _Body, flank: Array, rng: Generator) -> Image:
    back, belly = (np.interp(_X, _ALONG, edge) for edge in (body.back, body.belly))
    down = np.clip((_Y[:, None] - back) / (belly - back + 1e-3), 0, 1).astype(np.float32)
    tones = rng.normal((-0.8, -0.35, 0, 0.1, 0.1, -0.1), (0.35, 0.2, 0.15, 0.15, 0.15, 0.25))
    light = np.interp(down, (0, 0.15, 0.4, 0.65, 0.9, 1), tones).astype(np.float32)
    for cells, most in ((4, 0.2), (14, 0.14), (45, 0.1), (130, 0.2)):
        light += smooth_noise(rng, *_SIZE_PX, cells) * rng.uniform(0, most)
    is_scaled = _X > 0.27
    light += np.sin(down * rng.uniform(25, 90)) * is_scaled * log_uniform(rng, 0.01, 0.2)
    if rng.random() < 0.2:
        light -= np.maximum(np.sin(_X * rng.uniform(15, 60) + rng.uniform(0, 7)), 0) * rng.random()
    marks = (0.29, 0.33, 0.6), (0.1, 0.1, 0.4), (0.93, 0.4, 0.15), (*rng.random(2), 0.4)
    for along, across, chance in marks:
        if rng.random() < chance:
            (x, y), (w, h) = body.at(along, across), rng.uniform(0.015, 0.06, 2)
            blotch = np.outer(np.exp(-(((_Y - y) / h) ** 2)), np.exp(-(((_X - x) / w) ** 2)))
            light -= blotch * rng.uniform(-0.3, 1.8)
    tints = np.clip(flank * rng.normal(1, rng.uniform(0, 0.12), (3, 5, 3)), 0, 255).astype(np.uint8)
    skin = shade(cv2.resize(tints, _SIZE_PX), np.exp(light))
    line = body.at(_ALONG[23:], np.linspace(0, 1, 58) ** 2 * 0.25 + 0.25)
    _stroke(skin, line, flank * rng.uniform(0.45, 1))
    return skin


def _paint_head(canvas: Image, body: _Body, flank: Array, rng: Generator) -> None:
    down = np.linspace(0.25, 0.95, 12)
    for along in (rng.uniform(0.27, 0.33), rng.uniform(0.19, 0.23)):
        gill = body.at(along - 0.5 * (down - 0.5) ** 2, down)
        _stroke(canvas, gill, flank * rng.uniform(0.3, 0.9), int(rng.integers(1, 3)))
    mouth = body.at(np.array([0.004, rng.uniform(0.05, 0.1)]), np.array([0.5, 0.72]))
    _stroke(canvas, mouth, flank * rng.uniform(0.2, 0.7), 2)
    (eye,) = _pixels(body.at(np.array([rng.uniform(0.1, 0.16)]), rng.uniform(0.26, 0.4))).tolist()
    radius = 8 * _LENGTH_PX * rng.uniform(0.022, 0.04)
    iris = random_colour(rng, rng.uniform(50, 230))
    for share, colour in ((1, (flank * 0.5).tolist()), (0.85, iris), (0.55, (15, 15, 15))):
        cv2.circle(canvas, eye, int(share * radius), colour, -1, cv2.LINE_AA, 3)


def _stroke(canvas: Image, points: Points, colour: Array, width_px: int = 1) -> None:
    cv2.polylines(canvas, [_pixels(points)], False, colour.tolist(), width_px, cv2.LINE_AA, 3)


def _pixels(points: Points) -> Array:
    """In the eighths of a pixel that OpenCV draws by."""
    eighths: Array = np.rint(8 * (points * _LENGTH_PX + _SNOUT_PX)).astype(np.int32)
    return eighths
