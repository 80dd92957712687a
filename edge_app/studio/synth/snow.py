"""Marine snow: the sunlit grains and threads that drift in most natural water."""

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Image
from edge_app.studio.synth.fields import log_uniform

_SUBPIXEL_BITS = 3
_PIXELS_PER_GRAIN = (900, 12_000)


def draw_snow(canvas: Image, rng: Generator) -> None:
    """Grains are always brighter than the water, and the current smears them all one way."""
    height, width = canvas.shape[:2]
    current = np.exp(1j * rng.normal(0, rng.choice([0.3, 2]))) * log_uniform(rng, 0.5, 4)
    brightest, glow = log_uniform(rng, 70, 255), np.zeros((height, width), np.uint8)
    for _ in range(1 + int(width * height / log_uniform(rng, *_PIXELS_PER_GRAIN))):
        nearness = min(1 + rng.pareto(2.2), 7)
        steps = np.array([0, current * nearness * rng.uniform(0.2, 1.3)])
        if rng.random() < 0.04:  # a thread, or a crumb of weed
            turns = rng.uniform(0, 7) + rng.normal(0, 0.5, 7).cumsum()
            steps, nearness = np.exp(1j * turns) * log_uniform(rng, 1, 12), rng.uniform(1, 2.5)
        path = steps.cumsum() + rng.uniform(0, width) + 1j * rng.uniform(0, height)
        points = (np.column_stack([path.real, path.imag]) * 2**_SUBPIXEL_BITS).astype(np.int32)
        level = brightest * rng.uniform(0.3, 1) / nearness**0.3
        cv2.polylines(glow, [points], False, (level,), int(nearness), cv2.LINE_AA, _SUBPIXEL_BITS)
    soft = cv2.GaussianBlur(glow, (0, 0), log_uniform(rng, 0.5, 1.4))
    # They are whiter than the water, which has lost its red.
    tint = np.array([[rng.uniform(0.6, 1)], [rng.uniform(0.7, 1)], [1.0]])
    cv2.add(canvas, cv2.transform(soft, tint), canvas)
