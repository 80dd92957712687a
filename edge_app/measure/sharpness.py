"""How sharp a fish is along its length, which is the way that blur spoils a measurement."""

import cv2
import numpy as np

from edge_app.align.cascade import PATCH_HEIGHT, PATCH_WIDTH
from edge_app.align.landmarker import Fit
from edge_app.align.patch import cut_grey
from edge_app.arrays import Image, Points
from edge_app.geometry import fit_similarity

_SMEAR_PX = 9
"""In the patch, where a fish is about 144 px long."""
_OUTLINE_PX = 5


class Sharpness:
    def __init__(self, mean: Points) -> None:
        """`mean` is a model's mean shape, in its patch."""
        self._mean = mean
        body = np.zeros((PATCH_HEIGHT, PATCH_WIDTH), np.uint8)
        hull = cv2.convexHull(np.rint(mean).astype(np.int32))
        cv2.fillConvexPoly(body, hull, 1)
        cv2.polylines(body, [hull], True, 1, _OUTLINE_PX)
        _, top, _, height = cv2.boundingRect(body)
        self._rows = slice(top, top + height)
        self._body = body[self._rows]

    def __call__(self, image: Image, fit: Fit) -> float:
        """The share of the body's edge energy that a short smear removes, whatever the contrast."""
        to_frame = fit_similarity(self._mean, fit.points, fit.pose.facing == "right")
        grey = cut_grey(image, cv2.invertAffineTransform(to_frame))[self._rows]
        edges = cv2.Sobel(cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.8), -1, 1, 0)
        sharp, smeared = (
            cv2.norm(each, cv2.NORM_L2SQR, self._body)
            for each in (edges, cv2.blur(edges, (_SMEAR_PX, 1)))
        )
        return max(1 - smeared / sharp, 0.0) if sharp else 0.0
