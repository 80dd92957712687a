"""One length from a fish's good frames, and how far it may be off."""

import math
from collections.abc import Sequence
from statistics import median
from typing import TypeVar

from edge_app.records import MeasuredBy

_Z95 = 1.96
_SD_PER_MAD, _MEDIAN_INEFFICIENCY = 1.4826, 1.2533
_FRAMES_PER_INDEPENDENT = 3
"""Neighbouring frames err alike."""
_OWN_SD = {
    ("landmarks", False): (0.012, 1.3),
    ("landmarks", True): (0.045, 4.5),
    ("outline", False): (0.025, 2.0),
    ("outline", True): (0.09, 2.5),
}
"""By method, for a length and for a height: the least, and how many times the expected error."""
_MIN_FRAMES_TO_CHOOSE = 5
_CENTRAL_SHARE = 0.17
"""Of the frame's width, to either side."""

_View = TypeVar("_View")


def most_broadside(
    views: Sequence[_View], stoutness: Sequence[float], off_centre: Sequence[float]
) -> list[_View]:
    """Those of the half of the central frames in which the fish looks slimmest.

    One camera reads a turned fish short, so the median of all frames is short, while a high
    percentile is long on noise alone. A frame is chosen by its neighbours, whose noise is not its
    own. Away from the centre, perspective makes a turned fish long as often as short.
    """
    inner = [place for place in range(1, len(views) - 1) if off_centre[place] < _CENTRAL_SHARE]
    if len(inner) < _MIN_FRAMES_TO_CHOOSE:
        return list(views)
    ranked = sorted(inner, key=lambda place: stoutness[place - 1] + stoutness[place + 1])
    return [views[place] for place in ranked[: (len(ranked) + 1) // 2]]


def own_sd_share(method: MeasuredBy, measure: str, expected_error: float) -> float:
    """A model misjudges one fish the same way in all its frames, so no number of them helps."""
    least, factor = _OWN_SD[method, measure == "height"]
    return max(least, factor * expected_error)


def ci95(
    lengths: Sequence[float], own_sd_share: float, frame_sd_share: float, scale_sd_share: float
) -> float:
    """Half the width of the 95% interval of the lengths' median.

    `frame_sd_share` is the noise to expect in one frame, which few frames cannot show themselves.
    """
    middle = median(lengths)
    scatter = _SD_PER_MAD * median(abs(length - middle) for length in lengths) / (middle or 1)
    independent = max(len(lengths) / _FRAMES_PER_INDEPENDENT, 1)
    frames = _MEDIAN_INEFFICIENCY * max(scatter, frame_sd_share) / math.sqrt(independent)
    return _Z95 * middle * math.hypot(frames, own_sd_share, scale_sd_share)
