"""The config's [species] table."""

from pathlib import Path

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.species.classifier import Classifier
from edge_app.species.model import UNKNOWN, Likeness

_MAX_LISTED = 12


class SpeciesSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: Path | None = None
    """Without one, no fish is given a species."""
    min_likeness: Likeness | None = None
    """In place of the model's own threshold for `unknown`."""
    landmarks: dict[str, Path] = {}
    """A landmark model by species; the others use that of [landmarks]."""

    def __post_init__(self) -> None:
        if self.model is None and (self.landmarks or self.min_likeness is not None):
            raise ValueError("[species] needs a `model` to tell the species apart")


def load_classifier(settings: SpeciesSettings) -> Classifier | None:
    if settings.model is None:
        return None
    classifier = Classifier.load(settings.model, settings.min_likeness)
    names = classifier.names
    for name in settings.landmarks:
        if name not in (*names, UNKNOWN):
            listed = ", ".join(names[:_MAX_LISTED]) + (", ..." if names[_MAX_LISTED:] else "")
            raise FishgaugeError(
                f"[species.landmarks] names {name!r}, but {settings.model} knows only {listed}"
            )
    return classifier
