"""One record per fish, from its good frames."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

from edge_app.measure.gates import Rejection
from edge_app.measure.records import FishRecord, Observation
from edge_app.orient.pose import Facing

_MAX_KEPT = 1024


class Tally:
    """Memory stays bounded however long a fish stays in view."""

    def __init__(self) -> None:
        self._first: Observation | None = None
        self._last: Observation | None = None
        self._kept: list[Mapping[str, float]] = []
        self._stride = 1
        self._measured = 0
        self._rejections: Counter[Rejection] = Counter()
        self._facings: Counter[Facing] = Counter()
        self._measured_facings: Counter[Facing] = Counter()

    def add(self, observation: Observation) -> None:
        self._first, self._last = self._first or observation, observation
        if observation.facing:
            (self._facings if observation.rejected else self._measured_facings)[
                observation.facing
            ] += 1
        if observation.rejected:
            self._rejections[observation.rejected] += 1
            return
        if self._measured % self._stride == 0:
            self._kept.append(observation.measures_px)
        if len(self._kept) == _MAX_KEPT:  # thin evenly, so that the whole passage still counts
            self._kept, self._stride = self._kept[::2], self._stride * 2
        self._measured += 1

    def record(self, fish_id: str, score: float, min_frames: int) -> FishRecord:
        """Needs at least one observation."""
        assert self._first and self._last
        rejected: Rejection | None = None
        if self._measured < min_frames:
            rejected = (
                self._rejections.most_common(1)[0][0]
                if self._rejections.total() > self._measured
                else "too_few_frames"
            )
        facings = (self._measured_facings or self._facings).most_common(1)
        names = () if rejected else self._kept[0]
        return FishRecord(
            id=fish_id,
            source=self._first.source,
            track=self._first.track,
            first_frame=self._first.frame,
            last_frame=self._last.frame,
            start_s=self._first.time_s,
            end_s=self._last.time_s,
            score=score,
            facing=facings[0][0] if facings else None,
            frames_measured=self._measured,
            measures_px={name: median(frame[name] for frame in self._kept) for name in names},
            rejected=rejected,
            frame_size_px=self._last.frame_size_px,
        )
