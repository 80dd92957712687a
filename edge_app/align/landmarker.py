"""From a guess at a fish, or from its box alone, to landmarks and their expected error."""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge_app.align.cascade import (
    SHAPE_BITS,
    Aligner,
    Cascade,
    Votes,
    from_fixed,
    to_fixed,
    to_views,
)
from edge_app.align.model import LandmarkModel
from edge_app.align.patch import BOX_DIAGONAL_PX, PATCH_CENTRE, box_to_patch
from edge_app.arrays import Array, Image, Points
from edge_app.geometry import Box, as_complex, fit_similarity, similarity_matrix, transform_points
from edge_app.orient.pose import Orientation, Pose
from edge_app.records import Facing

# Starting shapes, as the mean's scale, turn (rad) and shift (patch px). The wide ones cover a box
# that cuts the snout or the tail, and a wrong tilt; the narrow ones move one end at a time, which
# frees a snout or tail that has caught on something behind it.
_WIDE_STARTS = ((1, 0, 0, 0), (1, 0.2, 0, 0), (1, -0.2, 0, 0), (1.1, 0, 7, 0), (0.9, 0, 0, 0))
_NARROW_STARTS = (
    (1, 0, 0, 0),
    (0.94, 0.03, 4.5, 0.75),
    (0.94, -0.03, 4.5, -0.75),
    (1.045, 0, -3.375, 0),
    (0.955, 0, -3.75, 0),
    (1.045, 0.03, 3.375, -1.5),
    (0.9775, -0.03, 0, 1.5),
)
_KEPT_STARTS = 5
_FOLLOWING_STARTS = ((1, 0, 0, 0), (0.96, 0.02, 3, 0.5), (1.03, 0.02, 2, -1))
"""A followed fish lies close to the mean shape, and bolder starts would only miss it."""
_FOLLOWING_SCATTER = 0.87
"""They end about this far apart, for the same fish, as the starts that calibrated the score."""
_MIN_SCATTER_PX = 0.05
_FIT_LOG_ODDS = 6.0
"""Log odds that the better of two mirror images is right, per unit of judged log error."""
_DOUBTFUL_ERROR, _SETTLED_ERROR = 0.03, 0.01
_SEARCH_OPTIMISM = 1.2
"""The best of many tries is partly the luckiest, so its score flatters it."""
_QUADRANT_TILT_RAD = math.radians(12)
_BODY_ENDS = np.array([[-0.47, 0], [0.47, 0]]) * BOX_DIAGONAL_PX + PATCH_CENTRE
_MAX_STRETCH = 1.55
"""A patch is squeezed or stretched by up to this, until its fish is as deep as the mean fish."""
_USUAL_STRETCH = 1.07
"""This much of the difference is left in, as the trees know it better than a first guess does."""


class Start(NamedTuple):
    """Where the mean fish is laid in the frame, and so where a patch is cut.

    Places are complex numbers here, as plain Python is faster than NumPy on so few.
    """

    centre: complex
    right: complex
    down: complex
    """One step each way in the patch."""
    facing: Facing

    def shifted(self, by_px: complex) -> "Start":
        return Start(self.centre + by_px, self.right, self.down, self.facing)

    def scaled(self, factor: float) -> "Start":
        return Start(self.centre, factor * self.right, factor * self.down, self.facing)


@dataclass(eq=False, slots=True)
class Fit:
    points: Points
    """In frame pixels."""
    start: Start
    """The mean fish laid on the points, for the next fit."""
    ends: tuple[complex, complex]
    """The head and the tail."""
    distances_px: dict[str, float]
    expected_error: float
    """The predicted mean landmark error, as a share of the fish's length."""
    body: Box
    """Around the points and where the fish should begin and end, tail fin included."""
    judged: float
    scatter: float
    """The two signs that the expected error is made from; see `ErrorModel`."""


