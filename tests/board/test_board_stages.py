"""Choosing the aligner in the config."""

import dataclasses
import fcntl
import json
import os
import sys

import pytest

from edge_app import models
from edge_app.align.model import load_model, save_model
from edge_app.board import fabric
from edge_app.board.probes import probe_frame
from edge_app.cli.main import main
from edge_app.config import Config
from edge_app.config.landmarks import LandmarkSettings
from edge_app.errors import FishgaugeError
from edge_app.orient.pose import QUADRANTS
from edge_app.pipeline.stages import load_stages


def load(**landmarks):
    return load_stages(Config(landmarks=LandmarkSettings(**landmarks)))


def test_three_aligners_place_the_same_landmarks_on_the_river(library, river, tmp_path, caplog):
    written = {}
    for aligner in ("numpy", "native", "csim"):
        config, out = tmp_path / f"{aligner}.toml", tmp_path / aligner
        config.write_text(f'[landmarks]\naligner = "{aligner}"\n')
        clip = river / "22-43-53.mp4"
        assert main(["analyze", str(clip), "--out", str(out), "--config", str(config)]) == 0
        written[aligner] = [
            (out / name).read_text() for name in ("observations.jsonl", "fish.jsonl")
        ]
    assert written["numpy"] == written["native"] == written["csim"]
    assert sum(bool(json.loads(line)["landmarks"]) for line in written["csim"][0].splitlines()) > 5
    assert not caplog.records, "the kernel was dropped, so the CPU was compared with itself"


def test_the_cpu_has_no_alarms():
    stages = load()
    assert stages.backends()["aligner"].startswith("native") and stages.alarms() == []


def test_a_hang_shows_once_and_for_every_model(board, library, tmp_path):
    model = load_model(models.LANDMARKS)
    paths = tuple(tmp_path / f"{number}.ert" for number in range(len(QUADRANTS)))
    for path, quadrant in zip(paths, QUADRANTS, strict=True):
        save_model(dataclasses.replace(model, quadrant=quadrant), path)
    stages = load(aligner="fpga", overlay=library, timeout_s=0.01, quadrant_models=paths)
    assert (stages.backends()["aligner"], stages.alarms()) == ("fpga", [])

    board.bus_fault = "stuck"
    stages.fitter.landmarker.aligners[-1].fit(*probe_frame(model.cascade, 1, 1))
    assert stages.backends()["aligner"].startswith("native")
    assert stages.alarms() == [
        "the fpga aligner was dropped for the CPU: the kernel did not finish within 0.01 s"
    ]


def test_loading_twice_programs_the_fpga_once(board, library):
    first = load(aligner="fpga", overlay=library)
    programmed_at = board.timestamp
    second = load(aligner="fpga", overlay=library)
    cascade = load_model(models.LANDMARKS).cascade
    for stages in (first, second, first):
        board.traffic = {}
        stages.fitter.landmarker.aligners[0].fit(*probe_frame(cascade, 1, 2))
        assert board.traffic and not stages.alarms()
    assert board.timestamp == programmed_at


def test_a_second_overlay_is_refused(board, library, tmp_path):
    load(aligner="fpga", overlay=library)
    for suffix in (".bit", ".hwh"):
        (tmp_path / f"other{suffix}").touch()
    with pytest.raises(FishgaugeError, match="holds one overlay"):
        load(aligner="fpga", overlay=tmp_path / "other.bit")


def test_an_fpga_in_use_is_not_reprogrammed(board, library, fpga_manager):
    holder = os.open(fpga_manager, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    with pytest.raises(FishgaugeError, match="another fishgauge is using the FPGA"):
        load(aligner="fpga", overlay=library)
    os.close(holder)
    assert load(aligner="fpga", overlay=library).backends()["aligner"] == "fpga"


def test_what_is_missing_is_named(board, tmp_path, monkeypatch):
    bitstream = tmp_path / "ert.bit"
    for aligner in ("fpga", "csim"):
        with pytest.raises(FishgaugeError, match=r"ert\.bit: no such file"):
            load(aligner=aligner, overlay=bitstream)
    bitstream.touch()
    with pytest.raises(FishgaugeError, match=r"ert\.hwh: no such file"):
        load(aligner="fpga", overlay=bitstream)
    monkeypatch.setattr(fabric, "FPGA_MANAGER", tmp_path / "absent")
    with pytest.raises(FishgaugeError, match="this machine has no FPGA"):
        load(aligner="fpga", overlay=bitstream)


def test_missing_pynq_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", None)
    with pytest.raises(FishgaugeError, match="needs the Python package pynq"):
        load(aligner="csim")
