"""From an open FFmpeg container to pictures as they are displayed, for files and cameras alike."""

import functools
import itertools
import math
import os
import struct
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias, cast

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from edge_app.arrays import Array, Image
from edge_app.capture.frame import Frame
from edge_app.capture.stills import to_8_bit
from edge_app.io.planes import Colours, Planes

Packet: TypeAlias = "av.Packet[Any]"

NOMINAL_FPS = 25.0
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")  # FFmpeg will play a text file
_MAX_SKIPPED_BYTES = {"matroska,webm": 256, "flv": 256, "mpegts": 2000}
"""Between packets, by container. A transport stream's own counter misses a loss of 16 cells."""
_CELL_OVERHEAD = 1.05
_RETRY_BYTES, _LEAST_RETRIES = 32 << 10, 100
_SUSPECT_FRAMES = 20
_LONGEST_SMEAR_S = 2.0
"""Damage smears the frames up to the next key frame, but some streams never send another."""
_MAX_ASPECT = 8
_UNSPECIFIED, _MATRICES = 2, (0, 1, 4, 5, 6, 7, 9)
"""Codes of ITU-T H.273."""
_PLANAR, _FULL_RANGE = ("yuv420p", "yuvj420p"), 2
_THREADED_PIXELS, _MAX_THREADS = 1280 * 720, 4

_converter = threading.local()


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """The largest first, without cover art."""
    streams = (
        stream
        for stream in container.streams.video
        if stream.codec_context is not None
        and stream.codec_context.name not in _TEXT_CODECS
        and not stream.disposition & Disposition.attached_pic
    )
    return sorted(streams, key=lambda stream: -stream.width * stream.height)


def threads_for(size_px: tuple[int, int]) -> int:
    cores = len(os.sched_getaffinity(0))
    return min(cores, _MAX_THREADS) if math.prod(size_px) >= _THREADED_PIXELS else 1


@dataclass(frozen=True)
class Display:
    """What makes stored pixels square and upright."""

    aspect: Fraction = Fraction(1)
    is_transposed: bool = False
    flips: tuple[int, ...] = ()
    """Axes, reversed after the transposition."""

    @functools.cached_property
    def is_plain(self) -> bool:
        return self == Display()


@dataclass(frozen=True, eq=False)
class Picture:
    stored: av.VideoFrame
    display: Display
    stamp_s: float | None
    is_smeared: bool

    @property
    def size_px(self) -> tuple[int, int]:
        size_px = self._width_px, self.stored.height
        return size_px[::-1] if self.display.is_transposed else size_px

    def frame(self, index: int, time_s: float) -> Frame:
        return Frame(index, time_s, self.bgr, known_size_px=self.size_px, planes=self.planes)

    def planes(self) -> Planes | None:
        """Without a copy, if they are of the usual kind and are displayed as they are stored."""
        stored, name = self.stored, self.stored.format.name
        if name not in _PLANAR or stored.interlaced_frame or not self.display.is_plain:
            return None
        if (planes := stored.planes)[0].line_size < 0:  # stored from the bottom up
            return None
        luma, blue, red = (
            np.ndarray((each.height, each.width), np.uint8, each, strides=(each.line_size, 1))
            for each in cast(Any, planes)
        )
        is_full_range = name == "yuvj420p" or stored.color_range == _FULL_RANGE
        return Planes(luma, blue, red, Colours(stored.colorspace, is_full_range))

    def bgr(self) -> Image:
        stored, display = self.stored, self.display
        is_deep = stored.format.name.startswith("gray16")
        image = _converted(stored, "gray16le" if is_deep else "bgr24")
        if is_deep:
            image = cv2.cvtColor(to_8_bit(image), cv2.COLOR_GRAY2BGR)
        if stored.interlaced_frame and len(image) > 2:  # the fields show a fish at two places
            image = image.copy()
            image[1:-1:2] = cv2.addWeighted(image[:-2:2], 0.5, image[2::2], 0.5, 0)
            image[-1] = image[(len(image) - 1) // 2 * 2]
        if self._width_px != stored.width:
            image = cv2.resize(image, (self._width_px, stored.height))
        if display.is_transposed:
            image = cv2.transpose(image)
        for axis in display.flips:
            image = cv2.flip(image, axis)
        return np.ascontiguousarray(image)

    @property
    def _width_px(self) -> int:
        width_px, display = self.stored.width, self.display
        return width_px if display.is_plain else max(round(width_px * display.aspect), 1)


def _converted(stored: av.VideoFrame, pixel_format: str) -> Array:
    """A filter draws its pictures from a pool. Those of `reformat` fragment the heap threefold."""
    key = stored.width, stored.height, stored.format.name, pixel_format
    if getattr(_converter, "key", None) != key:
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add("buffer", "video_size={}x{}:pix_fmt={}:time_base=1/1".format(*key)),
            graph.add("scale", "flags=bicubic:interl=-1:threads=1"),
            graph.add("format", pixel_format),
            graph.add("buffersink"),
        ).configure()
        _converter.graph, _converter.key = graph, key
    # The scaler refuses some of the values that cheap cameras write.
    stored.color_trc = stored.color_primaries = _UNSPECIFIED
    stored.colorspace = stored.colorspace if stored.colorspace in _MATRICES else _UNSPECIFIED
    _converter.graph.vpush(stored)
    image: Array = _converter.graph.vpull().to_ndarray()
    return image


