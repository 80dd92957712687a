"""A detector pass, which may be searched on another core while those before it are aligned."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from edge_app.capture.frame import Frame
from edge_app.config.detector import DetectorSettings
from edge_app.detect.tensors import Detection

_MOST_LATER_FRAMES, _LONGEST_WAIT_S = 16, 0.5


@dataclass(eq=False)
class Pass:
    frame: Frame
    between: list[Frame]
    """The frames since the last pass that are to be aligned."""
    is_aligned: bool = True
    is_time_lapse: bool = False
    search: Future[list[Detection]] | None = None
    later: list[Frame] = field(default_factory=list)
    """Fed during the search. The ruler must not know of them until this pass is measured."""

    def is_overdue(self, newest: Frame) -> bool:
        """It cannot wait for the next pass. A change of size may raise an alarm at once."""
        return (
            newest.index - self.frame.index > _MOST_LATER_FRAMES
            or newest.time_s - self.frame.time_s > _LONGEST_WAIT_S
            or newest.size_px != self.frame.size_px
        )


def new_searcher(settings: DetectorSettings) -> ThreadPoolExecutor | None:
    """None with one core, and with the DPU, which all three networks share."""
    if len(os.sched_getaffinity(0)) == 1 or settings.backend == "dpu":
        return None
    return ThreadPoolExecutor(1, "search")
