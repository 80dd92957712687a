"""Real frames with their fish boxes, from stills and films, and random views of them."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Array, Image
from edge_app.detect.background import MIN_SAMPLES, SAMPLES, Usual, has_moved, relit
from edge_app.geometry import Box, similarity_matrix, transform_points
from edge_app.labels.model import LabelledImage, LabelSet
from edge_app.studio.labelled_frames import by_file, read_frames
from edge_app.studio.synth.backdrops import drawn_backdrop
from edge_app.studio.synth.fields import log_uniform, pick

_LONGEST_STILL_PX, _LONGEST_FILM_PX = 960, 640
_FRAME_PX = (400, 900)
"""How wide the detector may see a whole frame."""
_USUAL_FISH_PX = 50
_MIN_VISIBLE_SHARE = 0.3
_FRAMES_PER_BACKGROUND = 12


@dataclass(frozen=True, eq=False)
class View:
    image: Image
    fish: list[Box]
    usual: Usual | None = None
    """Of a fixed camera's film, at the size of `image`."""


class RealFrames:
    """Each label set is drawn from equally often. The pixels wait in a temporary file."""

    def __init__(self, *label_sets: LabelSet) -> None:
        self._views: list[View] = []
        weights: list[Array] = []
        self._store = _Store()
        for labels, repeats in Counter(label_sets).items():
            views = [view for images in by_file(labels) for view in self._read(images)]
            self._views += views
            weights.append(_weights(views) * repeats)
        self._cumulative = np.cumsum(np.concatenate(weights)) / len(label_sets)
        self._empty = [view for view in self._views if not view.fish]

    def crop(self, rng: Generator, width: int, height: int) -> View:
        return _crop(self._pick(rng), rng, width, height)

    def turned(self, rng: Generator, width: int, height: int) -> Image:
        """A view without fish at any angle and zoom, so that a few places give many backdrops."""
        for _ in range(12):
            view = self._pick(rng)
            rows, columns = view.image.shape[:2]
            scale = log_uniform(rng, *_FRAME_PX) / max(rows, columns)
            turn_rad = rng.uniform(0, 7) if rng.random() < 0.6 else rng.normal(0, 0.2)
            centre = rng.uniform(0.15, 0.85) * columns, rng.uniform(0.3, 0.85) * rows
            matrix = similarity_matrix(
                centre, (width / 2, height / 2), scale, turn_rad, rng.random() < 0.5
            )
            corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
            reach = Box.around(transform_points(cv2.invertAffineTransform(matrix), corners))
            # Beyond the frame's edge the picture is mirrored, and its fish with it.
            reach = Box.around(_folded(reach, columns, rows))
            if not any(box.intersection(reach).area for box in view.fish):
                return cv2.warpAffine(
                    view.image, matrix, (width, height), borderMode=cv2.BORDER_REFLECT
                )
        return drawn_backdrop(rng, width, height)

    def without_fish(self, rng: Generator, width: int, height: int) -> Image:
        for _ in range(3):
            view = self.crop(rng, width, height)
            if not view.fish:
                return view.image
        if not self._empty:
            return drawn_backdrop(rng, width, height)
        return _crop(pick(rng, self._empty), rng, width, height).image

    def _pick(self, rng: Generator) -> View:
        index = int(np.searchsorted(self._cumulative, rng.random()))
        return self._views[min(index, len(self._views) - 1)]

    def _read(self, images: Sequence[LabelledImage]) -> Iterator[View]:
        is_film, views = images[0].frame is not None, []
        for image, pixels in zip(images, read_frames(images), strict=True):
            longest_px = _LONGEST_FILM_PX if is_film else _LONGEST_STILL_PX
            scale = min(1.0, longest_px / max(pixels.shape))
            pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            boxes = [Box(*(value * scale for value in fish.extent)) for fish in image.fish]
            views.append(View(self._store.keep(pixels), boxes))
        rng = np.random.default_rng(len(views))
        for first in range(0, len(views), _FRAMES_PER_BACKGROUND):
            usual = self._background(views, first, rng) if is_film else None
            for view in views[first : first + _FRAMES_PER_BACKGROUND]:
                yield replace(view, usual=usual)

    def _background(self, views: Sequence[View], first: int, rng: Generator) -> Usual | None:
        """From the frames before or around, over a short span or a long one, as a rig has it."""
        span = log_uniform(rng, 15, 200)
        start = max(0.0, min(first - span * rng.uniform(0.3, 1), len(views) - span))
        places = np.linspace(start, min(start + span, len(views) - 1), SAMPLES).round()
        samples = [views[int(place)].image for place in np.unique(places)]
        if len(samples) < MIN_SAMPLES or len({sample.shape for sample in samples}) > 1:
            return None
        usual, image = Usual.of(samples), views[first].image
        if image.shape != usual.picture.shape or has_moved(relit(image, usual.picture), usual):
            return None
        return Usual(self._store.keep(usual.picture), self._store.keep(usual.deviation))


