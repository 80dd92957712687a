"""A film's fish, drift and flicker before other scenery.

A few dozen fixed cameras are soon learnt by heart, and the detector then never has to ask whether
a root or a leaf has moved. Here every view has scenery that it has not seen.
"""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image
from edge_app.detect.background import Usual, relit
from edge_app.geometry import Box
from edge_app.studio.synth.fields import log_uniform, smooth_noise
from edge_app.studio.synth.frames import View

_WATER_PX = 48
"""Anything broader is the film's own light and colour, which its fish must go on matching."""
_SHOWS_LEVELS, _FAINT_LEVELS = 5.0, 8.0
_FADED_SHARE = 0.4


def transplanted(view: View, usual: Usual, scenery: Image, rng: Generator) -> View:
    """Some fish are made fainter than in the film, so that little but their motion shows them."""
    height, width = scenery.shape[:2]
    before = relit(usual.picture, view.image).astype(np.float32)
    change, detail = view.image - before, scenery - _water(scenery.astype(np.float32))
    detail *= np.float32(log_uniform(rng, 9, 32) / (float(detail[::4, ::4].std()) + 4))
    share = (smooth_noise(rng, width, height, 3) * 0.4 + 0.8).clip(0, 1)
    cover = np.zeros((height, width), np.float32)
    levels = cv2.blur(cv2.transform(np.abs(change), np.full((1, 3), 1 / 3)), (3, 3))
    for box in view.fish:
        place, inside = _ellipse(box, width, height)
        strength = float((levels[place] * inside).sum() / (inside.sum() + 1e-3))
        if strength < _SHOWS_LEVELS:  # it has lingered, and is part of the film's own scenery
            share[place] *= 1 - inside
            continue
        body = inside * (1.6 * levels[place] / strength - 0.3).clip(0, 1)
        fade = 1.0
        if rng.random() < _FADED_SHARE:
            fade = min(1.0, max(rng.uniform(0.25, 0.8), _FAINT_LEVELS / strength))
            change[place] *= 1 - (1 - fade) * inside[..., None]
        cover[place] = np.maximum(cover[place], body * np.float32(fade))
    swap = (_water(before) + detail - before) * share[..., None]
    image, picture = before + change + swap * (1 - cover[..., None]), before + swap
    return View(_pixels(image), view.fish, Usual(_pixels(picture), usual.deviation))


def _ellipse(box: Box, width: int, height: int) -> tuple[tuple[slice, slice], Array]:
    """A place around the box, and a weight that is 1 on the fish and falls to 0 beyond it."""
    x, y, w, h = (int(value) for value in box.scaled(1.5).clipped(width, height))
    across = (np.arange(x, x + w, dtype=np.float32) + 0.5 - box.centre[0]) / (box.w / 2)
    down = (np.arange(y, y + h, dtype=np.float32) + 0.5 - box.centre[1]) / (box.h / 2)
    weight = ((1.5 - np.hypot(across, down[:, None])) / 0.4).clip(0, 1).astype(np.float32)
    return np.s_[y : y + h, x : x + w], weight


def _water(image: Array) -> Array:
    height, width = image.shape[:2]
    cells = max(2, width // _WATER_PX), max(2, height // _WATER_PX)
    coarse = cv2.resize(image[::4, ::4], cells, interpolation=cv2.INTER_AREA)
    return cv2.resize(coarse, (width, height))


def _pixels(levels: Array) -> Image:
    return cv2.convertScaleAbs(np.maximum(levels, 0))
