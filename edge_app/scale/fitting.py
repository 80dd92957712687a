"""A camera or a pair, fitted to views of a board. A fit that cannot be trusted is refused."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Array, Points
from edge_app.errors import FishgaugeError
from edge_app.scale.board import Board
from edge_app.scale.board_views import MIN_VIEWS, Sightings, View, covered_share
from edge_app.scale.calibration import Calibration, Camera, StereoPair
from edge_app.scale.triangulation import triangulate

MIN_COVERED_SHARE = 0.35
_MIN_TURN_DEG = 20
_MAX_FOCAL_SD_SHARE = 0.01
_MAX_RESIDUAL_SHARE, _MIN_RESIDUAL_LIMIT_PX = 1 / 1500, 1.0
_OUTLIER_FACTOR, _NEVER_OUTLIER_PX = 3, 0.4
_MAX_MISPLACEMENT_SHARE = 0.05
_MAX_SPAN_ERROR_SHARE = 0.01
_LENS_MODELS = ((cv2.CALIB_FIX_K3, 5), (0, 5), (cv2.CALIB_RATIONAL_MODEL, 8))
_RICHER_MODEL_GAIN = 0.95
"""Further terms run wild where no board was held, so they must earn their place."""
_CONVERGENCE = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-9)
_SYNCHRONY = "both must be taken at the same moment, or with the board held still"


@dataclass(frozen=True, eq=False)
class CameraFit:
    camera: Camera
    views: list[View]
    corners_px: Array
    """View, corner, axis."""
    points_mm: Array
    """Where the fit puts each of those corners, in the camera's axes."""
    focal_sd_share: float

    @property
    def residuals_px(self) -> Array:
        return np.asarray(self.camera.project(self.points_mm) - self.corners_px)

    @property
    def view_rms_px(self) -> Array:
        return np.asarray(np.sqrt(np.mean(np.sum(self.residuals_px**2, axis=-1), axis=-1)))

    @property
    def rms_px(self) -> float:
        return _rms(self.view_rms_px)


@dataclass(frozen=True)
class Fit:
    calibration: Calibration
    cameras: dict[str, CameraFit]
    quality: dict[str, float]
    dropped: dict[str, list[str]]


def fit_calibration(sightings: Sightings, board: Board) -> Fit:
    names = ["left", "right"] if len(sightings.resolutions_px) == 2 else ["camera"]
    cameras, quality, dropped = {}, {}, dict(sightings.dropped)
    for index, (name, size) in enumerate(zip(names, sightings.resolutions_px, strict=True)):
        seen = {view: c for view in sightings.views if (c := view.corners[index]) is not None}
        try:
            cameras[name] = fit = _fit_camera(seen, size, board)
        except FishgaugeError as error:
            raise FishgaugeError(f"{name} camera: {error}" if names[1:] else error) from None
        if bad := [view.name for view in seen if view not in fit.views]:
            dropped[f"a poor fit ({name})"] = bad
        quality |= {
            f"{name}_views": len(fit.views),
            f"{name}_rms_px": fit.rms_px,
            f"{name}_covered_share": covered_share(list(fit.corners_px), size),
            f"{name}_focal_sd_share": fit.focal_sd_share,
        }
    if len(cameras) == 1:
        return Fit(cameras["camera"].camera, cameras, quality, dropped)
    pair, pair_quality, bad = _fit_pair(cameras["left"], cameras["right"], board)
    if bad:
        dropped["left and right disagree"] = bad
    return Fit(pair, cameras, quality | pair_quality, dropped)


