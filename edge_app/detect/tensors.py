"""Pictures to network inputs, and outputs to boxes, for every back end and for training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels
from edge_app.geometry import Box
from edge_app.io.planes import Planes

STRIDE_PX = 8
SIZE_STEP_PX = 32
"""Both sides of the detector's input are multiples of this, its coarsest stride."""
INPUT_SCALE = 1 / 32
"""One step of the int8 input, in standard deviations. A power of two, as the DPU needs."""
REACH_UNIT_PX = 16.0
"""The box head gives the log of each side's distance from the cell, in this unit."""
MAX_CANDIDATES, MAX_DETECTIONS = 3000, 300

_OUTWARDS_PX = REACH_UNIT_PX * np.array([-1, -1, 1, 1])
_CONTRAST_FLOOR = 8.0
_CROP_CONTEXT = 1.25
_SAME_FISH_IOU, _SAME_VOTED_IOU = 0.45, 0.5
_SAME_FISH_INSIDE = 0.8
_PART_AREA_SHARE = 0.2
_VOTING_IOU = 0.6
_AGREEMENT_SHARE = 0.3


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float
    is_final: bool = False
    """The score needs no verifier, as in a still or from another program."""
    is_alone: bool = False
    """No other picture is near in time, so this one decides whether it is a fish."""
    track: int | None = None
    """Another program's identity for the fish."""
    is_camera_fixed: bool = False
    """The background is known, and has stayed in its place."""


def standardise(image: Image) -> Array:
    """BGR to int8 RGB with the water's colour and the picture's contrast taken out."""
    means, spreads = cv2.meanStdDev(image)
    gain = 1 / ((sum(spreads.ravel().tolist()) / 3 + _CONTRAST_FLOOR) * INPUT_SCALE)
    blue, green, red = (128 - gain * mean for mean in means.ravel().tolist())
    # OpenCV is quick only on unsigned bytes, so zero is at 128 until the top bit is flipped.
    matrix = np.array([0, 0, gain, red, 0, gain, 0, green, gain, 0, 0, blue], np.float32)
    rgb: Image = cv2.transform(np.ascontiguousarray(image), matrix.reshape(3, 4))
    rgb ^= 128
    return rgb.view(np.int8)


def shrink(pixels: Pixels, width: int, height: int) -> Image:
    """Resize without aliasing. Halving first is several times faster than OpenCV's area filter."""
    if isinstance(pixels, Planes):
        return pixels.resized(shrink, width, height)
    image = pixels[:, :]
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
        if image.shape[:2] == (height, width):
            return image
    return cv2.resize(image, (width, height))


def fitted_size(image: Pixels, width: int, height: int) -> tuple[int, int]:
    rows, columns = image.shape[:2]
    scale = min(width / columns, height / rows)
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def padded(tensor: Array, width: int, height: int, left: int = 0, top: int = 0) -> Array:
    """With zeros, to this size."""
    bottom, right = height - top - tensor.shape[0], width - left - tensor.shape[1]
    if not (top or bottom or left or right):
        return tensor
    return cv2.copyMakeBorder(tensor, top, bottom, left, right, cv2.BORDER_CONSTANT)


def frame_input(image: Pixels, width: int, height: int) -> tuple[Array, tuple[float, float]]:
    """Fit the frame into the input's top left; also returns frame pixels per input pixel."""
    used_w, used_h = fitted_size(image, width, height)
    tensor = padded(standardise(shrink(image, used_w, used_h)), width, height)
    return tensor, (image.shape[1] / used_w, image.shape[0] / used_h)


def crop_input(image: Pixels, box: Box, width: int, height: int) -> Array:
    """The verifier's view of a box inside the frame: with context, at the input's aspect."""
    scale = _CROP_CONTEXT * max(box.w / width, box.h / height)
    window = Box.centred(*box.centre, width * scale, height * scale)
    seen = window.clipped(*image.shape[1::-1])
    x, y = int(seen.x), int(seen.y)
    left = min(round((seen.x - window.x) / scale), width - 1)
    top = min(round((seen.y - window.y) / scale), height - 1)
    used_w = min(max(1, round(seen.w / scale)), width - left)
    used_h = min(max(1, round(seen.h / scale)), height - top)
    crop = image[y : y + max(1, round(seen.h)), x : x + max(1, round(seen.w))]
    return padded(standardise(shrink(crop, used_w, used_h)), width, height, left, top)


def sigmoid(logits: Array) -> Array:
    result: Array = 1 / (1 + np.exp(np.minimum(-logits, 30)))
    return result


