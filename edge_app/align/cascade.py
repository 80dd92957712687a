"""The integer Ensemble of Regression Trees (Kazemi and Sullivan 2014).

Nothing here is a float, so NumPy, AVX2, NEON and an FPGA agree bit for bit. The limits below
also bound every intermediate value; docs/landmarks.md gives the arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from edge_app.arrays import Array, Image

SHAPE_BITS = 6
"""Fraction bits of a coordinate, in patch pixels."""
TURN_BITS = 12
"""Fraction bits of the similarity transform's two terms."""
WEIGHT_BITS = 22
LEAF_SCALE_BITS = 12
COORDINATE_LIMIT = (1 << 14) - 1
TURN_LIMIT = 4 << TURN_BITS

POOL = 256
"""Pixels sampled per stage, so that a byte names one."""
LEVELS = 4
LEAVES = 1 << LEVELS
SPLITS = LEAVES - 1

PLANES, PATCH_HEIGHT, PATCH_WIDTH = PATCH_SHAPE = (3, 96, 192)

VIEW_BITS = 14
"""Fraction bits of a view: the int32 (2, 3) matrix from a patch to the frame."""
STEP_LIMIT, ORIGIN_LIMIT = 64 << VIEW_BITS, 1 << 30
VIEW_LIMITS = np.array([STEP_LIMIT, STEP_LIMIT, ORIGIN_LIMIT])

MAX_STARTS = 16
MAX_POINTS = 128
MAX_STAGES = 32
MAX_TREES = 2048


@dataclass(frozen=True, eq=False)
class Forests:
    """One forest per stage, each with the pool of pixels that its trees compare.

    Construction checks everything that native code relies on, and raises ValueError.
    """

    anchors: Array
    """uint8 (stages, POOL): the landmark that each pooled pixel moves with."""
    planes: Array
    """uint8 (stages, POOL): the plane of the patch that it is read from."""
    offsets: Array
    """int16 (stages, 2, POOL): its x and y from the anchor, on the mean shape."""
    firsts: Array
    seconds: Array
    """uint8 (stages, SPLITS, trees): the pixels compared; node n has children 2n+1 and 2n+2."""
    thresholds: Array
    """int8 (stages, SPLITS, trees): go to 2n+2 if first - second exceeds this. At most 126."""
    leaves: Array
    """int8 (stages, trees, LEAVES, columns)."""
    scales: Array
    """uint16 (stages,): the worth of one step of a leaf, with LEAF_SCALE_BITS fraction bits."""

    def __post_init__(self) -> None:
        _require(self.leaves.ndim == 4, "the leaves need four dimensions")
        stages, trees, _, columns = self.leaves.shape
        _require(1 <= stages <= MAX_STAGES, f"stages must be 1 to {MAX_STAGES}, not {stages}")
        _require(1 <= trees <= MAX_TREES, f"trees must be 1 to {MAX_TREES}, not {trees}")
        _require(
            1 <= columns <= 2 * MAX_POINTS,
            f"a leaf holds 1 to {2 * MAX_POINTS} values, not {columns}",
        )
        for name, dtype, shape in (
            ("anchors", np.uint8, (stages, POOL)),
            ("planes", np.uint8, (stages, POOL)),
            ("offsets", np.int16, (stages, 2, POOL)),
            ("firsts", np.uint8, (stages, SPLITS, trees)),
            ("seconds", np.uint8, (stages, SPLITS, trees)),
            ("thresholds", np.int8, (stages, SPLITS, trees)),
            ("leaves", np.int8, (stages, trees, LEAVES, columns)),
            ("scales", np.uint16, (stages,)),
        ):
            array = getattr(self, name)
            _require(
                array.dtype == dtype and array.shape == shape,
                f"{name} must be {np.dtype(dtype)} {shape}",
            )
        _require(self.planes.max() < PLANES, "a pixel lies on a plane that does not exist")
        _require(_in_range(self.offsets), "a pixel lies too far from its landmark")
        _require(self.thresholds.max() < 127, "a threshold exceeds 126")

    @property
    def stages(self) -> int:
        return int(self.leaves.shape[0])

    @property
    def trees(self) -> int:
        return int(self.leaves.shape[1])

    @property
    def columns(self) -> int:
        return int(self.leaves.shape[3])


