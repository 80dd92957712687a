"""The fish that the outline network learns from, each in a small piece of its picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from edge_app.arrays import Image, Points
from edge_app.geometry import Box
from edge_app.labels.model import LabelledFish, LabelledImage, LabelSet
from edge_app.orient.outline import BACK, BASE, BELLY, FORK, LOWER_TIP, SNOUT, UPPER_TIP
from edge_app.studio.labelled_frames import by_file, read_frames
from edge_app.studio.outline.ends import DEEPEST_SHARE, Silhouette
from edge_app.studio.synth.paste import load_cutouts

_MIN_DIAGONAL_PX, _KEPT_DIAGONAL_PX = 55, 170
_MARGIN_SHARE = 0.3
_MAX_RAGGEDNESS_RAD, _CLEAN_RAGGEDNESS_RAD = 37, 31
_DRAWN_OUTSIDE_PX = 1.4
"""People draw a little outside a fish."""
_LOST_TIP_SHARE = 0.012
"""A model's mask rounds off the tail's tips by this share of the length."""
_TAIL_FACTORS = 1, 1, 1, 1.4, 1.9
_SIDE_ON_DEPTH, _END_ON_DEPTH = 0.47, 0.55


@dataclass(frozen=True, eq=False)
class Example:
    pixels: Image
    outline: Points
    """Empty for a piece of scenery."""
    ends: Points | None = None
    is_whole: bool | None = None
    is_side_on: bool | None = None
    """None where that is not known."""
    size_px: float = 0.0
    """Its diagonal as filmed: a large fish shows more."""
    is_clear: bool = False
    """Alone and exactly outlined, so that it can be pasted elsewhere."""
    group: str | None = None
    alpha: Image | None = None
    """The opacity of a painted fish, which has no surroundings."""


def outlined_examples(labels: LabelSet, is_drawn: bool) -> Iterator[Example]:
    """`is_drawn` says that people made the outlines, not a model."""
    rng = np.random.default_rng(0)
    for images in by_file(labels):
        outlined = [image for image in images if any(f.outline is not None for f in image.fish)]
        if not outlined:
            continue
        for image, pixels in zip(outlined, read_frames(outlined), strict=True):
            for fish in image.fish:
                if example := _example(fish, image, pixels, is_drawn):
                    yield example
            yield from _scenery(image, pixels, rng)


def scenery_examples(labels: LabelSet) -> Iterator[Example]:
    """Pieces of boxed stills or films that hold no fish."""
    rng = np.random.default_rng(0)
    for images in by_file(labels):
        for image, pixels in zip(images, read_frames(images), strict=True):
            yield from _scenery(image, pixels, rng)


def _scenery(image: LabelledImage, pixels: Image, rng: Generator) -> Iterator[Example]:
    x, y = (rng.random(2) * np.maximum(np.subtract(pixels.shape[1::-1], 200), 0)).tolist()
    piece = Box(int(x), int(y), 200, 140)
    if not any(piece.intersection(fish.extent).area for fish in image.fish):
        scenery = pixels[int(y) : int(y) + 140, int(x) : int(x) + 200].copy()
        yield Example(scenery, np.empty((0, 2)), group=image.group)


def landmarked_examples(cutouts: LabelSet) -> Iterator[Example]:
    """Cut-out fish with the 18 points. People's snout, tail base and height replace the guesses."""
    for image in cutouts.images:
        for whole in load_cutouts(image, _MARGIN_SHARE):
            cutout = whole.resized(min(1, _KEPT_DIAGONAL_PX / whole.box.diagonal))
            inside = (whole.pixels[..., 3] > 127).view(np.uint8)
            edge = max(
                cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len
            )
            outline = (edge[::3, 0] + 0.5) * cutout.box.w / whole.box.w - 0.5
            snout, top, base, bottom = cutout.points[[0, 2, 7, 12]]
            ends, axis = Silhouette(outline).ends(), base - snout
            if ends is None or math.dist(ends[SNOUT], snout) > 0.04 * math.hypot(*axis):
                continue
            ends[[SNOUT, BASE]] = snout, base
            for place, point in ((BACK, top), (BELLY, bottom)):
                ends[place] = point + axis * (
                    DEEPEST_SHARE - (point - snout) @ axis / (axis @ axis)
                )
            if np.isfinite(ends).all():
                pixels = cutout.pixels[..., :3].copy()
                example = Example(pixels, outline, ends, True, True, whole.box.diagonal, True)
                yield from (_with_longer_tail(example, factor) for factor in _TAIL_FACTORS)


