"""Turn the paths that a user names into sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_app.capture.frame import Frame
from edge_app.capture.stills import STILL_SUFFIXES, list_files, read_still
from edge_app.capture.video import VIDEO_SUFFIXES, VideoFile
from edge_app.errors import FishgaugeError


@dataclass(frozen=True)
class Stills:
    """Pictures taken `1 / fps` seconds apart, or, with no rate, a single independent one."""

    name: str
    paths: Sequence[Path]
    fps: float | None = None

    @property
    def frame_count(self) -> int:
        return len(self.paths)

    def frames(self) -> Iterator[Frame]:
        problems = []
        for index, path in enumerate(self.paths):
            try:
                image = read_still(path)
            except FishgaugeError as error:
                problems.append(error)
            else:
                yield Frame(index, index / (self.fps or 1), image)
        if problems:
            others = f" (and {len(problems) - 1} more pictures)" if problems[1:] else ""
            raise FishgaugeError(f"{problems[0]}{others}")


def list_inputs(path: Path, skip: Path | None = None) -> list[Path]:
    """The file itself, or the videos and pictures under a folder, apart from those under `skip`."""
    if not path.exists():
        raise FishgaugeError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    files = list_files(path, STILL_SUFFIXES | VIDEO_SUFFIXES)
    if skip is not None:
        files = [file for file in files if not file.resolve().is_relative_to(skip.resolve())]
    if not files:
        raise FishgaugeError(f"{path}: the folder holds no videos or pictures")
    return files


def group_inputs(files: Sequence[Path], fps: float | None) -> list[list[Path]]:
    """One group per source. Given a rate, the pictures of one folder are one film."""
    groups: dict[Path, list[Path]] = {}
    for file in dict.fromkeys(files):
        is_film = fps is not None and file.suffix.lower() in STILL_SUFFIXES
        groups.setdefault(file.parent if is_film else file, []).append(file)
    return list(groups.values())


def open_files(group: Sequence[Path], fps: float | None = None) -> VideoFile | Stills:
    first = group[0]
    if first.suffix.lower() not in STILL_SUFFIXES:
        return VideoFile(first)
    return Stills(str(first if fps is None else first.parent), group, fps)


def right_groups(
    groups: Sequence[Sequence[Path]], right: Sequence[Path], fps: float | None
) -> list[list[Path] | None]:
    """The right camera's files for each group, in the same order, or None with no `right`."""
    if not right:
        return [None] * len(groups)
    others = group_inputs([file for path in right for file in list_inputs(path)], fps)
    if len(others) != len(groups):
        raise FishgaugeError(
            f"the left camera has {len(groups)} recordings and the right {len(others)};"
            " they are paired in the order of their names"
        )
    for group, other in zip(groups, others, strict=True):
        if len(group) != len(other):  # one missing picture would shift every later pair
            raise FishgaugeError(
                f"{group[0].parent} has {len(group)} pictures and {other[0].parent} {len(other)}"
            )
        if group[0].resolve() == other[0].resolve():
            raise FishgaugeError(f"{group[0]}: it is given for both cameras")
    return list(others)