def cell_boxes(
    logits: Array, log_reach: Array, scale: tuple[float, float], frame: Box, min_score: float
) -> Array:
    """Left, top, right, bottom and score of each cell that has a say, in frame pixels."""
    scores = sigmoid(logits.ravel())
    (cells,) = (scores >= min_score / 2).nonzero()
    if not len(cells):
        return np.empty((0, 5))
    cells = cells[(-scores[cells]).argsort(kind="stable")[:MAX_CANDIDATES]]
    boxes = np.empty((len(cells), 5))
    corners, boxes[:, 4] = boxes[:, :4], scores[cells]
    corners[:, 1], corners[:, 0] = corners[:, 3], corners[:, 2] = np.divmod(cells, logits.shape[1])
    reach = np.exp(log_reach.reshape(-1, 4)[cells]) * _OUTWARDS_PX
    unclipped = ((corners + 0.5) * STRIDE_PX + reach) * (scale * 2)
    np.minimum(np.maximum(unclipped, 0), [frame.w, frame.h] * 2, out=corners)
    left, top, right, bottom = corners.T
    whole: Array = boxes[(right - left) * (bottom - top) >= 1]
    return whole


def merge(cells: Array, min_score: float) -> list[Detection]:
    """One detection for the `cell_boxes` of each fish, best first.

    int8 scores tie too often for peak picking, so the best cell suppresses its like, and the cells
    that agree with it vote on the box, which also averages their rounding away.
    """
    starts, ends, scores = cells[:, :2], cells[:, 2:4], cells[:, 4]
    if not (scores >= min_score).any():
        return []
    boxes = np.concatenate([starts, ends - starts], axis=1)
    areas = boxes[:, 2] * boxes[:, 3]
    kept = cv2.dnn.NMSBoxes(cast(Any, boxes), cast(Any, scores), min_score, _SAME_FISH_IOU)
    best = np.array(kept[:MAX_DETECTIONS], int)
    rows, near, shared = _overlaps(cells[best], cells)
    own = best[rows]
    votes = (shared >= _VOTING_IOU * (areas[own] + areas[near] - shared)) * scores[near] ** 2
    voted = np.zeros((len(best), 5))
    np.add.at(voted, rows, np.column_stack([boxes[near] * votes[:, None], votes]))
    # A box inside a better one is a part of that fish, or, if it is small, perhaps a fish in front.
    is_inside = (shared > _SAME_FISH_INSIDE * areas[near]) & (
        (scores[near] < scores[own]) | ((scores[near] == scores[own]) & (areas[near] < areas[own]))
    )
    doubt = np.zeros(len(cells))
    doubts = np.where(areas[near] > _PART_AREA_SHARE * areas[own], 1.0, scores[own] / 2)
    np.maximum.at(doubt, near[is_inside], doubts[is_inside])
    boxes, scores = voted[:, :4] / voted[:, 4:], (scores * (1 - doubt))[best]
    # Voting may have drawn two boxes together.
    kept = cv2.dnn.NMSBoxes(cast(Any, boxes), cast(Any, scores), min_score, _SAME_VOTED_IOU)
    return [Detection(Box(*boxes[place].tolist()), float(scores[place])) for place in kept]


def merge_views(views: Sequence[Array], min_score: float) -> list[Detection]:
    """As `merge`, for the cells of several looks. What only one of them sees counts for less."""
    found = merge(np.vstack(views), min_score)
    if len(views) < 2 or not found:
        return found
    corners = np.array([each.box.sides for each in found])
    seen = np.zeros((len(views), len(found)))
    for scores, cells in zip(seen, views, strict=True):
        rows, near, shared = _overlaps(corners, cells)
        sizes = corners[rows, 2:] - corners[rows, :2], cells[near, 2:4] - cells[near, :2]
        is_same = 3 * shared > sizes[0].prod(axis=1) + sizes[1].prod(axis=1)  # an IoU over 0.5
        np.maximum.at(scores, rows[is_same], cells[near[is_same], 4])
    agreed = (
        Detection(each.box, each.score - _AGREEMENT_SHARE * max(each.score - second, 0))
        for each, second in zip(found, np.sort(seen, axis=0)[-2].tolist(), strict=True)
    )
    return sorted((each for each in agreed if each.score >= min_score), key=lambda e: -e.score)


def _overlaps(some: Array, others: Array) -> tuple[Array, Array, Array]:
    """The rows in each of the pairs of corners that overlap, and the area that they share."""
    first = some[:, :4].T.astype(np.float32)[..., None]
    second = np.array(others[:, :4].T, np.float32, order="C")[:, None]
    across, down = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    rows, near = np.nonzero((across > 0) & (down > 0))
    return rows, near, across[rows, near] * down[rows, near]
