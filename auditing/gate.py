"""The gate: a limit is met only when the metric's whole interval is within it, for everyone whom the table names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Self

from cuvbench.auditing.comparison import ModelComparison
from cuvbench.auditing.coverage import Coverage
from cuvbench.auditing.edit_limits import METRICS_OF_EDITS, EditLimit
from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.limits import GROUP_RATES, Limit, Limits, declining_allowed
from cuvbench.auditing.options import as_assignments
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.metric_registry import ALPHA, BACKGROUND_FLIPS, METRICS
from cuvbench.core.results.audit import Bound, Check
from cuvbench.evaluation.classifier_scores import ClassifierScores, why_uninformative
from cuvbench.evaluation.groupings import ACROSS
from cuvbench.evaluation.intervals import Estimate, images_to_settle
from cuvbench.evaluation.metrics.ranking import SCORE_METRICS

_WORST_FIRST = ("broken", "undefined", "inconclusive", "met")
_SKIPPED = "Merge some groups, or exclude the comparison with --min-group or --no-intersections"
_NEEDS = {
    **dict.fromkeys(("auroc", "average_precision", "calibration_error", "auroc_gap"), "--score, and two classes"),
    **dict.fromkeys(("decline_rate", "decline_gap"), "a model that may decline: a black box, or --may-decline"),
    **dict.fromkeys(("f_avg", "f_max"), "--model with --generator, --counterfactuals or --changed"),
    **dict.fromkeys(METRICS_OF_EDITS, "--model with --generator or --counterfactuals"),
    BACKGROUND_FLIPS: "--model with --swap, and no --sensitive",
    "placebo_consistency": "--model with a --generator that makes placebos",
}


@dataclass(frozen=True)
class Gate:
    limits: Sequence[Limit]
    inconclusive_passes: bool = False

    @classmethod
    def parse(cls, most: Limits, least: Limits, worse: Limits = None, inconclusive: str = "fail") -> Self:
        given: dict[Bound, Limits] = {"max": most, "min": least, "max-worse": worse}
        limits = [Limit.parse(bound, text) for bound, texts in given.items() for text in as_assignments(texts or ())]
        return cls(limits, inconclusive == "pass")

    def check(
        self,
        subject: Subject,
        scores: ClassifierScores,
        audited: AuditedRows,
        comparison: ModelComparison | None = None,
    ) -> Iterator[Check]:
        uninformative = why_uninformative(scores.predictions)
        for limit in self.limits:
            own = comparison if limit.bound == "max-worse" else None
            coverage = Coverage(
                limit.metric, limit.allows, subject, scores, audited, declining_allowed(self.limits), own
            )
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
                estimates, edits = _estimates(limit, scores, grouping), None
                if grouping and limit.metric in METRICS_OF_EDITS:
                    edits = EditLimit(limit, scores, grouping, audited.label, own.scores.second if own else None)
                checks = [
                    blank.model_copy(
                        update={"sensitive": grouping and grouping.name, "group": group}
                        | self._weigh(limit, estimate, coverage, grouping, group, uninformative, edits)
                    )
                    for group, estimate in (_losses(limit, estimates, own, grouping) if own else estimates).items()
                ]
                sign = 1 if limit.bound == "min" else -1
                worst = min(
                    checks, key=lambda one: (one.passed, _WORST_FIRST.index(one.outcome), sign * (one.value or 0))
                )
                if grouping and worst.note:
                    worst.note = grouping.respell(worst.note)
                yield worst
            if METRICS[limit.metric].scope == "groups" or (limit.each_group and METRICS[limit.metric].scope != "pairs"):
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
        edits: EditLimit | None,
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
            if excuse := edits.why_not_broken(known) if edits else coverage.why_not_broken():
                return numbers | {"outcome": "inconclusive", "note": excuse}
            return numbers | {
                "outcome": outcome,
                "note": estimate.note
                if known.value == inf
                else estimate.partial and f"this is among the rest, since {estimate.note}",
            }
        if uninformative:
            return numbers | {"note": f"the model cannot meet a limit, since {uninformative}"}
        if estimate.partial:
            way = (
                ""
                if METRICS[limit.metric].scope == "pairs" or estimate.partial.value == inf
                else ". Add images, or exclude small groups with --min-group"
            )
            return {"outcome": "inconclusive", "note": f"{estimate.note}{way}"}
        withheld = coverage.why_left_out(grouping) or (edits.why_never_met() if edits else None)
        if not withheld and (outcome == "met" or self.inconclusive_passes):
            withheld = coverage.why_not_certain(grouping, group, known)
        if withheld:
            return numbers | {"outcome": "inconclusive", "note": withheld}
        if outcome == "met" and not (edits and edits.why_unsettled()):
            return numbers | {"outcome": outcome, "passed": True}
        note = None
        if edits:
            needed, note = edits.what_would_settle(known)
        else:
            needed = images_to_settle(
                lambda scale: limit.judge(*known.interval(scale)) != "inconclusive", len(coverage.audited)
            )
        open_ = {"outcome": "inconclusive", "passed": self.inconclusive_passes, "images_needed": needed, "note": note}
        return numbers | open_


def _estimates(limit: Limit, scores: ClassifierScores, grouping: Grouping | None) -> dict[str | None, Estimate]:
    """What a limit applies to: one estimate, or where it names a column and is no gap, one for each group."""
    ranks = limit.metric in (*SCORE_METRICS, "auroc_gap", "f_avg", "f_max")
    needs = "--label" if ranks and not scores.predictions.labelled else _NEEDS.get(limit.metric, "--label")
    lacking = Estimate(note=f"it needs {needs}")
    if grouping is None:
        return {None: scores.overall.get(limit.metric, lacking)}
    if limit.each_group:
        if limit.metric in GROUP_RATES and (scores.predictions.labelled or limit.metric == "selection_rate"):
            lacking = Estimate(note="it needs two classes, and positives and negatives in every group")
        of_matches = limit.metric in ("true_positive_rate", "false_negative_rate")
        return {
            group: own.get(limit.metric, lacking)
            for group, own in scores.in_each_group(grouping.name).items()
            if limit.metric in own or not (of_matches and ACROSS in group)
        }
    return {None: scores.metrics[grouping.name].get(limit.metric, lacking)}


def _losses(
    limit: Limit, estimates: dict[str | None, Estimate], comparison: ModelComparison, grouping: Grouping | None
) -> dict[str | None, Estimate]:
    """In the place of each estimate, how much worse it is than the other model's."""
    place, sign = (grouping and grouping.name, limit.metric), 1 if METRICS[limit.metric].best == "low" else -1
    found = {one.group: one for one in comparison.differences if (one.column, one.metric) == place}
    losses = {}
    for group, own in estimates.items():
        if one := found.get(group):
            low, high = sorted(sign * end + 0.0 for end in one.limits(ALPHA))
            losses[group] = Estimate(sign * one.value + 0.0, low, high)
        else:
            why = own.note if own.value is None else f"it cannot be compared with that of {comparison.reference.name}"
            losses[group] = Estimate(note=why)
    return losses
