"""One look at one fish: how like each species it is."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from edge_app.arrays import Array, Image
from edge_app.detect.litert import LiteRtNetwork, Network
from edge_app.detect.tensors import shrink, standardise
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.species.model import EMBEDDING_OUTPUT, UNKNOWN, Catalogue, read_catalogue

CONTEXT = 1.15
"""Little, because a model would learn the place where each species was filmed."""


def fish_pixels(image: Image, box: Box, width: int, height: int) -> Image:
    """The box, resized to fit. It is stretched halfway to filling: a slim fish still looks slim."""
    rows, columns = image.shape[:2]
    seen = box.scaled(CONTEXT).clipped(columns, rows)
    x, y = min(int(seen.x), columns - 1), min(int(seen.y), rows - 1)
    crop = image[y : y + max(1, round(seen.h)), x : x + max(1, round(seen.w))]
    aspect = math.sqrt(crop.shape[1] / crop.shape[0] * height / width)
    return shrink(crop, math.ceil(width * min(aspect, 1)), math.ceil(height / max(aspect, 1)))


def to_input(pixels: Image, width: int, height: int) -> Array:
    rows, columns = pixels.shape[:2]
    top, left = (height - rows) // 2, (width - columns) // 2
    tensor = np.zeros((height, width, 3), np.int8)
    tensor[top : top + rows, left : left + columns] = standardise(pixels)
    return tensor


def embed(network: Network, image: Image, box: Box) -> Array:
    """The fish as a unit vector. A fish and its mirror image give the same one."""
    size = network.input_size_px
    tensor = to_input(fish_pixels(image, box, *size), *size)
    vector = sum(network.run(view)[0] for view in (tensor, tensor[:, ::-1]))
    return unit(np.ravel(vector))


def unit(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


class Classifier:
    def __init__(self, network: Network, catalogue: Catalogue, min_likeness: float | None) -> None:
        self.network = network
        self.names = tuple(species.name for species in catalogue.species)
        self.min_likeness = catalogue.min_likeness if min_likeness is None else min_likeness
        self._prototypes = np.array([species.prototype for species in catalogue.species])

    @classmethod
    def load(cls, path: Path, min_likeness: float | None = None) -> Classifier:
        catalogue = read_catalogue(path)
        network = LiteRtNetwork(path, "species model", [EMBEDDING_OUTPUT], threads=1)
        (output,) = network.run(np.zeros((*network.input_size_px[::-1], 3), np.int8))
        if any(len(species.prototype) != output.size for species in catalogue.species):
            raise FishgaugeError(f"{path}: its list of species belongs to another network")
        return cls(network, catalogue, min_likeness)

    def likeness(self, image: Image, box: Box) -> Array:
        """A cosine for each of `names`."""
        cosines: Array = self._prototypes @ embed(self.network, image, box)
        return cosines

    def name(self, likeness: Array) -> str:
        return self.names[likeness.argmax()] if likeness.max() >= self.min_likeness else UNKNOWN
