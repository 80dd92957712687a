"""A film's summaries, in windows of its own time."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from edge_app.capture.frame import Frame
from edge_app.config.weight import WeightSettings
from edge_app.pipeline.step import Results
from edge_app.records import SCHEMA_VERSION
from edge_app.results.census import Census


class FilmWindows:
    """A fish belongs to the window in which it was last seen."""

    def __init__(self, interval_s: float, weight: WeightSettings) -> None:
        self._interval_s, self._last_s = interval_s, 0.0
        self._frames: Counter[int] = Counter()
        self._windows: defaultdict[int, Census] = defaultdict(lambda: Census(weight))

    def add(self, frame: Frame | None, results: Results) -> None:
        if frame:
            self._frames[self._index(frame.time_s)] += 1
            self._last_s = frame.time_s
        if not results:
            return
        for fish in results.fish:
            self._windows[self._index(fish.end_s)].add(fish.to_json())
        for time_s, count in results.in_view.items():
            self._windows[self._index(time_s)].see(count)

    def summaries(self, source: str, id_space: uuid.UUID, fps: float) -> Iterator[dict[str, Any]]:
        """A gap in the film gives none: nothing seen is not the same as no fish."""
        for index in sorted(self._frames.keys() | self._windows.keys()):
            start_s = index * self._interval_s
            end_s = min(start_s + self._interval_s, self._last_s + 1 / fps)
            yield {
                "schema": SCHEMA_VERSION,
                "id": str(uuid.uuid5(id_space, f"window {index} of {self._interval_s}")),
                "source": source,
                "start_s": round(start_s, 4),
                "end_s": round(end_s, 4),
                "period_s": round(end_s - start_s, 4),
                "frames": self._frames[index],
                **self._windows[index].fields(),
            }

    def _index(self, time_s: float) -> int:
        return int((time_s + 5e-5) / self._interval_s)  # records round their times to 0.1 ms
