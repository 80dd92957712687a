"""How often a species model is right, and how often it says that it does not know."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from edge_app.arrays import Array
from edge_app.species.classifier import Classifier
from edge_app.species.model import UNKNOWN


@dataclass(frozen=True)
class Scores:
    min_likeness: float
    answers: Mapping[str, Counter[str]]
    """By true species, for those that the model has."""
    nearest_right: Counter[str]
    """Crops whose nearest species is the true one, however far."""
    strangers: Mapping[str, Counter[str]]
    """The answers for species that it lacks, where only `unknown` is right."""

    @classmethod
    def of(cls, classifier: Classifier, looks: Iterable[tuple[str, Array]]) -> Scores:
        """Each look is a crop's true species and its likeness."""
        spelling = {name.casefold(): name for name in classifier.names}
        answers: dict[str, Counter[str]] = defaultdict(Counter)
        strangers: dict[str, Counter[str]] = defaultdict(Counter)
        nearest_right: Counter[str] = Counter()
        for truth, likeness in looks:
            if name := spelling.get(truth.casefold()):
                answers[name][classifier.name(likeness)] += 1
                nearest_right[name] += classifier.names[likeness.argmax()] == name
            else:
                strangers[truth][classifier.name(likeness)] += 1
        return cls(classifier.min_likeness, answers, nearest_right, strangers)

    def summary(self) -> dict[str, Any]:
        """`unknown` for a species that the model has counts as a miss."""
        counts = {name: answers.total() for name, answers in self.answers.items()}
        right = {name: answers[name] for name, answers in self.answers.items()}
        crops, refused = sum(counts.values()), sum(each[UNKNOWN] for each in self.answers.values())
        strange = sum(self.strangers.values(), Counter[str]())

        def mean_per_class(hits: Mapping[str, int]) -> float | None:
            return fmean(hits[name] / count for name, count in counts.items()) if counts else None

        return {
            "min_likeness": self.min_likeness,
            "crops": crops,
            "accuracy": _share(sum(right.values()), crops),
            "mean_per_class": mean_per_class(right),
            "unknown_share": _share(refused, crops),
            "wrong_share": _share(crops - refused - sum(right.values()), crops),
            "nearest_accuracy": _share(self.nearest_right.total(), crops),
            "nearest_mean_per_class": mean_per_class(self.nearest_right),
            "stranger_crops": strange.total(),
            "stranger_unknown_share": _share(strange[UNKNOWN], strange.total()),
            "answers": {
                name: dict(answers.most_common())
                for name, answers in {**self.answers, **self.strangers}.items()
            },
        }

    def headline(self) -> list[str]:
        figures, lines = self.summary(), []
        if self.answers:
            lines += [
                "{crops} crops: accuracy {accuracy:.1%}, mean per class {mean_per_class:.1%}; "
                "{unknown_share:.1%} unknown, {wrong_share:.1%} wrongly named",
                "Never saying unknown: accuracy {nearest_accuracy:.1%}, "
                "mean per class {nearest_mean_per_class:.1%}",
            ]
        if self.strangers:
            lines.append(
                "{stranger_crops} crops of species that the model lacks: "
                "{stranger_unknown_share:.1%} unknown"
            )
        return [line.format(**figures) for line in lines]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
