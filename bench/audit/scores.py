"""What scores add to an audit: ranking and calibration in each group, and the gaps at other thresholds."""

import numpy as np

from cuvbench.bench.audit.cases import Cases, Grouping
from cuvbench.bench.audit.measures import ALPHA, Measure
from cuvbench.bench.metrics.groups import GAPS
from cuvbench.bench.statistics.gaps import gap_interval, largest_gap
from cuvbench.bench.statistics.scores import Scored
from cuvbench.bench.statistics.tally import Floats, Integers, Tally
from cuvbench.core.audit import Curve, Group

SCORE_METRICS = ("auroc", "average_precision", "calibration_error")
_THRESHOLDS = 19


class ScoreAudit:
    def __init__(self, cases: Cases, model: str, scores: Floats) -> None:
        self.model, self.order = model, np.argsort(scores)
        self.scored = Scored(scores, cases.labels.codes == 1, cases.clusters, ALPHA)[self.order]
        self.probabilities = scores.min() >= 0 and scores.max() <= 1

    def measures(self) -> dict[str, Measure]:
        return {name: Measure(getattr(self.scored, name)()) for name in SCORE_METRICS}

    def describe(self, grouping: Grouping, entries: list[Group]) -> list[Curve]:
        """Add each group's metrics to its entry, and return the column's curves."""
        codes, reliability = grouping.groups.codes[self.order], {}
        for code, (name, entry) in enumerate(zip(grouping.groups.names, entries, strict=False)):
            scored = self.scored[codes == code]
            for metric in SCORE_METRICS if self.probabilities else SCORE_METRICS[:2]:
                if (estimate := getattr(scored, metric)()).value is not None:
                    setattr(entry, metric, estimate.value)
                    entry.intervals[metric] = estimate.low, estimate.high
            if self.probabilities:
                reliability[name] = scored.reliability().tolist()
        if grouping.selection is None:
            return []
        lines = {"threshold": self._along_threshold(codes), "calibration": reliability}
        return [
            Curve(model=self.model, kind=kind, subject=grouping.name, lines=lines[kind])
            for kind in ("threshold", "calibration")
            if lines[kind]
        ]

    def _along_threshold(self, codes: Integers) -> dict[str, list[tuple[float, float, float, float]]]:
        scored, codes = self.scored[codes >= 0], codes[codes >= 0]
        steps = np.arange(1, _THRESHOLDS + 1) / (_THRESHOLDS + 1)
        thresholds = steps if self.probabilities else np.unique(np.quantile(scored.scores, steps))
        passed = np.searchsorted(thresholds, scored.scores)
        shape = (2, int(codes.max()) + 1, len(thresholds) + 1)
        counts = np.bincount(np.ravel_multi_index((scored.positive, codes, passed), shape), minlength=np.prod(shape))
        above = counts.reshape(shape)[..., ::-1].cumsum(axis=-1)[..., ::-1]  # label × group × (all, then thresholds)
        labels = {"selection_rate": [0, 1], "true_positive_rate": [1], "false_positive_rate": [0]}
        lines: dict[str, list[tuple[float, float, float, float]]] = {}
        scale = scored.independent(np.ones(len(codes), bool)) / len(codes)
        for gap, rates in GAPS.items():
            selected = np.stack([above[labels[rate]].sum(axis=0) for rate in rates])
            if not selected[..., 0].all():
                continue
            for step, threshold in enumerate(thresholds, 1):
                tally = Tally.of_images(selected[..., step], selected[..., 0])
                point = (threshold, float(largest_gap(tally.rates)), *gap_interval(tally, ALPHA, scale))
                lines.setdefault(gap, []).append(point)
        return lines
