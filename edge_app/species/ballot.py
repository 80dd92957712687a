"""The looks at one track vote on its species."""

import math

import numpy as np

from edge_app.arrays import Image
from edge_app.geometry import Box
from edge_app.species.classifier import Classifier
from edge_app.species.model import UNKNOWN

_EAGER_LOOKS = 8
_RECHECK_S = 1.0
_EDGE_SHARE = 0.01
_CUT_WEIGHT = 0.1


class Ballot:
    """Averages likeness, so a track that wavers between two species is like neither: unknown."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._sums, self._weight = np.zeros(len(classifier.names)), 0.0
        self._whole_looks, self._looked_s = 0, -math.inf

    def consider(self, image: Image, box: Box, time_s: float = 0.0) -> None:
        """Offer every detection of the track. After the first few it takes one a second."""
        frame = Box.of_image(image)
        gap_px = min(box.x, box.y, frame.w - box.x - box.w, frame.h - box.y - box.h)
        is_whole = gap_px > _EDGE_SHARE * box.diagonal
        is_eager = is_whole and self._whole_looks < _EAGER_LOOKS
        if is_eager or time_s - self._looked_s >= _RECHECK_S:
            # A near, whole fish shows more than a far one or a part.
            weight = math.sqrt(box.area + 1) * (1.0 if is_whole else _CUT_WEIGHT)
            self._sums += weight * self._classifier.likeness(image, box)
            self._weight += weight
            self._whole_looks += is_whole
            self._looked_s = time_s

    @property
    def species(self) -> str:
        """One of the model's names, or `unknown`."""
        if not self._weight:
            return UNKNOWN
        return self._classifier.name(self._sums / self._weight)

    @property
    def likeness(self) -> float | None:
        """To the nearest species, from -1 to 1."""
        return float(self._sums.max() / self._weight) if self._weight else None