def _with_longer_tail(fish: Example, factor: float) -> Example:
    """So that the tail's base is learnt from its look, and not from a salmon's proportions."""
    assert fish.ends is not None
    (rows, columns), base_x = fish.pixels.shape[:2], round(fish.ends[BASE, 0])
    if factor == 1 or not fish.ends[SNOUT, 0] < base_x < columns - 1:
        return fish
    tail = cv2.resize(fish.pixels[:, base_x:], (round((columns - base_x) * factor), rows))
    outline, ends = (
        points + np.maximum(points[:, :1] - base_x, 0) * (factor - 1, 0)
        for points in (fish.outline, fish.ends)
    )
    pixels = np.hstack([fish.pixels[:, :base_x], tail])
    return replace(fish, pixels=pixels, outline=outline, ends=ends)


def _example(
    fish: LabelledFish, image: LabelledImage, pixels: Image, is_drawn: bool
) -> Example | None:
    if fish.outline is None or len(fish.outline) < 7:
        return None
    outline, frame = fish.outline - 0.5, Box.of_image(pixels)
    box = Box.around(outline)
    if box.diagonal < _MIN_DIAGONAL_PX or box.iou(fish.extent) < 0.55:
        return None
    shape = Silhouette(outline)
    if (raggedness_rad := shape.raggedness_rad) > _MAX_RAGGEDNESS_RAD:
        return None
    at_edge = (outline < 2).any(axis=1) | (outline > np.subtract(frame[2:], 3)).any(axis=1)
    ends = is_whole = is_side_on = None
    if not at_edge.any():
        is_whole = True
        ends = shape.ends() if abs(shape.tilt_rad) < 1 else None
        # Stoutness tells a turned fish only among fish of one kind, as the drawn ones are.
        if ends is not None and (not is_drawn or shape.depth_share < _SIDE_ON_DEPTH):
            is_side_on = True
        elif shape.depth_share > (_SIDE_ON_DEPTH if is_drawn and ends is None else _END_ON_DEPTH):
            is_side_on = False
    elif Box.around(outline[at_edge]).diagonal > 0.2 * box.diagonal:
        is_whole = False
    if ends is not None:
        ends = _true_to_size(ends, is_drawn)
    margin_px = 2 * _MARGIN_SHARE * box.diagonal
    window = Box.centred(*box.centre, box.w + margin_px, box.h + margin_px).intersection(frame)
    x, y, w, h = (int(value) for value in window)
    shrink = min(1, _KEPT_DIAGONAL_PX / box.diagonal)
    size = round(w * shrink), round(h * shrink)
    piece = cv2.resize(pixels[y : y + h, x : x + w], size, interpolation=cv2.INTER_AREA)

    def moved(points: Points) -> Points:
        return np.asarray((points - (x, y) + 0.5) * size / (w, h) - 0.5)

    covered = sum(box.intersection(other.extent).area for other in image.fish if other is not fish)
    is_exact = not is_drawn and raggedness_rad < _CLEAN_RAGGEDNESS_RAD
    is_clear = bool(is_side_on) and is_exact and covered < 0.15 * box.area
    ends = None if ends is None else moved(ends)
    return Example(
        piece, moved(outline), ends, is_whole, is_side_on, box.diagonal, is_clear, image.group
    )


def _true_to_size(ends: Points, is_drawn: bool) -> Points:
    outward = ends - (ends[BACK] + ends[BELLY]) / 2
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    if is_drawn:
        return np.asarray(ends - _DRAWN_OUTSIDE_PX * outward)
    tips = [UPPER_TIP, LOWER_TIP]
    ends[tips] += _LOST_TIP_SHARE * math.dist(ends[SNOUT], ends[FORK]) * outward[tips]
    return ends