def _fit_camera(seen: dict[View, Points], size: tuple[int, int], board: Board) -> CameraFit:
    while True:
        _check_spread(list(seen.values()), size)
        fit = _solve_camera(seen, size, board, *_LENS_MODELS[1])
        if (is_good := _is_inlier(fit.view_rms_px)).all():
            break
        seen = {view: seen[view] for view, keep in zip(seen, is_good, strict=True) if keep}
    fit = _solve_camera(seen, size, board, *_LENS_MODELS[0])
    for model in _LENS_MODELS[1:]:
        richer = _solve_camera(seen, size, board, *model)
        fit = richer if richer.rms_px < _RICHER_MODEL_GAIN * fit.rms_px else fit
    if not fit.rms_px <= _residual_limit_px(fit.camera):
        raise FishgaugeError(
            f"no lens fits the corners better than {fit.rms_px:.1f} px; the board must be flat "
            "and sharp, and zoom, focus and stabilisation fixed"
        )
    normals = np.linalg.svd(fit.points_mm - fit.points_mm[:, :1], full_matrices=False)[2][:, 2]
    turn_deg = np.degrees(np.arccos(min(np.abs(normals @ normals.T).min(), 1)))
    if turn_deg < _MIN_TURN_DEG or not fit.focal_sd_share <= _MAX_FOCAL_SD_SHARE:
        raise FishgaugeError(
            "these views leave the focal length uncertain; hold the board nearer, and tilt it by "
            "about 30 degrees up, down, left and right"
        )
    return fit


def _check_spread(corners: Sequence[Points], size: tuple[int, int]) -> None:
    if len(corners) < MIN_VIEWS:
        raise FishgaugeError(
            f"{len(corners)} good and different views of the board, and {MIN_VIEWS} are needed"
        )
    if (share := covered_share(corners, size)) < MIN_COVERED_SHARE:
        points = np.concatenate(corners) / size
        gaps = np.concatenate([points.min(axis=0), 1 - points.max(axis=0)])
        edge = ("left", "top", "right", "bottom")[gaps.argmax()]
        raise FishgaugeError(
            f"the board covers {share:.0%} of the picture, and {MIN_COVERED_SHARE:.0%} is needed; "
            f"show it near every edge and corner, above all the {edge} edge"
        )


def _solve_camera(
    seen: dict[View, Points], size: tuple[int, int], board: Board, flags: int, terms: int
) -> CameraFit:
    corners, flat = list(seen.values()), board.points_mm
    try:
        _, matrix, lens, turns, shifts, deviations, *_ = cv2.calibrateCameraExtended(
            [flat] * len(seen), corners, size, np.eye(3), np.zeros(terms), flags=flags,
            criteria=_CONVERGENCE,
        )  # fmt: skip
    except cv2.error:
        raise FishgaugeError("no lens fits these views; tilt the board in several ways") from None
    points_mm = [
        flat @ cv2.Rodrigues(turn)[0].T + shift.ravel()
        for turn, shift in zip(turns, shifts, strict=True)
    ]
    camera = _camera(matrix, lens.ravel()[:terms], size)
    focal_sd_share = float(np.max(deviations.ravel()[:2] / camera.focal_px))
    return CameraFit(camera, list(seen), np.array(corners), np.array(points_mm), focal_sd_share)


