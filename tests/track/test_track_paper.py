"""Table 2 of Petrellis et al. 2023: top-left corners as (y, x), in frames a second apart."""

import pytest

from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.track.tracker import Tracker

FRAMES = [
    {"F0": (186, 164), "F1": (190, 63), "F2": (231, 409), "F3": (190, 242)}
    | {"F4": (246, 353), "F5": (230, 285), "F6": (269, 459), "F7": (231, 254)},
    {"F0": (197, 165), "F3": (207, 238), "F1": (203, 69), "F2": (242, 418)}
    | {"F4": (259, 355), "F6": (280, 464), "F5": (249, 295)},
    {"F3": (206, 250), "F0": (197, 176), "F1": (211, 71), "F2": (243, 441)}
    | {"F6": (276, 474), "newcomer": (117, 10), "F4": (265, 364)},
]
# The table gives no sizes.
each_size = pytest.mark.parametrize("size", [(24, 12), (40, 40), (60, 30), (90, 45), (120, 60)])


def assert_one_number_each(named):
    assert len(named) == 22
    assert len(set(named)) == len({name for name, _ in named}) == len({n for _, n in named}) == 9


@each_size
@pytest.mark.parametrize("options", [(), ("--online",)])
def test_the_command_gives_the_papers_identities(track, size, options):
    names = {
        (frame, x, y): name
        for frame, corners in enumerate(FRAMES, start=1)
        for name, (y, x) in corners.items()
    }
    rows = track([(frame, -1, x, y, *size) for frame, x, y in names], 1, *options)
    assert_one_number_each([(names[frame, x, y], number) for frame, number, x, y, *_ in rows])


@each_size
@pytest.mark.parametrize("is_confirmed", [False, True])
def test_the_live_tracker_gives_the_papers_identities(size, is_confirmed):
    tracker, named = Tracker(lost_after_s=2), []
    for time_s, corners in enumerate(FRAMES):
        found = [Detection(Box(x, y, *size), 0.9) for y, x in corners.values()]
        owners = tracker.assign(found, time_s, Box(0, 0, 640, 360))
        for name, detection, track in zip(corners, found, owners, strict=True):
            track.move_to(detection.box, time_s)
            track.facing, track.is_confirmed = "right", is_confirmed
            named.append((name, track.number))
    assert_one_number_each(named)
