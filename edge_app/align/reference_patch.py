"""A patch and its planes in plain NumPy: the definition that native code must match bit for bit."""

from collections import defaultdict

import numpy as np

from edge_app.align.cascade import (
    ORIGIN_LIMIT,
    PATCH_HEIGHT,
    PATCH_WIDTH,
    VIEW_BITS,
    VIEW_LIMITS,
)
from edge_app.arrays import Array, Image

Taps = tuple[int, int, int]
"""A blur's weights, from the middle outwards."""

_ONE = 1 << VIEW_BITS
_MAX_STEPS = 3 * _ONE // 2, 5 * _ONE // 2
"""The most that bilinear sampling may shrink, along the fish and across it."""
_GREY = 15, 75, 38
_BLEND_BITS = 6
_CELL_PX = 8
_MARGIN_PX = 2
_CONTRAST_FLOOR = 48
# Gaussians, as whole weights down and as shares of 65536 across.
_LEVEL_BLUR = (114, 61, 10), (29152, 15724, 2468)  # sigma 0.9
_ALONG_BLUR = (48, 22, 2), (12762, 10218, 5246)  # 0.8 and 1.5
_ACROSS_BLUR = (31, 23, 10), (13948, 10376, 4270)  # 1.3
_CELL_BLUR = (88, 62, 22), (88 << 8, 62 << 8, 22 << 8)  # 1.2


