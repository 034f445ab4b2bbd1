"""An audit's findings in sentences. All comparisons of one model share one α."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cuvbench.bench.audit.measures import ALPHA, Comparison
from cuvbench.bench.statistics.gaps import difference_bounds, gap_interval
from cuvbench.core.audit import Finding, Verdict
from cuvbench.core.errors import listing
from cuvbench.core.selection import Selection

TESTED = {
    "true_positive_rate": "Of the images that truly are {answer}, it recognises",
    "false_positive_rate": "Of the images that are not {answer}, it wrongly says so for",
    "selection_rate": "It answers {answer} for",
}
FEW = 30
"""A group of fewer images than this is pointed out."""

VAGUE = 0.2
"""Where a gap this large cannot be ruled out, finding none says little."""

_MOST_SENTENCES = 3

Test = tuple[Comparison, str]
"""One rate, compared across the groups of one column."""


@dataclass(frozen=True)
class Cause:
    """What counterfactuals showed about one sensitive column."""

    shown: bool
    sentence: str


def reach_verdict(
    model: str,
    comparisons: Sequence[Comparison],
    label: Selection,
    uninformative: str | None,
    counterfactuals: Sequence[Callable[[float], Cause]] = (),
) -> Verdict:
    """`counterfactuals` each take their share of α."""
    tests = [(each, rate) for each in comparisons for rate in TESTED]
    alpha = ALPHA / (len(tests) + len(counterfactuals))
    causes = [test(alpha) for test in counterfactuals]
    tests = [(each, rate) for each, rate in tests if ((each.tallies[rate].totals > 0).sum(axis=1) > 1).any()]
    shown, suspected = ([test for test in tests if _interval(test, level)[0] > 0] for level in (alpha, ALPHA))
    sentences = [_difference(*test, alpha if shown else ALPHA, label) for test in _foremost(shown or suspected)]
    if suspected and not shown:
        sentences.append(
            f"Taken alone, that is more than chance explains. But {len(tests)} comparisons were made, and one of so "
            "many can stand out by chance. More images would tell."
        )
    elif not shown:
        sentences += _doubts(tests)
    sentences += [cause.sentence for cause in causes]
    sentences += [sentence for each in comparisons if each.grouping.selection for sentence in _caveats(each)]
    if uninformative:
        sentences.insert(0, f"{uninformative[0].upper()}{uninformative[1:]}. Small gaps are no merit in such a model.")

    columns = listing(dict.fromkeys(each.grouping.name for each, _ in shown or suspected), 3)
    vague = any(_interval(test, ALPHA)[1] > VAGUE for test in tests if test[0].grouping.selection)
    findings: list[tuple[object, Finding, str]] = [
        (shown, "differs", f"The model treats groups differently, by {columns}."),
        (any(cause.shown for cause in causes), "differs", "The model's answers change with a sensitive attribute."),
        (uninformative, "uninformative", "Nothing can be said of this model's fairness."),
        (suspected, "not shown", f"A gap by {columns} stands out, but these images do not settle whether it is real."),
        (vague, "not shown", "These images are too few to say whether the model treats groups differently."),
        (True, "not shown", "No difference between groups was shown."),
    ]
    finding, headline = next((finding, headline) for holds, finding, headline in findings if holds)
    return Verdict(model=model, finding=finding, headline=headline, sentences=sentences)


def _interval(test: Test, alpha: float) -> tuple[float, float]:
    comparison, rate = test
    return gap_interval(comparison.tallies[rate], alpha)


def _points(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f} points"


def _foremost(shown: list[Test]) -> list[Test]:
    """The first finding of each column before the second of any, so that a short verdict names the most columns."""
    place = [sum(other is each for other, _ in shown[:index]) for index, (each, _) in enumerate(shown)]
    return [shown[index] for index in np.argsort(place, kind="stable")[:_MOST_SENTENCES]]


def _difference(comparison: Comparison, rate: str, alpha: float, label: Selection) -> str:
    """Describe the pair of groups whose difference is best established."""
    counts, tally = comparison.counts, comparison.tallies[rate]
    bounds = difference_bounds(tally, alpha)
    row, upper, lower = np.unravel_index(np.nanargmax(bounds), bounds.shape)
    positive = counts.positives(rate)[row]
    answer = f"'{label.spell(counts.class_names[positive])}'"
    groups = [comparison.grouping.spell(name) for name in counts.group_names]
    selection = comparison.grouping.selection
    by = "" if selection and selection.column in groups[upper] else f" (by {comparison.grouping.name})"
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


def _doubts(tests: Sequence[Test]) -> list[str]:
    """Say how large a gap could have been missed."""
    highest: dict[str, float] = {}
    for test in tests:
        name = test[0].grouping.name
        highest[name] = max(highest.get(name, 0), _interval(test, ALPHA)[1])
    gaps = listing((f"{_points(high)} by {name}" for name, high in highest.items()), 4)
    return [
        "The gaps are within what chance allows, which does not prove them absent.",
        f"These images cannot rule out a gap of {gaps}.",
    ]


def _caveats(comparison: Comparison) -> list[str]:
    counts, column, caveats = comparison.counts, comparison.grouping.name, []
    sizes = counts.table.sum(axis=(1, 2))
    if small := [f"'{name}' ({size})" for name, size in zip(counts.group_names, sizes, strict=True) if size < FEW]:
        caveats.append(f"Too few images to show that a group is treated fairly, by {column}: {listing(small, 4)}.")
    if obstacle := counts.obstacle(("true_positive_rate", "false_positive_rate")):
        caveats.append(f"Errors could not be compared across all groups by {column}, since {obstacle.reason}.")
    if comparison.ungrouped:
        caveats.append(f"Images with no group by {column}, which take no part in its gaps: {comparison.ungrouped:,}.")
    return caveats
