"""Training views of a crop: as a loose box, another pose and other water would show the fish."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image
from edge_app.detect.tensors import shrink
from edge_app.geometry import Box, similarity_matrix
from edge_app.species.classifier import fish_pixels, to_input
from edge_app.studio.species.crops import fish_box
from edge_app.studio.synth.fields import log_uniform

INPUT_SIZE_PX = (128, 96)
_STORED_FISH_PX = 144


def reduced(crop: Image, fill: float) -> Image:
    """No larger than training needs, so that many crops fit in memory."""
    scale = min(1.0, _STORED_FISH_PX / (fill * max(crop.shape[:2])))
    width, height = (math.ceil(side * scale) for side in crop.shape[1::-1])
    return shrink(crop, width, height)


def fish_view(crop: Image, fill: float, rng: Generator) -> Array:
    box = fish_box(crop, fill)
    turn = similarity_matrix(box.centre, box.centre, 1, rng.normal(0, 0.15), rng.random() < 0.5)
    turned = cv2.warpAffine(crop, turn, crop.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    centre = box.centre + rng.normal(0, 0.05, 2) * box[2:]
    size = np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.07, 2)) * box[2:]
    return _filmed(turned, Box.centred(*centre, *size), rng)


def fishless_view(crop: Image, fill: float, rng: Generator) -> Array:
    """The crop's surroundings alone, which teach that a place is no species."""
    rows, columns = crop.shape[:2]
    depth = max(2, round(rows * max(1 - fill, 0.1) / 2))
    strip = crop[:depth] if rng.random() < 0.5 else crop[-depth:]
    above = int(rng.integers(max(rows - depth, 1)))
    below = max(rows - depth - above, 0)
    scene = cv2.copyMakeBorder(strip, above, below, 0, 0, cv2.BORDER_REFLECT)
    return _filmed(scene, Box(0, 0, columns, rows).scaled(fill), rng)


def _filmed(image: Image, box: Box, rng: Generator) -> Array:
    """Hues tell species apart, so the water may tint and dull them but never swaps them."""
    pixels = fish_pixels(image, box, *INPUT_SIZE_PX)
    height, width = pixels.shape[:2]
    saturation = rng.uniform(0.5, 1.3)
    mix = np.eye(3) * saturation + (1 - saturation) / 3
    mix *= np.exp(rng.normal(0, 0.12, (3, 1))) * log_uniform(rng, 0.4, 1.2)
    curve = 255 * np.linspace(0, 1, 256) ** log_uniform(rng, 0.7, 1.4)
    pixels = cv2.LUT(cv2.transform(pixels, mix), curve.astype(np.uint8))
    if rng.random() < 0.4:  # a far fish
        share = log_uniform(rng, 0.2, 0.7)
        small = shrink(pixels, math.ceil(width * share), math.ceil(height * share))
        pixels = cv2.resize(small, (width, height))
    return to_input(pixels, *INPUT_SIZE_PX)
