"""Round numbers for charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_app.arrays import Array


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    counts: list[int]
    outliers: int
    """Values left off, which would have squeezed all the others into a bar or two."""


def round_step(span: float, most_steps: int) -> float:
    """The least of 1, 2, 5, 10, 20... that crosses `span` in that many steps."""
    least = span / most_steps
    power: float = 10.0 ** math.floor(math.log10(least))
    return next(power * digit for digit in (1, 2, 5, 10, 20) if power * digit >= least)


def ticks(low: float, high: float, most_steps: int) -> list[float]:
    """Round numbers from at most `low` to at least `high`."""
    step = round_step(high - low or abs(high) or 1, most_steps)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [float(f"{index * step:.12g}") for index in range(first, last + 1)]


def histogram(values: Sequence[float] | Array) -> Histogram:
    """Of at least one value."""
    array = np.asarray(values, float)
    low, median, high = np.percentile(array, (1, 50, 99), method="nearest")
    reach = max(high - low, 0.2 * abs(median), 1e-6)
    shown = array[(array >= low - reach) & (array <= high + reach)]
    margin = max(reach - np.ptp(shown), 0.02 * reach) / 2
    most_bars = int(np.clip(3 * math.sqrt(len(shown)), 18, 48))
    edges = ticks(max(shown.min() - margin, min(shown.min(), 0)), shown.max() + margin, most_bars)
    return Histogram(edges, np.histogram(shown, edges)[0].tolist(), len(array) - len(shown))
