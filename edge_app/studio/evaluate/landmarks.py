"""Landmark errors, by the equations of Petrellis et al. 2023."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_app.align.scheme import Scheme
from edge_app.arrays import Array, Image, Points
from edge_app.measure.fitter import Fitter
from edge_app.measure.measurement import Measurement
from edge_app.orient.pose import Pose
from edge_app.studio.evaluate.cases import Case
from edge_app.studio.evaluate.contrast import contrast


@dataclass(frozen=True, eq=False)
class Outcome:
    """A labelled fish that was found, and its landmarks, whether or not that was accepted."""

    case: Case
    view: Measurement
    points: Points

    @property
    def errors_px(self) -> Array:
        """Equation 11, per point; NaN where the label is missing."""
        errors: Array = np.linalg.norm(self.points - self.case.true_points, axis=1)
        return errors

    @property
    def errors(self) -> Array:
        """Equation 12, with the true box's width and height."""
        return self.relative(self.points - self.case.true_points)

    @property
    def mean_error(self) -> float:
        return float(np.nanmean(self.errors))

    def relative(self, offsets_px: Array) -> Array:
        errors: Array = np.linalg.norm(offsets_px / np.maximum(self.case.true_box[2:], 1), axis=-1)
        return errors


@dataclass(frozen=True)
class Evaluation:
    scheme: Scheme
    outcomes: Sequence[Outcome]
    contrasts: Sequence[dict[str, float]]
    """One per labelled fish, found or not."""
    without_landmarks: Sequence[Measurement] = ()
    """The fish that were found, and that no model fitted."""

    @classmethod
    def of(cls, cases: Iterable[tuple[Case, Image]], fitter: Fitter) -> "Evaluation":
        outcomes, contrasts, others = [], [], []
        for case, image in cases:
            contrasts.append(contrast(image, case.true_box))
            if case.found_box:
                view = fitter.search(image, case.found_box)
                if view.placing:
                    outcomes.append(Outcome(case, view, view.placing.fit.points))
                else:
                    others.append(view)
        return cls(fitter.landmarker.scheme, outcomes, contrasts, others)

    @property
    def measured(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.view.rejected]

    def error_by_share(self) -> list[tuple[float, float]]:
        """The share measured and the mean error, as ever worse fit scores are let through."""
        ranked = sorted(self.outcomes, key=lambda outcome: outcome.view.expected_error)
        totals = np.cumsum([outcome.mean_error for outcome in ranked]).tolist()
        return [
            (count / len(self.contrasts), total / count)
            for count, total in enumerate(totals, start=1)
        ]

    def summary(self) -> dict[str, Any]:
        """Errors are over the measured fish; a figure with no fish behind it is None."""
        measured, scheme = self.measured, self.scheme
        errors = np.ma.masked_invalid(
            np.reshape([outcome.errors for outcome in measured], (-1, len(scheme.points)))
        )
        errors_px = np.ma.masked_invalid([outcome.errors_px for outcome in measured])
        views = [*(outcome.view for outcome in self.outcomes), *self.without_landmarks]
        facings = [
            outcome.view.facing
            == Pose.towards(*outcome.case.true_points[scheme.head_and_tail]).facing
            for outcome in self.outcomes
        ]
        return {
            "fish": len(self.contrasts),
            "found_share": len(views) / len(self.contrasts),
            "measured_share": len(measured) / len(self.contrasts),
            "outline_only_share": sum(not view.rejected for view in self.without_landmarks)
            / len(self.contrasts),
            "facing_correct_share": _statistics(facings)["mean"],
            "rejected": dict(Counter(view.rejected for view in views if view.rejected)),
            "error_px": _statistics(errors_px.ravel()),
            "error_pct": _statistics(100 * errors.ravel()),
            "within_fish_sd_pct": _statistics(100 * errors.std(axis=1)),  # equations 13 and 14
            "per_fish_error_pct": _statistics(100 * errors.mean(axis=1)),  # 17 and 18
            "per_landmark_error_pct": {
                name: _statistics(100 * column)
                for name, column in zip(scheme.points, errors.T, strict=True)
            },  # 15 and 16
            "measure_error_pct": {name: self._measure_error(name) for name in scheme.measures},
            "region_error_pct": {name: self._region_error(name) for name in scheme.regions},
            "fit_score_rank_correlation": self._rank_correlation(),
            "contrast": {
                name: _statistics([fish[name] for fish in self.contrasts])["mean"]
                for name in self.contrasts[0]
            },
        }

    def _measure_error(self, name: str) -> dict[str, float | None]:
        pairs = [
            (outcome.view.measures_px[name], self.scheme.distances(outcome.case.true_points)[name])
            for outcome in self.measured
        ]
        signed = [100 * (found / true - 1) for found, true in pairs if true > 0]
        return _statistics(np.abs(signed)) | {"bias": _statistics(signed)["mean"]}

    def _region_error(self, name: str) -> dict[str, float | None]:
        return _statistics(
            [
                100
                * outcome.relative(
                    np.array(
                        self.scheme.region_centres(outcome.points - outcome.case.true_points)[name]
                    )
                )
                for outcome in self.measured
            ]
        )

    def _rank_correlation(self) -> float | None:
        """Spearman's, between the expected and the true error as shares of the length."""
        pairs = [
            (
                outcome.view.expected_error,
                np.nanmean(outcome.errors_px)
                / self.scheme.distances(outcome.case.true_points)["length"],
            )
            for outcome in self.outcomes
        ]
        if len(pairs) < 3:
            return None
        return statistics.correlation(*np.argsort(np.argsort(pairs, axis=0), axis=0).T.tolist())


def _statistics(values: Any) -> dict[str, float | None]:
    known: Array = np.ma.masked_invalid(
        np.ma.filled(np.ma.asarray(values, float), np.nan)
    ).compressed()
    functions: dict[str, Any] = {"mean": np.mean, "sd": np.std, "min": np.min, "max": np.max}
    return {
        name: round(float(function(known)), 4) if len(known) else None
        for name, function in functions.items()
    }
