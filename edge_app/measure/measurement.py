"""One fish in one frame, at full precision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from edge_app.align.landmarker import Fit, Landmarker
from edge_app.align.scheme import Scheme
from edge_app.arrays import Points
from edge_app.capture.frame import Frame
from edge_app.geometry import Box
from edge_app.measure.posture import Posture, deviation
from edge_app.measure.regions import Region, colour_text, regions
from edge_app.measure.scale.ruler import Ruler, Sizing, Subject
from edge_app.orient.outline import BASE, POINTS, SNOUT, Outline, lengths
from edge_app.records import Facing, MeasuredBy, Observation, Rejection, ScaleSource, rounded

ENDS = Scheme(POINTS, {"length": ("snout", "tail_base")})
"""Names the points of a fish that has no landmarks."""


@dataclass(eq=False, slots=True)
class Placing:
    """One model's landmarks on a fish."""

    landmarker: Landmarker
    fit: Fit
    is_fitted: bool
    posture: Posture | None = None
    """Known where the landmarks are good, even if the fish is rejected for another reason."""


@dataclass(eq=False, slots=True)
class Measurement:
    """A `Fitter` judges the fish alone. `complete` adds what depends on the frame and the scale."""

    landmarker: Landmarker
    """The `Fitter`'s first model, whether or not this fish has landmarks."""
    box: Box
    outline: Outline | None
    """Where one lies on the whole fish."""
    placing: Placing | None
    """That of a stated model is kept however poor it is."""
    rejected: Rejection | None
    has_outline_lengths: bool = False
    is_carried: bool = False
    """The network did not look: the landmarks took the last outline along, if there was one."""
    is_near_fit: bool = False
    """It has no landmarks, but those of the first model came close."""
    facing: Facing | None = None
    expected_error: float = 1.0
    interpolated: bool = False
    shift_px_per_s: tuple[float, float] | None = None
    """Since the fish's last fit, for a right camera that lags."""
    species: str | None = None
    frame: int = 0
    time_s: float = 0.0
    frame_size_px: tuple[int, int] = (0, 0)
    sizing: Sizing | None = None
    scale_source: ScaleSource | None = None
    regions: dict[str, Region] = field(default_factory=dict)

    @property
    def scheme(self) -> Scheme:
        return self.landmarker.scheme

    @property
    def landmarks(self) -> Points | None:
        return self.placing.fit.points if self.placing and self.placing.is_fitted else None

    @property
    def posture(self) -> Posture | None:
        return self.placing.posture if self.placing else None

    @property
    def method(self) -> MeasuredBy:
        return "landmarks" if self.placing else "outline"

    @property
    def body(self) -> Box | None:
        """Round the fish, if its landmarks or its outline lie on it."""
        if self.placing and self.placing.is_fitted:
            return self.placing.fit.body
        return self.outline.body if self.outline else None

    @property
    def points(self) -> tuple[Points, Scheme] | None:
        """The landmarks or, failing them, the outline's ends."""
        if (landmarks := self.landmarks) is not None:
            return landmarks, self.scheme
        return (self.outline.ends, ENDS) if self.outline else None

    @property
    def shape(self) -> tuple[Sequence[complex], Points] | None:
        """The head and the tail, and a polygon round the body."""
        outline, placing = self.outline, self.placing
        if not (placing and placing.is_fitted):
            return (outline.places[SNOUT : BASE + 1], outline.polygon) if outline else None
        if outline:
            return placing.fit.ends, outline.polygon
        return placing.fit.ends, cv2.convexHull(placing.fit.points.astype(np.float32))[:, 0]

    @property
    def is_exact(self) -> bool:
        """Its points are good enough to measure by, whatever else may be wrong with the view."""
        return bool(self.posture) if self.placing else self.has_outline_lengths

    @property
    def stoutness(self) -> float:
        """To compare with the same fish's other views by the same model."""
        if posture := self.posture:
            return posture.stoutness
        return self.outline.depth_share if self.outline else 1.0

    @property
    def measures_px(self) -> dict[str, float]:
        if self.rejected:
            return {}
        outlined = self.outline.lengths_px if self.outline else {}
        return self._joined(outlined, self.placing.fit.distances_px if self.placing else {})

    @property
    def measures_mm(self) -> dict[str, float]:
        if self.rejected or not self.sizing or self.sizing.points_mm is None:
            return {}
        outlined = lengths(self.sizing.points_mm[-len(POINTS) :].tolist()) if self.outline else {}
        return self._joined(outlined, self.sizing.measures_mm(self.scheme) if self.placing else {})

    def _joined(self, outlined: dict[str, float], placed: dict[str, float]) -> dict[str, float]:
        if not self.has_outline_lengths:
            return placed
        if not placed:
            return outlined
        return {name: outlined[name] for name in ("fork_length", "total_length")} | placed

    def by_outline(self) -> "Measurement | None":
        """As it would be without its landmarks."""
        if not (self.outline and self.has_outline_lengths):
            return None
        return replace(self, placing=None, expected_error=self.outline.expected_error, regions={})

    def complete(self, frame: Frame, track: int, is_overlapped: bool, ruler: Ruler | None) -> None:
        self.frame, self.time_s, self.frame_size_px = frame.index, frame.time_s, frame.size_px
        self.box = self.box.clipped(*frame.size_px)
        if is_overlapped and self.rejected not in ("cut_by_frame", "too_small"):
            self.rejected = "overlapped"
        if self.rejected or not (known := self.points):
            return
        (points, scheme), outline = known, self.outline
        if ruler:
            wanted = np.vstack([points, outline.ends]) if outline and self.placing else points
            polygon = outline.polygon if outline else None
            subject = Subject(track, wanted, scheme, self.shift_px_per_s, polygon)
            self.sizing = ruler.size(frame, subject)
            self.rejected, self.scale_source = self.sizing.rejected, ruler.source
        if self.placing and not self.rejected:
            length_px = self.placing.fit.distances_px["length"]
            self.regions = regions(frame.pixels, points, scheme, length_px)

    def observation(
        self, source: str, track: int, score: float, schemes: list[Scheme]
    ) -> Observation:
        """Adds its scheme to `schemes`, if it is not there."""
        if self.scheme not in schemes:
            schemes.append(self.scheme)
        landmarks, outline, posture = self.landmarks, self.outline, self.posture
        fields = {
            "source": source,
            "frame": self.frame,
            "time_s": self.time_s,
            "track": track,
            "box": [round(float(value), 1) for value in self.box],
            "score": score,
            "interpolated": self.interpolated,
            "facing": self.facing,
            "landmarks": None if landmarks is None else landmarks.round(2).tolist(),
            "outline": outline and outline.polygon.round(1).tolist(),
            "ends": outline and outline.ends.round(2).tolist(),
            "expected_error": self.expected_error,
            **in_unit(self.measures_px, "px"),
            **in_unit(self.measures_mm, "mm"),
            "range_m": self.sizing and self.sizing.range_m,
            "off_broadside_deg": self.sizing and self.sizing.off_broadside_deg,
            "species": self.species,
            "frame_width_px": self.frame_size_px[0],
            "frame_height_px": self.frame_size_px[1],
            "rejected": self.rejected,
            "scheme": schemes.index(self.scheme),
        }
        if not self.rejected:
            fields["method"], fields["scale_source"] = self.method, self.scale_source
            fields["shape_deviation"] = posture and deviation(posture.residual)
            fields["regions"] = {
                name: {
                    "centre_px": [round(value, 1) for value in region.centre_px],
                    "radius_px": round(region.radius_px, 1),
                    "colour": colour_text(region.colour),
                }
                for name, region in self.regions.items()
            }
        return Observation.from_json(rounded(fields))


def in_unit(measures: Mapping[str, float], unit: str) -> dict[str, float]:
    return {f"{name}_{unit}": value for name, value in measures.items()}
