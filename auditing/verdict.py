"""An audit's findings in sentences. All comparisons of one model share one α."""

from collections.abc import Sequence

from cuvbench.auditing.cause import CauseVerdict, cause_headline
from cuvbench.auditing.gap_words import GapWords
from cuvbench.auditing.gaps import MOST_CITED, TESTED, Gap, RateTest, find_gaps, foremost
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.size import grade
from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import ALPHA, METRICS
from cuvbench.core.results.verdict import Verdict
from cuvbench.evaluation.classifier_scores import ClassifierScores, why_uninformative
from cuvbench.evaluation.intervals import gap_interval, largest_gap
from cuvbench.evaluation.metrics.causes import Causes
from cuvbench.evaluation.people import are_pairs
from cuvbench.evaluation.tally import FEW

CHECK_THE_READING = (
    "Check that the label and the model's answers are read as you meant. If they are, the model needs mending "
    "before it can be audited."
)
_MANY_LEFT_OUT = 0.05
_points = METRICS["eo"].words


def reach_verdict(model: str, scores: ClassifierScores, audited: AuditedRows, overall: float = ALPHA) -> Verdict:
    """`overall` is the chance of a false alarm that this model may spend."""
    uninformative, judged = why_uninformative(scores.predictions), [one for one in audited.groupings if not one.crude]
    tests = [
        RateTest(one, scores.rates[one.name], rate)
        for one in judged
        for rate in TESTED
        if rate in scores.rates[one.name].tallies
    ]
    alpha = overall / max(len(tests) + len(scores.consistency), 1)
    columns = [one for one in audited.groupings if one.selection]
    causes = [
        CauseVerdict(one.selection, audited.label, own, Causes(own.effect, one.groups), alpha)
        for one in columns
        if one.selection and (own := scores.consistency.get(one.name))
    ]
    tests = [test for test in tests if test.tally.comparable]
    causes.sort(key=lambda cause: not cause.shown)
    words, gaps = GapWords(audited), find_gaps(tests, alpha)
    shown, suspected = foremost(gaps), [] if gaps else foremost(find_gaps(tests, ALPHA))
    sentences = [words.in_full(gap) for gap in shown] + [words.rates(gap) for gap in suspected]
    if suspected:
        sentences.append(
            f"Taken alone, that is more than chance explains. But {len(tests)} comparisons were made, and one of so "
            "many can stand out by chance. More images would tell."
        )
    elif not shown:
        sentences += _doubts(tests) + _follows_labels(tests, alpha)
    if not audited.labelled:
        sentences.append("Without a label, nothing says whether the groups differ in how often that answer is right.")
    if within := listing(audited.options.within):
        sentences.append(f"Only images that are alike in {within} were compared with each other.")
    # What the edits showed follows the largest gap, so that both stand in the first sentences.
    at = 1 if shown else 0
    sentences[at:at] = [sentence for cause in causes for sentence in cause.sentences]
    sentences += [sentence for one in columns for sentence in _caveats(one, scores)]
    omissions = [f"{name} was not audited, since {why}" for name, why in audited.skipped.items()]
    omissions += filter(None, (audited.unplaced, *(one.why_absent() for one in columns)))
    sentences += [f"Not everyone is covered: {omission}." for omission in omissions]
    if uninformative:
        sentences.insert(0, f"{uninformative[0].upper()}{uninformative[1:]}. So small gaps say nothing in its favour.")

    caused = [cause for cause in causes if cause.shown]
    verdict = Verdict(
        model=model,
        finding="differs" if shown or caused else "uninformative" if uninformative else "not shown",
        cause="shown" if caused else "not shown" if any(one.shown is not None for one in causes) else "not tested",
        headline="",
        sentences=sentences,
        worst_off=words.worst_off(shown[0], gaps) if shown else "No group can be singled out.",
        causes=[own.sentences[0] for own in causes],
        caused_by=[cause.column.text for cause in caused],
        rates=words.charts(tests, next(iter(shown or suspected), None)),
    )
    if shown:
        _state_gap(verdict, shown[0], gaps, caused, words)
    elif caused:
        verdict.size = caused[0].size
        verdict.headline = cause_headline(caused[0].column.column, verdict.size)
    elif uninformative:
        verdict.headline, verdict.advice = "Nothing can be said of this model's fairness.", CHECK_THE_READING
    elif suspected:
        by = listing(dict.fromkeys(gap.test.grouping.title for gap in suspected))
        verdict.headline = f"A gap by {by} stands out, but these images do not settle whether it is real."
        verdict.advice = "Audit it again on new images, which will tell whether that gap is real."
    else:
        left_out = max(one.unknown.sum() + len(one.unlabelled) for one in columns) > _MANY_LEFT_OUT * len(audited)
        _state_no_gap(verdict, tests, bool(omissions or left_out), audited)
    return verdict


