"""Calibration files: our own, and the way in for those of other programs."""

from pathlib import Path
from typing import Literal

import msgspec

from edge_app.errors import FishgaugeError
from edge_app.scale.calibration import Calibration, Camera, StereoPair

FORMAT_VERSION = 1
Unit = Literal["mm", "cm", "m"]


class _File(msgspec.Struct, omit_defaults=True):
    fishgauge_calibration: int
    camera: Camera | None = None
    stereo: StereoPair | None = None


def load_calibration(path: Path, unit: Unit | None = None) -> Calibration:
    stored = msgspec.json.decode(path.read_bytes(), type=_File)
    if calibration := stored.stereo or stored.camera:
        return calibration
    raise FishgaugeError(f"{path}: holds no camera")


def save_calibration(calibration: Calibration, path: Path) -> None:
    if isinstance(calibration, Camera):
        stored = _File(FORMAT_VERSION, camera=calibration)
    else:
        stored = _File(FORMAT_VERSION, stereo=calibration)
    path.write_bytes(msgspec.json.format(msgspec.json.encode(stored)) + b"\n")
