"""The mean fish of a set of cutouts, which the simulated pen animates."""

import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_app.align.cascade import PATCH_HEIGHT, PATCH_WIDTH
from edge_app.align.scheme import Scheme
from edge_app.studio.landmarks.shapes import mean_shape
from edge_app.studio.landmarks.thin_plate import thin_plate_weights
from edge_app.studio.synth.paste import Cutout

_ZOOM = 2.5
_STIFFNESS = 200.0


def write_mean_fish(fishes: Sequence[Cutout], scheme: Scheme, path: Path) -> None:
    """Writes a BGRA picture, and its landmarks as JSON beside it."""
    whole = [fish for fish in fishes if not np.isnan(fish.points).any()]
    mean = mean_shape(whole, scheme) * _ZOOM
    rows, columns = np.mgrid[: round(PATCH_HEIGHT * _ZOOM), : round(PATCH_WIDTH * _ZOOM)]
    weights = thin_plate_weights(mean, np.column_stack([columns.ravel(), rows.ravel()]), _STIFFNESS)
    total = np.zeros((*rows.shape, 4))
    for fish in whole:
        sources = (weights @ fish.points).reshape(*rows.shape, 2).astype(np.float32)
        warped = cv2.remap(fish.pixels, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR)
        total += np.dstack([warped[..., :3], np.ones(rows.shape)]) * warped[..., 3:] / 255
    colour = total[..., :3] / (total[..., 3:] + 1e-3)
    # Averaging blurs; sharpen the body again and give it a definite outline.
    colour += 1.2 * (colour - cv2.GaussianBlur(colour, (0, 0), 4))
    alpha = np.clip((total[..., 3] / len(whole) - 0.42) * 6, 0, 1) * 255
    sprite = np.dstack([colour * (cv2.dilate(alpha, np.ones((15, 15))) > 0)[..., None], alpha])
    path.write_bytes(cv2.imencode(".png", np.clip(sprite, 0, 255).astype(np.uint8))[1].tobytes())
    path.with_suffix(".json").write_text(json.dumps(mean.round(2).tolist()) + "\n")
