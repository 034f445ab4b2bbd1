"""The methods of one kind on one data set: their means, their order, and which differences are real."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import get_args

from cuvbench.bench.ranking.sampling import allow_for_sampling
from cuvbench.bench.ranking.seeds import compare, summarize
from cuvbench.bench.ranking.sweeps import settings_of
from cuvbench.core.causal import CausalModel
from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import CONSISTENCY, EFFECT, GAPS, MEAN_EFFECT, position
from cuvbench.core.results.leaderboard import ACCURACY_SLACK, Entry, Standing, Standings, Summary, Tests
from cuvbench.core.results.measure import ACCURACY, GROUP_SCORE, SCORE, WEIGHTED, WORST_GROUP, Measure
from cuvbench.core.results.run import JUDGE, Benchmark, GroupLabels, Outcome
from cuvbench.evaluation.metrics.fairnet import fairnet_table


def rank(
    benchmark: Benchmark,
    kind: str,
    references: Mapping[str, str],
    candidate: str | None = None,
    asked: Sequence[tuple[str, str]] = (),
) -> Standings:
    """Order the methods of one kind by validation data alone, then test them on the test set.

    `references` go by kind. A `candidate` was named beforehand, and takes the first place. The pairs that were
    `asked` for are tested too.
    """
    if usual := [name for name, role in benchmark.roles.items() if role == "reference"]:
        references = {"generator": usual[0], **references}
    standings = gather(benchmark, kind, references.get(kind))
    ranked = [entry for entry in standings.entries if entry.standing == "ranked"]
    named = [entry for entry in ranked if entry.method == candidate]
    preferred = named + [entry for entry in order_by_validation(ranked, benchmark.judge_error) if entry not in named]
    # True counterfactuals show what a method could reach. Nobody has them for real images.
    practical = [entry for entry in preferred if entry.role != "truth"]
    contenders = [entry for entry in ranked if entry.role != "truth"]
    finalists, reference = _finalists(practical, named), standings.reference

    pairs = [(entry.method, reference) for entry in ranked if reference and entry.method != reference]
    if finalists and reference not in finalists:  # in the same family, so it adds no false alarms
        pairs.append(finalists)
    if kind == "forecaster":
        siblings = [(one.method, one.base) for one in ranked if one.base and one.base != reference]
    else:
        source = references.get("generator")
        siblings = [(one.method, f"{one.base}+{source}") for one in contenders if one.generator not in (None, source)]
    tiers = _tiers(ranked, named, benchmark.judge_error)
    leaders = {
        tier: leader
        for tier, methods in tiers.items()
        if len(methods) > 1 and (leader := next((name for name in methods if standings[name].role != "truth"), None))
    }
    peers = [(method, leader) for tier, leader in leaders.items() for method in tiers[tier] if method != leader]
    comparisons, related = _tests(standings, pairs, benchmark), _tests(standings, siblings, benchmark)
    related |= _tests(standings, _untested(asked, comparisons | related), benchmark)
    if practical and not tiers:
        peers = _untested([(one.method, practical[0].method) for one in practical[1:]], comparisons | related)
    return replace(
        standings,
        tiers=tiers,
        leaders=leaders,
        peers=_tests(standings, peers, benchmark),
        settings={entry.method: settings for entry in ranked if len(settings := settings_of(entry)) > 1},
        hardest=_hardest_cell(ranked),
        entries=preferred + [entry for entry in standings.entries if entry not in preferred],
        comparisons=comparisons,
        siblings=related,
        chosen=practical[0].method if practical else None,
        finalists=finalists,
        named=bool(named),
        headline=_headline(standings, ranked, benchmark) if kind == "classifier" else [],
        fronts={
            measure: pareto_front(contenders, measure, _resolution(benchmark, measure))
            for measure in map(Measure, (*GAPS, CONSISTENCY))
            if measure in standings.measures and ACCURACY in standings.measures
        },
        fairnet=fairnet_table({one.method: {key: s.mean for key, s in one.summaries.items()} for one in ranked}),
    )


def gather(benchmark: Benchmark, kind: str, reference: str | None = None) -> Standings:
    """Summarise each method. Where `reference` is absent or not ranked, the first ranked method stands in."""
    by_method = defaultdict(list)
    for outcome in sorted(benchmark.outcomes, key=lambda outcome: outcome.seed):
        if outcome.kind == kind:
            by_method[outcome.method].append(outcome)
    entries = sorted(
        (_entry(outcomes, benchmark) for outcomes in by_method.values()),
        key=lambda entry: (entry.standing != "ranked", entry.standing == "bound", not entry.outcomes),
    )
    outcomes = [outcome for entry in entries for outcome in entry.outcomes]
    measures = dict.fromkeys(measure for outcome in outcomes for measure in (*outcome.metrics, *outcome.undefined))
    ranked = [entry.method for entry in entries if entry.standing == "ranked"]
    return Standings(
        entries,
        sorted(measures, key=lambda measure: position(measure.metric)),
        reference=reference if reference in ranked else next(iter(ranked), None),
        replaced=reference if ranked and reference not in ranked else None,
    )


def order_by_validation(entries: list[Entry], judge_error: float) -> list[Entry]:
    """Fewest flips first among the methods near the top score, then the others by score.

    Flips that the judge cannot tell apart are a tie, which the score breaks. Entries with no score are left out.
    """
    # The score weighs groups equally. Plain accuracy on biased validation data rewards the shortcut.
    scores = _means(entries, SCORE) | _means(entries, GROUP_SCORE) or _means(entries, Measure("accuracy", "validation"))
    consistency = defaultdict(float, _means(entries, Measure(CONSISTENCY, "validation")))
    waiting = sorted((entry for entry in entries if entry.method in scores), key=lambda entry: -scores[entry.method])
    floor = max(scores.values(), default=0) - ACCURACY_SLACK
    order = []
    while near_top := [entry for entry in waiting if scores[entry.method] >= floor]:
        enough = max(consistency[entry.method] for entry in near_top) - judge_error
        order.append(next(entry for entry in near_top if consistency[entry.method] >= enough))
        waiting.remove(order[-1])
    return order + waiting


def _tiers(ranked: list[Entry], named: list[Entry], judge_error: float) -> dict[GroupLabels, list[str]]:
    """Methods that see no group are ordered by their own score alone, since flips and other scores need the groups."""
    tiers = {}
    for tier in get_args(GroupLabels):
        if own := [entry for entry in ranked if entry.group_labels == tier]:
            scores = _means(own, SCORE)
            if tier == "none":
                order = sorted(own, key=lambda entry: -scores.get(entry.method, 0))
            else:
                order = order_by_validation(own, judge_error)
            first = [entry for entry in named if entry.group_labels == tier]
            tiers[tier] = list(dict.fromkeys(entry.method for entry in (*first, *order, *own)))
    return tiers


def _hardest_cell(ranked: list[Entry]) -> Measure | None:
    worst = Counter[Measure]()
    for entry in ranked:
        if cells := {measure: summary.mean for measure, summary in entry.summaries.items() if measure.of_class}:
            worst[min(cells, key=cells.__getitem__)] += 1
    return max(worst, key=worst.__getitem__, default=None)


def pareto_front(entries: list[Entry], measure: Measure, resolution: float) -> list[str]:
    """The methods that no other beats in accuracy or `measure` without losing in the other, most accurate first."""
    sign = 1 if measure.definition.best == "high" else -1
    accuracy, fairness = _means(entries, ACCURACY), _means(entries, measure)
    methods = sorted((method for method in accuracy if method in fairness), key=lambda method: -accuracy[method])

    def dominates(one: str, other: str) -> bool:
        lead = sign * (fairness[one] - fairness[other])
        gains = (accuracy[one] - accuracy[other], lead if abs(lead) >= resolution else 0)
        return min(gains) >= 0 and max(gains) > 0

    return [method for method in methods if not any(dominates(other, method) for other in methods)]


def _finalists(preferred: list[Entry], named: list[Entry]) -> tuple[str, str] | None:
    with_generator = [entry.method for entry in preferred if entry.generator]
    without = [entry.method for entry in preferred if not entry.generator]
    if not with_generator or not without or (named and not named[0].generator):
        return None
    if named:  # validation data is no guide, so the rival gets the benefit of the test set
        worst = _means(preferred, WORST_GROUP)
        without.sort(key=lambda method: -worst.get(method, 0))
    return with_generator[0], without[0]


def _headline(standings: Standings, ranked: list[Entry], benchmark: Benchmark) -> list[Measure]:
    on_edits = [CONSISTENCY] if benchmark.judged_by_truth else [CONSISTENCY, EFFECT]
    leading = [measure for measure in map(Measure, on_edits) if _means(ranked, measure)]
    leading = leading or [WORST_GROUP, *([WEIGHTED] if _means(ranked, WEIGHTED) else [])]
    return [measure for measure in (*leading, Measure("eo"), ACCURACY) if measure in standings.measures]


def _untested(pairs: Sequence[tuple[str, str]], tests: Tests) -> list[tuple[str, str]]:
    """A second test of a pair, among other pairs, could contradict the first."""
    unordered = {frozenset(pair): pair for pair in reversed(pairs) if pair not in tests and pair[::-1] not in tests}
    return list(reversed(unordered.values()))


def _tests(standings: Standings, pairs: list[tuple[str, str]], benchmark: Benchmark) -> Tests:
    """Of the pairs whose methods are both ranked. On each measure, they share one chance of a false alarm."""
    ranked = {entry.method: entry for entry in standings.entries if entry.standing == "ranked"}
    tests: Tests = {pair: {} for pair in pairs if ranked.keys() >= set(pair)}
    for measure in standings.compared:
        measured = [pair for pair in tests if all(measure in ranked[method].summaries for method in pair)]
        summaries = [
            (ranked[first].summaries[measure], ranked[second].summaries[measure]) for first, second in measured
        ]
        # A continuous attribute's edit can overshoot, so more of it is no win: its effectiveness decides.
        can_overshoot = measure.metric == "success" and replace(measure, metric="effectiveness") in standings.measures
        best = None if can_overshoot else measure.definition.best
        for pair, comparison in zip(measured, compare(summaries, best, _resolution(benchmark, measure)), strict=True):
            tests[pair][measure] = allow_for_sampling(comparison, ranked[pair[0]], ranked[pair[1]], measure, benchmark)
    return tests


def _resolution(benchmark: Benchmark, measure: Measure) -> float:
    return benchmark.judge_error if measure.metric in (CONSISTENCY, EFFECT, MEAN_EFFECT) else 0.0


def _means(entries: list[Entry], measure: Measure) -> dict[str, float]:
    return {entry.method: entry.summaries[measure].mean for entry in entries if measure in entry.summaries}


def _entry(outcomes: list[Outcome], benchmark: Benchmark) -> Entry:
    first, truth = outcomes[0], benchmark.true_graph
    role = benchmark.roles.get(first.method if first.kind == "generator" else first.generator or "")
    is_bound = first.kind == "generator" and (role in ("truth", "no edit") or first.method == JUDGE)
    # A generator can fail by its scores. Leaving those seeds out would flatter it.
    scored = [outcome for outcome in outcomes if outcome.status == "done" or outcome.metrics]
    fits = [one for one in benchmark.outcomes if (one.kind, one.method) == ("generator", first.generator)]
    graphs = {outcome.seed: outcome.graph for outcome in scored if outcome.graph}
    has_edges = any(model.edges for model in graphs.values())
    return Entry(
        method=first.method,
        base=first.base,
        generator=first.generator,
        standing=_standing(outcomes, is_bound),
        role=role,
        outcomes=scored,
        summaries=_over_seeds({outcome.seed: outcome.metrics for outcome in scored}),
        seconds=_mean_seconds(scored),
        generator_seconds=None if role == "truth" else _mean_seconds(fits),
        remarks=_remarks(outcomes),
        weights=_over_seeds({seed: _weights(model, truth) for seed, model in graphs.items()}),
        true_graphs=sum(model.graph == truth.graph for model in graphs.values()) if truth and has_edges else None,
    )


def _weights(model: CausalModel, truth: CausalModel | None) -> dict[tuple[str, str], float]:
    """A learned latent takes the name of the true one that has the same effects."""
    known = {frozenset(truth.effects(latent)): latent for latent in truth.latents} if truth else {}
    names = {latent: known.get(frozenset(model.effects(latent)), latent) for latent in model.latents}
    return {(names.get(edge.cause, edge.cause), edge.effect): edge.weight for edge in model.edges}


def _mean_seconds(outcomes: list[Outcome]) -> float | None:
    seconds = [outcome.seconds for outcome in outcomes if outcome.seconds is not None]
    return fmean(seconds) if seconds else None


def _over_seeds[Key](by_seed: dict[int, dict[Key, float]]) -> dict[Key, Summary]:
    keys = dict.fromkeys(key for values in by_seed.values() for key in values)
    return {key: summarize({seed: values[key] for seed, values in by_seed.items() if key in values}) for key in keys}


def _standing(outcomes: list[Outcome], is_bound: bool) -> Standing:
    statuses = {outcome.status for outcome in outcomes}
    if "done" not in statuses:
        return "failed" if "failed" in statuses else "not applicable"
    if is_bound:
        return "bound"
    return "flagged" if any(outcome.flags for outcome in outcomes) else "ranked"


def _remarks(outcomes: list[Outcome]) -> list[str]:
    """Each thing that went wrong, once, with its seeds unless it holds for all."""
    seeds = defaultdict(list)
    for outcome in outcomes:
        for event in _events(outcome):
            seeds[event].append(outcome.seed)
    remarks = []
    for (what, why), some in seeds.items():
        which = f" ({'seeds' if len(some) > 1 else 'seed'} {listing(some)})" if len(some) < len(outcomes) else ""
        remarks.append(f"{outcomes[0].method} {what}{which}: {why.rstrip('.')}.")
    return remarks


def _events(outcome: Outcome) -> list[tuple[str, str]]:
    if outcome.status != "done":
        reason = re.sub(rf", seed {outcome.seed}\b", "", outcome.reason or "no reason given")  # in a step's title
        return [("failed" if outcome.status == "failed" else "is not applicable", reason)]
    events = [("is not ranked", flag) for flag in outcome.flags]
    for measure, reason in outcome.undefined.items():
        events.append((f"has no {measure.shown.phrase if measure == WEIGHTED else measure.label}", reason))
    return [*events, ("was found poor", outcome.reason)] if outcome.reason else events
