"""The gate: a limit is met only when the metric's whole interval is within it, for everyone whom the table names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Literal, Self

from cuvbench.auditing.coverage import Coverage
from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.metric_registry import CONSISTENCY, METRICS
from cuvbench.core.results.audit import Check, LimitOutcome
from cuvbench.core.selection import Selection
from cuvbench.evaluation.classifier_scores import ClassifierScores, why_uninformative
from cuvbench.evaluation.intervals import Estimate

Limits = str | Sequence[str] | Mapping[str, float] | None

_MOST_IMAGES = 10**9
_WORST_FIRST = ("broken", "undefined", "inconclusive", "met")
_SKIPPED = "Merge some groups, or exclude the comparison with --min-group or --no-intersections"
_NEEDS = {
    **dict.fromkeys(("auroc", "average_precision", "calibration_error"), "--score, and two classes"),
    **dict.fromkeys(("f_avg", "f_max"), "--model with --generator, --counterfactuals or --changed"),
    **dict.fromkeys((CONSISTENCY, "cf_effect", "cf_score_change"), "--model with --generator or --counterfactuals"),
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
        best, metric = METRICS[metric.lower()].best, metric.lower()
        if best == {"max": "high", "min": "low"}[bound]:
            raise InputError(
                f"--{bound} {text} points the wrong way: a {best}er {metric} is better, so the worst model would meet "
                f"it. Write --{'min' if bound == 'max' else 'max'} {text}."
            )
        if column and metric in ("f_avg", "f_max"):
            raise InputError(f"--{bound} {text}: {metric} is not measured by group. Leave out '{column}:'.")
        return cls(bound, metric, value, column or None)

    def groupings(self, audited: AuditedRows) -> list[Grouping | None]:
        """Those that the limit applies to, or None for all images. A column is named as in --sensitive, or alone."""
        scope = METRICS[self.metric].scope
        if scope == "overall" and self.column is None:
            return [None]
        judged = [one for one in audited.groupings if (not one.crude if scope == "groups" else one.strata is None)]
        named = [one for one in judged if self.names(one.name, one.column) and (one.selection or scope != "pairs")]
        if self.column and not named and not any(map(self.names, audited.skipped)):
            raise InputError(
                f"In --{self.bound}: {unknown('sensitive column', self.column, (one.name for one in judged))}"
            )
        return list(named)

    def names(self, name: str, column: Selection | None = None) -> bool:
        """Whether it applies to the comparison of this name, which may be one within strata."""
        own = (name, *re.split(" where | within ", name)[:1], *((column.text, column.column) if column else ()))
        return self.column is None or self.column.casefold() in map(str.casefold, own)

    def allows(self, value: float) -> bool:
        return value <= self.value if self.bound == "max" else value >= self.value

    def judge(self, low: float, high: float) -> LimitOutcome:
        kept = self.allows(low), self.allows(high)
        return "met" if all(kept) else "inconclusive" if any(kept) else "broken"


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

    def check(self, subject: Subject, scores: ClassifierScores, audited: AuditedRows) -> Iterator[Check]:
        uninformative = why_uninformative(scores.predictions)
        for limit in self.limits:
            coverage = Coverage(limit.metric, limit.allows, subject, scores, audited)
            blank = Check(
                model=subject.name,
                sensitive=None,
                metric=limit.metric,
                bound=limit.bound,
                limit=limit.value,
                value=None,
                low=None,
                high=None,
                outcome="undefined",
                passed=False,
            )
            for grouping in limit.groupings(audited):
                checks = [
                    blank.model_copy(
                        update={"sensitive": grouping and grouping.name, "group": group}
                        | self._weigh(limit, estimate, coverage, grouping, group, uninformative)
                    )
                    for group, estimate in _estimates(limit, scores, grouping).items()
                ]
                sign = 1 if limit.bound == "min" else -1
                yield min(
                    checks, key=lambda one: (one.passed, _WORST_FIRST.index(one.outcome), sign * (one.value or 0))
                )
            if METRICS[limit.metric].scope == "groups" or (limit.column and METRICS[limit.metric].scope == "overall"):
                for name in filter(limit.names, audited.skipped):
                    note = f"it was not audited, since {audited.skipped[name]}. {_SKIPPED}"
                    yield blank.model_copy(update={"sensitive": name, "note": note})

    def _weigh(
        self,
        limit: Limit,
        estimate: Estimate,
        coverage: Coverage,
        grouping: Grouping | None,
        group: str | None,
        uninformative: str | None,
    ) -> dict[str, object]:
        """The fields of a `Check` that say how one estimate fares."""
        known = estimate.partial or estimate
        if known.low is None or known.high is None:
            return {"note": estimate.note}
        outcome, numbers = (
            limit.judge(known.low, known.high),
            {"value": known.value, "low": known.low, "high": known.high},
        )
        if outcome == "broken":
            if grouping and (placebo := _explained_by_placebo(limit, known, coverage.scores, grouping)):
                return numbers | {"outcome": "inconclusive", "note": placebo}
            return numbers | {
                "outcome": outcome,
                "note": estimate.partial and f"this is among the rest, since {estimate.note}",
            }
        if uninformative:
            return numbers | {"note": f"the model cannot meet a limit, since {uninformative}"}
        if estimate.partial:
            way = (
                ""
                if METRICS[limit.metric].scope == "pairs"
                else ". Add images, or exclude small groups with --min-group"
            )
            return {"outcome": "inconclusive", "note": f"{estimate.note}{way}"}
        withheld = coverage.why_left_out(grouping)
        if not withheld and (outcome == "met" or self.inconclusive_passes):
            withheld = coverage.why_not_certain(grouping, group, known)
        if withheld:
            return numbers | {"outcome": "inconclusive", "note": withheld}
        needed = _images_needed(limit, known, len(coverage.audited)) if outcome == "inconclusive" else None
        passed = outcome == "met" or self.inconclusive_passes
        return numbers | {"outcome": outcome, "passed": passed, "images_needed": needed}


def _estimates(limit: Limit, scores: ClassifierScores, grouping: Grouping | None) -> dict[str | None, Estimate]:
    """What a limit applies to: one estimate, or where it names a column and is no gap, one for each group."""
    needs = _NEEDS.get(limit.metric, "--label") if scores.predictions.labelled else "--label"
    lacking = Estimate(note=f"it needs {needs}")
    if grouping is None:
        return {None: scores.overall.get(limit.metric, lacking)}
    if limit.column and METRICS[limit.metric].scope != "groups" and limit.metric != "cf_effect":
        return {group: own.get(limit.metric, lacking) for group, own in scores.in_each_group(grouping.name).items()}
    return {None: scores.metrics[grouping.name].get(limit.metric, lacking)}


def _explained_by_placebo(limit: Limit, estimate: Estimate, scores: ClassifierScores, grouping: Grouping) -> str | None:
    """Flips that an edit of no attribute causes too are the edits' fault, so they break no limit."""
    consistency = scores.consistency.get(grouping.name)
    if limit.metric not in (CONSISTENCY, "cf_score_change") or not consistency or not consistency.pairs.placebo:
        return None
    if limit.metric == CONSISTENCY:
        placebo = consistency.survival(consistency.pairs.placebo)
        best = (estimate.high or 0) + 1 - (placebo.low or 0)
        effect = f"flips {1 - (placebo.value or 0):.1%} of the answers"
    else:
        placebo = consistency.movement(consistency.pairs.placebo)
        best, effect = (estimate.low or 0) - (placebo.high or 0), f"moves the score by {placebo.value:.3f}"
    return (
        f"an edit that changes no attribute {effect}, so flaws of the edits may explain it"
        if limit.allows(best)
        else None
    )


def _spelled(limits: Limits) -> Sequence[str]:
    if isinstance(limits, Mapping):
        return [f"{metric}={value}" for metric, value in limits.items()]
    return (
        [str(limit) for limit in limits]
        if isinstance(limits, list | tuple | set)
        else [str(limits)] * (limits is not None)
    )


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
