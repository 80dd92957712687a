"""The colour of a scheme's regions, such as the eye and the gill cover."""

import cv2

from edge_app.align.scheme import Scheme
from edge_app.arrays import Image, Points
from edge_app.measure.records import Region

_RADIUS_SHARE = 0.012
"""Of the length: about a salmon's eye, and well inside its gill cover."""


def regions(image: Image, points: Points, scheme: Scheme, length_px: float) -> dict[str, Region]:
    reach_px = max(_RADIUS_SHARE * length_px, 0.5)
    side_px, found = round(2 * reach_px), {}
    for name, centre in scheme.region_centres(points).items():
        x, y = centre.tolist()
        # Only the surroundings are passed, since OpenCV may copy what it is given.
        left, top = max(int(x) - side_px, 0), max(int(y) - side_px, 0)
        around = image[top : int(y) + side_px + 2, left : int(x) + side_px + 2]
        square = cv2.getRectSubPix(around, (side_px, side_px), (x - left, y - top))
        blue, green, red, _ = (round(level) for level in cv2.mean(square))
        found[name] = Region((x, y), reach_px, (red, green, blue))
    return found