def _fit_pair(
    left: CameraFit, right: CameraFit, board: Board
) -> tuple[StereoPair, dict[str, float], list[str]]:
    """The lenses stay as each camera's own views made them, which reach edges that pairs cannot."""
    views = [view for view in left.views if view in right.views]
    if len(views) < MIN_VIEWS:
        raise FishgaugeError(
            f"both cameras see the whole board in {len(views)} views, and {MIN_VIEWS} are needed"
        )
    lefts, rights = ([fit.views.index(view) for view in views] for fit in (left, right))
    orders, is_good = _matching_orders(left.points_mm[lefts], right.points_mm[rights], board)
    left_px = left.corners_px[lefts]
    right_px = np.take_along_axis(right.corners_px[rights], orders[..., None], axis=1)
    is_rational = any(len(fit.camera.distortion) > 5 for fit in (left, right))
    flags = cv2.CALIB_FIX_INTRINSIC | (cv2.CALIB_RATIONAL_MODEL if is_rational else 0)
    while True:
        if is_good.sum() < max(MIN_VIEWS, len(views) / 2):
            raise FishgaugeError(
                f"the two cameras agree on the board in {is_good.sum()} of {len(views)} views; "
                f"{_SYNCHRONY}"
            )
        solved = cv2.stereoCalibrateExtended(
            [board.points_mm] * int(is_good.sum()), list(left_px[is_good]), list(right_px[is_good]),
            left.camera.matrix, np.array(left.camera.distortion),
            right.camera.matrix, np.array(right.camera.distortion),
            (0, 0), np.eye(3), np.zeros((3, 1)), flags=flags, criteria=_CONVERGENCE,
        )  # fmt: skip
        view_rms_px = np.reshape(solved[-1], (-1, 2)).max(axis=1)
        if (is_inlier := _is_inlier(view_rms_px)).all():
            break
        is_good[is_good] = is_inlier
    rms_px, (rotation, translation) = solved[0], solved[5:7]
    if np.linalg.norm(translation) < 0.005 * np.median(left.points_mm[..., 2]):
        raise FishgaugeError("the left and right pictures are taken from the same place")
    pair = StereoPair.of(left.camera, right.camera, rotation, translation)
    span_error = _span_error_share(pair, left_px[is_good], right_px[is_good], board)
    if not (rms_px <= _residual_limit_px(left.camera) and span_error <= _MAX_SPAN_ERROR_SHARE):
        raise FishgaugeError(
            f"the two cameras disagree by {rms_px:.1f} px, and measure the board "
            f"{span_error:.1%} wrong; {_SYNCHRONY}"
        )
    quality = {
        "pair_views": int(is_good.sum()),
        "pair_rms_px": rms_px,
        "diagonal_error_share": span_error,
    }
    return pair, quality, [view.name for view, ok in zip(views, is_good, strict=True) if not ok]


def _matching_orders(left_mm: Array, right_mm: Array, board: Board) -> tuple[Array, Array]:
    """For each view, the order of the right corners that matches the left, and whether any does.

    Each view and order implies a pose between the cameras. Only the true pose suits the other views
    as well, however the cameras are mounted.
    """
    orders = np.array(board.orders())
    outer = [0, board.columns - 1, -board.columns, -1]
    ours, theirs = left_mm[:, outer], right_mm[:, orders[:, outer]]
    ranges_mm = np.linalg.norm(ours.mean(axis=1), axis=-1)
    trials = []
    for source, targets in zip(ours, theirs, strict=True):
        for target in targets:
            moved = (ours - source.mean(axis=0)) @ _turn(source, target).T + target.mean(axis=0)
            misses_mm = np.linalg.norm(moved[:, None] - theirs, axis=-1).mean(axis=-1)
            trials.append(misses_mm / ranges_mm[:, None])
    best = min(trials, key=lambda misses: float(np.median(misses.min(axis=1))))
    return orders[best.argmin(axis=1)], best.min(axis=1) < _MAX_MISPLACEMENT_SHARE


def _turn(source: Array, target: Array) -> Array:
    """Kabsch's rotation of one set of points on to another."""
    u, _, vt = np.linalg.svd((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)))
    return np.asarray(u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt)


def _span_error_share(pair: StereoPair, left_px: Array, right_px: Array, board: Board) -> float:
    """The board's two diagonals, measured as a fish would be."""
    starts, ends = [0, board.columns - 1], [-1, -board.columns]
    points_mm = triangulate(pair, left_px, right_px).points_mm
    lengths_mm = np.linalg.norm(points_mm[:, starts] - points_mm[:, ends], axis=-1)
    return _rms(lengths_mm / np.linalg.norm(board.points_mm[-1]) - 1)


def _camera(matrix: Array, lens: Array, size: tuple[int, int]) -> Camera:
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    return Camera((fx, fy), (cx, cy), tuple(lens.tolist()), size)


def _is_inlier(view_rms_px: Array) -> Array:
    limit_px = max(_OUTLIER_FACTOR * np.median(view_rms_px), _NEVER_OUTLIER_PX)
    # A gross outlier drags good views over the limit too, so the worst go first.
    return np.asarray(view_rms_px <= max(limit_px, 0.7 * view_rms_px.max()))


def _residual_limit_px(camera: Camera) -> float:
    diagonal_px = float(np.hypot(*(camera.resolution_px or (0, 0))))
    return max(_MAX_RESIDUAL_SHARE * diagonal_px, _MIN_RESIDUAL_LIMIT_PX)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
