"""Patches and the cascade in C.

cffi releases the GIL for each call, and the kernel keeps no state.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from edge_app.align._ert import ffi, lib
from edge_app.align.cascade import MAX_STARTS, PATCH_SHAPE, SPLITS, Cascade, Forests, Votes
from edge_app.arrays import Array, Image

_RUNNABLE = {
    lib.ERT_AVX512: ("avx512", "avx2", "portable"),
    lib.ERT_AVX2: ("avx2", "portable"),
    lib.ERT_NEON: ("neon", "portable"),
    lib.ERT_PORTABLE: ("portable",),
}
PATHS = {name: getattr(lib, f"ERT_{name.upper()}") for name in _RUNNABLE[lib.ert_best_path()]}
"""Those that this processor runs, the fastest first."""
FASTEST = next(iter(PATHS))
_STRIDES: dict[tuple[int, ...], tuple[int, ...]] = {(): (1,), (3,): (3, 1)}
"""Within a packed row, in grey and in colour."""


class NativeAligner:
    def __init__(self, cascade: Cascade, path: str = FASTEST) -> None:
        self.name, self._path = f"native-{path}", PATHS[path]
        self._points_shape = cascade.mean.shape
        self._buffers: list[Any] = []  # the C structs point into these
        self._regressor = self._struct(cascade, cascade.regressor)
        self._judge = self._struct(cascade, cascade.judge)

    def align(self, patches: Array, shapes: Array) -> Array:
        moved = shapes.copy()
        lib.ert_align(self._regressor, *self._arguments(patches, moved))
        return moved

    def judge(self, patches: Array, shapes: Array) -> Array:
        sums = np.empty(shapes.shape[:2], np.int32)
        arguments = self._arguments(patches, np.ascontiguousarray(shapes))
        lib.ert_judge(self._judge, *arguments, ffi.from_buffer("int32_t[]", sums))
        return sums

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        fish, count = len(views), len(starts)
        check_starts(starts, kept, self._points_shape)
        frame, _pixels = frame_struct(image)
        patches = np.empty((min(fish, lib.ERT_GROUP), *PATCH_SHAPE), np.int8)
        shapes = np.empty((fish, count + 1, *self._points_shape), np.int16)
        verdicts = np.empty((fish, count + 2), np.int64)
        lib.ert_fit(
            self._regressor,
            self._judge,
            self._path,
            frame,
            views_pointer(views),
            fish,
            ffi.from_buffer("int16_t[]", starts),
            count,
            kept,
            ffi.from_buffer("int8_t[]", patches),
            ffi.from_buffer("int16_t[]", shapes),
            ffi.from_buffer("int64_t[]", verdicts),
        )
        return Votes(shapes, verdicts)

    def start(self, image: Image, views: Array, starts: Array, kept: int) -> Callable[[], Votes]:
        return lambda: self.fit(image, views, starts, kept)

    def _arguments(self, patches: Array, shapes: Array) -> tuple[Any, ...]:
        if shapes.dtype != np.int16 or shapes.shape[2:] != self._points_shape:
            raise ValueError(
                f"shapes must be int16 (fish, starts, *{self._points_shape}), "
                f"not {shapes.dtype} {shapes.shape}"
            )
        if patches.dtype != np.int8 or patches.shape != (len(shapes), *PATCH_SHAPE):
            raise ValueError(
                f"patches must be int8 ({len(shapes)}, *{PATCH_SHAPE}), "
                f"not {patches.dtype} {patches.shape}"
            )
        pixels = ffi.from_buffer("int8_t[]", np.ascontiguousarray(patches))
        return self._path, pixels, *shapes.shape[:2], ffi.from_buffer("int16_t[]", shapes)

    def _struct(self, cascade: Cascade, forests: Forests) -> Any:
        struct = ffi.new(
            "ert_forests *", [len(cascade.mean), forests.stages, forests.trees, forests.columns]
        )
        for name, array in kernel_arrays(cascade, forests).items():
            self._buffers.append(ffi.from_buffer(np.ascontiguousarray(array)))
            setattr(struct, name, ffi.cast("void *", self._buffers[-1]))
        return struct


def cut(image: Image, view: Array, path: str = FASTEST) -> Image:
    """As `reference_patch.cut`."""
    (frame, _pixels), grey = frame_struct(image), np.empty(PATCH_SHAPE[1:], np.uint8)
    lib.ert_cut(PATHS[path], frame, views_pointer(view[None]), ffi.from_buffer("uint8_t[]", grey))
    return grey


def planes(grey: Image, path: str = FASTEST) -> Array:
    """As `reference_patch.planes`."""
    if grey.dtype != np.uint8 or grey.shape != PATCH_SHAPE[1:]:
        raise ValueError(f"grey must be uint8 {PATCH_SHAPE[1:]}, not {grey.dtype} {grey.shape}")
    patch = np.empty(PATCH_SHAPE, np.int8)
    pixels = ffi.from_buffer("uint8_t[]", np.ascontiguousarray(grey))
    lib.ert_planes(PATHS[path], pixels, ffi.from_buffer("int8_t[]", patch))
    return patch


def edge_energies(image: Image, view: Array, polygon: Array, path: str = FASTEST) -> list[int]:
    """As `reference_patch.edge_energies`."""
    if polygon.dtype != np.int32 or polygon.shape[1:] != (2,) or not len(polygon):
        raise ValueError(f"a polygon must be int32 (corners, 2), not {polygon.shape}")
    (frame, _pixels), sums = frame_struct(image), ffi.new("int64_t[2]")
    corners = ffi.from_buffer("int32_t[]", np.ascontiguousarray(polygon))
    lib.ert_edge_energies(
        PATHS[path], frame, views_pointer(view[None]), corners, len(polygon), sums
    )
    return [sums[0], sums[1]]


def check_starts(starts: Array, kept: int, points_shape: tuple[int, ...]) -> None:
    if starts.dtype != np.int16 or starts.shape[1:] != points_shape:
        raise ValueError(f"starts must be int16 (starts, *{points_shape})")
    if not 1 <= kept <= len(starts) <= MAX_STARTS:
        raise ValueError(f"cannot keep {kept} of {len(starts)} starts; the most is {MAX_STARTS}")


def frame_struct(image: Image) -> tuple[Any, Image]:
    """An `ert_frame`, and the pixels that it points into, which the caller must keep.

    A part of a frame, or one with padded rows, is not copied.
    """
    if (
        image.dtype != np.uint8
        or image.ndim < 2
        or image.shape[2:] not in _STRIDES
        or not image.size
    ):
        raise ValueError(
            "a frame must be uint8 (rows, columns) or (rows, columns, 3), "
            f"not {image.dtype} {image.shape}"
        )
    strides = _STRIDES[image.shape[2:]]
    image = image if image.strides[1:] == strides else np.ascontiguousarray(image)
    first_row = ffi.from_buffer("uint8_t[]", image[0])
    fields = first_row, image.strides[0], image.shape[1], len(image), strides[0]
    return ffi.new("ert_frame *", fields), image


def views_pointer(views: Array) -> Any:
    if views.dtype != np.int32 or views.shape[1:] != (2, 3):
        raise ValueError(f"views must be int32 (fish, 2, 3), not {views.dtype} {views.shape}")
    return ffi.from_buffer("int32_t[]", np.ascontiguousarray(views))


def kernel_arrays(cascade: Cascade, forests: Forests) -> dict[str, Array]:
    """The arrays of `ert_forests`, in its order and layout."""
    fields = np.stack([forests.firsts, forests.seconds, forests.thresholds.view(np.uint8)], axis=2)
    padded = np.pad(fields, [(0, 0)] * 3 + [(0, -forests.trees % lib.ERT_BLOCK_TREES)])
    blocks = padded.reshape(forests.stages, SPLITS, 3, -1, lib.ERT_BLOCK_TREES)
    return {
        "mean": cascade.mean,
        "weights": cascade.weights,
        "anchors": forests.anchors,
        "planes": forests.planes,
        "offsets": forests.offsets,
        "splits": blocks.transpose(0, 3, 1, 2, 4),
        "leaves": forests.leaves,
        "scales": forests.scales,
    }
