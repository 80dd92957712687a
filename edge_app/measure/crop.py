"""A fish's best picture, for audit and for people to look at."""

import math
from dataclasses import dataclass

import cv2

from edge_app.align.scheme import Scheme
from edge_app.arrays import Image, Points
from edge_app.capture.frame import Frame
from edge_app.geometry import Box
from edge_app.measure.measurement import Measurement

MAX_SIDE_PX = 480
_MARGIN_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Crop:
    image: Image
    """BGR, at most `MAX_SIDE_PX` each way. It shares no memory with the frame."""
    origin_px: tuple[int, int]
    """The top-left corner of the crop in the frame."""
    shrink: int
    """Frame pixels per pixel of `image`."""
    frame: int
    time_s: float
    landmarks: Points | None
    """In frame pixels. The outline's ends stand in for them, and an unmeasured view has none."""
    scheme: Scheme
    outline: Points | None = None

    @classmethod
    def cut(cls, frame: Frame, seen: Measurement) -> "Crop":
        body = seen.box if seen.rejected else seen.body or seen.box
        margin_px = 2 * _MARGIN_SHARE * body.diagonal
        wanted = Box.centred(*body.centre, body.w + margin_px, body.h + margin_px)
        x, y, w, h = (int(value) for value in wanted.intersection(frame.box))
        x, y = min(x, frame.size_px[0] - 1), min(y, frame.size_px[1] - 1)
        shrink = math.ceil(max(w, h, 1) / MAX_SIDE_PX)
        columns, rows = max(w // shrink, 1), max(h // shrink, 1)
        crop = frame.pixels[y : y + rows * shrink, x : x + columns * shrink]
        image = cv2.resize(crop, (columns, rows), interpolation=cv2.INTER_AREA)
        if seen.rejected or not (known := seen.points):
            return cls(image, (x, y), shrink, frame.index, frame.time_s, None, seen.scheme)
        outline = seen.outline.polygon if seen.outline else None
        return cls(image, (x, y), shrink, frame.index, frame.time_s, *known, outline)

    def in_image(self, points: Points) -> Points:
        moved: Points = (points - self.origin_px + 0.5) / self.shrink - 0.5
        return moved
