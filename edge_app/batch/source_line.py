"""What is learnt about a source while it is analysed: its line in sources.jsonl."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from edge_app.capture.film import Recorded
from edge_app.capture.frame import Footage, Frame
from edge_app.capture.stereo import timing_fields
from edge_app.config import Config
from edge_app.pipeline.driver import cameras_of
from edge_app.pipeline.inputs import Recording
from edge_app.pipeline.step import Pipeline, Results
from edge_app.records import SCHEMA_VERSION

Line = dict[str, Any]

_GAP_S, _GAP_PERIODS = 1.0, 3
_MAX_SIZE_CHANGES = 5


class SourceLog:
    def __init__(self, recording: Recording, start_dir: Path, config: Config) -> None:
        self.files = [start_dir / file for file in recording.files]
        self.right = recording.right and [start_dir / file for file in recording.right]
        self.pipeline: Pipeline | None = None
        self.footage: Footage | None = None
        self.problems: list[str] = []
        self.frame_count = 0
        self._recording, self._config = recording, config
        self._max_n, self._end_s = 0, 0.0
        self._size_px: tuple[int, int] | None = None
        self._gaps_s: list[list[float]] = []
        self._size_changes: list[str] = []
        self._passing_alarms: dict[str, str] = {}

    def add(self, frame: Frame | None, results: Results) -> None:
        if results.observations:
            self._max_n = max(self._max_n, *results.in_view.values())
        if not (frame and self.footage and self.pipeline):
            return
        period_s = 1 / self.footage.fps if self.footage.fps else 0.0
        if frame.time_s - self._end_s > max(_GAP_S, _GAP_PERIODS * period_s):
            self._gaps_s.append([round(self._end_s, 4), round(frame.time_s, 4)])
        self.frame_count, self._end_s = self.frame_count + 1, frame.time_s + period_s
        if (size_px := frame.size_px) != self._size_px and self._size_px:
            self._passing_alarms |= self.pipeline.alarms()  # they end if the size changes back
            if len(self._size_changes) < _MAX_SIZE_CHANGES:
                change = "the picture changes to {}x{} at {:.1f} s"
                self._size_changes.append(change.format(*size_px, frame.time_s))
        self._size_px = size_px

    def line(self) -> Line:
        pipeline, footage = self.pipeline, self.footage
        left, right = cameras_of(footage) if footage else (None, None)
        alarms = self._passing_alarms | (pipeline.alarms() if pipeline else {})
        line = {
            "schema": SCHEMA_VERSION,
            "source": pipeline.source if pipeline else str(self._recording.files[0]),
            "files": _sizes(self.files),
            "recording": left and left.recording,
            "parts": _parts(left),
            "start": left and left.start and left.start.isoformat(),
            "start_from": left and left.dated and left.dated.origin,
            "time_zone": self._config.recordings.time_zone or "UTC",
            "duration_s": round(self._end_s, 4),
            "gaps_s": self._gaps_s,
            "side_by_side": self._config.scale.side_by_side,
            "fps": left and left.fps,
            "frames": self.frame_count,
            "max_n": self._max_n,
            "schemes": [
                {"points": scheme.points, "head_and_tail": scheme.head_and_tail}
                for scheme in (pipeline.schemes if pipeline else ())
            ],
            "problems": self.problems,
            "alarms": [*alarms.values()],
            "notes": [*(left.notes if left else ()), *self._size_changes],
            "right": self.right and _sizes(self.right),
        }
        if footage and right and self.frame_count:
            line |= {"right_paired_by": self._recording.paired_by, "right_fps": right.fps}
            line |= {"right_parts": _parts(right), **timing_fields(footage)}
        return line


def remarks(line: Line, *kinds: str) -> Iterator[str]:
    return (f"{line['source']}: {text}" for kind in kinds for text in line.get(kind, ()))


def size_bytes(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except OSError:
        return None


def _sizes(files: Sequence[Path]) -> dict[str, int | None]:
    return {str(file): size_bytes(file) for file in files}


def _parts(footage: Recorded | None) -> list[Line]:
    return [
        {
            "file": str(part.file),
            "start_s": round(part.start_s, 6),
            "first_frame": part.first_frame,
            "recording": part.recording,
            "start": part.start and part.start.isoformat(),
        }
        for part in (footage.parts if footage else ())
    ]
