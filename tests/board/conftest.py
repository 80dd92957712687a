import importlib.util
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from edge_app.board import fabric
from edge_app.board.probes import random_cascade
from edge_app.pipeline.stages import CSIM_LIBRARY


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def cases(root):
    """The testbench's models and batches."""
    return SimpleNamespace(**runpy.run_path(str(root / "hls" / "cases.py")))


@pytest.fixture(scope="session")
def small():
    return random_cascade(np.random.default_rng(1), points=11, stages=2, trees=9)


@pytest.fixture(scope="session")
def library():
    if not importlib.util.find_spec("pynq"):
        pytest.skip("needs pynq, which pins numpy<2; `make -C hls test` runs this")
    if not CSIM_LIBRARY.exists():
        pytest.skip("needs the C-simulated kernel; `make -C hls test` runs this")
    return CSIM_LIBRARY


@pytest.fixture(scope="session")
def program():
    def find(name):
        return shutil.which(name) or pytest.skip(f"needs {name}")

    return find


@pytest.fixture
def fpga_manager(tmp_path, monkeypatch):
    """A machine whose FPGA has not been programmed yet."""
    monkeypatch.setattr(fabric, "FPGA_MANAGER", tmp_path / "fpga0")
    monkeypatch.setattr(fabric, "_programmed", {})
    fabric.FPGA_MANAGER.mkdir()
    return fabric.FPGA_MANAGER


@pytest.fixture
def board(library, fpga_manager, monkeypatch):
    """pynq's own choice of device finds the C-simulation, as it would find the ZCU102."""
    import pynq

    from edge_app.board.csim import CsimDevice

    monkeypatch.setattr(pynq.Device, "_active_device", CsimDevice(), raising=False)
    return pynq.Device.active_device
