"""A pass covers everyone: what withholds it from a limit that the audited rows meet."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from cuvbench.auditing.evidence import Subject
from cuvbench.auditing.groupings import ELSEWHERE, UNKNOWN, Grouping
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.metric_registry import METRICS
from cuvbench.core.selection import Coded
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.metrics.incomplete import IncompleteRows, worst_between_groups, worst_overall


@dataclass(frozen=True)
class Coverage:
    """For one limit on one model. `within` says whether a value keeps the limit."""

    metric: str
    within: Callable[[float], bool]
    subject: Subject
    scores: ClassifierScores
    audited: AuditedRows

    def why_left_out(self, grouping: Grouping | None) -> str | None:
        """Whole groups or splits that were not audited. A limit on all images needs those of every column."""
        groupings = [grouping] if grouping else [one for one in self.audited.groupings if one.selection]
        if absent := next(filter(None, (one.why_absent() for one in groupings)), None):
            return f"{absent}. Audit them too, or exclude them with --where"
        return self.audited.unplaced

    def why_not_certain(self, grouping: Grouping | None, group: str | None, estimate: Estimate) -> str | None:
        """Rows that lack a label, a group or a counterfactual, if the limit depends on what they would have been."""
        scope, predictions = METRICS[self.metric].scope, self.subject.predictions
        unlabelled, ungrouped = len(self.subject.unlabelled), 0
        rows, unedited, stand_for = np.ones(len(self.audited), bool), 0, 0
        if grouping:
            if grouping.strata is not None:  # each stratum is checked by itself
                return None
            codes = [code for code, name in enumerate(grouping.groups.names) if group in (None, name)]
            rows = np.isin(grouping.groups.codes, codes)
            unlabelled, ungrouped = np.isin(grouping.unlabelled, [*codes, UNKNOWN]).sum(), grouping.unknown.sum()
            if scope == "pairs" and not self.audited.options.matched_only:
                consistency = self.scores.consistency[grouping.name]
                # Of a sample, only those that were drawn can be lacking, and each stands for several.
                lacks, weights = rows & ~consistency.complete(), consistency.pairs.weights
                weights = np.ones(len(lacks)) if weights is None else weights
                unedited, stand_for = int(np.count_nonzero(weights[lacks])), weights[lacks].sum()
        lacking = {"a label": unlabelled, "a group": ungrouped, "a counterfactual": unedited}
        if not (unknown := ceil(unlabelled + ungrouped + stand_for)):
            return None
        if grouping and scope == "groups":
            worst = worst_between_groups(self.metric, self.scores.rates[grouping.name], self._incomplete(grouping))
        else:
            worst = worst_overall(self.metric, estimate, predictions.labels[rows], unknown)
        who = " and ".join(f"{count:,} without {what}" for what, count in lacking.items() if count)
        if not self.within(worst):
            way = "give --matched-only" if not unlabelled + ungrouped else 'exclude them, as in --where "COLUMN!="'
            return f"the rows that took no part ({who}) could take it to {worst:.3f}. Fill them in, or {way}"
        if grouping and ungrouped and scope != "pairs" and self._broken_by_the_ungrouped(grouping):
            return (
                f"the {ungrouped:,} rows without a group would break it, were they a group of their own. Fill them in"
            )
        return None

    def _incomplete(self, grouping: Grouping) -> IncompleteRows:
        predictions, unknown, own = self.subject.predictions, grouping.unknown, grouping.unlabelled != ELSEWHERE
        return IncompleteRows(
            np.concatenate([predictions.labels[unknown], np.full(own.sum(), -1)]),
            np.concatenate([predictions.classes[unknown], self.subject.unlabelled[own]]),
            np.concatenate([np.full(unknown.sum(), UNKNOWN), grouping.unlabelled[own]]),
        )

    def _broken_by_the_ungrouped(self, grouping: Grouping) -> bool:
        codes, names = grouping.groups
        groups = Coded(np.where(grouping.unknown, len(names), codes), (*names, ""))
        scores = ClassifierScores(self.subject.predictions, {"": groups}, {})
        found = scores.metrics[""] if METRICS[self.metric].scope == "groups" else scores.in_each_group("")[""]
        estimate = found[self.metric].partial or found[self.metric]
        return (
            estimate.low is not None
            and estimate.high is not None
            and not any(map(self.within, (estimate.low, estimate.high)))
        )
