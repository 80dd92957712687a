"""Frames in, records out. A step is detect, associate, align and commit."""

import itertools
import math
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from edge_app.align.scheme import Scheme
from edge_app.capture.frame import Frame
from edge_app.config.track import TrackSettings
from edge_app.detect.tensors import Detection
from edge_app.geometry import Box
from edge_app.measure.crop import Crop
from edge_app.measure.measurement import Measurement
from edge_app.measure.overlap import Body, overlapped
from edge_app.pipeline.alignment import Target, align
from edge_app.pipeline.close_up import with_close_up
from edge_app.pipeline.detection import TIME_LAPSE_S, Finder
from edge_app.pipeline.fish import Fish, without_doubles
from edge_app.pipeline.passes import Pass, new_searcher
from edge_app.pipeline.stages import Stages
from edge_app.pipeline.stopwatch import Stopwatch
from edge_app.records import FishRecord, Observation
from edge_app.track.evidence import Evidence
from edge_app.track.interpolation import interpolate_box
from edge_app.track.pacing import Pacer
from edge_app.track.track import Track
from edge_app.track.tracker import Tracker

_MAX_WAITING_FRAMES, _PENDING_PASSES = 12, 2
_TAKEN_IOU = 0.4
_HOLD_BACK_S = 2.0
"""Observations wait this long, so that those from before a confirmation keep their order."""


