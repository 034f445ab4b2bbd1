"""What one data set shows, in a few plain sentences. No sentence claims more than a test did."""

from cuvbench.bench.ranking import advice
from cuvbench.bench.ranking.answers import answer, contrast, questions
from cuvbench.bench.ranking.caveats import caveats
from cuvbench.bench.ranking.contest import Contest, contests
from cuvbench.bench.ranking.wording import METHOD, figures, full_name, improvement, margin, name, plural, relation
from cuvbench.core.results.leaderboard import Answer, Board, Conclusion, in_words, join
from cuvbench.core.results.measure import WORST_GROUP, Measure
from cuvbench.core.results.run import GroupLabels

MOST_SENTENCES = 5
"""On a first screen. Only a spec with more than two questions gets more, since each is answered there."""
NOTHING = "No method gave a result to compare."
_MOST_NAMED = 4
_TIERS: dict[GroupLabels, str] = {
    "none": "no group labels",
    "validation": "group labels in validation only",
    "training": "group labels in training",
}


def conclude(board: Board, *, advise: bool = True) -> Conclusion:
    if not (every := contests(board)):
        return Conclusion(NOTHING, further=caveats(board))
    main, *others = every
    asked = questions(board)
    answers = [Answer(one.text, answer(Contest(board, one.kind), one.pairs)) for one in asked]
    told = {frozenset(pair) for one in asked for pair in one.pairs}
    room, warnings = MOST_SENTENCES - 1 - len(answers) - int(advise), caveats(board)
    rivals = _rivals(main, told, room - len(warnings))
    rest = [one for one in others if one.standings.comparisons]
    untold = [headline(one) for one in rest if frozenset((one.winner, one.reference)) not in told]
    waiting = [*rivals, *warnings, *untold]
    room = max(room, len(rivals[:1]))
    return Conclusion(
        headline=headline(main),
        sentences=waiting[:room],
        answers=answers,
        advice=advice.advise(main) if advise else "",
        further=waiting[room:] + [text for one in every for text in _details(one, told)],
        kind=main.kind,
        measures=main.measures if main.kind == "generator" else [main.measure],
        winner=main.winner,
    )


def headline(contest: Contest, where: str = "") -> str:
    """`where` names the setting, in a series."""
    winner, reference, measure = contest.winner, contest.reference, contest.measure
    what, before = full_name(measure), contest.score(reference, measure)
    verb, side = improvement(measure)
    if not contest.standings.comparisons:
        return f"With {reference}, {what} is {before}{where}."
    if advice.is_untested(contest):
        best = next(iter(contest.order(measure)), reference)
        against = f", against {before} with {reference}" if best != reference else ""
        return f"On one seed, {what} is best with {best}{where}: {contest.score(best, measure)}{against}."
    if winner is None:
        if contest.kind == "generator":
            return f"No generator is shown to beat {reference} in {measure.definition.phrase}{where}."
        return f"No {METHOD[contest.kind]} is shown to {verb} {what} {side} {reference}'s {before}{where}."
    if contest.kind == "generator":
        return _better_edits(contest, winner, where)
    change = f"{winner} {verb}s {what} from {reference}'s {before} to {contest.score(winner, measure)}{where}"
    if contest.is_close(winner, reference):
        change += " on this test set"
    if measure != contest.measures[0]:
        first = full_name(contest.measures[0]) + (" there" if where else "")
        return f"{change}, but no {METHOD[contest.kind]} is shown to improve {first}."
    return f"{change}."


def _better_edits(contest: Contest, winner: str, where: str) -> str:
    won, lost = contest.where(winner, "better"), contest.where(winner, "worse")
    most, count = max(won, key=lambda measure: _distance(contest, winner, measure)), len(contest.measures)
    text = f"{winner} beats {contest.reference} in {most.definition.phrase}{where}"
    shown = figures(contest, [winner], [contest.reference], most)
    if not most.subject:
        return f"{text} ({shown})."
    if len(won) > 1:
        share = "all" if len(won) == count else f"{len(won)} of the"
        text += f" on {share} {count} {plural(contest.measures)}, and by most"
    return f"{text} on {name(most)} ({shown}){f', but loses on {len(lost)}' if lost else ''}."


def _distance(contest: Contest, method: str, measure: Measure) -> float:
    """From the reference, as a share of the larger mean, so that measures in different units compare."""
    means = [abs(contest.mean(own, measure)) for own in (method, contest.reference)]
    return 1 - min(means) / (max(means) or 1)


