"""Labels that only a whole film can give: what one frame misses, and what it wrongly finds."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from edge_app.capture.frame import Frame
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.track.evidence import Evidence

_MAX_BRIDGED_PASSES = 2
_CLUTTER_SIGHTINGS = 8
_STILL_LENGTHS = 0.45


@dataclass
class Mined:
    """The boxes of one frame."""

    fish: list[Detection] = field(default_factory=list)
    doubtful: list[Box] = field(default_factory=list)
    """They get no label, but may not be shown as background either."""
    clutter: list[Box] = field(default_factory=list)


def mine(passes: Iterable[tuple[Frame, Mapping[Evidence, Detection]]]) -> dict[int, Mined]:
    """By frame number. A sure track vouches for its weak frames, and for short gaps in it."""
    tracks: dict[Evidence, dict[int, tuple[Box, bool]]] = defaultdict(dict)
    frames: dict[int, Mined] = {}
    for frame, found in passes:
        for evidence, each in found.items():
            tracks[evidence][len(frames)] = each.box, evidence.is_promising
        frames[frame.index] = Mined()
    mined = list(frames.values())
    for evidence, sightings in tracks.items():
        likely = [place for place, (_, is_promising) in sightings.items() if is_promising]
        boxes = {place: box for place, (box, _) in sightings.items()}
        is_still = evidence.travel_lengths < _STILL_LENGTHS and len(boxes) >= _CLUTTER_SIGHTINGS
        for place, box in (_bridged(boxes) if evidence.is_fish else boxes).items():
            if evidence.is_fish and likely[0] <= place <= likely[-1]:
                mined[place].fish.append(Detection(box, evidence.score))
            elif is_still and not evidence.is_fish:
                mined[place].clutter.append(box)
            elif likely:
                mined[place].doubtful.append(box)
    return frames


def _bridged(boxes: Mapping[int, Box]) -> dict[int, Box]:
    bridged = dict(boxes)
    for before, after in itertools.pairwise(boxes):
        if after - before <= _MAX_BRIDGED_PASSES + 1:
            between = np.linspace(boxes[before], boxes[after], after - before + 1).tolist()
            bridged |= {before + step: Box(*box) for step, box in enumerate(between)}
    return bridged
