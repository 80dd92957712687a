"""The outline network's picture of a fish, for running it and for training it."""

import math

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels, Points
from edge_app.detect.tensors import standardise
from edge_app.geometry import Box, similarity_matrix, transform_points

VIEW_SIZE_PX = 160, 96
VIEW_CENTRE = (VIEW_SIZE_PX[0] - 1) / 2, (VIEW_SIZE_PX[1] - 1) / 2
_ROOM_PX = 128, 80
"""What the fish should fill."""
_UPRIGHT_ASPECT = 1.25
_MAX_STEP_PX = 1.5
"""The most that bilinear sampling may shrink without visible aliasing."""


def view_of_box(box: Box) -> Array:
    """The matrix from frame to view. A tall box is laid on its side."""
    is_upright = box.h > _UPRIGHT_ASPECT * box.w
    scale = _fitting(box.h, box.w) if is_upright else _fitting(box.w, box.h)
    return similarity_matrix(box.centre, VIEW_CENTRE, scale, is_upright * math.pi / 2)


def view_of_fish(snout: Points, tail: Points, body: Points) -> Array:
    """Levels a fish by the smaller turn, and fits in all the points of its `body`."""
    (x, y), (tail_x, tail_y) = snout.tolist(), tail.tolist()
    dx, dy = tail_x - x, tail_y - y
    turn_rad = -math.atan2(dy, dx) if dx > 0 else -math.atan2(-dy, -dx)
    cos, sin, points = math.cos(turn_rad), math.sin(turn_rad), body.tolist()
    along, down = [cos * x - sin * y for x, y in points], [sin * x + cos * y for x, y in points]
    left, right, top, bottom = min(along), max(along), min(down), max(down)
    scale, x, y = _fitting(right - left, bottom - top), (left + right) / 2, (top + bottom) / 2
    centre = VIEW_CENTRE[0] - scale * x, VIEW_CENTRE[1] - scale * y
    return similarity_matrix((0, 0), centre, scale, turn_rad)


def _fitting(width_px: float, height_px: float) -> float:
    return min(_ROOM_PX[0] / max(width_px, 1), _ROOM_PX[1] / max(height_px, 1))


def look_at(image: Pixels, to_view: Array) -> Array:
    """The network's input."""
    view, is_inside = _warped(image, to_view, VIEW_SIZE_PX)
    if is_inside:
        return standardise(view)
    rows, columns = image.shape[:2]
    return view_input(view, transform_points(to_view, corners(Box(0, 0, columns, rows))))


def warp(image: Pixels, to_view: Array, size_px: tuple[int, int]) -> Image:
    """Without aliasing, and touching only the pixels needed. It repeats the frame's edge."""
    return _warped(image, to_view, size_px)[0]


def _warped(image: Pixels, to_view: Array, size_px: tuple[int, int]) -> tuple[Image, bool]:
    """Also whether all of it lies in the frame."""
    (d, b, across), (c, a, down) = to_view.tolist()
    area = a * d - b * c or 1
    a, b, c, d = a / area, -b / area, -c / area, d / area
    x, y = -a * across - b * down, -c * across - d * down
    rows, columns = image.shape[:2]
    step_px, (width, height) = math.hypot(a, c), size_px
    left, right = _span(x, a * width, b * height, step_px, columns)
    top, bottom = _span(y, c * width, d * height, step_px, rows)
    is_inside = 0 < left < right < columns - 1 and 0 < top < bottom < rows - 1
    part = image[top : bottom + 1, left : right + 1]
    x, y, shrunk = x - left, y - top, 1
    while step_px > _MAX_STEP_PX * shrunk and min(part.shape[:2]) > 1:
        rows, columns = part.shape[0] // 2, part.shape[1] // 2
        part = cv2.resize(part[: 2 * rows, : 2 * columns], (columns, rows))
        x, y, shrunk = x / 2 - 0.25, y / 2 - 0.25, 2 * shrunk
    to_frame = np.array([[a / shrunk, b / shrunk, x], [c / shrunk, d / shrunk, y]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(part, to_frame, size_px, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return view, is_inside


def _span(start: float, across: float, down: float, margin: float, side_px: int) -> tuple[int, int]:
    low = start + min(across, 0) + min(down, 0) - margin
    high = start + max(across, 0) + max(down, 0) + margin
    return int(min(max(low, 0), side_px - 1)), int(min(max(high, 0), side_px - 1))


def corners(box: Box) -> Points:
    left, top, right, bottom = box.sides
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def view_input(view: Image, frame_corners: Points) -> Array:
    """int8, and blank beyond the frame, whose corners are given in the view."""
    tensor, (height, width) = standardise(view), view.shape[:2]
    edge = np.rint(frame_corners - 0.5).astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), edge, (1,))
    return cv2.copyTo(tensor, inside)