def cut(image: Image, view: Array) -> Image:
    """In grey, from the frame halved until nothing aliases. Beyond it, its edge repeats."""
    terms, level = np.clip(view, -VIEW_LIMITS, VIEW_LIMITS).astype(np.int64), 0
    while ((terms[:, :2] ** 2).sum(axis=0) > np.left_shift(_MAX_STEPS, level) ** 2).any():
        level += 1
    rows, columns = np.mgrid[:PATCH_HEIGHT, :PATCH_WIDTH]
    cells, shares = [], []
    for (across, down, origin), side_px in zip(terms, image.shape[1::-1], strict=True):
        place = ((origin + _ONE // 2) >> level) - _ONE // 2
        place = place + (across >> level) * columns + (down >> level) * rows
        limit = min(((side_px - 1) >> level) * _ONE, ORIGIN_LIMIT)
        cell, share = np.divmod(place.clip(0, limit) >> (VIEW_BITS - _BLEND_BITS), 1 << _BLEND_BITS)
        cells.append(cell)
        shares.append(((1 << _BLEND_BITS) - share, share))
    part = _halved(image, level, *(range(each.min(), each.max() + 2) for each in cells))
    x, y = (each - each.min() for each in cells)
    total = sum(part[y + j, x + i] * shares[0][i] * shares[1][j] for i in (0, 1) for j in (0, 1))
    return np.asarray((total + (1 << (2 * _BLEND_BITS - 1))) >> 2 * _BLEND_BITS, np.uint8)


def _halved(image: Image, level: int, columns: range, rows: range) -> Array:
    """Two rows of each cell stand for all, since reading the frame costs most for a large fish."""
    side, (height, width) = 1 << level, image.shape[:2]
    x = np.arange(columns.start * side, columns.stop * side).clip(max=width - 1)
    upper, lower = (
        image[np.ix_((np.array(rows) * side + within).clip(max=height - 1), x)].astype(np.int32)
        for within in (side // 4, side - 1 - side // 4)
    )
    grey: Array = (upper + lower + 1) >> 1
    if image.ndim == 3:
        grey = (grey @ _GREY + 64) // 128
    for _ in range(level):
        grey = (grey[:, 0::2] + grey[:, 1::2] + 1) >> 1
    return grey


def planes(grey: Image) -> Array:
    """int8 PATCH_SHAPE: brightness, edges along the fish and edges across it.

    A fish may be darker or lighter than what lies behind it. A difference of two grey levels
    flips with that; the strength of an edge does not. Each plane is relative to its local contrast.
    Levels and edges have five fraction bits, and every value but a dividend fits in 16 bits.
    """
    level = (_across(_down(grey.astype(np.int64), _LEVEL_BLUR[0]) >> 1, _LEVEL_BLUR[1]) + 3) >> 2
    padded = np.pad(level, 1, "reflect")
    dy, dx = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    sobels = dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:], dx[:-2] + 2 * dx[1:-1] + dx[2:]
    strengths, contrasts = [], []
    for edges, (down, across) in zip(np.abs(sobels), (_ALONG_BLUR, _ACROSS_BLUR), strict=True):
        contrasts.append(_local_mean(edges) + _CONTRAST_FLOOR)
        strength = 330 * edges // (edges + _enlarged(3 * contrasts[-1] >> 1))
        strengths.append(np.minimum((_across(_down(strength, down), across) + 32) >> 6, 255) - 128)
    detail = level - _enlarged(_local_mean(level))
    spread = np.abs(detail) + _enlarged(115 * (contrasts[0] + contrasts[1]) >> 8)
    return np.array([np.sign(detail) * (128 * np.abs(detail) // spread), *strengths], np.int8)


def edge_energies(image: Image, view: Array, polygon: Array) -> list[int]:
    """The summed squares of the patch's slope along its rows, in and just around a polygon.

    The first sum is of half the slope. The second is of an eighth of the sum of nine neighbouring
    slopes, which is what a smear leaves.
    """
    rows = np.pad(cut(image, view).astype(np.int64), ((2, 2), (6, 6)), "edge")
    level = (24 * rows[2:-2] + 15 * (rows[1:-3] + rows[3:-1]) + 5 * (rows[:-4] + rows[4:])) >> 3
    slopes = 2 * (level[:, 3:-1] - level[:, 1:-3]) + level[:, 4:] - level[:, :-4]
    smears = np.sum([slopes[:, shift : shift + PATCH_WIDTH] for shift in range(9)], axis=0)
    inside = _around(polygon.clip(0, (PATCH_WIDTH - 1, PATCH_HEIGHT - 1)).tolist())
    return [
        int((each[inside] ** 2).sum()) for each in ((slopes[:, 4:-4] + 1) >> 1, (smears + 4) >> 3)
    ]


def _around(corners: list[list[int]]) -> Array:
    """In each row, all between the polygon's outermost edges, with a margin on every side."""
    columns = defaultdict(list)
    for (x, y), (to_x, to_y) in zip(corners, corners[-1:] + corners[:-1], strict=True):
        steps = abs(to_y - y)
        for step in range(steps + 1):
            row = y + step if to_y > y else y - step
            columns[row].append(x + int((to_x - x) * step / max(steps, 1)))
    inside, top, bottom = np.zeros((PATCH_HEIGHT, PATCH_WIDTH), bool), min(columns), max(columns)
    for row in range(max(top - _MARGIN_PX, 0), min(bottom + _MARGIN_PX + 1, PATCH_HEIGHT)):
        met = columns[min(max(row, top), bottom)]
        inside[row, max(min(met) - _MARGIN_PX, 0) : max(met) + _MARGIN_PX + 1] = True
    return inside


def _rings(plane: Array) -> tuple[Array, Array, Array]:
    """Each row, the sum of its neighbours, and the sum of theirs."""
    padded = np.pad(plane, ((2, 2), (0, 0)), "reflect")
    return plane, padded[1:-3] + padded[3:-1], padded[:-4] + padded[4:]


def _down(plane: Array, weights: Taps) -> Array:
    return np.asarray(sum(ring * tap for ring, tap in zip(_rings(plane), weights, strict=True)))


def _across(plane: Array, shares: Taps) -> Array:
    rings = zip(_rings(plane.T), shares, strict=True)
    return np.asarray(sum(ring * tap >> 16 for ring, tap in rings)).T


def _local_mean(plane: Array) -> Array:
    """One value for each cell."""
    bands = ((plane + _CELL_PX // 2) // _CELL_PX).reshape(-1, _CELL_PX, PATCH_WIDTH).sum(axis=1)
    cells = (bands.reshape(len(bands), -1, _CELL_PX).sum(axis=2) + _CELL_PX // 2) // _CELL_PX
    return _across((_down(cells, _CELL_BLUR[0]) + 128) >> 8, _CELL_BLUR[1]) + 1


def _enlarged(cells: Array) -> Array:
    """To the patch's size, by blending along the rows and then along the columns."""
    for side_px in (PATCH_WIDTH, PATCH_HEIGHT):
        after, within = np.divmod(np.arange(side_px) + _CELL_PX // 2, _CELL_PX)
        first, second = (cells.take(each, axis=1, mode="clip") for each in (after - 1, after))
        rising = 2 * within + 1
        cells = ((first * (16 - rising) >> 4) + (second * rising >> 4) + 1).T
    return cells
