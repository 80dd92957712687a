"""What a box's pixels say of the fish's pose (Petrellis et al. 2023, section 3.4)."""

import math
from functools import cached_property

import cv2
import numpy as np

from edge_app.arrays import Array, Image, Pixels, Points
from edge_app.detect.tensors import shrink
from edge_app.geometry import Box

# The paper works at 320 px high, with a 20 px border and eyes of 28, 30 and 32 px. We keep its
# proportions at a size nearer to what cameras give.
_SILHOUETTE_HEIGHT_PX, _BORDER_PX = 48, 3
_EYE_SEARCH_DIAGONAL_PX = 200
EYE_SIDE_PX = 12
EYE_SHARE_OF_DIAGONAL = EYE_SIDE_PX / _EYE_SEARCH_DIAGONAL_PX
_MAX_ASPECT = 8


class Cues:
    """Each cue is computed when first asked for."""

    def __init__(
        self, image: Pixels, box: Box, eye_template: Image | None, outline: Points | None = None
    ) -> None:
        """An `outline` takes the place of the paper's threshold."""
        rows, columns = image.shape[:2]
        x, y, w, h = (round(value) for value in box.clipped(columns, rows))
        x, y = min(x, columns - 1), min(y, rows - 1)
        self._grey = cv2.cvtColor(image[y : y + max(h, 1), x : x + max(w, 1)], cv2.COLOR_BGR2GRAY)
        self._eye_template = eye_template
        self._outline = None if outline is None else outline - (x, y)

    @cached_property
    def _body(self) -> Image:
        """The largest Otsu region, of whichever shade differs from the box's border."""
        rows, columns = self._grey.shape
        width = round(_SILHOUETTE_HEIGHT_PX * min(max(columns / rows, 1 / 4), _MAX_ASPECT))
        grey = shrink(self._grey, width, _SILHOUETTE_HEIGHT_PX)
        if self._outline is not None:
            corners = np.rint(self._outline * (width / columns, len(grey) / rows)).astype(np.int32)
            return cv2.fillPoly(np.zeros_like(grey), [corners], (1,))
        is_dark = (
            cv2.mean(grey[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX])[0] < cv2.mean(grey)[0]
        )
        kind = cv2.THRESH_BINARY_INV if is_dark else cv2.THRESH_BINARY
        _, regions = cv2.threshold(grey, 0, 1, kind | cv2.THRESH_OTSU)
        contours, _ = cv2.findContours(regions, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = sorted(contours, key=cv2.contourArea)[-1:]
        return cv2.drawContours(np.zeros_like(grey), largest, -1, (1,), cv2.FILLED)

    @cached_property
    def axis(self) -> tuple[float, float]:
        """The body's first principal component, with the arbitrary sign that PCA gives it."""
        points = cv2.findNonZero(self._body)
        if points is None or len(points) < 3:
            return 1.0, 0.0
        _, components = cv2.PCACompute(points.reshape(-1, 2).astype(np.float32), np.empty(0))
        return float(components[0, 0]), float(components[0, 1])

    @property
    def tilt_rad(self) -> float:
        x, y = self.axis
        return math.atan2(y, x) if x >= 0 else math.atan2(-y, -x)

    @cached_property
    def quadrant_areas(self) -> Array:
        """The body's pixels in each quarter of the box, as [up or down, left or right]."""
        rows, columns = (side // 2 for side in self._body.shape)
        halves = (self._body[:rows], self._body[-rows:])
        return np.array(
            [
                [np.count_nonzero(half[:, :columns]), np.count_nonzero(half[:, -columns:])]
                for half in halves
            ]
        )

    @property
    def rightward_mass(self) -> float:
        """COD's evidence, from -1 (all of the body in the left half) to 1."""
        left, right = self.quadrant_areas.sum(axis=0).tolist()
        return float((right - left) / max(left + right, 1))

    @cached_property
    def eye(self) -> tuple[bool, bool] | None:
        """Whether most of three template sizes find the eye in the right half, and in the lower."""
        if self._eye_template is None:
            return None
        scale = _EYE_SEARCH_DIAGONAL_PX / math.hypot(*self._grey.shape)
        rows, columns = (max(round(side * scale), 2 * EYE_SIDE_PX) for side in self._grey.shape)
        grey = shrink(self._grey, columns, rows)
        votes = []
        for side in (EYE_SIDE_PX - 1, EYE_SIDE_PX, EYE_SIDE_PX + 1):
            match = cv2.matchTemplate(
                grey, cv2.resize(self._eye_template, (side, side)), cv2.TM_CCOEFF_NORMED
            )
            x, y = cv2.minMaxLoc(match)[3]
            votes.append((2 * x + side > columns, 2 * y + side > rows))
        is_right, is_down = (np.sum(votes, axis=0) >= 2).tolist()
        return is_right, is_down
