"""The species network, which turns a fish into a direction that its species shares."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from edge_app.arrays import Image
from edge_app.errors import FishgaugeError
from edge_app.species.model import EMBEDDING_OUTPUT
from edge_app.studio.nets.export import export_int8
from edge_app.studio.nets.fit import Schedule, fit, to_batch
from edge_app.studio.nets.layers import Conv, Mean
from edge_app.studio.nets.networks import Backbone
from edge_app.studio.species.views import fish_view, fishless_view

_EMBEDDING_SIZE = 128
_FISH_PER_STEP, _FISHLESS_PER_STEP = 30, 2
_LOGITS_PER_COSINE = 16.0
_UNKNOWN_COSINE = 0.4
_CALIBRATION_VIEWS = 100


class SpeciesNet(nn.Module):
    def __init__(self, species: int) -> None:
        super().__init__()
        self.backbone = Backbone(widened=True)
        self.backbone.blocks[1].requires_grad_(False)
        self.mean, self.embedding = Mean(), Conv(960, _EMBEDDING_SIZE, relu=False)
        self.directions = nn.Parameter(torch.randn(species, _EMBEDDING_SIZE) * 0.05)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (self.embedding(self.mean(self.backbone(x)[2])),)

    def logits(self, x: Tensor) -> Tensor:
        """One for each species, and a last, fixed one for what is none of them."""
        embeddings = functional.normalize(self(x)[0].flatten(1))
        cosines = embeddings @ functional.normalize(self.directions).T
        return _LOGITS_PER_COSINE * functional.pad(cosines, (0, 1), value=_UNKNOWN_COSINE)


def train_network(
    known: Sequence[Sequence[Image]],
    others: Sequence[Image],
    fill: float,
    schedule: Schedule,
    weights_path: Path,
) -> bytes:
    """Gives the int8 network. `known` has the crops of each species, `others` of no named one."""
    torch.manual_seed(schedule.seed)
    network = SpeciesNet(len(known))
    _start(network.backbone, schedule.start_from)
    groups = [*known, others]
    # Halfway between every species alike and every crop alike.
    shares = np.sqrt([len(group) for group in groups])
    shares /= shares.sum()

    def draw(rng: Generator, count: int) -> tuple[list[int], list[Image]]:
        labels = rng.choice(len(groups), count, p=shares).tolist()
        return labels, [groups[label][rng.integers(len(groups[label]))] for label in labels]

    def batch_loss(rng: Generator) -> Tensor:
        labels, crops = draw(rng, _FISH_PER_STEP)
        views = [fish_view(crop, fill, rng) for crop in crops]
        views += [fishless_view(crop, fill, rng) for crop in crops[:_FISHLESS_PER_STEP]]
        labels += [len(known)] * _FISHLESS_PER_STEP
        return functional.cross_entropy(network.logits(to_batch(views)), torch.tensor(labels))

    fit(network, batch_loss, schedule, weights_path)
    rng = np.random.default_rng(schedule.seed)
    calibration = [fish_view(crop, fill, rng) for crop in draw(rng, _CALIBRATION_VIEWS)[1]]
    with torch.no_grad():
        reach = float(network(to_batch(calibration))[0].abs().max())
        # Only the direction counts, so any size that int8 resolves will do.
        network.embedding.gain.div_(reach)
        network.embedding.bias.div_(reach)
    return export_int8(network, calibration, {EMBEDDING_OUTPUT: (-1.0, 1.0)})


def _start(backbone: Backbone, weights_path: Path | None) -> None:
    if weights_path is None:
        backbone.load_imagenet()
        return
    try:
        weights = load_file(weights_path)
        backbone.load_state_dict({key: weights[f"backbone.{key}"] for key in backbone.state_dict()})
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise FishgaugeError(
            f"{weights_path}: not float weights of a species model or a verifier"
        ) from error
