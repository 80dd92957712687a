"""The colour of a scheme's regions, such as the eye and the gill cover."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2

from edge_app.align.scheme import Scheme
from edge_app.arrays import Pixels, Points

_RADIUS_SHARE = 0.012
"""Of the length: about a salmon's eye, and well inside its gill cover."""


class Region(NamedTuple):
    centre_px: tuple[float, float]
    radius_px: float
    colour: tuple[int, int, int]


def colour_text(red_green_blue: Iterable[int]) -> str:
    return f"#{bytes(red_green_blue).hex()}"


def regions(image: Pixels, points: Points, scheme: Scheme, length_px: float) -> dict[str, Region]:
    if not (centres := scheme.region_centres(points)):
        return {}
    radius_px, found = max(_RADIUS_SHARE * length_px, 0.5), {}
    reach_px = int(radius_px)

    def span(low: float, high: float, origin: int = 0) -> slice:
        return slice(
            max(round(low) - reach_px - origin, 0), max(round(high) + reach_px + 1 - origin, 0)
        )

    # One window holds them all, since a frame may have to put each window in colour.
    xs, ys = zip(*centres.values(), strict=True)
    rows, columns = span(min(ys), max(ys)), span(min(xs), max(xs))
    window = image[rows, columns]
    for name, (x, y) in centres.items():
        blue, green, red, _ = cv2.mean(window[span(y, y, rows.start), span(x, x, columns.start)])
        found[name] = Region((x, y), radius_px, (round(red), round(green), round(blue)))
    return found
