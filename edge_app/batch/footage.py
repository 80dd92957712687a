"""The work of `analyze`: a film, or a batch of pictures, into a result folder."""

import contextlib
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edge_app.batch.annotated import Annotator
from edge_app.batch.fingerprint import fingerprint
from edge_app.batch.results import ResultFolder
from edge_app.batch.source_line import Line, SourceLog
from edge_app.batch.windows import FilmWindows
from edge_app.calibrate.calibration_file import load_calibration
from edge_app.capture.frame import Footage, Frame
from edge_app.config import Config
from edge_app.errors import FishgaugeError
from edge_app.io import jsonl
from edge_app.pipeline.driver import cameras_of, drive, open_recording
from edge_app.pipeline.inputs import Recording
from edge_app.pipeline.stages import Stages, load_stages
from edge_app.pipeline.step import Results

if TYPE_CHECKING:
    from edge_app.labels.given.boxes import Boxes

_loaded = threading.local()


@dataclass(frozen=True)
class Source:
    recording: Recording
    """As the user named its files."""
    first_track: int
    copy: int
    """The number of earlier sources with the same contents."""
    annotated: str | None
    boxes: "Boxes | None"


@dataclass(frozen=True)
class Job:
    sources: Sequence[Source]
    config: Config
    fps: float | None
    track_step: int
    """Sources take turns at the numbers, so that none needs to know how many another used."""
    start_dir: Path
    """Relative paths start here, wherever the job runs."""

    def new_log(self, source: Source) -> SourceLog:
        return SourceLog(source.recording, self.start_dir, self.config)

    def follow(
        self, source: Source, stages: Stages, log: SourceLog
    ) -> Iterator[tuple[Frame | None, Results]]:
        """As `drive`, but what is wrong with the source goes to `log`."""
        named, boxes = source.recording.files[0], source.boxes
        try:
            pipeline, footage = open_recording(
                stages,
                log.files,
                log.right,
                self.fps,
                itertools.count(source.first_track, self.track_step),
                copy=source.copy,
                boxes_digest=boxes.digest if boxes else None,
            )
            is_folder = Path(footage.name) == log.files[0].parent
            pipeline.source = str(named.parent if is_folder else named)
            log.pipeline, log.footage, left = pipeline, footage, cameras_of(footage)[0]
            given = (
                boxes.follow(left.fps, lambda: [p.first_frame for p in left.parts])
                if boxes
                else None
            )
            pipeline.finder.given = given
            for frame, results in drive(pipeline, footage.frames(), footage.fps is None):
                log.add(frame, results)
                yield frame, results
            if given:
                given.finish()
        except FishgaugeError as error:
            added = "" if named.is_absolute() else os.path.join(self.start_dir, "")  # noqa: PTH118
            log.problems.append(str(error).removeprefix(added).replace(f"; {added}", "; "))


def analyse_part(job: Job, part: Path, stages: Stages | None = None) -> None:
    with contextlib.closing(ResultFolder(part, job.config.audit)) as folder:
        folder.start()
        for _ in analyse(job, stages or stages_of_this_thread(job.config), folder):
            pass


def analyse(
    job: Job,
    stages: Stages,
    folder: ResultFolder,
    on_frame: Callable[[Footage], None] | None = None,
) -> Iterator[Line]:
    """Gives the line of each source when it is done. A bad one does not stop the others."""
    for source in job.sources:
        folder.add_source(line := _analyse_source(job, source, stages, folder, on_frame))
        yield line


def settings_fingerprint(config: Config) -> str:
    """A calibration counts by its values, since it may lie in more files than the config names."""
    path = config.scale.calibration
    return fingerprint(config, path and load_calibration(path))


def stages_of_this_thread(config: Config) -> Stages:
    """They are loaded again only when the config, or a file that it names, has changed."""
    key = settings_fingerprint(config)
    if getattr(_loaded, "key", None) != key:
        _loaded.stages, _loaded.key = load_stages(config), key
    stages: Stages = _loaded.stages
    return stages


def _analyse_source(
    job: Job,
    source: Source,
    stages: Stages,
    folder: ResultFolder,
    on_frame: Callable[[Footage], None] | None,
) -> Line:
    windows = FilmWindows(job.config.report.summary_interval_s, job.config.weight)
    log, annotator = job.new_log(source), None
    with contextlib.ExitStack() as closing:
        for frame, results in job.follow(source, stages, log):
            if not (log.frame_count and log.pipeline and log.footage):
                continue
            windows.add(frame, results)
            folder.add(results)
            if source.annotated:
                annotator = annotator or closing.enter_context(
                    Annotator(log.footage, log.pipeline.schemes, Path(source.annotated))
                )
                annotator.add(results.observations)
            if frame and on_frame:
                on_frame(log.footage)
    if log.frame_count and (pipeline := log.pipeline) and log.footage and (fps := log.footage.fps):
        folder.write(jsonl.WINDOWS_FILE, windows.summaries(pipeline.source, pipeline.id_space, fps))
    return log.line()
