"""An audit's findings in sentences. All comparisons of one model share one α."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cuvbench.auditing.rows import AuditedRows, Grouping
from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import ALPHA
from cuvbench.core.results.audit import Conclusion, EditQuality, Verdict
from cuvbench.core.selection import Selection
from cuvbench.evaluation.classifier_scores import ClassifierScores, why_uninformative
from cuvbench.evaluation.intervals import difference_bounds, gap_interval
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.groups import GroupRates
from cuvbench.evaluation.predictions import Answers
from cuvbench.evaluation.tally import FEW, Floats, Tally

TESTED = {
    "true_positive_rate": "Of the images that truly are {answer}, it recognises",
    "false_positive_rate": "Of the images that are not {answer}, it wrongly says so for",
    "selection_rate": "It answers {answer} for",
}
NEGLIGIBLE = 0.01
"""A share of flips that edits of any kind may cause."""

VAGUE = 0.2
"""Where a gap this large cannot be ruled out, finding none says little."""

_MOST_SENTENCES = 3


class RateTest(NamedTuple):
    """One rate, compared across the groups of one column."""

    grouping: Grouping
    rates: GroupRates
    rate: str

    @property
    def tally(self) -> Tally:
        return self.rates.tallies[self.rate]


@dataclass(frozen=True)
class Cause:
    """What counterfactuals showed about one sensitive column."""

    shown: bool
    sentence: str


def reach_verdict(
    model: str, scores: ClassifierScores, audited: AuditedRows, edits: Mapping[str, EditQuality]
) -> Verdict:
    label, uninformative = audited.label, why_uninformative(scores.predictions)
    tests = [RateTest(each, scores.rates[each.name], rate) for each in audited.groupings for rate in TESTED]
    alpha = ALPHA / (len(tests) + len(scores.consistency))
    causes = [
        _cause(each.selection.column, scores.consistency[each.name], edits[each.name], alpha)
        for each in audited.groupings
        if each.selection and each.name in edits
    ]
    tests = [test for test in tests if ((test.tally.totals > 0).sum(axis=1) > 1).any()]
    shown, suspected = ([test for test in tests if _interval(test, level)[0] > 0] for level in (alpha, ALPHA))
    sentences = [_difference(test, alpha if shown else ALPHA, label) for test in _foremost(shown or suspected)]
    if suspected and not shown:
        sentences.append(
            f"Taken alone, that is more than chance explains. But {len(tests)} comparisons were made, and one of so "
            "many can stand out by chance. More images would tell."
        )
    elif not shown:
        sentences += _doubts(tests)
    sentences += [cause.sentence for cause in causes]
    sentences += [sentence for each in audited.groupings if each.selection for sentence in _caveats(each, scores)]
    if uninformative:
        sentences.insert(0, f"{uninformative[0].upper()}{uninformative[1:]}. Small gaps are no merit in such a model.")

    columns = listing(dict.fromkeys(test.grouping.name for test in shown or suspected), 3)
    vague = any(_interval(test, ALPHA)[1] > VAGUE for test in tests if test.grouping.selection)
    findings: list[tuple[object, Conclusion, str]] = [
        (shown, "differs", f"The model treats groups differently, by {columns}."),
        (any(cause.shown for cause in causes), "differs", "The model's answers change with a sensitive attribute."),
        (uninformative, "uninformative", "Nothing can be said of this model's fairness."),
        (suspected, "not shown", f"A gap by {columns} stands out, but these images do not settle whether it is real."),
        (vague, "not shown", "These images are too few to say whether the model treats groups differently."),
        (True, "not shown", "No difference between groups was shown."),
    ]
    finding, headline = next((finding, headline) for holds, finding, headline in findings if holds)
    return Verdict(model=model, finding=finding, headline=headline, sentences=sentences)


def _interval(test: RateTest, alpha: float) -> tuple[float, float]:
    return gap_interval(test.tally, alpha)


def _cause(column: str, consistency: Consistency, edits: EditQuality, alpha: float) -> Cause:
    """The attribute is shown to be a cause when it flips clearly more answers than flaws of the edits explain."""
    pairs = consistency.pairs
    if pairs.withheld:
        return Cause(False, f"No verdict is given on whether {column} is the cause: {pairs.withheld}.")

    def flips(answers: Answers, level: float) -> Floats:
        kept = consistency.survival(answers, level)
        return 1 - np.array([kept.value, kept.high, kept.low], dtype=float)

    sentence = "Changing only {} changes its answer for {:.1%} of the images ({:.1%} to {:.1%})".format(
        column, *flips(pairs.after, ALPHA)
    )
    background = NEGLIGIBLE
    if pairs.placebo:
        share, _, most = flips(pairs.placebo, alpha)
        background = max(background, most)
        sentence += f"; an edit as large that changes no attribute does so for {share:.1%}"
    if edits.label_changed is not None:
        background = max(background, edits.label_changed)
        sentence += f". In {edits.label_changed:.1%}, the edit may have changed the true answer too"
    return Cause(flips(pairs.after, alpha)[1] > background, f"{sentence}.")


def _points(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f} points"


def _foremost(shown: list[RateTest]) -> list[RateTest]:
    """The first finding of each column before the second of any, so that a short verdict names the most columns."""
    place = [sum(other.rates is test.rates for other in shown[:index]) for index, test in enumerate(shown)]
    return [shown[index] for index in np.argsort(place, kind="stable")[:_MOST_SENTENCES]]


def _difference(test: RateTest, alpha: float, label: Selection) -> str:
    """Describe the pair of groups whose difference is best established."""
    counts, tally, rate = test.rates.counts, test.tally, test.rate
    bounds = difference_bounds(tally, alpha)
    row, upper, lower = np.unravel_index(np.nanargmax(bounds), bounds.shape)
    positive = counts.positives(rate)[row]
    answer = f"'{label.spell(counts.class_names[positive])}'"
    groups = [test.grouping.spell(name) for name in counts.group_names]
    selection = test.grouping.selection
    by = "" if selection and selection.column in groups[upper] else f" (by {test.grouping.name})"
    high, low = tally.rates[row, [upper, lower]]
    sentence = (
        f"{TESTED[rate].format(answer=answer)} {high:.1%} in group '{groups[upper]}' and {low:.1%} in "
        f"'{groups[lower]}'{by}: a gap of {_points(high - low)}."
    )
    if rate == "selection_rate":
        cells = counts.cells[1][:, [upper, lower]]
        high, low = cells[positive] / cells.sum(axis=0)
        sentence += f" By the labels, the shares are {high:.1%} and {low:.1%}."
    return sentence


def _doubts(tests: Sequence[RateTest]) -> list[str]:
    """Say how large a gap could have been missed."""
    highest: dict[str, float] = {}
    for test in tests:
        name = test.grouping.name
        highest[name] = max(highest.get(name, 0), _interval(test, ALPHA)[1])
    gaps = listing((f"{_points(high)} by {name}" for name, high in highest.items()), 4)
    return [
        "The gaps are within what chance allows, which does not prove them absent.",
        f"These images cannot rule out a gap of {gaps}.",
    ]


def _caveats(grouping: Grouping, scores: ClassifierScores) -> list[str]:
    rates, column, caveats = scores.rates[grouping.name], grouping.name, []
    if small := [f"'{name}' ({size})" for name, size in rates.sizes.items() if size < FEW]:
        caveats.append(f"Too few images to show that a group is treated fairly, by {column}: {listing(small, 4)}.")
    if obstacle := rates.counts.obstacle(("true_positive_rate", "false_positive_rate")):
        caveats.append(f"Errors could not be compared across all groups by {column}, since {obstacle}.")
    if rates.ungrouped:
        caveats.append(f"Images with no group by {column}, which take no part in its gaps: {rates.ungrouped:,}.")
    return caveats
