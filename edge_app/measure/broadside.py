"""One camera cannot see an angle, but it can see a fish turn: shorter, and stouter with it."""

import math
from collections import deque
from statistics import median

_SPAN_S, _MOMENT_S = 2.0, 0.22
_MIN_VIEWS = 5
_STOUTNESS_RESPONSE = 0.8
"""The landmarks keep near the mean fish, and show only this power of a change in stoutness."""


class Broadside:
    """Compares a moment with the same fish's views before and after it."""

    def __init__(self, max_off_deg: float) -> None:
        self._least_share = math.cos(math.radians(max_off_deg))
        self._views: deque[tuple[float, float, float]] = deque()

    def add(self, time_s: float, length_px: float, stoutness: float) -> None:
        self._views.append((time_s, length_px, stoutness))
        while self._views[0][0] < time_s - 2 * _SPAN_S:
            self._views.popleft()

    def is_turned(self, time_s: float) -> bool:
        """Ask about `_SPAN_S` late. A fish that only swims away is shorter, but no stouter."""
        views = [view for view in self._views if abs(view[0] - time_s) <= _SPAN_S]
        moment = [view for view in views if abs(view[0] - time_s) <= _MOMENT_S]
        if len(views) < _MIN_VIEWS or not moment:
            return False
        extreme = len(views) // 5  # not the very extreme, which is noise
        longest_px = sorted(view[1] for view in views)[-1 - extreme]
        slimmest = sorted(view[2] for view in views)[extreme]
        _, length_px, stoutness = map(median, zip(*moment, strict=True))
        is_stouter = slimmest < stoutness * self._least_share**_STOUTNESS_RESPONSE
        return is_stouter and length_px < self._least_share * longest_px
