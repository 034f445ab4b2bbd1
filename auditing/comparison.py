"""One model against another: each metric's paired difference, and which of the two is better."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.metric_registry import ALPHA, METRICS
from cuvbench.core.results.audit import ModelDifference
from cuvbench.core.results.verdict import Standing
from cuvbench.evaluation.differences import Difference, PairedScores

_MAIN_SHARE = 0.8  # of α, for accuracy and for each group's errors; the gaps and all else share the rest
_ERRORS = ("true_positive_rate", "false_positive_rate", "decline_rate")
_NAMED = _MOSTLY = 2

Lead = Literal["better", "worse", "not distinguished"]


@dataclass(frozen=True)
class ModelComparison:
    subject: Subject
    reference: Subject
    scores: PairedScores
    audited: AuditedRows
    alpha: float
    """The chance of calling an equally good model worse, and that of calling it better."""

    @cached_property
    def differences(self) -> list[Difference]:
        return list(self.scores.differences())

    def records(self) -> list[ModelDifference]:
        """As with the metrics, those of all images are listed under every column."""
        return [
            ModelDifference(
                model=self.subject.name,
                against=self.reference.name,
                sensitive=column,
                group=one.group,
                metric=one.metric,
                difference=one.value,
                low=low,
                high=high,
                verdict=verdict,
            )
            for one, verdict in zip(self.differences, self._verdicts, strict=True)
            for low, high in [one.limits(ALPHA)]
            for column in ([one.column] if one.column or not self._groupings else self._groupings)
        ]

    def standing(self, names: Mapping[str, str]) -> Standing:
        """`names` are what a reader calls the models."""
        first, second = names[self.subject.name], names[self.reference.name]
        better, worse = self._shown("better"), self._shown("worse")
        standing = partial(Standing, against=self.reference.name)
        if self.scores.identical:
            headline = f"{first} and {second} give the same answer for every audited image."
            return standing(outcome="not distinguished", headline=headline)
        if not better and not worse:
            headline = f"These images do not show that {first} is better or worse than {second}."
            return standing(outcome="not distinguished", headline=headline)
        sides = {"worse": worse, "better": better}
        major, minor = sorted(sides, key=lambda side: -len(sides[side]))
        more, fewer = sides[major], sides[minor]
        count = f"{len(more)} figure{'s' if len(more) > 1 else ''}"
        if not fewer:
            outcome, headline = major, f"{first} is {major} than {second} on {count}, and {minor} on none."
        else:
            # A gap also shrinks when the better group gets worse, so gaps alone never decide it.
            leads = len(more) >= _MOSTLY * len(fewer) and any(map(self._is_own, more))
            outcome = f"mostly {major}" if leads else "mixed"
            opening = f"{first} is {outcome} than {second}" if leads else f"{first} gains and loses against {second}"
            headline = f"{opening}: it is {major} on {count}, and {minor} on {len(fewer)}."
        cited = ((major, more[: 1 if fewer else _NAMED]), (minor, fewer[:1]))
        detail = " ".join(f"It is {side} in {' and in '.join(map(self._words, own))}." for side, own in cited if own)
        return standing(outcome=outcome, headline=headline, detail=detail)

    @cached_property
    def _groupings(self) -> dict[str, Grouping]:
        return {one.name: one for one in self.audited.groupings}

    @cached_property
    def _verdicts(self) -> list[Lead]:
        weights = [self._family(one) for one in self.differences]
        verdicts: list[Lead] = []
        for one, weight in zip(self.differences, weights, strict=True):
            low, high = one.limits(min(2 * self.alpha * weight / weights.count(weight), ALPHA)) if weight else (0, 0)
            rising = METRICS[one.metric].best == "high"
            verdicts.append("not distinguished" if low <= 0 <= high else "better" if (low > 0) == rising else "worse")
        return verdicts

    def _family(self, one: Difference) -> float:
        """The share of α that a difference has with its like, or 0 if it says nothing of which model is better."""
        grouping = self._groupings[one.column] if one.column else None
        follows_labels = self.audited.labelled and one.metric in ("dp", "selection_rate_ratio")
        if not METRICS[one.metric].best or follows_labels:
            return 0
        rates = _ERRORS if len(self.audited.labels.names) == 2 else ("accuracy", "decline_rate")
        in_a_group = bool(grouping and grouping.selection and one.group is not None and one.metric in rates)
        return _MAIN_SHARE if in_a_group or (grouping is None and one.metric == "accuracy") else 1 - _MAIN_SHARE

    def _is_own(self, one: Difference) -> bool:
        """Whether it is a figure of one group or of all images, and not a gap between groups."""
        return one.group is not None or one.column is None

    def _shown(self, verdict: str) -> list[Difference]:
        """Accuracy first, and then the largest differences."""
        shown = [one for one, own in zip(self.differences, self._verdicts, strict=True) if own == verdict]
        shown.sort(key=lambda one: (one.metric != "accuracy" or bool(one.column), -round(abs(one.value), 9)))
        return shown

    def _words(self, one: Difference) -> str:
        metric, where = METRICS[one.metric], f" by {self._groupings[one.column].title}" if one.column else ""
        if one.column and one.group is not None:
            where = f" for '{self._groupings[one.column].spell(one.group)}'"
        return f"{metric.phrase}{where} ({metric.words(one.value, change=True)})"
