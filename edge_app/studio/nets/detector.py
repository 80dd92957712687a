"""Training the detector."""

import copy
import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from edge_app.arrays import Array
from edge_app.detect.detector import DETECTOR_OUTPUTS
from edge_app.detect.tensors import REACH_UNIT_PX, STRIDE_PX, standardise
from edge_app.geometry import Box
from edge_app.studio.nets.export import export_int8
from edge_app.studio.nets.fit import (
    Schedule,
    fit,
    forward,
    load_weights,
    new_network,
    save_weights,
    to_batch,
)
from edge_app.studio.nets.networks import DetectorNet
from edge_app.studio.synth.scenes import Scene, SceneMaker

INPUT_SIZE_PX = (512, 288)
# Width, height and count. Small views give more scenes per second; full ones hold the big fish.
_BATCHES = (
    (192, 160, 27),
    (256, 160, 21),
    (256, 192, 18),
    (320, 192, 14),
    (384, 256, 9),
    (512, 288, 6),
)
_UPRIGHT_SHARE = 0.25
_FRESH_SHARE, _FIRST_SCENES, _POOL_SIZE = 1 / 3, 150, 600
_CALIBRATION_SCENES = 100
_CORE_RADIUS = 0.22
"""Cells this near a box's centre, as a share of its sides, learn that box."""


def train_detector(
    scenes: SceneMaker, schedule: Schedule, model_path: Path, kept_share: float = 0.0
) -> None:
    """`kept_share` of the starting weights is mixed back in at the end (Wortsman et al. 2022)."""
    network = new_network(DetectorNet, schedule)
    start, weights_path = copy.deepcopy(network), model_path.with_suffix(".safetensors")
    # A scene costs as much as a step on it, so each serves a few times (Choi et al. 2019).
    pools = {shape: deque[Scene](maxlen=_POOL_SIZE) for shape in _BATCHES}

    def batch_loss(rng: Generator) -> Tensor:
        width, height, count = shape = _BATCHES[rng.integers(len(_BATCHES))]
        pool = pools[shape]
        fresh = count if len(pool) < _FIRST_SCENES else math.ceil(count * _FRESH_SHARE)
        again = [pool[place] for place in rng.choice(len(pool), count - fresh, replace=False)]
        batch = [scenes.make(rng, width, height) for _ in range(fresh)]
        pool.extend(batch)
        batch += [scene.mirrored() if rng.random() < 0.6 else scene for scene in again]
        if rng.random() < _UPRIGHT_SHARE:  # a wide view has no room for a long, upright fish
            batch, width, height = [scene.transposed() for scene in batch], height, width
        targets = np.stack([cell_targets(scene.fish, width, height) for scene in batch])
        inputs = to_batch([standardise(scene.image) for scene in batch])
        motion = to_batch([scene.motion for scene in batch])
        logits, log_reach = forward(network, _as_part_of_a_frame(inputs, rng), motion)
        return _loss(logits[:, 0], log_reach.permute(0, 2, 3, 1), torch.from_numpy(targets))

    fit(network, batch_loss, schedule, weights_path, with_muon=True)
    mix_back(network, start, kept_share)
    save_weights(network, weights_path)
    rng = np.random.default_rng(schedule.seed)
    made = [scenes.make(rng, *INPUT_SIZE_PX) for _ in range(_CALIBRATION_SCENES)]
    pictures, motions = [standardise(one.image) for one in made], [one.motion for one in made]
    model_path.write_bytes(export_int8(network, pictures, DETECTOR_OUTPUTS, motions))


@torch.no_grad()
def mix_back(network: DetectorNet, start: DetectorNet, share: float) -> None:
    untrained = () if start.get_parameter("motion.2.weight").any() else start.ADDED_IN_FORMAT_2
    for name, value in network.named_parameters():
        if not name.startswith(untrained):
            value.lerp_(start.get_parameter(name), share)


class FloatNetwork:
    """The detector before rounding, to show what int8 costs."""

    name, input_size_px, sees_motion, is_resizable = "torch", INPUT_SIZE_PX, True, True

    def __init__(self, weights_path: Path) -> None:
        self._network = DetectorNet()
        load_weights(self._network, weights_path)

    @torch.no_grad()
    def run(self, *tensors: Array) -> list[Array]:
        outputs = self._network(*(to_batch([tensor]) for tensor in tensors))
        return [output[0].permute(1, 2, 0).numpy() for output in outputs]


def _as_part_of_a_frame(inputs: Tensor, rng: Generator) -> Tensor:
    """A frame is standardised as a whole, which leaves its parts fainter, and off centre."""
    gains = np.exp(rng.uniform(-0.6, 0.15, (len(inputs), 1, 1, 1)))
    offsets = rng.normal(0, 1, gains.shape) + rng.normal(0, 0.3, (len(inputs), 3, 1, 1))
    offsets *= np.sqrt(np.maximum(1 - gains**2, 0))
    return inputs.mul_(torch.from_numpy(gains).float()).add_(torch.from_numpy(offsets).float())


def cell_targets(boxes: Sequence[Box], width: int, height: int) -> Array:
    """Per cell: the distances to the four sides of its box, its centrality and its weight."""
    y, x = (np.mgrid[: height // STRIDE_PX, : width // STRIDE_PX] + 0.5) * STRIDE_PX
    targets = np.zeros((*x.shape, 6), np.float32)
    for box in sorted(boxes, key=lambda box: -box.area):  # the small overwrite the large
        radius_x, radius_y = (max(_CORE_RADIUS * side, 0.75 * STRIDE_PX) for side in box[2:])
        distance = ((x - box.centre[0]) / radius_x) ** 2 + ((y - box.centre[1]) / radius_y) ** 2
        core = distance <= max(1.0, distance.min())
        centrality = np.exp(-0.7 * (distance[core] - distance.min()))
        sides = np.stack([x - box.x, y - box.y, box.x + box.w - x, box.y + box.h - y], axis=-1)
        # A large fish has more cells; it counts for more than a small one, but not in proportion.
        weight = centrality / centrality.sum() ** 0.7
        targets[core] = np.column_stack([np.maximum(sides[core], 0.5), centrality, weight])
    return targets


def _loss(logits: Tensor, log_reach: Tensor, targets: Tensor) -> Tensor:
    """Quality focal loss (Li et al. 2020) on the scores; IoU and L1 losses on the boxes."""
    core = targets[..., 5] > 0
    truth, centrality, weight = targets[core][:, :4], targets[core][:, 4], targets[core][:, 5]
    reach = log_reach[core].clamp(max=4).exp() * REACH_UNIT_PX

    def area(sides: Tensor) -> Tensor:
        return (sides[:, :2] + sides[:, 2:]).prod(dim=1)

    shared = area(torch.minimum(reach, truth))
    iou = shared / (area(reach) + area(truth) - shared)
    drift = (log_reach[core] - (truth / REACH_UNIT_PX).log()).abs().mean(dim=1)
    box_loss = ((2 * (1 - iou) + 0.5 * drift) * weight).sum()

    quality, cell_weight = torch.zeros_like(logits), torch.ones_like(logits)
    quality[core] = (0.4 + 0.6 * iou.detach()) * centrality.sqrt()
    cell_weight[core] = (2 * weight / centrality).clamp(max=1.5)
    miss = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    score_loss = (miss * (logits.sigmoid() - quality) ** 2 * cell_weight).sum()
    return (2 * score_loss + box_loss) / (weight.sum() + 4)
