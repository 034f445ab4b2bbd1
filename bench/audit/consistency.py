"""Whether a model's answer survives a change of the sensitive attribute alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from cuvbench.bench.audit.cases import Cases, Grouping
from cuvbench.bench.audit.evidence import Twins
from cuvbench.bench.audit.measures import ALPHA, Measure, measure_share, undefined
from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.audit.verdict import Cause
from cuvbench.bench.statistics.gaps import Estimate
from cuvbench.bench.statistics.tally import Floats, Integers, Mask
from cuvbench.core.audit import COUNTERFACTUAL, Direction

NEGLIGIBLE = 0.01
"""A share of flips that edits of any kind may cause."""


@dataclass(frozen=True)
class Consistency:
    cases: Cases
    subject: Subject
    grouping: Grouping
    twins: Twins

    @property
    def withheld(self) -> str | None:
        return self.twins.edits.withheld or self.twins.withheld.get(self.subject.name)

    def measures(self) -> dict[str, Measure]:
        if self.withheld:
            return dict.fromkeys(COUNTERFACTUAL, undefined(f"no counterfactual verdict is given: {self.withheld}"))
        size = estimate_mean(np.abs(self._changes), self._clusters, lowest=0)
        measures = {"cf_consistency": measure_share(self._kept, self._clusters), "cf_score_change": Measure(size)}
        if self._placebo_kept is not None:
            measures["placebo_consistency"] = measure_share(self._placebo_kept, self._clusters)
        return measures

    def directions(self) -> list[Direction]:
        """Each group's consistency, and where it was turned into several others, each direction's."""
        if self.withheld or self.grouping.selection is None:
            return []
        origins, directions = self.grouping.groups.codes[self.twins.sources], []
        for origin in np.unique(origins):
            own = origins == origin
            targets = np.unique(self.twins.targets[own])
            parts: dict[str | None, Mask] = {None: own} if len(targets) > 1 else {}
            parts |= {self.grouping.selection.names[target]: own & (self.twins.targets == target) for target in targets}
            directions += [self._direction(self.grouping.groups.names[origin], *part) for part in parts.items()]
        return directions

    def cause(self, alpha: float) -> Cause:
        """The attribute is shown to be a cause when it flips clearly more answers than flaws of the edits explain."""
        column = self.grouping.selection.column if self.grouping.selection else self.grouping.name
        if self.withheld:
            return Cause(False, f"No verdict is given on whether {column} is the cause: {self.withheld}.")
        flips, background = measure_share(~self._kept, self._clusters).estimate, NEGLIGIBLE
        sentence = (
            f"Changing only {column} changes its answer in {flips.value:.1%} of cases "
            f"({flips.low:.1%} to {flips.high:.1%})"
        )
        if self._placebo_kept is not None:
            placebo = measure_share(~self._placebo_kept, self._clusters, alpha).estimate
            background = max(background, placebo.high or 0)
            sentence += f"; an edit as large that changes no attribute does so in {placebo.value:.1%}"
        if (changed := self.twins.edits.label_changed) is not None:
            background = max(background, changed)
            sentence += f". In {changed:.1%}, the edit may have changed the true answer too"
        return Cause((measure_share(~self._kept, self._clusters, alpha).estimate.low or 0) > background, f"{sentence}.")

    def _direction(self, source: str, target: str | None, pairs: Mask) -> Direction:
        kept = measure_share(self._kept[pairs], self._clusters[pairs]).estimate
        change = estimate_mean(self._changes[pairs], self._clusters[pairs], lowest=-1)
        return Direction(
            model=self.subject.name,
            sensitive=self.grouping.name,
            source=source,
            target=target,
            count=pairs.sum(),
            consistency=kept.value,
            low=kept.low,
            high=kept.high,
            score_change=change.value,
            score_change_low=change.low,
            score_change_high=change.high,
        )

    @cached_property
    def _clusters(self) -> Integers:
        """Counterfactuals of one image are no more independent than images of one person."""
        return self.twins.sources if self.cases.clusters is None else self.cases.clusters[self.twins.sources]

    @cached_property
    def _kept(self) -> Mask:
        return self.twins.after[self.subject.name].classes == self.twins.before[self.subject.name].classes

    @cached_property
    def _placebo_kept(self) -> Mask | None:
        placebo = self.twins.placebos.get(self.subject.name)
        return None if placebo is None else placebo.classes == self.twins.before[self.subject.name].classes

    @cached_property
    def _changes(self) -> Floats:
        return self.twins.after[self.subject.name].scores - self.twins.before[self.subject.name].scores


def estimate_mean(values: Floats, clusters: Integers, lowest: float) -> Estimate:
    """The mean of values between `lowest` and 1, with a cluster-robust t-interval."""
    mean, count = float(values.mean()), len(np.unique(clusters))
    if count < 2:
        return Estimate(mean, lowest, 1.0)
    error = np.linalg.norm(np.bincount(clusters, values - mean)) / len(values) * (count / (count - 1)) ** 0.5
    margin = float(stdtrit(count - 1, 1 - ALPHA / 2) * error)
    return Estimate(mean, max(mean - margin, lowest), min(mean + margin, 1.0))
