"""The gate: a limit is met only when the metric's whole interval is within it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Literal, Self

from cuvbench.auditing.rows import AuditedRows, Grouping
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.metric_registry import CONSISTENCY, METRICS
from cuvbench.core.results.audit import Check, LimitOutcome
from cuvbench.evaluation.classifier_scores import ClassifierScores, why_uninformative
from cuvbench.evaluation.intervals import Estimate

Limits = str | Sequence[str] | Mapping[str, float] | None

_MOST_IMAGES = 10**9
_NEEDS = {
    **dict.fromkeys(("auroc", "average_precision", "calibration_error"), "--score, and two classes"),
    **dict.fromkeys(("f_avg", "f_max"), "--model with --generator, --counterfactuals or --changed"),
    **dict.fromkeys((CONSISTENCY, "cf_score_change"), "--model with --generator or --counterfactuals"),
    "placebo_consistency": "--model with a --generator that makes placebos",
}


@dataclass(frozen=True)
class Limit:
    bound: Literal["max", "min"]
    metric: str
    value: float
    column: str | None = None

    @classmethod
    def parse(cls, bound: Literal["max", "min"], text: str) -> Self:
        """Read `eo=0.05` or `gender:eo=0.05`."""
        target, _, number = text.rpartition("=")
        column, _, metric = (part.strip() for part in target.rpartition(":"))
        try:
            value = float(number)
        except ValueError:
            value = float("nan")
        if not (target and 0 <= value <= 1):
            raise InputError(f"--{bound} {text}: write a metric and a number from 0 to 1, as in --max eo=0.05.")
        if metric.lower() not in (known := [name for name in METRICS if METRICS[name].scope]):
            raise InputError(f"--{bound} {text}: {unknown('metric', metric, known)}")
        return cls(bound, metric.lower(), value, column or None)

    def groupings(self, groupings: Sequence[Grouping]) -> list[Grouping]:
        """Those that the limit applies to. A column is named as in --sensitive, or by its name alone."""
        if self.column is None:
            return [grouping for grouping in groupings if grouping.selection or METRICS[self.metric].scope != "pairs"]
        name = self.column.casefold()
        named = [g for g in groupings if name in (g.name.casefold(), g.selection and g.selection.column.casefold())]
        if not named:
            raise InputError(
                f"In --{self.bound}: {unknown('sensitive column', self.column, (g.name for g in groupings))}"
            )
        return named

    def judge(self, low: float, high: float) -> LimitOutcome:
        within, beyond = (high <= self.value, low > self.value)
        if self.bound == "min":
            within, beyond = (low >= self.value, high < self.value)
        return "met" if within else "broken" if beyond else "inconclusive"


@dataclass(frozen=True)
class Gate:
    limits: Sequence[Limit]
    inconclusive_passes: bool = False

    @classmethod
    def parse(cls, most: Limits, least: Limits, inconclusive: str = "fail") -> Self:
        if inconclusive not in (choices := ("fail", "pass")):
            raise unknown("choice for --inconclusive", inconclusive, choices)
        limits = [Limit.parse("max", text) for text in _spelled(most)]
        return cls(limits + [Limit.parse("min", text) for text in _spelled(least)], inconclusive == "pass")

    def check(self, model: str, scores: ClassifierScores, audited: AuditedRows) -> Iterator[Check]:
        uninformative, images = why_uninformative(scores.predictions), len(audited)
        for limit in self.limits:
            overall = METRICS[limit.metric].scope == "overall"
            for grouping in limit.groupings(audited.groupings)[: 1 if overall else None]:
                found = scores.metrics[grouping.name].get(limit.metric)
                estimate = found or Estimate(note=f"it needs {_NEEDS[limit.metric]}")
                note = estimate.note
                outcome: LimitOutcome = "undefined"
                if estimate.low is not None and estimate.high is not None:
                    outcome = limit.judge(estimate.low, estimate.high)
                    if uninformative and outcome != "broken":
                        outcome, note = "undefined", f"the model cannot meet a limit, since {uninformative}"
                yield Check(
                    model=model,
                    sensitive=None if overall else grouping.name,
                    metric=limit.metric,
                    bound=limit.bound,
                    limit=limit.value,
                    value=estimate.value,
                    low=estimate.low,
                    high=estimate.high,
                    outcome=outcome,
                    passed=outcome == "met" or (outcome == "inconclusive" and self.inconclusive_passes),
                    images_needed=_images_needed(limit, estimate, images) if outcome == "inconclusive" else None,
                    note=note,
                )


def _spelled(limits: Limits) -> Sequence[str]:
    if isinstance(limits, Mapping):
        return [f"{metric}={value}" for metric, value in limits.items()]
    return [limits] if isinstance(limits, str) else limits or ()


def _images_needed(limit: Limit, estimate: Estimate, images: int) -> int | None:
    """The fewest images at which the interval falls on one side of the limit, rounded up to two digits."""
    few, enough = float(images), float(_MOST_IMAGES)
    if limit.judge(*estimate.interval(enough / images)) == "inconclusive":
        return None
    while enough > 1.005 * few:
        middle = (few * enough) ** 0.5
        settled = limit.judge(*estimate.interval(middle / images)) != "inconclusive"
        few, enough = (few, middle) if settled else (middle, enough)
    step = 10 ** max(floor(log10(enough)) - 1, 0)
    return ceil(enough / step) * step
