"""The detector proposes boxes; the verifier takes a closer look at one."""

import itertools
import math
import threading
from collections.abc import Iterator

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels
from edge_app.detect.background import MOTION_PLANES
from edge_app.detect.litert import Network
from edge_app.detect.tensors import (
    SIZE_STEP_PX,
    Detection,
    cell_boxes,
    crop_input,
    fitted_size,
    frame_input,
    merge,
    merge_views,
    padded,
    shrink,
    sigmoid,
)
from edge_app.geometry import Box
from edge_app.io.planes import Planes

# Output names, with the range that each must resolve. The names carry the format's version.
DETECTOR_OUTPUTS = {"fish_logit_v1": (-6.0, 4.0), "log_reach_v1": (-2.8, 3.2)}
VERIFIER_OUTPUTS = {"is_fish_logit_v1": (-10.0, 10.0)}

_FILM_INPUT, _STILL_INPUT = (0.5, 512, 768), (1.0, 512, 960)
"""By default the input's longer side is this share of the frame's, within these limits."""
_FAR_INPUT_PX, _HUGE_INPUT_PX = 384, 300
_MIDDLE_SHARE, _MIN_MIDDLE_PX = 0.7, 448
_MIN_TILE_ZOOM = 1.4
_TILE_OVERLAP_SHARE = 0.2
_SEAM_PX = 6
_UPRIGHT_ASPECT = 1.5
_LEAST_LEVEL_SCORE = 0.3


class Detector:
    def __init__(self, network: Network, input_px: int | None = None) -> None:
        """`input_px` is the input's longer side. By default it follows the frame's size."""
        self.network, self._lock = network, threading.Lock()
        # Networks without motion were trained for their own size alone.
        self._input_px = input_px or (None if network.sees_motion else max(network.input_size_px))

    def for_background(self, image: Pixels) -> Image | None:
        """The frame at the size of the motion planes, or None if the network takes none."""
        if not self.network.sees_motion:
            return None
        width, height = fitted_size(image, *self._input_size(image, _FILM_INPUT))
        if isinstance(image, Planes):  # it keeps this for `detect`
            image = shrink(image, width, height)
        return shrink(image, max(1, width // 2), max(1, height // 2))

    def detect(
        self, image: Pixels, min_score: float, motion: Array | None = None
    ) -> list[Detection]:
        """The boxes in a frame of a film, in its pixels, clipped to it, best first."""
        size_px = self._input_size(image, _FILM_INPUT)
        cells = self._cells(image, size_px, min_score, motion)
        is_enlarged = self.network.is_resizable and max(size_px) > _FILM_INPUT[1]
        if is_enlarged and (is_huge := _is_huge(cells, image, size_px)).any():
            afar = self._cells(image, _size_for(image, _FAR_INPUT_PX), min_score)
            cells = np.vstack([cells[~is_huge], afar[_is_huge(afar, image, size_px)]])
        return merge(cells, min_score)

    def detect_in_still(self, image: Pixels, min_score: float) -> list[Detection]:
        """A still is looked at once only, so also from afar and, if it is large, in tiles."""
        size_px = self._input_size(image, _STILL_INPUT)
        sizes_px = [size_px]
        if self.network.is_resizable and max(size_px) > _FAR_INPUT_PX:
            sizes_px.append(_size_for(image, _FAR_INPUT_PX))
            if (middle_px := round(_MIDDLE_SHARE * max(size_px))) >= _MIN_MIDDLE_PX:
                sizes_px.append(_size_for(image, middle_px))
        views = [self._cells(image, each, min_score) for each in sizes_px]
        if tiles := [*self._tiles(image, size_px, min_score)]:
            views.append(np.vstack(tiles))
        return merge_views(views, min_score)

    def score_if_level(self, image: Pixels, box: Box) -> float:
        """Of the fish in an upright box, with the frame laid on its side."""
        level = Box(box.y, box.x, box.h, box.w)
        found = self.detect(cv2.transpose(image[:, :]), _LEAST_LEVEL_SCORE)
        return max((each.score for each in found if each.box.iou(level) > 0.5), default=0.0)

    def _input_size(self, image: Pixels, default: tuple[float, int, int]) -> tuple[int, int]:
        if not self.network.is_resizable:
            return self.network.input_size_px
        share, least_px, most_px = default
        usual_px = min(max(round(share * max(image.shape[:2])), least_px), most_px)
        return _size_for(image, self._input_px or usual_px)

    def _cells(
        self, image: Pixels, size_px: tuple[int, int], min_score: float, motion: Array | None = None
    ) -> Array:
        picture, scale = frame_input(image, *size_px)
        inputs = [picture]
        if self.network.sees_motion:
            inputs.append(motion_input(motion, *size_px))
        with self._lock:
            logits, log_reach = self.network.run(*inputs)
        return cell_boxes(logits, log_reach, scale, Box.of_image(image), min_score)

    def _tiles(self, image: Pixels, size_px: tuple[int, int], min_score: float) -> Iterator[Array]:
        frame_px = np.array(image.shape[1::-1])
        if (frame_px / size_px).max() < _MIN_TILE_ZOOM:
            return
        tile_px = np.ceil(frame_px / (2 - _TILE_OVERLAP_SHARE)).astype(int)
        seam_px = _SEAM_PX * (tile_px / size_px).max()
        for corner in itertools.product(*((0, far) for far in frame_px - tile_px)):
            (left, top), (right, bottom) = corner, corner + tile_px
            cells = self._cells(image[top:bottom, left:right], size_px, min_score)
            # What a seam cuts is whole in another tile, or in the whole frame.
            is_seam = np.concatenate([corner, frame_px - corner - tile_px]) > 0
            room_px = np.hstack([cells[:, :2], tile_px - cells[:, 2:4]])
            yield cells[~(is_seam & (room_px < seam_px)).any(axis=1)] + (left, top, left, top, 0)


def motion_input(planes: Array | None, width: int, height: int) -> Array:
    """For a picture input of this size. No motion is all zero."""
    if planes is None:
        return np.zeros((height // 2, width // 2, MOTION_PLANES), np.int8)
    return padded(planes, width // 2, height // 2)


def _is_huge(cells: Array, image: Pixels, size_px: tuple[int, int]) -> Array:
    """The network takes in only so much at once, and would box a longer fish in parts."""
    longest_px = (cells[:, 2:4] - cells[:, :2]).max(axis=1) * max(size_px) / max(image.shape[:2])
    is_huge: Array = longest_px > _HUGE_INPUT_PX
    return is_huge


def _size_for(image: Pixels, longest_px: int) -> tuple[int, int]:
    """The input that holds the frame with its longer side at `longest_px`."""
    steps_per_px = longest_px / max(image.shape[:2]) / SIZE_STEP_PX
    height, width = (math.ceil(px * steps_per_px - 1e-6) * SIZE_STEP_PX for px in image.shape[:2])
    return width, height


def is_upright(box: Box) -> bool:
    return box.h > _UPRIGHT_ASPECT * box.w


def level_crop(image: Pixels, box: Box, width: int, height: int) -> Array:
    """The verifier's input. An upright box is laid on its side, where it fills the view."""
    if is_upright(box):
        return cv2.transpose(crop_input(image, box, height, width))
    return crop_input(image, box, width, height)


class Verifier:
    def __init__(self, network: Network) -> None:
        self.network = network

    def fish_probability(self, image: Pixels, box: Box) -> float:
        (logit,) = self.network.run(level_crop(image, box, *self.network.input_size_px))
        return float(sigmoid(logit).item())
