"""The looks at one track vote on its species."""

import math
from collections import defaultdict

from edge_app.arrays import Pixels
from edge_app.geometry import Box
from edge_app.species.classifier import Classifier
from edge_app.species.model import UNKNOWN

_EAGER_LOOKS = 8
_RECHECK_S = 1.0
_EDGE_SHARE = 0.01
_CUT_WEIGHT = 0.1
_MAJORITY = 0.55


class SpeciesVote:
    """Each look votes for a species or for unknown. Without a clear majority, it is unknown."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._votes: dict[str, float] = defaultdict(float)
        self._weight = self._weighted_likeness = 0.0
        self._whole_looks, self._looked_s = 0, -math.inf

    def consider(self, image: Pixels, box: Box, time_s: float = 0.0) -> None:
        """Offer every detection of the track. After the first few it takes one a second."""
        is_whole = not box.touches_edge(Box.of_image(image), 0.0, _EDGE_SHARE)
        is_eager = is_whole and self._whole_looks < _EAGER_LOOKS
        if is_eager or time_s - self._looked_s >= _RECHECK_S:
            # A near, whole fish shows more than a far one or a part.
            weight = math.sqrt(box.area + 1) * (1.0 if is_whole else _CUT_WEIGHT)
            likeness = self._classifier.likeness(image, box)
            self._votes[self._classifier.name(likeness)] += weight
            self._weight += weight
            self._weighted_likeness += weight * float(likeness.max())
            self._whole_looks += is_whole
            self._looked_s = time_s

    @property
    def species(self) -> str:
        """One of the model's names, or `unknown`."""
        needed = _MAJORITY * self._weight
        return next((name for name, votes in self._votes.items() if votes > needed), UNKNOWN)

    @property
    def likeness(self) -> float | None:
        """The looks' mean likeness to their nearest species, from -1 to 1."""
        return self._weighted_likeness / self._weight if self._weight else None
