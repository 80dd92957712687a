"""The training fish, all facing left, and their mean shape."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.align.patch import box_to_patch
from edge_app.align.scheme import Scheme
from edge_app.arrays import Array, Image, Points
from edge_app.errors import FishgaugeError
from edge_app.geometry import fit_similarity, transform_points
from edge_app.orient.cues import EYE_SHARE_OF_DIAGONAL, EYE_SIDE_PX
from edge_app.orient.pose import Pose
from edge_app.studio.synth.paste import Cutout

_PROCRUSTES_ROUNDS = 3


def fit_known(points: Points, mean: Points) -> Array:
    """The similarity that lays the points that are not missing onto the mean."""
    known = ~np.isnan(points[:, 0])
    return fit_similarity(points[known], mean[known])


def facing_left(fish: Cutout, scheme: Scheme) -> Cutout:
    if Pose.towards(*fish.points[scheme.head_and_tail]).facing == "left":
        return fish
    width = fish.pixels.shape[1]
    box = fish.box._replace(x=width - fish.box.x - fish.box.w)
    return Cutout(cv2.flip(fish.pixels, 1), box, fish.points * (-1, 1) + (width - 1, 0))


def mean_shape(fishes: Sequence[Cutout], scheme: Scheme) -> Points:
    """The Procrustes mean, where it lies in a patch that was levelled and cut by the true box."""
    tilts = [Pose.towards(*fish.points[scheme.head_and_tail]).tilt_rad for fish in fishes]
    shapes = np.array(
        [
            transform_points(box_to_patch(fish.box, tilt, False), fish.points)
            for fish, tilt in zip(fishes, tilts, strict=True)
        ]
    )
    for name, is_absent in zip(scheme.points, np.isnan(shapes[..., 0]).all(axis=0), strict=True):
        if is_absent:
            raise FishgaugeError(f"the point {name!r} is missing on every fish")
    placed: Points = np.nanmean(shapes, axis=0)
    mean = placed
    for _ in range(_PROCRUSTES_ROUNDS):
        mean = np.nanmean(
            [transform_points(fit_known(shape, mean), shape) for shape in shapes], axis=0
        )
        mean = transform_points(fit_similarity(mean, placed), mean)
    return mean


def mean_eye(fishes: Sequence[Cutout], scheme: Scheme) -> Image | None:
    """The template for the paper's eye matching, made symmetric so that it serves both facings."""
    if "eye" not in scheme.regions:
        return None
    eyes = []
    for fish in fishes:
        centre = scheme.region_centres(fish.points)["eye"]
        if not np.isnan(centre).any():
            side = max(2, round(EYE_SHARE_OF_DIAGONAL * fish.box.diagonal))
            grey = cv2.cvtColor(fish.pixels, cv2.COLOR_BGRA2GRAY)
            crop = cv2.getRectSubPix(grey, (side, side), centre, patchType=cv2.CV_32F)
            eye = cv2.resize(crop, (EYE_SIDE_PX, EYE_SIDE_PX), interpolation=cv2.INTER_AREA)
            eyes.append((eye - eye.mean()) / (eye.std() + 1))
    if not eyes:
        return None
    mean = np.mean(eyes, axis=0)
    symmetric = mean + mean[:, ::-1]
    template: Image = (255 * (symmetric - symmetric.min()) / (np.ptp(symmetric) + 1e-6)).astype(
        np.uint8
    )
    return template