@dataclass(frozen=True, eq=False)
class Cascade:
    mean: Array
    """int16 (points, 2): the mean shape in the patch, facing left."""
    regressor: Forests
    """Moves a shape towards the fish: a leaf holds x and y for each point."""
    judge: Forests
    """Moves nothing: it has one value per leaf, whose sum grows with the error of a shape."""

    def __post_init__(self) -> None:
        points = self.regressor.columns // 2
        shaped = self.mean.dtype == np.int16 and self.mean.shape == (points, 2)
        _require(
            shaped and self.regressor.columns % 2 == 0, "the mean shape does not match the leaves"
        )
        _require(_in_range(self.mean), "the mean shape lies too far outside the patch")
        _require(self.judge.columns == 1, "a leaf of the judge holds one value")
        highest = max(self.regressor.anchors.max(), self.judge.anchors.max())
        _require(highest < points, "a pixel is anchored to a landmark that does not exist")

    @cached_property
    def weights(self) -> Array:
        return similarity_weights(self.mean)


class Votes(NamedTuple):
    """Where each fish's starts ended, and what the best of them agree on."""

    shapes: Array
    """int16 (fish, starts + 1, points, 2). The last is the median of the voters."""
    verdicts: Array
    """int64 (fish, starts + 2). The last two are sums over the voters: of their verdicts, and of
    how far their coordinates lie from the median."""


class Aligner(Protocol):
    """Runs one cascade.

    Patches are int8 (fish, *PATCH_SHAPE), and shapes are int16 (fish, starts, points, 2).
    """

    @property
    def name(self) -> str: ...

    def align(self, patches: Array, shapes: Array) -> Array:
        """Where each starting shape ends."""

    def judge(self, patches: Array, shapes: Array) -> Array:
        """The judge's int32 sum for each shape."""

    def fit(self, image: Image, views: Array, starts: Array, kept: int) -> Votes:
        """Cut each view, align and judge the same starts on each, and let the `kept` best vote."""

    def start(self, image: Image, views: Array, starts: Array, kept: int) -> Callable[[], Votes]:
        """`fit`, with its result asked for later. An accelerator runs all that wait as one job."""


def similarity_weights(mean: Array) -> Array:
    """int32 (points, 2) weights whose two dot products with a shape give its scale and turn."""
    count = len(mean)
    centred = mean.astype(np.int64) * count - mean.sum(axis=0, dtype=np.int64)
    norm = max(int((centred**2).sum()), 1)
    scaled = centred * (count << (WEIGHT_BITS + SHAPE_BITS))
    weights: Array = ((scaled + norm // 2) // norm).astype(np.int32)
    return weights


def to_fixed(points: Array) -> Array:
    """Patch pixels to the cascade's coordinates."""
    fixed: Array = np.clip(np.rint(points * (1 << SHAPE_BITS)), -COORDINATE_LIMIT, COORDINATE_LIMIT)
    return fixed.astype(np.int16)


def to_views(to_frame: Array) -> Array:
    """Matrices from patch to frame, as views."""
    fixed: Array = np.fmin(np.fmax(np.rint(to_frame * (1 << VIEW_BITS)), -VIEW_LIMITS), VIEW_LIMITS)
    return fixed.astype(np.int32)


def from_fixed(shapes: Array) -> Array:
    return shapes * (1 / (1 << SHAPE_BITS))


def _in_range(coordinates: Array) -> bool:
    return bool(coordinates.min() >= -COORDINATE_LIMIT and coordinates.max() <= COORDINATE_LIMIT)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
