"""Pick frames at a steady mean rate, by their own times."""

import math

_EARLY_SHARE = 0.25
"""A frame that comes this share of a period early is on time: camera clocks jitter."""


class Pacer:
    def __init__(self) -> None:
        self._due_s = -math.inf

    def is_due(self, time_s: float, rate_hz: float) -> bool:
        if time_s < self._due_s - _EARLY_SHARE / rate_hz:
            return False
        self.take(time_s, rate_hz)
        return True

    def take(self, time_s: float, rate_hz: float) -> None:
        """A frame that is taken before it is due counts in place of the next one."""
        period_s = 1 / rate_hz
        has_kept_up = time_s - self._due_s < period_s
        self._due_s = (self._due_s if has_kept_up else time_s) + period_s
