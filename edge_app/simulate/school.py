"""The boxes of a school that is hard to follow, with each fish's true identity.

Fish swim in three dimensions, in body lengths. They keep their distance, steer with their
neighbours, kick and glide, dart off at an angle and turn at the walls. The camera sees them in
perspective, with beating tails, and the nearer hide the farther.
"""

from dataclasses import dataclass, replace

import numpy as np

from edge_app.arrays import Array
from edge_app.track.sightings import Sightings, shared_areas

FPS = 60
"""The school is filmed at this rate; `Sightings.every` gives lower ones."""
VIEW_PX = (1280, 720)

_SETTLE_S = 2.0
_DEPTH_SHARE, _WIDTH_SHARE, _TAIL_SWING = 0.24, 0.12, 0.13
_HIDDEN_SHARE, _IN_VIEW_SHARE = 0.8, 0.3
_GLIDE_S = 0.45


@dataclass(frozen=True)
class School:
    fish: int = 15
    room_lengths: tuple[float, float, float] = (20.0, 10.0, 5.0)
    """Across, up and down, and along the camera's line of sight."""
    lengths_per_s: float = 2.0
    turn_rad_per_s: float = 3.0
    darts_per_s: float = 0.2
    """For each fish: a burst with an abrupt turn."""
    alignment: float = 0.5
    cohesion: float = 0.05
    milling: float = 0.0
    current: float = 0.0
    """The pull to the right. With one, fish leave there, and new ones enter on the left."""
    size_spread: float = 0.1
    is_from_above: bool = False
    zoom: float = 1.0
    """Above 1, fish swim out of view. One that comes back is a new fish."""
    shake_lengths: float = 0.0
    box_noise: float = 0.0
    """The error of each side of a box, as a share of the box's size."""
    missed_share: float = 0.0
    false_boxes_per_frame: float = 0.0

    def film(self, duration_s: float, seed: int) -> tuple[Sightings, Sightings]:
        """The true boxes of the fish that can be seen, and what a detector makes of them."""
        random = np.random.default_rng(seed)
        swimmers = _Swimmers(self, random)
        for _ in range(round(_SETTLE_S * FPS)):
            swimmers.step()
        frames, numbers, boxes = [], [], []
        for frame, aim in enumerate(_shake(round(duration_s * FPS), random), start=1):
            swimmers.step()
            seen, seen_boxes = swimmers.seen(aim * self.shake_lengths)
            frames.append(np.full(len(seen), frame))
            numbers.append(swimmers.numbers[seen])
            boxes.append(seen_boxes)
        truth = Sightings(
            np.concatenate(frames),
            np.concatenate(numbers),
            np.concatenate(boxes),
            np.ones(sum(map(len, frames))),
        )
        return truth, self._detected(truth, random)

    def _detected(self, truth: Sightings, random: np.random.Generator) -> Sightings:
        real = truth.where(random.random(len(truth)) >= self.missed_share)
        errors = random.normal(0, self.box_noise, (2, len(real), 2)) * real.boxes[:, 2:]
        boxes = real.boxes + np.hstack([errors[0], errors[1] - errors[0]])
        false = truth.where(
            random.choice(len(truth), round(self.false_boxes_per_frame * truth.frames[-1]))
        )
        false.boxes[:, :2] = random.random((len(false), 2)) * (VIEW_PX - false.boxes[:, 2:])
        scores = random.uniform(0.6, 1, len(real)) if self.box_noise else real.scores
        found = Sightings(
            np.concatenate([real.frames, false.frames]),
            np.full(len(real) + len(false), -1),
            np.vstack([boxes, false.boxes]),
            np.concatenate([scores, random.uniform(0.2, 0.65, len(false))]),
        )
        # A row's place must not give its fish away.
        return found.where(np.lexsort((random.random(len(found)), found.frames)))

    def with_fish(self, fish: int) -> "School":
        """As crowded in the picture, with more fish."""
        across, high, deep = self.room_lengths
        factor = (fish / self.fish) ** 0.5
        return replace(self, fish=fish, room_lengths=(across * factor, high * factor, deep))


