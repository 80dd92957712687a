"""One video file."""

import contextlib
import copy
import dataclasses
import itertools
import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.container import InputContainer

from edge_app.capture.decoding import (
    NOMINAL_FPS,
    Decoder,
    Packet,
    Picture,
    threads_for,
    video_streams,
)
from edge_app.capture.frame import Frame
from edge_app.errors import FishgaugeError

VIDEO_SUFFIXES = frozenset(
    f".{name}"
    for name in """
    mp4 m4v mov avi mkv webm mpg mpeg m2v vob mod tod ts mts m2ts m2t mxf dv wmv asf flv 3gp 3g2 ogv
    dav h264 264 h265 265 hevc mjpeg mjpg y4m
    """.split()  # noqa: SIM905
)
"""These are surely meant as video. A file with another name is one if FFmpeg can play it."""

_PLAYLISTS = ("hls", "concat", "dash", "imf", "sdp")
_TILED = ("heic", "heix", "mif1", "avif")
_RESET_S = 1.0
_REORDER_S = 1.0
_SHOWN_STRETCHES = 3


@dataclass
class _Clock:
    """From a file's stamps to times that start at 0 and always rise."""

    period_s: float
    offset_s: float | None = None
    time_s: float | None = None

    def advance(self, stamp_s: float | None) -> float:
        next_s = 0.0 if self.time_s is None else self.time_s + self.period_s
        if stamp_s is not None:
            if self.offset_s is None or stamp_s + self.offset_s < next_s - self._slack_s:
                self.offset_s = next_s - stamp_s
            if self.time_s is None or stamp_s + self.offset_s > self.time_s + 1e-6:
                next_s = stamp_s + self.offset_s
        self.time_s = next_s
        return next_s

    @property
    def _slack_s(self) -> float:
        return _RESET_S + self.period_s


@dataclass
class _Damage:
    stretches_s: list[list[float]] = field(default_factory=list)
    """From the last sound frame to the next, which is infinitely late while there is none."""

    def note(self, last_sound_s: float) -> None:
        if not (self.stretches_s and self.stretches_s[-1][1] == math.inf):
            self.stretches_s.append([last_sound_s, math.inf])

    def end(self, sound_s: float) -> None:
        if self.stretches_s:
            self.stretches_s[-1][1] = min(self.stretches_s[-1][1], sound_s)

    def __str__(self) -> str:
        shown = [
            f"or truncated after {start_s:.1f} s"
            if end_s == math.inf
            else f"from {start_s:.1f} to {end_s:.1f} s"
            for start_s, end_s in self.stretches_s[:_SHOWN_STRETCHES]
        ]
        more = len(self.stretches_s) - len(shown)
        text = ", ".join(shown).replace(", or", ", and damaged or")
        return f"the video is damaged {text}" + f", and in {more} more places" * bool(more)


class _DamageMetError(Exception):
    """Threads conceal damage in ways that depend on their number."""


