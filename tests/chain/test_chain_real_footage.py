"""The shipped models, with default settings, on footage that they were not trained on."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edge_app.cli.main import main

WEED = ["19-28-47", "19-32-59", "20-04-12", "20-06-52", "22-27-25", "23-55-00"]


def test_the_river_fish_is_measured_once(analyze, river):
    result = analyze(river / "22-43-53.mp4")
    (fish,) = result.fish
    assert (result.status, fish["facing"], fish["rejected"]) == (0, "right", None)
    assert 185 <= fish["length_px"] <= 230
    assert {observation["track"] for observation in result.observations} == {fish["track"]}


@pytest.mark.parametrize(("name", "whole"), [("22-43-53", range(200)), ("22-43-40", range(24, 89))])
def test_the_landmarks_stay_on_the_river_fish(analyze, river, name, whole):
    result = analyze(river / f"{name}.mp4")
    assert [fish["rejected"] for fish in result.fish] == [None]
    measured = {
        seen["frame"]: seen for seen in result.observations if seen["method"] == "landmarks"
    }
    assert len(measured.keys() & whole) >= 0.7 * len(whole)
    assert {seen["facing"] for seen in measured.values()} == {"right"}
    # A point that slips off the fish jumps between frames, while the fish itself glides.
    shapes = {frame: np.array(seen["landmarks"]) for frame, seen in measured.items()}
    steps = [shapes[frame + 1] - shape for frame, shape in shapes.items() if frame + 1 in shapes]
    wobbles_px = [np.linalg.norm(step - step.mean(axis=0), axis=1).mean() for step in steps]
    assert np.quantile(wobbles_px, 0.95) < 0.03 * result.fish[0]["length_px"]


def test_weed_gives_no_record(analyze, river):
    result = analyze(*(river / f"{name}.mp4" for name in WEED))
    assert (result.status, result.fish, result.observations) == (0, [], [])


@pytest.mark.parametrize(
    "turned",
    ["pad=760:760:60:180:gray,rotate=20*PI/180:c=gray", "transpose=2"],
    ids=["askew", "upright"],
)
def test_the_river_fish_counts_once_however_the_camera_is_turned(analyze, river, tmp_path, turned):
    command = ["ffmpeg", "-v", "error", "-i", river / "22-43-53.mp4", "-vf", f"fps=10,{turned}"]
    coding = ["-t", "12", "-c:v", "libx264", "-preset", "ultrafast", "-crf", "16"]
    subprocess.run([*command, *coding, tmp_path / "turned.mp4"], check=True)
    (fish,) = analyze(tmp_path / "turned.mp4").fish
    assert 185 <= fish["length_px"] <= 230


def test_most_fish_of_the_validation_films_are_found(data, capsys):
    assert main(["eval", "clips", str(data / "clips/val.json"), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["deepfish"]["found"] >= 0.37
    assert figures["luderick"]["found"] >= 0.73
    assert min(each["right"] for each in figures.values()) >= 0.88


def test_a_cut_fish_is_counted_and_not_measured(analyze, river):
    result = analyze(river / "22-43-31.mp4", river / "22-44-15.mp4")
    assert [line for line in result.fish + result.observations if line["length_px"]] == []
    reasons = [fish["rejected"] for fish in result.fish if Path(fish["source"]).stem == "22-43-31"]
    assert reasons == ["cut_by_frame"]


def test_the_composite_scenes_meet_their_targets(data, capsys, tmp_path):
    assert (
        main(["eval", "landmarks", str(data / "scenes/val.json"), "--json", "--out", str(tmp_path)])
        == 0
    )
    figures = json.loads(capsys.readouterr().out)
    assert figures["measured_share"] >= 0.95
    assert figures["facing_correct_share"] >= 0.98
    assert figures["error_pct"]["mean"] <= 1.6
    assert figures["measure_error_pct"]["length"]["mean"] <= 1.1
    assert figures["measure_error_pct"]["height"]["mean"] <= 3.6
    assert {path.name for path in tmp_path.iterdir()} == {
        "landmarks.json",
        "per_landmark.png",
        "fit_score.png",
        "worst.jpg",
    }


def test_the_fit_score_ranks_the_salmon_models_fits(data, capsys):
    """By default the outline takes over from a poor fit, which leaves few failures to rank."""
    options = "--model", "salmon-18", "--json"
    assert main(["eval", "landmarks", str(data / "scenes/val.json"), *options]) == 0
    assert json.loads(capsys.readouterr().out)["fit_score_rank_correlation"] > 0.3


def test_deep_bodied_fish_are_not_measured_as_salmon(analyze, data):
    result = analyze(data / "species/deepfish/val/acanthopagrus")
    assert len(result.fish) >= 10
    depths = [fish["height_px"] / fish["length_px"] for fish in result.fish if not fish["rejected"]]
    assert len(depths) >= 5
    assert min(depths) > 0.35