class _Store:
    """Pixels in mapped files, so that a data set may be larger than the memory."""

    _BLOCK_BYTES = 256 << 20

    def __init__(self) -> None:
        self._free: Image = np.empty(0, np.uint8)

    def keep(self, pixels: Image) -> Image:
        if len(self._free) < pixels.size:
            with tempfile.TemporaryFile() as file:
                self._free = np.asarray(np.memmap(file, shape=self._BLOCK_BYTES))
        kept, self._free = np.split(self._free, [pixels.size])
        kept[:] = pixels.ravel()
        return kept.reshape(pixels.shape)


def _weights(views: Sequence[View]) -> Array:
    """A fixed camera gives hundreds of near copies, which count for less, and crowds for more."""
    looks = [_look(view.image) for view in views]
    copies = Counter(looks)
    weights = np.array(
        [
            copies[look] ** -0.5 * (1 + min(len(view.fish), 40)) ** 0.35
            for view, look in zip(views, looks, strict=True)
        ]
    )
    shares: Array = weights / weights.sum()
    return shares


def _look(pixels: Image) -> bytes:
    thumbnail = cv2.resize(pixels[::8, ::8, 1], (3, 3), interpolation=cv2.INTER_AREA)
    return bytes((thumbnail > thumbnail.mean()).tobytes()) + bytes(
        int(level) // 48 for level in cv2.mean(pixels)
    )


def _folded(reach: Box, columns: int, rows: int) -> Array:
    low, high = np.array(reach[:2]), np.add(reach[:2], reach[2:])
    return np.array([low, high, np.abs(low), np.minimum(high, (2 * columns, 2 * rows) - high)])


def _crop(view: View, rng: Generator, width: int, height: int) -> View:
    """A random part at a random zoom, now and then tilted, on its side or upside down."""
    rows, columns = view.image.shape[:2]
    quarter_turns = rng.choice(4, p=[0.82, 0.06, 0.06, 0.06])
    turn_rad = quarter_turns * math.pi / 2 + (rng.uniform(-0.8, 0.8) if rng.random() < 0.2 else 0)
    cos, sin = abs(math.cos(turn_rad)), abs(math.sin(turn_rad))
    extent = np.array([width * cos + height * sin, width * sin + height * cos])
    scale = log_uniform(rng, *_FRAME_PX) / max(rows, columns)
    target = pick(rng, view.fish) if view.fish and rng.random() < 0.7 else None
    if target:  # users choose an input size that suits their fish
        scale *= np.clip(_USUAL_FISH_PX / max(scale * target.diagonal, 1), 0.9, 2) ** 0.5
    scale = max(scale, extent[0] / columns, extent[1] / rows)
    half = extent / 2 / scale
    centre = rng.uniform(0, 1, 2) * (columns, rows)
    if target:
        centre = np.array(target.centre) + half * rng.uniform(-0.8, 0.8, 2)
    centre = np.minimum(np.maximum(centre, half), (columns, rows) - half)
    matrix = similarity_matrix(
        tuple(centre), (width / 2, height / 2), scale, turn_rad, rng.random() < 0.5
    )
    # Boxes count from a pixel's corner, and OpenCV from its centre.
    of_pixels = matrix + np.column_stack([np.zeros((2, 2)), matrix[:, :2].sum(axis=1) / 2 - 0.5])

    def warped(pixels: Image) -> Image:
        return cv2.warpAffine(pixels, of_pixels, (width, height), borderMode=cv2.BORDER_REPLICATE)

    usual = view.usual and Usual(warped(view.usual.picture), warped(view.usual.deviation))
    return View(warped(view.image), _moved(view.fish, matrix, width, height), usual)


def _moved(boxes: Sequence[Box], matrix: Array, width: int, height: int) -> list[Box]:
    """The boxes that show. A fish turns like the ellipse in its box, not like the box."""
    given = np.reshape(boxes, (-1, 4))
    centres = transform_points(matrix, given[:, :2] + given[:, 2:] / 2)
    sizes = np.sqrt(given[:, 2:] ** 2 @ matrix[:, :2].T ** 2)
    low, high = (np.clip(centres + side * sizes, 0, (width, height)) for side in (-0.5, 0.5))
    shows = (high - low).prod(axis=1) > _MIN_VISIBLE_SHARE * sizes.prod(axis=1)
    return [Box(*box) for box in np.hstack([low, high - low])[shows].tolist()]
