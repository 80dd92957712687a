"""From a config to a working chain. `analyze`, `run` and `check` all start here."""

import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_app.capture.files import open_files
from edge_app.capture.frame import Footage
from edge_app.capture.live import LiveCamera
from edge_app.capture.stereo import StereoFootage
from edge_app.config import Config
from edge_app.pipeline import Pipeline
from edge_app.stages import Stages, load_stages


def build_stages(config: Config) -> Stages:
    """Load the models and the calibration, once for any number of sources."""
    return load_stages(config.detector, config.landmarks, config.measure)


def build_pipeline(
    config: Config,
    stages: Stages,
    source: str,
    id_space: uuid.UUID,
    track_numbers: Iterator[int] | None = None,
) -> Pipeline:
    return Pipeline(stages, config.track, source, id_space, track_numbers)


def open_footage(
    config: Config, group: Sequence[Path], fps: float | None, right: Sequence[Path] | None = None
) -> Footage:
    """One source of `group_inputs`, with its partner from `right_groups`."""
    left = open_files(group, fps)
    return StereoFootage(left, open_files(right, fps)) if right else left


def open_camera(config: Config) -> LiveCamera:
    """The live camera, or pair of cameras."""
    return LiveCamera(config.needed_camera())
