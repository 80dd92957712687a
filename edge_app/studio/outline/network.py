"""The outline network, and what it is taught."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from edge_app.detect.tensors import STRIDE_PX
from edge_app.errors import FishgaugeError
from edge_app.orient.outline import FORK, OUTLINE_OUTPUTS, POINTS, SNOUT
from edge_app.orient.outliner import CELL_CENTRES_PX, OFFSET_UNIT_PX
from edge_app.studio.nets.export import export_int8
from edge_app.studio.nets.fit import Schedule, fit, forward, save_weights, to_batch
from edge_app.studio.nets.layers import Add, Conv, Double, Mean, Residual
from edge_app.studio.nets.networks import DetectorNet
from edge_app.studio.outline.samples import MASK_STRIDE_PX, Sample, Sampler

_BATCH_SIZE, _CALIBRATION_VIEWS = 40, 200
_WIDTH = 64
_HEAT_SD_PX = 4.5
_POINT_WEIGHTS = torch.tensor([1.5, 1.5, 1, 1, 1, 0.6, 0.6])
_ALONG_WEIGHTS = torch.tensor([0.5, 0.5, 0.3, 0.5, 0.5, 0, 0])
_SUBCELLS = STRIDE_PX // MASK_STRIDE_PX


class OutlineNet(nn.Module):
    """Gives `OUTLINE_OUTPUTS`. Down to stride 16 it is the detector's twin."""

    def __init__(self) -> None:
        super().__init__()
        detector = DetectorNet()
        self.backbone, self.mix_32, self.mix_16 = (
            detector.backbone,
            detector.mix_32,
            detector.mix_16,
        )
        self.up_16, self.side_16, self.add_16 = detector.up_16, detector.side_16, Add()
        self.up, self.side, self.add = Double(80, _WIDTH), Conv(64, _WIDTH, relu=False), Add()
        self.body = nn.Sequential(
            Residual(nn.Sequential(Conv(_WIDTH, _WIDTH, 3), Conv(_WIDTH, _WIDTH, relu=False))),
            Conv(_WIDTH, _WIDTH, 3),
            Conv(_WIDTH, 96),
        )
        count = len(POINTS)
        self.maps = nn.ModuleList(
            Conv(96, channels, relu=False) for channels in (_SUBCELLS**2, count, 2 * count, count)
        )
        self.verdict = nn.Sequential(Conv(80, 96), Mean(), Conv(96, 3, relu=False))
        with torch.no_grad():
            self.get_parameter("body.0.body.1.weight").mul_(0.1)
            for last in (*self.maps, self.verdict[2]):
                last.get_parameter("weight").mul_(0.05)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        stride_8, stride_16, stride_32 = self.backbone(x)
        deep = self.mix_16(self.add_16(self.up_16(self.mix_32(stride_32)), self.side_16(stride_16)))
        x = self.body(self.add(self.up(deep), self.side(stride_8)))
        return *(head(x) for head in self.maps), self.verdict(deep)

    def start_from(self, path: Path) -> None:
        """Float weights of a detector, or of an outline network."""
        own = self.state_dict()
        try:
            weights = {name: value for name, value in load_file(path).items() if name in own}
            if "mix_16.body.0.weight" not in weights:
                raise FishgaugeError(f"{path}: not float weights of a detector or outline network")
            self.load_state_dict(own | weights)
        except (SafetensorError, RuntimeError) as error:
            raise FishgaugeError(f"{path}: not float weights of this network") from error


def train_outline(
    sampler: Sampler, schedule: Schedule, model_path: Path, kept_share: float = 0.0
) -> None:
    """`kept_share` of the starting weights is mixed back in at the end."""
    torch.manual_seed(schedule.seed)
    network = OutlineNet()
    if schedule.start_from:
        network.start_from(schedule.start_from)
    else:
        network.backbone.load_imagenet()

    def batch_loss(rng: Generator) -> Tensor:
        samples = [sampler(rng) for _ in range(_BATCH_SIZE)]
        return _loss(forward(network, to_batch([each.tensor for each in samples])), samples)

    start, weights_path = copy.deepcopy(network), model_path.with_suffix(".safetensors")
    fit(network, batch_loss, schedule, weights_path, with_muon=True)
    for name, value in network.named_parameters():
        value.detach().lerp_(start.get_parameter(name).detach(), kept_share)
    save_weights(network, weights_path)
    rng = np.random.default_rng(schedule.seed)
    calibration = [sampler(rng).tensor for _ in range(_CALIBRATION_VIEWS)]
    model_path.write_bytes(export_int8(network, calibration, OUTLINE_OUTPUTS))


def _loss(outputs: Sequence[Tensor], samples: Sequence[Sample]) -> Tensor:
    mask, heat, offset, spread, view = outputs
    true_mask, points, verdicts = (
        torch.from_numpy(np.array([getattr(each, name) for each in samples], np.float32))
        for name in ("mask", "points", "view")
    )
    mask_loss = functional.binary_cross_entropy_with_logits(
        functional.pixel_shuffle(mask, _SUBCELLS)[:, 0], true_mask
    )
    view_loss = functional.binary_cross_entropy_with_logits(
        view.flatten(1), 0.01 + 0.98 * verdicts.nan_to_num(), (~verdicts.isnan()).float()
    )
    return 4 * mask_loss + view_loss + _point_loss(heat, offset, spread, points)


def _point_loss(heat: Tensor, offset: Tensor, spread: Tensor, points: Tensor) -> Tensor:
    """The cells near a point learn that they are, where it is, and how far off they tend to be."""
    centres = torch.from_numpy(CELL_CENTRES_PX.reshape(-1, 2).T).float()
    wanted = points.nan_to_num()[..., None] - centres
    distance = wanted.square().sum(2)
    is_known = ~points[..., 0].isnan() & (distance.amin(2) < STRIDE_PX**2)
    near = (-distance / (2 * _HEAT_SD_PX**2)).softmax(2)
    logits = heat.flatten(2)
    # Softmax ignores a shift, but the int8 output has a fixed range.
    finding = -(near * logits.log_softmax(2)).sum(2) + 0.01 * (logits.logsumexp(2) - 6).square()
    miss = OFFSET_UNIT_PX * offset.reshape(wanted.shape) - wanted
    miss_px = (miss.square().sum(2) + 0.05).sqrt()
    # The logarithm keeps a wrong label from outweighing many right ones.
    placing = (near * (1 + miss_px / 3).log()).sum(2)
    # Only a miss along the body changes its lengths.
    axis = functional.normalize((points[:, FORK] - points[:, SNOUT]).nan_to_num(), dim=1)
    voted = (logits.softmax(2) * (distance < (1.5 * STRIDE_PX) ** 2))[:, :, None]
    along_px = ((voted * miss).sum(3) / (voted.sum(3) + 1e-3) * axis[:, None]).sum(2)
    placing = placing + _ALONG_WEIGHTS * (1 + (along_px.square() + 0.05).sqrt() / 2).log()
    log_spread = spread.flatten(2).clamp(-3, 4)
    voters = (near + logits.detach().softmax(2)) / 2
    doubting = (voters * (miss_px.detach().clamp(max=20) / log_spread.exp() + log_spread)).sum(2)
    weights = is_known * _POINT_WEIGHTS
    return ((0.5 * finding + 3 * placing + 0.2 * doubting) * weights).sum() / (weights.sum() + 1)
