"""One look at one fish: how like each species it is."""

from __future__ import annotations

import math
from pathlib import Path

import msgspec
import numpy as np

from edge_app.arrays import Array, Image, Pixels
from edge_app.config.species import SpeciesSettings
from edge_app.detect.litert import LiteRtNetwork, Network
from edge_app.detect.tensors import shrink, standardise
from edge_app.errors import FishgaugeError
from edge_app.geometry import Box
from edge_app.species.model import EMBEDDING_OUTPUT, UNKNOWN, Catalogue, read_catalogue

CONTEXT = 1.15
"""Little, because a model would learn the place where each species was filmed."""
_MAX_LISTED = 12


def fish_pixels(image: Pixels, box: Box, width: int, height: int) -> Image:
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


def open_network(path: Path) -> Network:
    return LiteRtNetwork(path, "species model", [EMBEDDING_OUTPUT], threads=1)


def embed(network: Network, image: Pixels, box: Box) -> Array:
    """The fish as a unit vector. A fish and its mirror image give the same one."""
    size = network.input_size_px
    tensor = to_input(fish_pixels(image, box, *size), *size)
    vector = sum(network.run(view)[0] for view in (tensor, tensor[:, ::-1]))
    return _unit(np.ravel(vector))


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


class Classifier:
    """Finds the nearest training crop. Unlike a softmax, that can be far from every species."""

    def __init__(self, network: Network, catalogue: Catalogue) -> None:
        self.network, self.min_likeness = network, catalogue.min_likeness
        self.names = tuple(species.name for species in catalogue.species)
        (output,) = network.run(np.zeros((*network.input_size_px[::-1], 3), np.int8))
        groups = [
            np.frombuffer(species.exemplars, np.int8).reshape(-1, output.size)
            for species in catalogue.species
        ]
        self._exemplars = _unit(np.vstack(groups).astype(np.float32))
        self._starts = np.cumsum([0] + [len(group) for group in groups[:-1]])

    @classmethod
    def load(cls, path: Path, min_likeness: float | None = None) -> Classifier:
        catalogue = read_catalogue(path)
        if min_likeness is not None:
            catalogue = msgspec.structs.replace(catalogue, min_likeness=min_likeness)
        try:
            return cls(open_network(path), catalogue)
        except ValueError as error:
            raise FishgaugeError(f"{path}: its species belong to another network") from error

    def likeness(self, image: Pixels, box: Box) -> Array:
        """To each of `names`."""
        cosines = self._exemplars @ embed(self.network, image, box)
        nearest: Array = np.maximum.reduceat(cosines, self._starts).clip(-1, 1)
        return nearest

    def name(self, likeness: Array) -> str:
        return self.names[likeness.argmax()] if likeness.max() >= self.min_likeness else UNKNOWN


def load_classifier(settings: SpeciesSettings) -> Classifier | None:
    if settings.model is None:
        return None
    classifier = Classifier.load(settings.model, settings.min_likeness)
    names = classifier.names
    for name in settings.landmarks:
        if name not in (*names, UNKNOWN):
            listed = ", ".join(names[:_MAX_LISTED]) + (", ..." if names[_MAX_LISTED:] else "")
            raise FishgaugeError(
                f"[species.landmarks] names {name!r}, but {settings.model} knows only {listed}"
            )
    return classifier
