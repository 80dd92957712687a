"""From crops to a species model: train the network, keep exemplars, and set the threshold."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from edge_app.arrays import Image
from edge_app.capture.stills import read_still
from edge_app.detect.litert import Network
from edge_app.species.classifier import Classifier, embed, open_network
from edge_app.species.model import UNKNOWN, Catalogue, Species, save_model
from edge_app.studio.nets.fit import Schedule
from edge_app.studio.species.crops import fish_box, spread
from edge_app.studio.species.network import train_network
from edge_app.studio.species.scores import Scores
from edge_app.studio.species.views import reduced

_MAX_CROPS, _MAX_CROPS_PER_SPECIES = 40_000, 2000
_MAX_EXEMPLARS = 200
_HELD_BACK_SHARE = 0.15
_MIN_HELD_BACK = 20
_UNKNOWN_SHARE = 0.04
"""Of the held-back crops, although their species is known."""
_THRESHOLD_RANGE = (0.7, 0.85)
"""Frames of one clip are so alike that they would set a threshold which no other fish meets."""


def train_species(
    paths: Mapping[str, Sequence[Path]], fill: float, schedule: Schedule, model_path: Path
) -> Scores:
    """Writes the model, and gives its scores on crops that it was not trained on."""
    most = min(_MAX_CROPS_PER_SPECIES, _MAX_CROPS // len(paths))
    crops = {
        name: [reduced(read_still(path), fill) for path in spread(group, most)]
        for name, group in paths.items()
    }
    others = crops.pop(UNKNOWN, [])
    # The last ones rather than random ones, since neighbours are near copies.
    kept = {name: len(group) - int(_HELD_BACK_SHARE * len(group)) for name, group in crops.items()}
    trained = {name: group[: kept[name]] for name, group in crops.items()}
    weights_path = model_path.with_suffix(".safetensors")
    content = train_network(list(trained.values()), others, fill, schedule, weights_path)
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        network = open_network(Path(file.name))

    trial = Classifier(network, Catalogue(_exemplars(network, trained, fill), _THRESHOLD_RANGE[1]))
    looks = [
        (name, trial.likeness(crop, fish_box(crop, fill)))
        for name, group in crops.items()
        for crop in group[kept[name] :]
    ]
    if len(looks) >= _MIN_HELD_BACK:
        lowest = np.quantile([likeness.max() for _, likeness in looks], _UNKNOWN_SHARE)
        trial.min_likeness = round(float(np.clip(lowest, *_THRESHOLD_RANGE)), 3)
    save_model(content, Catalogue(_exemplars(network, crops, fill), trial.min_likeness), model_path)
    return Scores.of(trial, looks)


def _exemplars(
    network: Network, crops: Mapping[str, Sequence[Image]], fill: float
) -> tuple[Species, ...]:
    def packed(crop: Image) -> bytes:
        vector = embed(network, crop, fish_box(crop, fill))
        return bytes(np.rint(vector * 127 / (np.abs(vector).max() + 1e-9)).astype(np.int8))

    return tuple(
        Species(name, b"".join(map(packed, spread(group, _MAX_EXEMPLARS))))
        for name, group in crops.items()
    )
