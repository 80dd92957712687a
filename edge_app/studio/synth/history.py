"""A made-up past for a scene, from which its motion planes follow as they do on a rig."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image
from edge_app.detect.background import Usual, relit
from edge_app.geometry import Box
from edge_app.studio.synth.fields import blend, log_uniform, smooth_noise
from edge_app.studio.synth.frames import View

_HOLDING_SHARE, _CLEAR_PX = 0.3, 50


def motion_planes(view: View, past: Image, now: Image, has_grass: bool, rng: Generator) -> Array:
    """`past` and `now` are the view with things drawn on it. What is in both has kept still."""
    plain, past, now = _halved(view.image), _halved(past), _halved(now)
    if view.usual:
        picture, deviation = relit(_halved(view.usual.picture), plain), view.usual.deviation
        deviation = cv2.convertScaleAbs(_halved(deviation), alpha=log_uniform(rng, 0.7, 1.3))
    else:
        may_hold = rng.random(len(view.fish)) < _HOLDING_SHARE
        pairs = zip(view.fish, may_hold, strict=True)
        picture = _emptied(
            plain, [box for box, may in pairs if box.diagonal < _CLEAR_PX or not may]
        )
        deviation = np.zeros(plain.shape[:2], np.uint8)
    cv2.copyTo(past, cv2.extractChannel(cv2.compare(past, plain, cv2.CMP_NE), 1), picture)
    if not view.usual or rng.random() < 0.3:
        picture, deviation = _stirred(picture, deviation, rng)
    if has_grass:  # its blades have been all over the place, which hides the fish's motion
        swept = cv2.blur(cv2.extractChannel(cv2.absdiff(now, picture), 1), (25, 13))
        deviation = cv2.addWeighted(deviation, 1, swept, log_uniform(rng, 0.1, 1.2), 0)
    if rng.random() < 0.1:
        picture, now = _colourless(picture), _colourless(now)
    return Usual(picture, deviation).motion(now)


def _emptied(image: Image, fish: Sequence[Box]) -> Image:
    """Paint the fish over with the colours around them."""
    if not fish:
        return image.copy()
    height, width = image.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    for box in fish:
        (x, y), (w, h) = box.centre, box[2:]
        cv2.ellipse(mask, ((x / 2, y / 2), (0.58 * w, 0.58 * h), 0), (255,), -1)
    known = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA).astype(np.float32)
    known[mask > 0] = 0
    levels: list[Array] = [known]
    while min(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled: Array = levels.pop()
    for level in levels[:0:-1]:
        filled = level + 0.1 * cv2.resize(filled, level.shape[1::-1])
    water = (filled[..., :3] * 255 / (filled[..., 3:] + 1e-9)).clip(0, 255).astype(np.uint8)
    emptied = image.copy()
    weight = cv2.blur(mask, (3, 3)).astype(np.float32) / 255
    blend(emptied, cv2.resize(water, (width, height)), weight)
    return emptied


def _stirred(picture: Image, deviation: Image, rng: Generator) -> tuple[Image, Image]:
    """Patches of the scene wave, the light ripples, and the camera has noise."""
    height, width = picture.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    patches = np.maximum(smooth_noise(rng, width, height, int(rng.integers(2, 7))) + 0.3, 0)
    sway_px = patches * np.float32(log_uniform(rng, 0.05, 3))
    ripple = np.float32(log_uniform(rng, 0.003, 0.05))
    cells, noise_levels = int(rng.integers(3, 30)), int(rng.integers(1, 4))

    def moment() -> Image:
        across, down, light = (smooth_noise(rng, width, height, cells) for _ in range(3))
        moved = cv2.remap(
            picture,
            x + across * sway_px,
            y + down * sway_px,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        moved = cv2.multiply(moved, cv2.merge([1 + light * ripple] * 3), dtype=cv2.CV_8U)
        grain = rng.integers(0, 2 * noise_levels + 1, (height // 2, width // 2, 3), np.uint8)
        return cv2.addWeighted(moved, 1, cv2.resize(grain, (width, height)), 1, -noise_levels)

    unrest = cv2.blur(cv2.extractChannel(cv2.absdiff(moment(), picture), 1), (5, 5))
    return moment(), cv2.addWeighted(deviation, 1, unrest, log_uniform(rng, 0.5, 1.5), 0)


def _halved(image: Image) -> Image:
    return cv2.resize(image, None, fx=0.5, fy=0.5)


def _colourless(image: Image) -> Image:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
