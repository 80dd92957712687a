"""The `[measure]` table."""

from typing import Annotated

import msgspec

from edge_app.records import Direction, LengthType

MAX_STEREO_OFF_BROADSIDE_DEG = 60.0

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Angle = Annotated[float, msgspec.Meta(gt=0, le=90)]
Line = tuple[tuple[Share, Share], tuple[Share, Share]]


class MeasureSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    max_expected_error: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.019
    max_outline_error: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.05
    min_length_px: Annotated[float, msgspec.Meta(ge=0)] = 50.0
    min_frames: Annotated[int, msgspec.Meta(ge=1)] = 2
    min_sharpness: Share = 0.25
    max_overlap: Share = 0.2
    max_bend: Share = 0.06
    max_stoutness: Annotated[float, msgspec.Meta(ge=1, le=3)] | None = None
    max_off_broadside_deg: Angle = 25.0
    max_stereo_off_broadside_deg: Angle = MAX_STEREO_OFF_BROADSIDE_DEG
    length_type: LengthType | None = None
    """For a scheme whose tail point does not tell it by its name."""
    counting_line: Line = ((0.5, 0.0), (0.5, 1.0))
    """Its ends, as shares of the frame's width and height."""
    upstream: Direction | None = None
    """The way across the counting line, as on screen, that leads upstream."""

    def __post_init__(self) -> None:
        if self.counting_line[0] == self.counting_line[1]:
            raise ValueError("the two ends of `counting_line` are the same")
