"""A simulated net pen. It is a source of frames whose every fish is known."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edge_app.arrays import Image
from edge_app.capture.frame import Frame
from edge_app.errors import FishgaugeError
from edge_app.simulate.fish import SimulatedFish

SURFACE_BGR, DEEP_BGR = np.array([150.0, 140, 70]), np.array([62.0, 52, 18])
_LANES = (0.2, 0.8, 0.5)
_SPECKS = 70


@dataclass(frozen=True)
class Pen:
    fish: Sequence[SimulatedFish]
    duration_s: float
    size_px: tuple[int, int] = (960, 540)
    fps: float = 15.0
    name: str = "simulated pen"

    @classmethod
    def stocked(
        cls, count: int, seed: int = 0, size_px: tuple[int, int] = (960, 540), fps: float = 15.0
    ) -> "Pen":
        """`count` fish that each cross the view once, in three lanes, never hiding another."""
        rng, (width, height) = np.random.default_rng(seed), size_px
        fish = []
        for number in range(count):
            lane = number % len(_LANES)
            length_px = width * float(np.clip(rng.normal(0.24, 0.035), 0.15, 0.32))
            sign, speed, climb = (
                1 if lane < 2 else -1,
                width * rng.uniform(0.29, 0.31),
                rng.uniform(-0.04, 0.04),
            )
            start_px = (
                width / 2 - sign * (width / 2 + 0.7 * length_px),
                height * _LANES[lane] - sign * climb * width / 2,
            )
            fish.append(
                SimulatedFish(
                    length_px,
                    "right" if sign > 0 else "left",
                    start_s=0.9 * number,
                    start_px=start_px,
                    velocity_px_per_s=(sign * speed, sign * speed * climb),
                    tilt_rad=math.atan(climb),
                    depth_factor=rng.uniform(0.9, 1.1),
                    haze=rng.uniform(0.15, 0.45),
                )
            )
        return cls(fish, 0.9 * count + 4.2, size_px, fps)

    @property
    def frame_count(self) -> int:
        return round(self.duration_s * self.fps)

    def fish_leaving(self, time_s: float) -> SimulatedFish:
        """The fish that a track ending then has followed: the one that is just leaving the view."""

        def lateness_s(fish: SimulatedFish) -> float:
            speed = fish.velocity_px_per_s[0]
            edge_px = self.size_px[0] * (speed > 0) + math.copysign(0.25 * fish.length_px, speed)
            return abs(fish.start_s + (edge_px - fish.start_px[0]) / speed - time_s)

        return min(self.fish, key=lateness_s)

    def frames(self) -> Iterator[Frame]:
        water = self._water()
        specks = np.random.default_rng(0).random((_SPECKS, 3))
        for index in range(self.frame_count):
            time_s, image = index / self.fps, water.copy()
            for fish in self.fish:
                if time_s >= fish.start_s:
                    fish.draw(image, time_s, (SURFACE_BGR + DEEP_BGR) / 2)
            drifted = (specks[:, :2] + time_s * specks[:, 2:] * (0.02, 0.01)) % 1 * self.size_px
            for centre in drifted.astype(int).tolist():
                cv2.circle(image, centre, 1, (170, 165, 120), cv2.FILLED, cv2.LINE_AA)
            yield Frame(index, time_s, image)

    def write_video(self, path: Path) -> Path:
        return write_video(path, (frame.image for frame in self.frames()), self.fps)

    def _water(self) -> Image:
        width, height = self.size_px
        y, x = np.mgrid[:height, :width].astype(np.float32) / width
        light = np.exp(-2.2 * y * width / height) * (
            1 + 0.1 * np.sin(37 * (x - 0.3 * y)) * np.sin(13 * x)
        )
        sag = y + 0.06 * (x - 0.5) ** 2
        twine = sum(np.exp(-30 * np.sin(70 * (x + turn * sag)) ** 2) for turn in (1, -1))
        colour = DEEP_BGR + light[..., None] * (SURFACE_BGR - DEEP_BGR)
        water: Image = (colour * (1 - 0.1 * np.asarray(twine)[..., None])).astype(np.uint8)
        return water


def write_video(path: Path, images: Iterable[Image], fps: float) -> Path:
    writer, codec = cv2.VideoWriter(), cv2.VideoWriter.fourcc(*"mp4v")
    for image in images:
        size_px = image.shape[1], image.shape[0]
        if not (writer.isOpened() or writer.open(str(path.resolve()), codec, fps, size_px)):
            raise FishgaugeError(f"{path}: cannot write the video")
        writer.write(image)
    writer.release()
    return path