class _Shaper:
    """One model with its aligner."""

    def __init__(self, model: LandmarkModel, aligner: Aligner) -> None:
        self.model, self.aligner = model, aligner
        self.mean = from_fixed(model.cascade.mean)
        self.wide, self._narrow, self._following = map(
            self._starts, (_WIDE_STARTS, _NARROW_STARTS, _FOLLOWING_STARTS)
        )
        scheme, middle, count = model.scheme, self.mean.mean(axis=0), len(self.mean)
        self._length_px = scheme.distances(self.mean)["length"]
        self._middle, self._ends = middle.tolist(), (_BODY_ENDS - middle).tolist()
        self._spread: list[float] = ((self.mean - middle) ** 2).sum(axis=0).tolist()
        self._measures = list(scheme.measures)
        one_point = np.eye(count)
        self._sums = np.vstack(
            [
                np.full(count, 1 / count),
                (self.mean - middle).T,
                one_point[scheme.head_and_tail],
                *(one_point[first] - one_point[second] for first, second in scheme.measured_pairs),
            ]
        )
        """Times a shape: its centre, its products with the mean's x and y, its head and tail, and
        the span of each measure."""

    def start_at(self, points: Points, facing: Facing) -> Start:
        centre, by_x, by_y, *_ = as_complex(self._sums @ points).tolist()
        return self._start(centre, by_x, by_y, facing)

    def begin(
        self, image: Image, starts: Sequence[Start], is_following: bool
    ) -> Callable[[], list[Fit]]:
        shapes = self._following if is_following else self._narrow
        kept, (x, y) = min(len(shapes), _KEPT_STARTS), self._middle
        steps = [(right, down, centre - right * x - down * y) for centre, right, down, _ in starts]
        axes = np.array(steps).view(float).reshape(-1, 3, 2)
        votes = self.aligner.start(image, to_views(axes.transpose(0, 2, 1)), shapes, kept)
        return lambda: self._fits(votes(), axes, starts, is_following)

    def _fits(
        self, votes: Votes, axes: Array, starts: Sequence[Start], is_following: bool
    ) -> list[Fit]:
        placed = from_fixed(votes.shapes[:, -1]) @ axes[:, :2] + axes[:, 2:]
        kept = min(votes.shapes.shape[1] - 1, _KEPT_STARTS)
        unit_px = 1 / (kept * self.mean.size << SHAPE_BITS)
        unit_px /= _FOLLOWING_SCATTER if is_following else 1
        fits, error_model, spread = [], self.model.error_model, sum(self._spread)
        for points, start, (centre, by_x, by_y, head, tail, *spans), (xs, ys), verdicts in zip(
            placed,
            starts,
            (self._sums @ placed).view(complex)[..., 0].tolist(),
            placed.transpose(0, 2, 1).tolist(),
            votes.verdicts.tolist(),
            strict=True,
        ):
            judged = error_model.judged(verdicts[-2] / kept)
            scatter = (verdicts[-1] * unit_px + _MIN_SCATTER_PX) / self._length_px
            flip = -1 if start.facing == "right" else 1
            turn = (flip * by_x - 1j * by_y) / spread
            for x, y in self._ends:
                end = centre + turn * complex(flip * x, y)
                xs.append(end.real)
                ys.append(end.imag)
            fits.append(
                Fit(
                    points,
                    self._start(centre, by_x, by_y, "right" if head.real > tail.real else "left"),
                    (head, tail),
                    dict(zip(self._measures, map(abs, spans), strict=False)),
                    error_model.expected(judged, scatter),
                    Box.holding(xs, ys),
                    judged,
                    scatter,
                )
            )
        return fits

    def _start(self, centre: complex, by_x: complex, by_y: complex, facing: Facing) -> Start:
        """The one in whose patch a shape with these `_sums` comes nearest to the mean."""
        flip, (spread_x, spread_y) = -1 if facing == "right" else 1, self._spread
        turn = (flip * by_x - 1j * by_y) / (spread_x + spread_y)
        along = across = 1.0
        if turn and spread_y >= 1e-3 * spread_x:  # points along one line tell no depth
            along = across = flip * (by_x / turn).real / spread_x
            ratio = (by_y / turn).imag / spread_y / (along or 1)
            if ratio > _USUAL_STRETCH:
                across *= min(ratio, _MAX_STRETCH) / _USUAL_STRETCH
            elif ratio < 1 / _USUAL_STRETCH:
                across *= max(ratio, 1 / _MAX_STRETCH) * _USUAL_STRETCH
        return Start(centre, flip * along * turn, 1j * across * turn, facing)

    def _starts(self, moves: Sequence[tuple[float, float, float, float]]) -> Array:
        x, y = PATCH_CENTRE
        matrices = (
            similarity_matrix((x, y), (x + dx, y + dy), scale, turn)
            for scale, turn, dx, dy in moves
        )
        return to_fixed(np.array([transform_points(matrix, self.mean) for matrix in matrices]))


@dataclass(frozen=True, eq=False)
class _Guess:
    points: Points
    facing: Facing
    judged: float
    log_odds: float