class _Swimmers:
    def __init__(self, school: School, random: np.random.Generator) -> None:
        self._school, self._random, count = school, random, school.fish
        self._half_room = np.array(school.room_lengths) / 2
        self._up = 2 if school.is_from_above else 1
        self.numbers = np.arange(1, count + 1)
        self._lengths = random.lognormal(0, school.size_spread, count)
        self._cruise = school.lengths_per_s * random.lognormal(0, 0.15, count)
        self._speeds = self._cruise.copy()
        self._places = random.uniform(-0.9, 0.9, (count, 3)) * self._half_room
        self._headings = self._levelled(random.normal(size=(count, 3)))
        self._whims = random.normal(size=(count, 3))
        self._dart_s = np.zeros(count)
        self._beats_rad = random.uniform(0, 2 * np.pi, count)

    def step(self) -> None:
        school, random, count = self._school, self._random, self._school.fish
        self._whims += random.normal(0, (2 / FPS) ** 0.5, (count, 3)) - self._whims / FPS
        darts = random.random(count) < school.darts_per_s / FPS
        self._whims[darts] = random.normal(0, 1.5, (darts.sum(), 3))
        self._dart_s = np.where(darts, 0.2, self._dart_s - 1 / FPS)
        is_darting = self._dart_s > 0

        wish = self._levelled(self._pull() + self._whims * np.where(is_darting, 4, 0.4)[:, None])
        ahead = (wish * self._headings).sum(axis=1, keepdims=True)
        turn_rad = np.minimum(np.arccos(ahead.clip(-1, 1)), 1) * school.turn_rad_per_s / FPS
        turn_rad[is_darting] *= 3
        self._headings = _unit(self._headings + turn_rad * _unit(wish - ahead * self._headings))

        is_kicking = np.sin(self._beats_rad / 4) > 0.3
        goal = self._cruise * np.where(is_darting, 4, np.where(is_kicking, 1.5, 0.4))
        self._speeds += (goal - self._speeds) / FPS / np.where(goal > self._speeds, 0.2, _GLIDE_S)
        self._places += self._headings * self._speeds[:, None] / FPS
        self._beats_rad += 2 * np.pi * (1.5 + self._speeds) / FPS
        if school.current:
            self._places[self._places[:, 0] > 1.4 * self._half_room[0], 0] *= -1

    def _pull(self) -> Array:
        school = self._school
        towards = self._places[None] - self._places[:, None]
        apart = np.linalg.norm(towards, axis=2, keepdims=True)
        near = np.exp(-apart / 2) * (apart > 0)
        near /= near.sum(axis=1, keepdims=True) + 1e-9
        social = (
            school.alignment * near * self._headings
            + (school.cohesion * near - 3 * np.exp(-((apart / 0.5) ** 2))) * _unit(towards)
        ).sum(axis=1)
        soon = self._places + 0.4 * self._headings * self._speeds[:, None]
        walls = -3 * np.sign(soon) * np.maximum(np.abs(soon) - 0.8 * self._half_room, 0)
        if school.current:
            walls[:, 0] = school.current
        round_about = _unit(np.cross(self._places, np.eye(3)[self._up]))
        pull: Array = 0.5 * self._headings + social + walls + school.milling * round_about
        return pull

    def _levelled(self, directions: Array) -> Array:
        """Fish seldom climb or dive steeply."""
        return _unit(directions * np.where(np.arange(3) == self._up, 0.35, 1))

    def seen(self, aim_lengths: Array) -> tuple[Array, Array]:
        """Which fish the camera sees, and their boxes."""
        side = _unit(np.cross(self._headings, np.eye(3)[self._up]))
        back, snout = np.cross(side, self._headings) * _DEPTH_SHARE / 2, self._headings / 2
        tail = side * _TAIL_SWING * np.sin(self._beats_rad)[:, None] - snout
        flank = side * _WIDTH_SHARE / 2
        outline = np.stack([snout, back, -back, flank, -flank, tail + back, tail - back], axis=1)
        points = self._places[:, None] + outline * self._lengths[:, None, None]
        camera_lengths = 2.5 * self._half_room.max()
        flat = points[..., :2] * camera_lengths / (camera_lengths + points[..., 2:]) + aim_lengths
        px_per_length = self._school.zoom * VIEW_PX[0] / (2.2 * self._half_room[0])
        pixels = flat * px_per_length + np.divide(VIEW_PX, 2)
        low, high = pixels.min(axis=1), pixels.max(axis=1)
        corner = low.clip(0, VIEW_PX)
        boxes = np.hstack([corner, high.clip(0, VIEW_PX) - corner])
        areas = boxes[:, 2:].prod(axis=1)
        is_behind = self._places[:, None, 2] > self._places[None, :, 2]
        covered = (shared_areas(boxes, boxes) * is_behind).max(axis=1)
        is_in_view = areas > _IN_VIEW_SHARE * (high - low).prod(axis=1)
        self.numbers[areas == 0] += self._school.fish
        seen = np.flatnonzero(is_in_view & (covered < _HIDDEN_SHARE * areas))
        return seen, boxes[seen]


def _shake(frames: int, random: np.random.Generator) -> Array:
    """Where a hand-held camera points: a slow sway with a tremor on it, of about unit size."""
    rates_hz = np.geomspace(0.1, 4, 12) * random.uniform(0.8, 1.2, (2, 12))
    turns = np.arange(frames)[:, None, None] / FPS * rates_hz + random.random((2, 12))
    aims: Array = (np.sin(2 * np.pi * turns) * 0.7 * (rates_hz / 0.1) ** -0.6).sum(axis=2)
    return aims


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
    return unit


SCHOOLS = {
    "polarised": School(
        fish=20, lengths_per_s=4.2, alignment=1.2, cohesion=0.3, current=0.6, darts_per_s=0.5
    ),
    "milling": School(
        is_from_above=True, room_lengths=(22, 12, 1), milling=1, lengths_per_s=2.6, darts_per_s=0.05
    ),
    "darting": School(
        room_lengths=(24, 13, 4), lengths_per_s=1.1, turn_rad_per_s=5, darts_per_s=0.7, alignment=0
    ),
    "dense": School(
        fish=40, alignment=1.5, cohesion=0.2, size_spread=0.05, darts_per_s=0.1, lengths_per_s=2.4
    ),
    "shaken": School(shake_lengths=0.3, lengths_per_s=1.0, alignment=1.0, darts_per_s=0.1),
    "passing": School(
        fish=45, zoom=1.8, room_lengths=(24, 13, 5), lengths_per_s=3.0, alignment=0.3
    ),
    "detected": School(alignment=1.5, box_noise=0.05, missed_share=0.1, false_boxes_per_frame=0.5),
}
"""Each is paced so that ByteTrack finds it about as hard as a real school: see docs/tracking.md."""