def _rivals(contest: Contest, told: set[frozenset[str]], room: int) -> list[str]:
    """Who won among equals. This names the best test score, unless another sentence has."""
    if contest.kind == "generator":
        return _other_generators(contest, told)
    standings, order = contest.standings, contest.order(contest.measure)
    if len(standings.tiers) > 1:
        clauses = []
        for tier, methods in standings.tiers.items():
            own = [method for method in order if method in methods]
            if (leader := standings.leaders.get(tier)) in own and len(own) > 1:
                if leader == contest.winner and frozenset((leader, _rival(leader, own))) in told:
                    continue
                why = "was named beforehand" if standings.named and leader == standings.chosen else "validates best"
                subject = leader if leader == own[0] else f"{leader} {why} and"
                clauses.append(f"{_TIERS[tier]}, {subject} {_against_the_best(contest, leader, own)}")
            elif own and own[0] not in (contest.reference, contest.winner):
                clauses.append(f"{_TIERS[tier]}, {own[0]} scores {contest.score(own[0], contest.measure)}")
        return [f"With {text}." for text in (clauses if len(clauses) <= max(room, 1) else ["; with ".join(clauses)])]
    leader = standings.chosen or contest.winner or contest.reference
    if leader not in order or len(order) < 2:
        return []
    pair = frozenset((leader, _rival(leader, order)))
    if leader == contest.winner and (pair in told or contest.reference in pair):
        return []
    how = "was named beforehand, and " if standings.named else "was chosen on validation data, and "
    return [f"{leader} {how if standings.chosen else ''}{_against_the_best(contest, leader, order)}."]


def _rival(leader: str, order: list[str]) -> str:
    return next(method for method in order if method != leader)


def _against_the_best(contest: Contest, leader: str, order: list[str]) -> str:
    rival, measure = _rival(leader, order), contest.measure
    verdict, lead = contest.verdict(leader, rival, measure) or "untested", margin(contest, leader, rival, measure)
    if contest.is_close(leader, rival):
        lead += " on this test set"
    if verdict == "better":
        return f"beats the next best, {rival}, by {lead}"
    if verdict == "worse":
        return f"trails the best, {rival}, by {lead}"
    place = "the best" if rival == order[0] else "the next best"
    return f"{relation(verdict, f'{place}, {rival}')} ({figures(contest, [leader], [rival], measure)})"


def _other_generators(contest: Contest, told: set[frozenset[str]]) -> list[str]:
    bests: dict[str, list[str]] = {}
    for measure in contest.measures:
        for method in contest.order(measure)[:1]:
            bests.setdefault(method, []).append(name(measure))
    sentences, count, reference = [], len(contest.measures), contest.reference
    if bests.keys() - {contest.winner or reference}:
        parts = (
            f"{method} ({', '.join(own) if count <= _MOST_NAMED else f'{len(own)} of {count}'})"
            for method, own in bests.items()
        )
        sentences.append(f"The best means are those of {join(parts)}.")
    others = [one.method for one in contest.standings.entries if frozenset((one.method, reference)) not in told]
    losses = [(method, one) for method in others if method != contest.winner for one in contest.where(method, "worse")]
    if losses:
        worse = list(dict.fromkeys(method for method, _ in losses))
        method, measure = max(losses, key=lambda loss: _distance(contest, *loss))
        noun, shown = plural(contest.measures)[:-1], figures(contest, [method], [reference], measure)
        sentences.append(
            f"{join(worse)} {relation('worse', reference, len(worse))} on at least one {noun}, "
            f"and the largest loss is {method}'s on {name(measure)} ({shown})."
        )
    return sentences


def _details(contest: Contest, told: set[frozenset[str]]) -> list[str]:
    standings, sentences = contest.standings, []
    if (pair := standings.finalists) and frozenset(pair) not in (*told, {contest.winner, contest.reference}):
        sentences.append(f"Against a method that needs no generator, {contrast(contest, [pair])}.")
    if contest.winner and WORST_GROUP in contest.measures:
        low, high = map(standings[contest.winner].summaries.get, (WORST_GROUP.part("low"), WORST_GROUP.part("high")))
        if low and high:
            ends = " and ".join(in_words(WORST_GROUP, end.mean) for end in (low, high))
            sentences.append(f"A test set of this size puts the worst group of {contest.winner} between {ends}.")
    if contest.winner and advice.lacks_a_gap(contest):
        sentences.append(f"This test set cannot tell the true-positive gap of {contest.reference} from zero.")
    graphs = [one for one in standings.entries if one.standing == "ranked" and one.true_graphs is not None]
    return sentences + [
        f"{one.method} has the true causal graph on {one.true_graphs} of {len(one.outcomes)} seeds."
        for one in graphs[:1]
        if len(one.outcomes) > 1
    ]
