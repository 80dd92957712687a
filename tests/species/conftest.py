"""Simulated fish of three made-up species, which differ in colour."""

import cv2
import numpy as np
import pytest

from edge_app.geometry import Box
from edge_app.simulate.fish import SimulatedFish
from edge_app.simulate.pen import Pen

TINTS_BGR = {"silver": (1, 1, 1), "rød": (0.8, 0.7, 2.0), "blue": (1.9, 0.8, 0.8)}


@pytest.fixture(scope="session")
def film():
    """Gives frames of one fish that holds station, each with the fish's box."""

    def frames(species, count=1, length_px=200, facing="right"):
        fish = SimulatedFish(length_px, facing, 0, (240, 135), (0, 0))
        for frame in Pen([fish], count / 10, (480, 270), fps=10).frames():
            points, body = fish.landmarks(frame.time_s), np.zeros((270, 480), np.uint8)
            cv2.fillPoly(body, [points[:14].astype(np.int32)], 1)
            tinted = cv2.transform(frame.image, np.diag(np.float32(TINTS_BGR[species])))
            yield cv2.copyTo(tinted, body, frame.image), Box.around(points).scaled(1.15)

    return frames


@pytest.fixture(scope="session")
def write_crops(film):
    def write(folder, species, lengths_px, fill=0.8):
        folder.mkdir(parents=True)
        for length_px in lengths_px:
            image, box = next(film(species, length_px=length_px))
            x, y, w, h = map(round, box.scaled(1 / fill).clipped(480, 270))
            crop = image[y : y + h, x : x + w]
            cv2.imencode(".png", crop)[1].tofile(folder / f"{length_px}.png")

    return write