@dataclass
class Results:
    observations: list[Observation] = field(default_factory=list)
    fish: list[FishRecord] = field(default_factory=list)
    crops: dict[str, Crop] = field(default_factory=dict)
    """The best picture of each fish, by its id."""
    near_misses: list[Observation] = field(default_factory=list)
    """The best sighting of each track that fell just short of `min_score`."""

    def __bool__(self) -> bool:
        return bool(self.observations or self.fish or self.near_misses)

    @property
    def in_view(self) -> dict[float, int]:
        """The number of confirmed fish, by frame time. A frame is never split between results."""
        return Counter(seen.time_s for seen in self.observations) if self.observations else {}


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The newest analysed frame. Nothing in it changes later, and a watcher must not draw on it."""

    frame: Frame
    fish: list[Observation] = field(default_factory=list)
    candidates: list[Observation] = field(default_factory=list)
    """Likely fish that are not confirmed yet."""
    schemes: list[Scheme] = field(default_factory=list)


Watcher = Callable[[Snapshot], None]


class Pipeline:
    """Follows the fish of one source. Not thread-safe."""

    def __init__(
        self,
        stages: Stages,
        settings: TrackSettings,
        source: str,
        id_space: uuid.UUID,
        track_numbers: Iterator[int] | None = None,
    ) -> None:
        """A fish's id is made from `id_space` and its place among this source's records."""
        self.source, self.id_space = source, id_space
        self.schemes: list[Scheme] = []
        """Those that the observations so far refer to."""
        self.detect_hz = settings.detect_hz
        """May be changed between frames."""
        self.watcher: Watcher | None = None
        """Called after each detector pass. May be set or cleared from any thread."""
        self.stopwatch = Stopwatch()
        self.ruler = stages.scale.new_ruler() if stages.scale else None
        self._stages, self._settings = stages, settings
        self._ids = (str(uuid.uuid5(id_space, str(place))) for place in itertools.count())
        self._numbers = track_numbers or itertools.count(1)
        self.finder = Finder(stages, settings.min_score)
        self._searcher = new_searcher(stages.config.detector)
        self._pending: deque[Pass] = deque()
        self._tracker = Tracker(settings.lost_after_s, self._numbers)
        self._fish: list[Fish] = []
        self._detect_pacer, self._align_pacer = Pacer(), Pacer()
        self._waiting: list[Frame] = []
        self._lone: Frame | None = None
        """The frame after a gap. It is a still unless the next one comes soon."""
        self._fed_s = self._detected_s = -math.inf

    def alarms(self) -> dict[str, str]:
        """What stops millimetres now, by code."""
        return self.ruler.alarms() if self.ruler else {}

    def feed(self, frame: Frame, is_still: bool = False) -> Results:
        """The next frame. Those between two detector passes wait for the second."""
        results = Results()
        while self._pending and (is_still or self._pending[0].is_overdue(frame)):
            self._complete(results)
        if self._pending and self.ruler:
            self._pending[-1].later.append(frame)
        else:
            self._admit([frame])
        if is_still:
            return self._still(frame, results)
        gap_s, self._fed_s = frame.time_s - self._fed_s, frame.time_s
        if gap_s > self._settings.lost_after_s:  # no track bridges a gap in the film
            self._finish(results)
            self._lone = frame
            return results
        lone, self._lone = self._lone, None
        if lone:
            self._take(lone, results, is_time_lapse=gap_s > TIME_LAPSE_S)
        self._take(frame, results, is_time_lapse=gap_s > TIME_LAPSE_S)
        return results

    def finish(self) -> Results:
        """End every open track. Feeding may go on afterwards, as when a camera comes back."""
        return self._finish(Results())

    def _finish(self, results: Results) -> Results:
        if self._waiting:
            (*between, last), self._waiting = self._waiting, []
            self._step(Pass(last, between), results)
        while self._pending:
            self._complete(results)
        self._give_out(math.inf, results)
        lone, self._lone = self._lone, None
        return self._still(lone, results) if lone else results

    def _admit(self, frames: Iterable[Frame]) -> None:
        if self.ruler:
            for frame in frames:
                self.ruler.admit(frame)

    def _take(self, frame: Frame, results: Results, is_time_lapse: bool) -> None:
        align_hz = self._settings.align_hz
        detect_hz = math.inf if self.finder.given else self.detect_hz
        aligns_between = align_hz > detect_hz
        if self._detect_pacer.is_due(frame.time_s, detect_hz):
            if aligns_between:
                self._align_pacer.take(frame.time_s, align_hz)
            is_aligned = aligns_between or self._align_pacer.is_due(frame.time_s, align_hz)
            between, self._waiting = self._waiting, []
            self._step(Pass(frame, between, is_aligned, is_time_lapse), results)
        elif aligns_between and self._align_pacer.is_due(frame.time_s, align_hz):
            if not (self._fish or self._pending):
                self._waiting.clear()  # the decoder is faster while it has few buffers in use
            self._waiting.append(frame)
            if len(self._waiting) > _MAX_WAITING_FRAMES:
                del self._waiting[:-1:2]

    def _step(self, new: Pass, results: Results) -> None:
        """Given a core for the search, a pass is left pending, so that the next ones overlap it."""
        self._pending.append(new)
        self._search_ahead()
        is_alone = not self._searcher or self.finder.given or new.is_time_lapse
        while len(self._pending) > (0 if is_alone else 1 if self.watcher else _PENDING_PASSES):
            self._complete(results)

    def _complete(self, results: Results) -> None:
        oldest = self._pending.popleft()
        resting, found = self._associate(oldest)
        self._search_ahead()
        self._align(oldest, resting, found, results)
        self._admit(oldest.later)

    def _search_ahead(self) -> None:
        """A search gives the same early as in its turn. It depends on no alignment, and on the
        associations before it only in that they may wake the finder."""
        for place, each in enumerate(self._pending):
            if not self._searcher or self.finder.given or each.is_time_lapse:
                return
            if not each.search:
                if place and not self.finder.is_awake(each.frame.time_s):
                    return
                each.search = self._searcher.submit(self._search, each)

    def _search(self, of: Pass) -> list[Detection]:
        with self.stopwatch("detect"):
            return (self.finder.detect_alone if of.is_time_lapse else self.finder.search)(of.frame)

    def _align(
        self, of: Pass, resting: set[Track], found: Mapping[Track, Detection], results: Results
    ) -> None:
        frame, last_s, self._detected_s = of.frame, self._detected_s, of.frame.time_s
        if self._fish:
            before = {track: track.box for track in found if track.seen_s == last_s}
            growth = self._settings.box_growth
            for step, between in enumerate(of.between, start=1):
                share = (between.time_s - last_s) / (frame.time_s - last_s)
                boxes = {
                    track: interpolate_box(box, found[track].box, share, step, growth)
                    for track, box in before.items()
                }
                self._measure(between, [*self._targets_between(between, boxes, found)], boxes)
            boxes = {track: detection.box for track, detection in found.items()}
            self._measure(frame, [*self._targets_at_pass(frame, found, resting)], boxes)
        self._show(frame)
        self._give_out(frame.time_s, results)

    def _still(self, frame: Frame, results: Results) -> Results:
        """An independent picture: every fish in it is a track of one frame."""
        time_s, targets = frame.time_s, []
        with self.stopwatch("detect"):
            detections = self.finder.detect_alone(frame)
            if not self.finder.given:
                detections = with_close_up(self._stages, frame.image, detections)
                detections = [each for each in detections if self.finder.admits(each.box, frame)]
        for found in detections:
            track = Track(next(self._numbers), frame.box, found.box, time_s, time_s)
            fish = Fish(self._stages, track.number, track, Evidence(self._settings.min_score))
            self.finder.add_evidence(fish.evidence, frame, found, self.stopwatch)
            self._fish.append(fish)
            if fish.evidence.is_fish:
                fish.classify(frame, found.box)
                targets.append(Target(fish, found.box, found))
        self._measure(frame, targets, {})
        self._show(frame)
        self._give_out(math.inf, results)
        return results

    def _followed(self) -> list[Fish]:
        return [fish for fish in self._fish if fish.switched_s == math.inf]

    def _associate(self, of: Pass) -> tuple[set[Track], dict[Track, Detection]]:
        """Give each detection to a track, and weigh the evidence that each track is a fish.

        Also gives the tracks that are not aligned in this pass. One is aligned as it is confirmed,
        so that every fish has an observation.
        """
        frame, detections = of.frame, of.search.result() if of.search else self._search(of)
        resting = set() if of.is_aligned else {t for t in self._tracker.tracks if t.is_confirmed}
        known = len(self._tracker.tracks)
        with self.stopwatch("track"):
            owners = self._tracker.assign(detections, frame.time_s, frame.box)
        found = {track: each for track, each in zip(owners, detections, strict=True) if track}
        self._fish += (
            Fish(self._stages, track.number, track, Evidence(self._settings.min_score))
            for track in self._tracker.tracks[known:]
        )
        followed = self._followed()
        sightings = {fish.evidence: found.get(fish.track) for fish in followed}
        self.finder.add_all_evidence(frame, sightings, self.stopwatch)
        for fish in followed:
            fish.track.is_confirmed = fish.evidence.is_fish
            # A fish's track does not follow a box that has left the fish for a stone.
            if fish.evidence.is_fish and not fish.evidence.is_promising and fish.track in found:
                del found[fish.track]
                fish.track.misses += 1
        return resting, found

    def _targets_between(
        self, frame: Frame, boxes: Mapping[Track, Box], found: Mapping[Track, Detection]
    ) -> Iterator[Target]:
        for fish in self._followed():
            if fish.track not in boxes:
                yield from self._missed(fish, frame, found)
            elif fish.evidence.is_promising:
                yield Target(fish, boxes[fish.track])

    def _targets_at_pass(
        self, frame: Frame, found: Mapping[Track, Detection], resting: set[Track]
    ) -> Iterator[Target]:
        """A detected track that is not to be aligned moves to its detection instead."""
        for fish in self._followed():
            if not (detection := found.get(fish.track)):
                yield from self._missed(fish, frame, found)
            elif fish.evidence.is_promising and fish.track not in resting:
                fish.classify(frame, detection.box)
                yield Target(fish, detection.box, detection)
            else:
                fish.track.move_to(detection.box, frame.time_s)

    def _missed(
        self, fish: Fish, frame: Frame, found: Mapping[Track, Detection]
    ) -> Iterator[Target]:
        """A known fish is looked for where it should be, unless another has been detected there."""
        if fish.evidence.is_fish and fish.track.seen_s < frame.time_s:
            box = fish.track.expected_box(frame.time_s)
            others = (each.box for track, each in found.items() if track is not fish.track)
            is_taken = any(box.iou(other) > _TAKEN_IOU for other in others)
            if not is_taken and self.finder.admits(box, frame):
                yield Target(fish, box, is_missed=True)

    def _measure(self, frame: Frame, targets: Sequence[Target], boxes: Mapping[Track, Box]) -> None:
        """`boxes` are those of all the frame's detected tracks, since any may hide a target."""
        if not targets:
            return
        with self.stopwatch("align", len(targets)):
            measurements = align(frame, targets)
        kept: dict[Fish, Measurement] = {}
        for target, seen in zip(targets, measurements, strict=True):
            if seen and target.fish.follow(seen, frame.time_s):
                seen.box = target.fish.track.box if target.is_missed else seen.box
                kept[target.fish] = seen
        aligned = {fish.track for fish in kept}
        kept = without_doubles(kept)
        others = [box for t, box in boxes.items() if t.is_confirmed and t not in aligned]
        self._commit(frame, kept, others)

    def _commit(self, frame: Frame, kept: Mapping[Fish, Measurement], others: list[Box]) -> None:
        bodies = [*itertools.starmap(_body, kept.items()), *map(Body, others)]
        covered = overlapped(bodies, self._stages.config.measure.max_overlap) if kept else []
        for (fish, seen), is_overlapped in zip(kept.items(), covered, strict=False):
            seen.complete(frame, fish.number, is_overlapped, self.ruler)
            if fish.id_switch.is_another_fish(seen) and fish.evidence.is_fish:
                other = fish.hand_over(next(self._numbers), frame.time_s)
                self._fish.insert(self._fish.index(fish) + 1, other)
                other.keep(seen, frame)
            else:
                fish.keep(seen, frame)

    def _show(self, frame: Frame) -> None:
        if watcher := self.watcher:
            snapshot = Snapshot(frame)
            for fish in self._fish:
                if fish.pending and (seen := fish.pending[-1]).frame == frame.index:
                    shown = snapshot.fish if fish.evidence.is_fish else snapshot.candidates
                    score = fish.evidence.score
                    shown.append(
                        seen.observation(self.source, fish.number, score, snapshot.schemes)
                    )
            watcher(snapshot)

    def _give_out(self, now_s: float, results: Results) -> None:
        wait_s = min(_HOLD_BACK_S, self._settings.lost_after_s)  # none outlasts its track
        released = [(fish, seen) for fish in self._fish for seen in fish.release(now_s, wait_s)]
        results.observations += (
            seen.observation(self.source, fish.number, fish.evidence.score, self.schemes)
            for fish, seen in sorted(released, key=lambda pair: pair[1].time_s)
        )
        self._tracker.expire(now_s)
        open_tracks = set(self._tracker.tracks)
        for fish in sorted(self._fish, key=lambda fish: fish.switched_s):
            if fish.track not in open_tracks or now_s - fish.switched_s > wait_s:
                self._fish.remove(fish)
                if record := fish.record(self.source, self._ids):
                    results.fish.append(record)
                    if crop := fish.totals.crop(fish.fitter):
                        results.crops[record.id] = crop
                elif near_miss := fish.near_miss(self.source):
                    results.near_misses.append(near_miss)


def _body(fish: Fish, seen: Measurement) -> Body:
    if (box := seen.body) and (shape := seen.shape):
        ends, outline = shape
        return Body(box, outline, ends, fish.evidence.is_fish or seen.is_exact)
    return Body(seen.box, can_hide=fish.evidence.is_fish)  # it may be weed behind a fish