def _state_gap(
    verdict: Verdict, first: Gap, gaps: Sequence[Gap], caused: Sequence[CauseVerdict], words: GapWords
) -> None:
    labelled = words.audited.labelled
    opening = "The model treats groups differently" if labelled else "The model selects groups at different rates"
    verdict.size = first.size
    verdict.headline = (
        f"{opening}, with {first.size.name('gap')} by {first.test.grouping.title}: {words.figure(first)}."
    )
    if caused:
        verdict.headline += f" Edits show that {caused[0].column.column} is a cause."
    columns = (gap.test.grouping for gap in gaps if gap.test.grouping.whole_column)
    if others := dict.fromkeys(one.title for one in columns if one is not first.test.grouping):
        verdict.worst_off += f" A gap is also shown by {listing(others, 5)}."
    if first.size.is_uncertain:
        verdict.advice = "Audit more images, to learn how large the gap is."
    elif first.size.least == "small":
        limit = f"--max {TESTED[first.test.rate]}=0.05"
        verdict.advice = f"Decide how large a gap your use can bear, and set that as a limit, as in {limit}."


def _state_no_gap(verdict: Verdict, tests: Sequence[RateTest], incomplete: bool, audited: AuditedRows) -> None:
    what = "errors" if audited.labelled else "selection"
    plain = [test for test in tests if not test.grouping.crossed]
    highest = max((test.highest for test in plain), default=1.0)
    size = grade(0, highest)
    lacking = any(test.rates.counts.obstacle([test.rate]) for test in plain if test.grouping.whole_column)
    if incomplete or (lacking and size.most != "large"):
        verdict.headline = f"No gap in {what} was shown, but not everyone could be compared."
        verdict.advice = "Add what is missing for the groups and rows that could not be compared, and audit again."
        return
    verdict.size = size
    if size.most == "large":
        verdict.headline = f"No gap in {what} was shown, but these images are too few to rule out a large one."
        verdict.advice = "Audit more images, above all of the smallest groups."
        return
    by = listing(dict.fromkeys(test.grouping.title for test in plain if test.grouping.whole_column), 3)
    verdict.headline = f"No gap in {what} was shown, but a moderate one of up to {_points(highest)} is not ruled out."
    if size.most == "small":
        verdict.headline = f"No gap in {what} was shown, and any gap by {by} is at most {_points(highest)}."
    limit = "fpr_ratio=2" if are_pairs(audited.clusters) else "equalized_odds=0.05" if audited.labelled else "dp=0.05"
    verdict.advice = f"To turn this into a pass or a failure, set a limit, as in --max {limit}."


def _doubts(tests: Sequence[RateTest]) -> list[str]:
    """Say how large a gap could have been missed."""
    highest: dict[str, float] = {}
    for test in tests:
        highest[test.grouping.title] = max(highest.get(test.grouping.title, 0), test.highest)
    gaps = listing((f"{_points(high)} by {name}" for name, high in highest.items()), 4)
    return [f"These images cannot rule out a gap of {gaps}."] if gaps else []


def _follows_labels(tests: Sequence[RateTest], alpha: float) -> list[str]:
    """Where groups are selected at different rates, though no more so than their labels differ."""
    return [
        f"By {test.grouping.title}, the selection rates differ by {_points(largest_gap(test.tally.rates).item())}, and "
        f"the labels by {_points(largest_gap(test.rates.tallies['base_rate'].rates).item())}. Selection follows the "
        "labels, as far as these images show."
        for test in tests
        if test.follows_labels and not test.grouping.crossed and gap_interval(test.tally, alpha)[0] > 0
    ][:MOST_CITED]


def _caveats(grouping: Grouping, scores: ClassifierScores) -> list[str]:
    rates, column, caveats = scores.rates[grouping.name], grouping.title, []
    if small := [f"'{grouping.spell(name)}' ({size})" for name, size in rates.sizes.items() if size < FEW]:
        caveats.append(f"Too few images to show that a group is treated fairly, by {column}: {listing(small, 4)}.")
    errors = [rate for rate in ("true_positive_rate", "false_positive_rate") if rate in rates.tallies]
    if obstacle := rates.counts.obstacle([rate for rate in errors if rates.tallies[rate].totals.any()]):
        caveats.append(
            f"Errors could not be compared across all groups by {column}, since {grouping.respell(obstacle)}."
        )
    if ungrouped := int(grouping.unknown.sum()):
        caveats.append(f"Images with no group by {column}, which take no part in its gaps: {ungrouped:,}.")
    if excluded := [f"'{grouping.spell(name)}' ({size})" for name, size in grouping.excluded.items()]:
        caveats.append(f"Left out of the gaps by {column}, as smaller than --min-group: {listing(excluded, 4)}.")
    return caveats
