"""What to do about a leaderboard, in one sentence."""

from statistics import median

from cuvbench.bench.ranking.contest import Contest
from cuvbench.bench.ranking.wording import METHOD, figures, name
from cuvbench.core.results.leaderboard import in_words, join
from cuvbench.core.results.measure import WEIGHTED, Measure

_AFFORDABLE_SEEDS = 30
_EO = Measure("eo")


def advise(contest: Contest) -> str:
    winner, reference, standings = contest.winner, contest.reference, contest.standings
    if not standings.comparisons:
        return f"Add another {METHOD[contest.kind]} to the spec, to see whether it does better."
    if is_untested(contest):
        return "One seed cannot show that a difference is real, so run at least three before you choose."
    if winner is None:
        return _keep(contest)
    swap = f"{winner} in place of {reference}{_conditions(contest, winner)}"
    if contest.is_close(winner, reference):
        return f"Try {swap}, and confirm it on a larger test set, since this one is too small to rule out chance."
    if standings.chosen not in (None, winner):
        return f"Try {swap}, and confirm it on new data, since it was picked by its test score."
    blind = standings.leaders.get("none")
    if standings[winner].group_labels != "none" and blind in contest.ahead(contest.measure):
        return f"Use {swap}, or use {blind} if you have no group labels."
    return f"Use {swap}."


def is_untested(contest: Contest) -> bool:
    return all(test.p_value is None for tests in contest.standings.comparisons.values() for test in tests.values())


def lacks_a_gap(contest: Contest) -> bool:
    """Whether the reference's true-positive gap may be nothing but the test set's noise."""
    scores = contest.standings[contest.reference].summaries
    low = scores.get(_EO.part("low"))
    return _EO in scores and low is not None and median(low.values.values()) <= 0


def _keep(contest: Contest) -> str:
    reference, measure = contest.reference, contest.measure
    if lacks_a_gap(contest):
        gap = in_words(_EO, contest.mean(reference, _EO))
        return f"Keep {reference}, since this test set cannot tell its true-positive gap of {gap} from zero."
    best = next(iter(contest.order(measure)), reference)
    test = contest.test(best, reference, measure)
    if contest.kind != "generator" and test and test.seeds_needed and test.seeds_needed <= _AFFORDABLE_SEEDS:
        more = f"about {test.seeds_needed} seeds{' on a larger test set' if contest.is_close(best, reference) else ''}"
        return f"Keep {reference} for now, and run {more} to settle whether {best} is better."
    return f"Keep {reference}, since no other {METHOD[contest.kind]} is shown to do better."


def _conditions(contest: Contest, winner: str) -> str:
    """What the winner costs, and what it needs."""
    standings, reference = contest.standings, contest.reference
    watched = dict.fromkeys([*standings.headline, *contest.measures, WEIGHTED])
    if contest.kind == "generator":
        watched = dict.fromkeys(standings.compared)
    lost = [one for one in watched if contest.verdict(winner, reference, one) == "worse"]
    if contest.kind == "generator":
        costs = list(dict.fromkeys(name(Measure(one.metric)) for one in lost))
    else:
        costs = [f"{name(one)} ({figures(contest, [winner], [reference], one)})" for one in lost]
    conditions = [f"can accept that it does worse on {join(costs)}"] if costs else []
    if any(outcome.needs_group for outcome in standings[winner].outcomes):
        conditions.append("will know each image's group")
    return f" if you {join(conditions)}" if conditions else ""