class VideoFile:
    """`fps` sets the rate of a bare stream, which has no times. Any other file keeps its own."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self.name, self.path = str(path), path
        with self._open() as container:
            decoder = Decoder(container)
            stream, self.is_bare = decoder.stream, decoder.is_bare
            self.stated_fps = decoder.stated_fps
            self.fps = (fps if self.is_bare else None) or self.stated_fps or NOMINAL_FPS
            self.stored_px = stream.width, stream.height
            self.stream_count = len(video_streams(container))
            self.tags = {
                key.lower(): value for key, value in (stream.metadata | container.metadata).items()
            }
            self.first_stamp_s = decoder.stamp_s(stream.start_time) or 0.0
            self.duration_s = None if self.is_bare else _declared_s(decoder)
            """As the file declares it."""
            self.frame_count = stream.frames or round((self.duration_s or 0) * self.fps) or None
            self.is_picture = (self.frame_count or 1) == 1 and not list(
                itertools.islice(decoder.packets(), 1, 2)
            )

    def frames(self, from_s: float = 0.0) -> Generator[Frame, None, None]:
        """Times are the file's own, so a variable frame rate or a gap in the recording is kept.

        Frames that damage has smeared are left out, and it is raised after the last frame. After a
        seek to `from_s`, an `index` is exact only at a constant rate.
        """
        threads, given = threads_for(self.stored_px), -1
        if threads > 1:
            with contextlib.suppress(_DamageMetError):
                for frame in self._read(from_s, threads):
                    given = frame.index
                    yield frame
                return
        yield from (frame for frame in self._read(from_s, 1) if frame.index > given)

    def count_packets(self) -> int:
        with self._open() as container:
            return sum(1 for _ in Decoder(container).packets())

    def samples(self, span_s: float, count: int) -> Iterator[Frame]:
        """Frames of the first seconds for far less decoding: about `count` of them, or more."""
        with self._open() as container:
            decoder, clock = Decoder(container), _Clock(1 / self.fps)
            times_s, packets = [], []
            for packet in decoder.packets():
                if (time_s := clock.advance(decoder.stamp_s(packet.dts))) > span_s:
                    break
                packets.append(packet)
                times_s.append(time_s)
            keys = [place for place, packet in enumerate(packets) if packet.is_keyframe]
            if len(keys) >= count - 1:
                keys = keys[:: max(len(keys) // (2 * count), 1)]
                packets, times_s = [packets[key] for key in keys], [times_s[key] for key in keys]
            elif not self.is_bare and self.fps >= 20:  # its stamps show which frames are left
                decoder.stream.codec_context.skip_frame = "NONREF"
                times_s = []
            clock = _Clock(1 / self.fps)
            for place, picture in enumerate(decoder.pictures(packets)):
                time_s = times_s[place] if place < len(times_s) else clock.advance(picture.stamp_s)
                if not picture.is_smeared:
                    yield picture.frame(place, time_s)

    def _read(self, from_s: float, threads: int) -> Iterator[Frame]:
        with self._open() as container:
            decoder, damage = Decoder(container, threads), _Damage()
            packets, clock, first = self._approach(decoder, from_s)
            sound_s, faults = None, 0
            for place, picture in enumerate(_without_stray_stamps(decoder.pictures(packets))):
                if decoder.faults and threads > 1:
                    raise _DamageMetError
                if decoder.faults and clock.offset_s is None and not decoder.can_leap:
                    clock.offset_s = -self.first_stamp_s
                if decoder.faults > faults:
                    damage.note(sound_s or 0.0)
                    faults = decoder.faults
                if picture.is_smeared and picture.stamp_s is not None:
                    continue  # its stamp may be spoilt too
                time_s = clock.advance(picture.stamp_s)
                first = round(time_s * self.fps) - place if first is None else first
                if not picture.is_smeared:
                    damage.end(sound_s := time_s)
                    if time_s >= from_s - 1e-4:
                        yield picture.frame(first + place, time_s)
            if decoder.faults > faults:
                if threads > 1:
                    raise _DamageMetError
                damage.note(sound_s or 0.0)
            if sound_s is None:
                raise self._error("no frame can be decoded; the video is damaged or truncated")
            if self._ends_early(decoder, clock):
                cut = f"truncated: it ends at {sound_s:.1f} of {self.duration_s:.1f} s"
                damage.stretches_s = [each for each in damage.stretches_s if each[1] < math.inf]
                raise self._error(
                    f"{damage}, and {cut}" if damage.stretches_s else f"the video is {cut}"
                )
            if damage.stretches_s:
                raise self._error(str(damage))

    def _approach(
        self, decoder: Decoder, from_s: float
    ) -> tuple[Iterable[Packet], _Clock, int | None]:
        """The packets from a key frame before `from_s`, with the clock and the index there."""
        clock = _Clock(1 / self.fps)
        if from_s <= _REORDER_S:
            return decoder.packets(), clock, 0
        if not decoder.can_leap and (tick_s := decoder.stream.time_base):
            opening = next(decoder.pictures(), None)
            origin_s = (opening and opening.stamp_s) or 0.0
            try:
                ticks = int((origin_s + from_s - _REORDER_S) / tick_s)
                decoder.container.seek(ticks, stream=decoder.stream)
            except av.FFmpegError:
                raise self._error(f"it cannot be read from {from_s:.1f} s") from None
            return decoder.packets(), _Clock(clock.period_s, -origin_s), None
        # Only the packets before it tell the time of a packet in such a file.
        packets, held, skipped, scout = decoder.packets(), list[Packet](), 0, copy.copy(clock)
        lead_s = None
        for packet in packets:
            if lead_s is None and not packet.is_keyframe:
                continue
            stamp_s, before = decoder.stamp_s(packet.dts), copy.copy(scout)
            if lead_s is None:
                lead_s = (decoder.stamp_s(packet.pts) or 0.0) - (stamp_s or 0.0)
            time_s = scout.advance(None if stamp_s is None else stamp_s + lead_s)
            if time_s > from_s - _REORDER_S:
                return itertools.chain(held, [packet], packets), clock, skipped
            if packet.is_keyframe:
                skipped, held, clock = skipped + len(held), [], before
                clock.offset_s = scout.offset_s
            held.append(packet)
        return held, clock, skipped

    def _ends_early(self, decoder: Decoder, clock: _Clock) -> bool:
        if decoder.can_leap or not self.duration_s:
            return False
        # Unless the file counts the video's frames, its length may be that of a longer sound.
        streams = [decoder.stream.index] if decoder.stream.frames else decoder.reached_s
        reached_s = max(
            (clock.time_s or 0) + 1 / self.fps, *map(decoder.reached_s.__getitem__, streams)
        )
        return self.duration_s - reached_s > 1 / self.fps + min(0.5, self.duration_s / 10)

    def _open(self) -> InputContainer:
        try:
            if not self.path.is_file():
                raise self._error("no such file")
            if self.path.stat().st_size == 0:
                raise self._error("the file is empty")
            # A name is never a protocol or a pattern, and a file never leads to the network.
            container = av.open(
                f"file:{self.path}",
                "r",
                container_options={"protocol_whitelist": "file", "pattern_type": "none"},
                metadata_errors="replace",
            )
        except PermissionError as error:
            raise self._error(str(error.strerror)) from None
        except (av.FFmpegError, OSError):
            raise self._error("not a video, or one too truncated or damaged to open") from None
        if container.format.name in _PLAYLISTS:
            flaw = "not a video but a playlist; name the files that it lists"
        elif not video_streams(container):
            flaw = "not a video: it holds no pictures that can be decoded"
        elif container.metadata.get("major_brand") in _TILED and len(container.streams.video) > 2:
            flaw = "a picture in tiles, which cannot be read; save it as JPEG"
        else:
            return container
        container.close()
        raise self._error(flaw)

    def _error(self, text: str) -> FishgaugeError:
        return FishgaugeError(f"{self.path}: {text}")


def _without_stray_stamps(pictures: Iterator[Picture]) -> Iterator[Picture]:
    """One spoilt stamp would move all later times. A true pause is not taken back at once."""
    last_s = math.inf
    for picture in pictures:
        batch = [picture]
        if (stamp_s := picture.stamp_s) is not None and stamp_s > last_s + _RESET_S:
            batch += itertools.islice(pictures, 1)
            if last_s < (batch[-1].stamp_s or last_s) < stamp_s:
                batch[0] = dataclasses.replace(picture, stamp_s=None)
        last_s = batch[-1].stamp_s or 0.0
        yield from batch


def _declared_s(decoder: Decoder) -> float | None:
    stream, container = decoder.stream, decoder.container
    # FFmpeg shortens a cut AVI's duration to match, but keeps the header's count of ticks.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    return decoder.stamp_s(ticks) or (container.duration or 0) / av.time_base or None
