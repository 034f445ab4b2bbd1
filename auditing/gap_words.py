"""A gap in words, and the rates behind it under plain titles."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from cuvbench.auditing.gaps import Gap, RateTest
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.metric_registry import ALPHA, METRICS
from cuvbench.core.results.shares import common_unit
from cuvbench.core.results.verdict import RatesByGroup
from cuvbench.core.tables.levels import BINARY
from cuvbench.evaluation.people import are_pairs


class _Wording(NamedTuple):
    title: str
    sentence: str
    most: str = ""
    """Names the group in which this error is most common."""
    counted: str = "errors"


_OF_IMAGES = {
    "accuracy": _Wording(
        "Images that it gets wrong",
        "{where} it is wrong for {high} of the images, against {low} in {lower}.",
        "It is wrong most often in the group {group}.",
    ),
    "true_positive_rate": _Wording(
        "Images labelled {answer} that it misses",
        "{where} it misses {high} of the images labelled {answer}, against {low} in {lower}.",
        "It misses {answer} most often in the group {group}.",
    ),
    "false_positive_rate": _Wording(
        "Images {others} that it calls {answer}",
        "{where} it wrongly says {answer} for {high} of the images {others}, against {low} in {lower}.",
        "It wrongly says {answer} most often in the group {group}.",
    ),
    "selection_rate": _Wording(
        "Images for which it answers {answer}",
        "{where} it answers {answer} for {high} of the images, against {low} in {lower}.",
        counted="selections",
    ),
    "decline_rate": _Wording(
        "Images for which it gives no answer",
        "{where} it gives no answer for {high} of the images, against {low} in {lower}.",
        "It gives no answer most often in the group {group}.",
        "declined images",
    ),
}
_OF_PAIRS = _OF_IMAGES | {
    "true_positive_rate": _Wording(
        "Pairs of one person that it fails to match",
        "{where} it fails to match {high} of the pairs that show one person, against {low} in {lower}.",
        "It fails to match a person most often in the group {group}.",
    ),
    "false_positive_rate": _Wording(
        "Pairs of two people that it wrongly matches",
        "{where} it wrongly matches {high} of the pairs that show two people, against {low} in {lower}.",
        "It wrongly matches two people most often in the group {group}.",
    ),
}
_ERRORS = ("true_positive_rate", "false_positive_rate")
_share, _POINTS, _TIMES = METRICS["accuracy"].figure, METRICS["eo"], METRICS["fpr_ratio"]


@dataclass(frozen=True)
class GapWords:
    audited: AuditedRows

    def figure(self, gap: Gap) -> str:
        """How large it is, in the unit that it is graded in."""
        if gap.ratio:
            value, least, _ = gap.ratio
            times = f"at least {_TIMES.words(least)}" if value == inf else _TIMES.words(value)
            return f"{times} as many {self._wording(gap.test).counted}"
        value, low, high = gap.points
        beyond = " more than the labels differ" if gap.test.follows_labels else ""
        return f"{_POINTS.words(value)}{beyond} ({_POINTS.figure(low)} to {_POINTS.figure(high)})"

    def rates(self, gap: Gap, *, named: bool = False) -> str:
        """`named` says that the sentence before has named the higher group."""
        names, share = self._names(gap.test), common_unit(gap.rates)
        return self._wording(gap.test).sentence.format(
            where="There" if named else f"In the group '{names[gap.upper]}'",
            lower=f"'{names[gap.lower]}'",
            high=share(gap.rates[0]),
            low=share(gap.rates[1]),
            **self._answer(gap.test, gap.row),
        )

    def in_full(self, gap: Gap) -> str:
        sentences = [self.rates(gap)]
        if gap.test.follows_labels:
            sentences.append("By the labels, the shares are {} and {}.".format(*map(_share, gap.label_rates)))
        elif gap.test.rate == "selection_rate":
            sentences.append(f"The lower rate is {gap.rates[1] / gap.rates[0]:.3f} of the higher.")
        sentences.append(f"That is {gap.size.name('gap')} by {gap.test.grouping.title}: {self.figure(gap)}.")
        return " ".join(sentences)

    def worst_off(self, first: Gap, gaps: Sequence[Gap]) -> str:
        """Who is harmed by being selected is said only if the user has said that."""
        own = [gap for gap in gaps if gap.test.rates is first.test.rates and gap.test.rate in _ERRORS]
        if self.audited.options.harmful:
            gap = next((gap for gap in own if gap.test.rate == "false_positive_rate"), first)
            harmed = gap.lower if gap.test.rate == "true_positive_rate" else gap.upper  # a miss spares its image
            rates = self.rates(gap, named=harmed == gap.upper)
            return f"The group '{self._names(gap.test)[harmed]}' is worst off. {rates}"
        upper, lower = (self._names(first.test)[group] for group in (first.upper, first.lower))
        if first.test.rate == "selection_rate":
            return f"The group '{upper}' is selected most, and '{lower}' least. {self.rates(first)}"
        for other in own:
            if other.upper != first.upper and (other.size.rank or 2 * other.points[0] >= first.points[0]):
                return self._opposed(first, other)
        return f"The group '{upper}' is worst off. {self.rates(first, named=True)}"

    def charts(self, tests: Sequence[RateTest], first: Gap | None) -> list[RatesByGroup]:
        """The rate of the `first` gap, and then each column's errors, or without labels its selection."""
        found = [self._chart(first.test, first.row, [first.upper, first.lower])] if first else []
        for test in tests:
            rates = {one.rate for one in tests if one.rates is test.rates}
            two_errors = len(test.rates.counts.class_names) == 2 and rates & set(_ERRORS)
            wanted = _ERRORS if two_errors else ("accuracy",) if self.audited.labelled else ("selection_rate",)
            shown = test.grouping.whole_column or (first and first.test.rates is test.rates)
            if shown and test.rate in wanted and not (first and first.test is test):
                spread = np.nanmax(test.tally.rates, axis=1) - np.nanmin(test.tally.rates, axis=1)
                found.append(self._chart(test, int(spread.argmax()), []))
        return found

    def _opposed(self, *gaps: Gap) -> str:
        """Neither group is worst off where each bears another error."""
        sentences = ["Different groups bear different errors."]
        for gap in gaps:
            group, answer = self._names(gap.test)[gap.upper], self._answer(gap.test, gap.row)
            sentences.append(self._wording(gap.test).most.format(group=f"'{group}'", **answer))
        return " ".join(sentences)

    def _chart(self, test: RateTest, row: int, cited: list[int]) -> RatesByGroup:
        tally, names = test.tally, self._names(test)
        figures = np.stack([tally.rates, *tally.limits(ALPHA)], axis=-1)[row]
        order = [group for group in np.argsort(-figures[:, 0], kind="stable") if not np.isnan(figures[group, 0])]
        return RatesByGroup(
            sensitive=test.grouping.name,
            title=self._wording(test).title.format(**self._answer(test, row)),
            rates={names[group]: tuple(figures[group].tolist()) for group in order},
            cited=[names[group] for group in cited],
        )

    def _wording(self, test: RateTest) -> _Wording:
        return (_OF_PAIRS if are_pairs(self.audited.clusters) else _OF_IMAGES)[test.rate]

    def _names(self, test: RateTest) -> list[str]:
        return [test.grouping.spell(name) for name in test.rates.counts.group_names]

    def _answer(self, test: RateTest, row: int) -> dict[str, str]:
        """The class that counts as positive, and the words for the images that do not have it."""
        audited, counts = self.audited, test.rates.counts
        name, many = counts.class_names[counts.positives(test.rate)[row]], len(counts.class_names) > 2
        if not audited.labelled:
            named = many or (audited.options.prompt and counts.class_names not in BINARY)
            return {"answer": f"'{name}'" if named else "yes"}
        others = "of other labels" if many else f"labelled '{audited.label.spell(counts.class_names[0])}'"
        return {"answer": f"'{audited.label.spell(name)}'", "others": others}
