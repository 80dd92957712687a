"""The views of a board that are worth fitting, and what became of the others."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.arrays import Points
from edge_app.errors import FishgaugeError
from edge_app.scale.board import Board, guess_corner_counts
from edge_app.scale.board_footage import Moment

MIN_VIEWS = 6
_MAX_VIEWS, _MAX_ONE_SIDED_VIEWS = 40, 10
"""More would cost cubic time and add little."""
_REPEAT_SHARE = 0.01
_MAX_GUESSES = 8


@dataclass(frozen=True, eq=False)
class View:
    name: str
    corners: tuple[Points | None, ...]
    """One entry per camera."""


@dataclass(frozen=True)
class Sightings:
    views: list[View]
    resolutions_px: list[tuple[int, int]]
    dropped: dict[str, list[str]]
    """The names of the moments left out, by reason."""


def find_views(moments: Iterable[Moment], board: Board) -> Sightings:
    found: list[tuple[View, list[tuple[int, int] | None]]] = []
    dropped: dict[str, list[str]] = {}
    guesses: list[tuple[int, int] | None] = []
    for moment in moments:
        corners = tuple(None if image is None else board.find(image) for image in moment.images)
        sizes = [None if i is None else (i.shape[1], i.shape[0]) for i in moment.images]
        if moment.flaw:
            dropped.setdefault("unreadable", []).append(moment.flaw)
        elif any(points is not None for points in corners):
            found.append((View(moment.name, corners), sizes))
        else:
            misses = dropped.setdefault("no whole board", [])
            misses.append(moment.name)
            # Spread over the footage, whose start seldom shows the board.
            is_due = len(misses) >= 2 ** len(guesses) and len(guesses) < _MAX_GUESSES
            if is_due and len(found) < MIN_VIEWS and moment.images[0] is not None:
                guesses.append(guess_corner_counts(moment.images[0]))
    if len(found) < MIN_VIEWS:
        raise _too_few(len(found), dropped, board, guesses)
    resolutions = []
    for sizes_seen in zip(*(sizes for _, sizes in found), strict=True):
        counts = Counter(size for size in sizes_seen if size)
        resolutions.append(max(counts, key=counts.__getitem__, default=(1, 1)))
    views = []
    for view, sizes in found:
        if all(size in (None, usual) for size, usual in zip(sizes, resolutions, strict=True)):
            views.append(view)
        else:
            dropped.setdefault("another resolution", []).append(view.name)
    chosen = _varied(views, board, _REPEAT_SHARE * float(np.hypot(*resolutions[0])))
    if repeats := [view.name for view in views if view not in chosen]:
        dropped["like another view"] = repeats
    return Sightings([view for view in views if view in chosen], resolutions, dropped)


def covered_share(corners: Sequence[Points], resolution_px: tuple[int, int]) -> float:
    """Of the picture, within the outline of all the corners."""
    outline = cv2.convexHull(np.concatenate(corners))
    return cv2.contourArea(outline) / (resolution_px[0] * resolution_px[1])


def _varied(views: Sequence[View], board: Board, least_px: float) -> set[View]:
    """Each next view is the farthest from those so far. Repeats would only feign certainty."""
    groups: dict[tuple[bool, ...], list[View]] = {}
    for view in views:
        groups.setdefault(tuple(points is not None for points in view.corners), []).append(view)
    chosen, orders = set(), np.array(board.orders())
    for is_seen, group in groups.items():
        corners = np.array([view.corners[is_seen.index(True)] for view in group])
        distances_px = np.full(len(group), np.inf)
        for _ in range(_MAX_VIEWS if all(is_seen) else _MAX_ONE_SIDED_VIEWS):
            if distances_px[farthest := int(distances_px.argmax())] < least_px:
                break
            chosen.add(group[farthest])
            moves_px = np.linalg.norm(corners[:, None] - corners[farthest][orders], axis=-1)
            distances_px = np.minimum(distances_px, moves_px.mean(axis=-1).min(axis=-1))
    return chosen


def _too_few(
    count: int,
    dropped: dict[str, list[str]],
    board: Board,
    guesses: Sequence[tuple[int, int] | None],
) -> FishgaugeError:
    if not count and set(dropped) == {"unreadable"}:
        return FishgaugeError(dropped["unreadable"][0])
    total = count + sum(map(len, dropped.values()))
    message = (
        f"a whole board of {board.columns}x{board.rows} inner corners is in {count} of {total} "
        f"views, and at least {MIN_VIEWS} are needed"
    )
    guess = max(filter(None, guesses), key=lambda size: size[0] * size[1], default=None)
    if guess and sorted(guess) != sorted((board.columns, board.rows)):
        message += f"; the board in view seems to have {guess[0]}x{guess[1]}"
    return FishgaugeError(message)
