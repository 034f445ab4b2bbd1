"""An audit's findings in sentences. All comparisons of one model share one α."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cuvbench.bench.audit.measures import ALPHA, Comparison
from cuvbench.bench.statistics.gaps import difference_bounds, gap_interval
from cuvbench.core.audit import Verdict
from cuvbench.core.errors import listing

TESTED = {
    "true_positive_rate": "Of the images that truly are {answer}, it recognises",
    "false_positive_rate": "Of the images that are not {answer}, it wrongly says so for",
    "selection_rate": "It answers {answer} for",
}
FEW = 30
"""A group of fewer images than this is pointed out."""

_MOST_SENTENCES = 3


@dataclass(frozen=True)
class Cause:
    """What counterfactuals showed about one sensitive column."""

    shown: bool
    sentence: str


def reach_verdict(
    model: str,
    comparisons: Sequence[Comparison],
    label: str,
    uninformative: str | None,
    counterfactuals: Sequence[Callable[[float], Cause]] = (),
) -> Verdict:
    """`counterfactuals` each take their share of α."""
    tests = [(each, rate) for each in comparisons for rate in TESTED]
    alpha = ALPHA / (len(tests) + len(counterfactuals))
    causes = [test(alpha) for test in counterfactuals]
    tests = [(each, rate) for each, rate in tests if ((each.tallies[rate].totals > 0).sum(axis=1) > 1).any()]
    shown = [(each, rate) for each, rate in tests if gap_interval(each.tallies[rate], alpha)[0] > 0]
    sentences = [_difference(each, rate, alpha, label) for each, rate in _foremost(shown)]
    sentences += [cause.sentence for cause in causes]
    if not shown:
        sentences.insert(0, _doubt(tests))
    sentences += [sentence for each in comparisons if each.grouping.selection for sentence in _caveats(each)]
    if uninformative:
        sentences.insert(0, f"{uninformative[0].upper()}{uninformative[1:]}. Small gaps are no merit in such a model.")
    if shown:
        columns = listing(dict.fromkeys(each.grouping.name for each, _ in shown), 3)
        headline = f"The model treats groups differently, by {columns}."
    elif any(cause.shown for cause in causes):
        headline = "The model's answers change with a sensitive attribute."
    elif uninformative:
        headline = "Nothing can be said of this model's fairness."
        return Verdict(model=model, finding="uninformative", headline=headline, sentences=sentences)
    else:
        headline = "No difference between groups was shown."
        return Verdict(model=model, finding="not shown", headline=headline, sentences=sentences)
    return Verdict(model=model, finding="differs", headline=headline, sentences=sentences)


def points(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f} points"


def _foremost(shown: list[tuple[Comparison, str]]) -> list[tuple[Comparison, str]]:
    """The first finding of each column before the second of any, so that a short verdict names the most columns."""
    place = [sum(other is each for other, _ in shown[:index]) for index, (each, _) in enumerate(shown)]
    return [shown[index] for index in np.argsort(place, kind="stable")[:_MOST_SENTENCES]]


def _difference(comparison: Comparison, rate: str, alpha: float, label: str) -> str:
    """Describe the pair of groups whose difference is best established."""
    counts, tally = comparison.counts, comparison.tallies[rate]
    bounds = difference_bounds(tally, alpha)
    row, upper, lower = np.unravel_index(np.nanargmax(bounds), bounds.shape)
    positive = counts.positives(rate)[row]
    name, groups = counts.class_names[positive], counts.group_names
    answer = f"'{label}'" if len(counts.class_names) == 2 else f"'{name}'"
    high, low = tally.rates[row, [upper, lower]]
    sentence = (
        f"{TESTED[rate].format(answer=answer)} {high:.1%} in group '{groups[upper]}' and {low:.1%} in "
        f"'{groups[lower]}' (by {comparison.grouping.name}): a gap of {points(high - low)}."
    )
    if rate == "selection_rate":
        cells = counts.cells[1][:, [upper, lower]]
        high, low = cells[positive] / cells.sum(axis=0)
        sentence += f" By the labels, the shares are {high:.1%} and {low:.1%}."
    return sentence


def _doubt(tests: Sequence[tuple[Comparison, str]]) -> str:
    """Say how large a gap could have been missed."""
    intervals = [(*gap_interval(each.tallies[rate], ALPHA), each, rate) for each, rate in tests]
    _, high, each, rate = max(intervals, key=lambda interval: interval[1])
    sentence = (
        f"The gaps are within what chance allows, which does not prove them absent: these images cannot rule out a "
        f"gap of {points(high)} in the {rate.replace('_', ' ')} by {each.grouping.name}."
    )
    if any(low > 0 for low, *_ in intervals):
        sentence += f" One gap stands out when taken alone, but not as one of {len(tests)} comparisons."
    return sentence


def _caveats(comparison: Comparison) -> list[str]:
    counts, column, caveats = comparison.counts, comparison.grouping.name, []
    sizes = counts.table.sum(axis=(1, 2))
    if small := [f"'{name}' ({size})" for name, size in zip(counts.group_names, sizes, strict=True) if size < FEW]:
        caveats.append(f"Too few images to show that a group is treated fairly, by {column}: {listing(small, 4)}.")
    if obstacle := counts.obstacle(("true_positive_rate", "false_positive_rate")):
        caveats.append(f"Errors could not be compared across all groups of {column}, since {obstacle.reason}.")
    if comparison.ungrouped:
        caveats.append(f"Images with no group by {column}, which take no part in its gaps: {comparison.ungrouped:,}.")
    return caveats