class Decoder:
    """Reads a container's largest video stream once, going on past damage."""

    def __init__(self, container: InputContainer, threads: int = 1) -> None:
        self.container, self.stream = container, video_streams(container)[0]
        self._codec, name = self.stream.codec_context, container.format.name
        self._codec.thread_count, self._codec.thread_type = threads, "FRAME"
        flags = [flag for flag in Flags if container.format.flags & cast(int, flag.value)]
        self.is_bare = Flags.no_timestamps in flags or name == "image2" or name.endswith("_pipe")
        """It holds pictures without times. What FFmpeg then gives as times, it has made up."""
        self.can_leap = self.is_bare or Flags.ts_discont in flags
        """It may start between key frames, and its clock may be set anew."""
        average = self.stream.average_rate or self.stream.guessed_rate
        self.stated_fps = float((self._codec.framerate if self.is_bare else average) or 0) or None
        self.faults = 0
        self.reached_s = defaultdict[int, float](float)
        """The end of the last packet, by stream."""
        self._tick_s = float(self.stream.time_base or 0)
        self._suspect_frames = 0
        own, coded = self.stream.sample_aspect_ratio, self._codec.sample_aspect_ratio
        self._overriding_aspect = own if own != coded else None

    def stamp_s(self, ticks: int | None) -> float | None:
        return None if ticks is None or self.is_bare else ticks * self._tick_s

    def packets(self) -> Iterator[Packet]:
        """A demuxer that has lost its place raises, and finds it again when asked often enough."""
        retries = most = _LEAST_RETRIES + max(self.container.size or 0, 0) // _RETRY_BYTES
        most_skipped, next_byte = _MAX_SKIPPED_BYTES.get(self.container.format.name), None
        overhead = _CELL_OVERHEAD if self.container.format.name == "mpegts" else 1
        ticks_s = [float(stream.time_base or 0) for stream in self.container.streams]
        while retries:
            try:
                for packet in self.container.demux():
                    retries = most
                    if not packet.size:
                        continue
                    index = packet.stream_index
                    if (pts := packet.pts) is not None:
                        self.reached_s[index] = (pts + (packet.duration or 0)) * ticks_s[index]
                    if most_skipped and packet.pos is not None:
                        if next_byte and packet.pos - next_byte > most_skipped:
                            self._suspect_frames = _SUSPECT_FRAMES
                        next_byte = packet.pos if overhead > 1 else max(next_byte or 0, packet.pos)
                        next_byte += round(packet.size * overhead)
                    if index == self.stream.index:
                        if packet.is_corrupt:  # so is the seam of two streams that were joined
                            self._suspect_frames = _SUSPECT_FRAMES
                        yield packet
                return
            except av.FFmpegError:
                retries, self.faults = retries - 1, self.faults + 1

    def pictures(self, packets: Iterable[Packet] | None = None) -> Iterator[Picture]:
        period_s = 1 / (self.stated_fps or NOMINAL_FPS)
        display, sound_s, known_faults, smeared_s, shaken_frames = None, None, 0, 0.0, 0
        is_avi = self.container.format.name == "avi"  # which keeps only the order of decoding
        for stored in self._decoded(self.packets() if packets is None else packets):
            if display is None and self.can_leap:
                self.faults = 0
            if display is None or stored.key_frame:
                display = self._display(stored, display)
            has_pts = stored.pts is not None and not is_avi
            stamp_s = self.stamp_s(stored.pts if has_pts else stored.dts)
            step_s = period_s if stamp_s is None or sound_s is None else stamp_s - sound_s
            has_gap = step_s > 1.5 * period_s and smeared_s <= 0
            self.faults += bool(stored.is_corrupt or (has_gap and self._suspect_frames))
            if self.faults > known_faults:
                smeared_s, shaken_frames = _LONGEST_SMEAR_S, _SUSPECT_FRAMES
            if stored.key_frame and not stored.is_corrupt:
                smeared_s = 0.0
            # After damage, a decoder may give up a frame that it has held since before.
            is_smeared = smeared_s > 0 or (shaken_frames > 0 and step_s <= 0)
            known_faults, sound_s = self.faults, sound_s if is_smeared else stamp_s
            smeared_s, shaken_frames = smeared_s - period_s, shaken_frames - 1
            self._suspect_frames = max(self._suspect_frames - 1, 0)
            yield Picture(stored, display, stamp_s, is_smeared)

    def _decoded(self, packets: Iterable[Packet]) -> Iterator[av.VideoFrame]:
        for packet in itertools.chain(packets, [None]):
            try:
                yield from self._codec.decode(packet)
            except av.FFmpegError:
                self.faults += 1

    def _display(self, stored: av.VideoFrame, earlier: Display | None) -> Display:
        aspect = self._overriding_aspect or self._codec.sample_aspect_ratio or Fraction(1)
        if not 1 / _MAX_ASPECT <= aspect <= _MAX_ASPECT:
            aspect = Fraction(1)
        if earlier:
            return Display(aspect, earlier.is_transposed, earlier.flips)
        if (matrix := stored.side_data.get("DISPLAYMATRIX")) is None:
            return Display(aspect)
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))  # x' = ax + cy, y' = bx + dy
        is_transposed = abs(b) > abs(a)
        signs = (b, c) if is_transposed else (d, a)
        return Display(aspect, is_transposed, tuple(axis for axis in (0, 1) if signs[axis] < 0))
