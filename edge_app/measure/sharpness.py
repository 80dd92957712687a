"""How sharp a fish is along its length, which is the way that blur spoils a measurement."""

from collections.abc import Sequence

import numpy as np

from edge_app.align import native
from edge_app.align.cascade import to_views
from edge_app.arrays import Image, Points
from edge_app.geometry import as_complex

_HEAD_PX, _LENGTH_PX = 8 + 48j, 144
"""Where the fish lies in the patch, whose smear is nine pixels long."""
_ENERGY_RATIO = (8 / 9 / 2) ** 2
"""Between the units of `edge_energies`."""


def sharpness(image: Image, head_and_tail: Sequence[complex], body: Points) -> float:
    """The share of the body's edge energy that a short smear removes, whatever the contrast."""
    head, tail = head_and_tail
    if not (step := (tail - head) / _LENGTH_PX):
        return 0.0
    corner = head - step * _HEAD_PX
    to_frame = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    in_patch = (as_complex(body) / step + (0.5 + 0.5j - corner / step)).view(float).astype(np.int32)
    sharp, smeared = native.edge_energies(image, to_views(to_frame), in_patch.reshape(-1, 2))
    return max(1 - _ENERGY_RATIO * smeared / sharp, 0.0) if sharp else 0.0