class Landmarker:
    def __init__(
        self, models: Sequence[LandmarkModel], make_aligner: Callable[[Cascade], Aligner]
    ) -> None:
        """Takes one model for every pose, or one for each quadrant with the same scheme."""
        self._shapers = {
            model.quadrant: _Shaper(model, make_aligner(model.cascade)) for model in models
        }
        self._first = self._shapers[models[0].quadrant]
        self.aligners = [shaper.aligner for shaper in self._shapers.values()]
        self.scheme = models[0].scheme
        self.eye_template = models[0].eye_template
        self.mean = from_fixed(models[0].cascade.mean)
        self.depth_share: float | None = None
        """The mean fish's depth for its length, if the scheme measures a `height`."""
        if height := self.scheme.measures.get("height"):
            places = self.mean @ (1, 1j)
            head, tail = places[self.scheme.head_and_tail]
            back, belly = (places[self.scheme.points.index(name)] for name in height)
            self.depth_share = float(abs(((back - belly) / (tail - head)).imag))

    def start_on(
        self, head: Points, tail: Points, depth_px: float, facing: Facing, is_length: bool
    ) -> Start:
        """The mean fish laid between two ends: those of its `length`, or else of its whole body."""
        ends = self.mean[self.scheme.head_and_tail] if is_length else _BODY_ENDS
        shape = np.vstack([ends, self.mean])
        if self.depth_share and is_length:
            stretch = depth_px / max(math.dist(head, tail), 1) / self.depth_share
            shape[:, 1] *= min(max(stretch, 1 / _MAX_STRETCH), _MAX_STRETCH)
        to_frame = fit_similarity(shape[:2], np.array([head, tail]), facing == "right")
        return self._first.start_at(transform_points(to_frame, shape[2:]), facing)

    def search(self, image: Image, box: Box, orientation: Orientation, persist: bool = True) -> Fit:
        """Try the box both ways round, and refine the likelier; `persist` retries a poor fit."""
        if None not in self._shapers:
            tilts = [_QUADRANT_TILT_RAD, -_QUADRANT_TILT_RAD]
            guesses = [
                guess for tilt in tilts for guess in self._guess(image, box, tilt, orientation)
            ]
        else:
            guesses = self._guess(image, box, orientation.tilt_rad, orientation)
            # PCA goes astray on a busy background; the box's diagonals then bracket the tilt.
            diagonal_rad = 0.8 * math.atan2(box.h, box.w)
            for tilt in (0.0, diagonal_rad, -diagonal_rad) if persist else ():
                is_doubtful = min(guess.judged for guess in guesses) > math.log(_DOUBTFUL_ERROR)
                if is_doubtful and abs(tilt - orientation.tilt_rad) > 0.1:
                    guesses += self._guess(image, box, tilt, orientation)
        best = max(guesses, key=lambda guess: guess.log_odds)
        fit = self.refine(image, best.points, best.facing)
        if persist and fit.expected_error > _SETTLED_ERROR:  # the first guess was far off
            (again,) = self.begin(image, [fit.start])()
            fit = min(fit, again, key=lambda each: each.expected_error)
        fit.expected_error *= _SEARCH_OPTIMISM
        return fit

    def refine(self, image: Image, points: Points, facing: Facing) -> Fit:
        return self.begin(image, [self._first.start_at(points, facing)])()[0]

    def begin(
        self, image: Image, starts: Sequence[Start], is_following: bool = False
    ) -> Callable[[], list[Fit]]:
        """Fit a patch on each of one or more starts, in one call, and ask for the fits later.

        A followed fish needs fewer tries.
        """
        if None in self._shapers:
            return self._first.begin(image, starts, is_following)
        shapers = [
            self._shaper(Pose(facing, cmath.phase(-right if facing == "right" else right)))
            for _, right, _, facing in starts
        ]
        begun = {}
        for shaper in dict.fromkeys(shapers):
            own = [start for start, each in zip(starts, shapers, strict=True) if each is shaper]
            begun[shaper] = shaper.begin(image, own, is_following)

        def in_order() -> list[Fit]:
            fits = {shaper: iter(ask()) for shaper, ask in begun.items()}
            return [next(fits[shaper]) for shaper in shapers]

        return in_order

    def _guess(
        self, image: Image, box: Box, tilt_rad: float, orientation: Orientation
    ) -> list[_Guess]:
        begun, guesses = [], []
        hypotheses: tuple[tuple[Facing, int], ...] = (("left", -1), ("right", 1))
        for facing, sign in hypotheses:
            if (prior := min(sign * orientation.right_log_odds, 0.0)) > -math.inf:
                shaper = self._shaper(Pose(facing, tilt_rad))
                to_frame = cv2.invertAffineTransform(box_to_patch(box, tilt_rad, facing == "right"))
                votes = shaper.aligner.start(image, to_views(to_frame[None]), shaper.wide, 2)
                begun.append((facing, prior, shaper, to_frame, votes))
        for facing, prior, shaper, to_frame, votes in begun:
            shapes, verdicts = votes()
            points = transform_points(to_frame, from_fixed(shapes[0, verdicts[0, :-2].argmin()]))
            best = shaper.model.error_model.judged(int(verdicts[0, -2]) / 2)
            guesses.append(_Guess(points, facing, best, prior - _FIT_LOG_ODDS * best))
        return guesses

    def _shaper(self, pose: Pose) -> _Shaper:
        return self._shapers.get(None) or self._shapers[pose.quadrant]
