import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_app.cli.main import main


def crossing(frames, fps):
    """Two fish that pass through each other after a second. The height tells us which is which."""
    return [
        (frame, -1, 300 + sign * 240 * (frame / fps - 1), 100, 100, height)
        for frame in frames
        for sign, height in ((1, 30), (-1, 30.01))
    ]


def identities(rows):
    return {(number, height) for _, number, _, _, _, height, _ in rows}


@pytest.mark.parametrize("fps", [30, 10, 4])
def test_fish_keep_their_ids_through_a_crossing_that_no_frame_shows(track, fps):
    rows = crossing([frame for frame in range(2 * fps + 1) if abs(frame / fps - 1) > 0.2], fps)
    tracks = track(rows, fps)
    assert len(tracks) == len(rows)
    assert identities(tracks) == {(1, 30), (2, 30.01)}


@pytest.mark.parametrize("tail", [(), (1,), (-1,), (1, 1, 0.8), (-1, -1, -1, -1)])
def test_columns_order_and_given_ids_change_nothing(track, tail):
    rows = crossing(range(1, 9), 4)
    other = [(frame, place, *box, *tail) for place, (frame, _, *box) in enumerate(rows)]
    random.Random(0).shuffle(other)
    assert track(other, 4) == track(rows, 4)


@pytest.mark.parametrize("fps", [30, 4], ids=["rate of the numbers", "rate of the detections"])
def test_sparse_frame_numbers_are_followed_and_kept(track, fps):
    frames = [1, 8, 16, 23, 38, 46, 53, 61]
    tracks = track(crossing(frames, 30), fps)
    assert identities(tracks) == {(1, 30), (2, 30.01)}
    assert [row[0] for row in tracks[::2]] == frames


@pytest.mark.parametrize("fps", [30, 4])
@pytest.mark.parametrize(
    ("away_s", "options", "ids"), [(1.5, (), 1), (2.5, (), 2), (2.5, ("--lost-after-s", "3"), 1)]
)
def test_a_track_lives_for_seconds_at_any_rate(track, fps, away_s, options, ids):
    frames = [*range(fps), *range(round((1 + away_s) * fps), 4 * fps)]
    tracks = track(
        [(frame, -1, 50 + 20 * frame / fps, 50, 80, 30) for frame in frames], fps, *options
    )
    assert len({row[1] for row in tracks}) == ids


def test_a_fish_that_enters_where_another_left_is_new(track):
    leaves = [(frame, -1, 400 + 30 * frame, 100, 100, 30) for frame in range(10)]
    enters = [(frame, -1, 670 - 30 * (frame - 16), 110, 100, 30) for frame in range(16, 26)]
    assert [row[1] for row in track(leaves + enters, 10)] == [1] * 10 + [2] * 10


def test_only_a_box_that_is_both_faint_and_stray_is_left_out(track):
    fading = [(frame, -1, 10 * frame, 50, 80, 30, 0.9 if frame < 3 else 0.2) for frame in range(9)]
    stray, sure = (4, -1, 900, 50, 80, 30, 0.3), (4, -1, 500, 500, 80, 30, 0.8)
    tracks = track([*fading, stray, sure], 10)
    assert [row[1] for row in tracks if row[3] == 50] == [1] * 9
    assert [row for row in tracks if row[3] != 50] == [(4, 2, *sure[2:])]


def test_an_empty_file_has_no_tracks(track):
    assert track("", 10) == []


SIDE = st.sampled_from([0, 1e-9, 0.5, 30, 31, 1e7])


@pytest.mark.filterwarnings("error")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, 6), st.just(-1), SIDE, SIDE, SIDE, SIDE), max_size=30),
    st.sampled_from([0.01, 4, 1000]),
)
def test_every_box_comes_out_once_with_an_id_of_its_own_in_its_frame(track, rows, fps):
    tracks = track(rows, fps)
    assert sorted((r[0], *r[2:6]) for r in tracks) == sorted((r[0], *r[2:]) for r in rows)
    assert len({row[:2] for row in tracks if row[1] >= 1}) == len(rows)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2,-1,5,5,40\n", "5 cells"),
        ("2,-1,5,nan,40,20\n", "not a number"),
        ("2.5,-1,5,5,40,20\n", "frame must be a whole number"),
        ("2,-1,5,5,-40,20\n", "negative"),
        ("2,-1,1e300,5,40,20\n", "limit"),
        ("2,-1,5,5,40,20\n" * 1001, "limit of 1,000 boxes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named(mot_file, capsys, line, cause):
    assert main(["track", mot_file("1,-1,5,5,40,20\n" + line), "--fps", "10"]) == 1
    printed, error = capsys.readouterr()
    assert (printed, error.count("\n")) == ("", 1)
    assert cause in error
    assert f"line {1 + line.count(chr(10))}:" in error
