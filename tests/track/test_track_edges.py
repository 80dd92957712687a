from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.track.tracker import Tracker


def test_a_leaving_fish_does_not_hand_its_track_to_one_that_arrives_beside_it():
    tracker, frame, numbers = Tracker(2.0), Box(0, 0, 1920, 1080), []
    leaving = [Box(600 - 100 * step, 440, 470, 130).intersection(frame) for step in range(9)]
    for step, box in enumerate([*leaving, Box(1, 171, 236, 117)]):
        (track,) = tracker.assign([Detection(box, 0.8)], step / 5, frame)
        track.move_to(box, step / 5)
        track.is_confirmed, track.facing = True, "left"
        numbers.append(track.number)
    assert numbers == [1] * 9 + [2]
