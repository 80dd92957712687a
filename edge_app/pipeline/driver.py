"""The one loop behind `analyze`, `run` and the Python API."""

import contextlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import timezone
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from edge_app.capture.film import Recorded, recording_id
from edge_app.capture.frame import Footage, Frame
from edge_app.capture.stereo import StereoFootage, split
from edge_app.detect.background import SAMPLES
from edge_app.detect.classic import load_presets
from edge_app.errors import FishgaugeError
from edge_app.pipeline.detection import LOOK_AHEAD_S
from edge_app.pipeline.sources import open_footage
from edge_app.pipeline.stages import Stages
from edge_app.pipeline.step import Pipeline, Results
from edge_app.records import FishRecord


class SourcePipeline(Pipeline):
    """Its records also say what made them, and from which footage."""

    def __init__(
        self,
        stages: Stages,
        name: str,
        id_space: uuid.UUID,
        track_numbers: Iterator[int] | None = None,
        recorded: Recorded | None = None,
    ) -> None:
        super().__init__(stages, stages.config.track, name, id_space, track_numbers)
        self.recorded, self._setup = recorded, stages.setup
        """The left camera's footage, unless it is live."""
        fps = recorded and recorded.fps
        self._are_apart = bool(recorded) and (fps or 0) * stages.config.track.lost_after_s < 1

    def feed(self, frame: Frame, is_still: bool = False) -> Results:
        return self._signed(super().feed(frame, is_still))

    def finish(self) -> Results:
        return self._signed(super().finish())

    def _signed(self, results: Results) -> Results:
        if not results:
            return results
        for seen in (results.observations, results.near_misses):
            seen[:] = (replace(each, setup=self._setup) for each in seen)
        results.fish[:] = map(self._signed_fish, results.fish)
        return results

    def _signed_fish(self, fish: FishRecord) -> FishRecord:
        if not (recorded := self.recorded):
            return replace(fish, setup=self._setup)
        moment = recorded.moment_at(fish.end_s)
        time = moment and moment.astimezone(timezone.utc).isoformat(timespec="milliseconds")
        return replace(
            fish,
            setup=self._setup,
            time=time and time.replace("+00:00", "Z"),
            recording=recorded.recording_at(fish.start_s),
            sighting=self._are_apart and fish.first_frame == fish.last_frame,
        )


def drive(
    pipeline: Pipeline, frames: Iterable[Frame | None], are_stills: bool = False
) -> Iterator[tuple[Frame | None, Results]]:
    """Each frame with what became final at it, then the tracks that were still open.

    A live source gives None while it has no frame. A damaged one's error is raised last, so that
    the fish from before the damage are kept.
    """
    try:
        for frame in frames:
            yield frame, pipeline.feed(frame, are_stills) if frame else Results()
    except (FishgaugeError, OSError):
        yield None, pipeline.finish()
        raise
    yield None, pipeline.finish()


def open_live(stages: Stages, name: str) -> Pipeline:
    """What is seen live is never seen again, so its ids are random."""
    return SourcePipeline(stages, name, uuid.uuid4())


def open_recording(
    stages: Stages,
    files: Sequence[Path],
    right: Sequence[Path] | None,
    fps: float | None,
    track_numbers: Iterator[int] | None = None,
    *,
    copy: int = 0,
    boxes_digest: str | None = None,
) -> tuple[SourcePipeline, Footage]:
    """The same footage, measured and dated the same way, gives the same ids wherever it lies.

    So a second run after a crash makes repeats that a collector drops, not more fish. `copy` tells
    identical files of one run apart. With `boxes_digest`, the caller sets `finder.given`.
    """
    presets = stages.config.detector.presets
    if presets and len(load_presets(presets).presets) > 1:
        raise FishgaugeError(
            f"{presets}: a recording does not tell its time of day; give it a file of one preset"
        )
    footage = open_footage(stages.config, files, fps, right)
    left = cameras_of(footage)[0]
    others = [*files[1:], *(right or ())] if left.parts else right
    contents = left.recording, others and recording_id(others), copy
    identity = stages.setup, contents, left.fps, left.start and left.start.timestamp(), boxes_digest
    id_space = uuid.uuid5(uuid.NAMESPACE_URL, ascii(identity))
    pipeline = SourcePipeline(stages, left.name, id_space, track_numbers, left)
    if left.fps and not boxes_digest:
        opening = left.opening(LOOK_AHEAD_S, SAMPLES)
        with contextlib.suppress(FishgaugeError):  # the analysis meets it again, and reports it
            is_split = stages.config.scale.side_by_side
            pipeline.finder.look_ahead(map(split, opening) if is_split else opening)
    return pipeline, footage


def cameras_of(footage: Footage) -> tuple[Recorded, Recorded | None]:
    """The left and right footage within what `open_footage` gave."""
    sides = (footage.left, footage.right) if isinstance(footage, StereoFootage) else (footage, None)
    return cast(tuple[Recorded, Recorded | None], sides)
