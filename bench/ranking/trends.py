"""What a series of data sets shows as a whole. Each sentence names the settings at which it holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cuvbench.bench.ranking.advice import advise, is_untested
from cuvbench.bench.ranking.answers import questions, verdicts
from cuvbench.bench.ranking.contest import Contest, contests
from cuvbench.bench.ranking.findings import MOST_SENTENCES, NOTHING, headline
from cuvbench.bench.ranking.wording import METHOD, figures, full_name, improvement, name, relation
from cuvbench.core.results.leaderboard import DECIDED, Answer, Board, Conclusion, Significance, join
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import SpecQuestion


@dataclass(frozen=True)
class _Series:
    option: str
    boards: list[Board]

    def value(self, contest: Contest) -> str:
        return str(contest.board.benchmark.swept[self.option])

    def at(self, values: Sequence[str]) -> str:
        return f"at every {self.option}" if len(values) == len(self.boards) else f"at {self.option} = {join(values)}"


def conclude_along(option: str, boards: list[Board]) -> Conclusion:
    """The headline is that of the setting at which the reference does worst, of those at which it is beaten."""
    series = _Series(option, boards)
    if not (first := next((found[0] for board in reversed(boards) if (found := contests(board))), None)):
        return Conclusion(NOTHING)
    measure, sign = first.measures[0], 1 if first.measures[0].shown.best == "high" else -1
    every = [own for board in boards if measure in (own := Contest(board, first.kind)).measures]
    by_need = sorted(every, key=lambda own: sign * own.mean(own.reference, measure))
    focus = next((own for own in by_need if own.winner), by_need[0])
    asked = {question.text: question for board in boards for question in questions(board)}
    answers = [Answer(text, _answer(series, question)) for text, question in asked.items()]
    sentences = [*_best(series, every, focus), *_ahead(series, every, focus)]
    return Conclusion(
        headline=_headline(series, by_need, focus, measure),
        sentences=sentences[: max(MOST_SENTENCES - 2 - len(answers), 1)],
        answers=answers,
        advice=_advice(series, focus),
        kind=focus.kind,
        measures=[focus.measure],
        winner=focus.winner,
    )


def _headline(series: _Series, by_need: list[Contest], focus: Contest, measure: Measure) -> str:
    where, reference = f" at {series.option} = {series.value(focus)}", focus.reference
    if focus.winner or is_untested(focus) or any(own.reference != reference for own in by_need) or not by_need[1:]:
        return headline(focus, where)
    verb, side = improvement(measure)
    ends = (f"{own.score(reference, measure)} {series.at([series.value(own)])}" for own in (by_need[-1], by_need[0]))
    return (
        f"No {METHOD[focus.kind]} is shown to {verb} {full_name(measure)} {side} {reference}'s, which is {join(ends)}."
    )


def _best(series: _Series, every: list[Contest], focus: Contest) -> list[str]:
    """A method that is best at one setting and set aside at another is said to be both, in one sentence."""
    bests = defaultdict(list)
    for own in every:
        if order := own.order(focus.measure):
            bests[order[0]].append(own)
    if bests.keys() == {focus.reference} or not bests:
        return []
    parts = []
    for method, won in bests.items():
        score = [won[0].score(method, focus.measure)] if len(won) == 1 else []
        unranked = [series.value(own) for own in every if not own.ranked(method)]
        aside = ", but ".join([*score, *([f"it is not ranked at {join(unranked)}"] if unranked else [])])
        parts.append(f"{method}'s {series.at([series.value(own) for own in won])}{f' ({aside})' if aside else ''}")
    return [f"The best test score is {join(parts)}."]


def _ahead(series: _Series, every: list[Contest], focus: Contest) -> list[str]:
    places = defaultdict(list)
    for own in every:
        for method in own.ahead(focus.measure) if own.reference == focus.reference else ():
            places[method].append(series.value(own))
    alike = defaultdict(list)
    for method, values in sorted(places.items(), key=lambda item: -len(item[1])):
        alike[tuple(values)].append(method)
    clauses = [
        f"{join(methods)} {'are' if methods[1:] else 'is'} shown to beat {focus.reference} {series.at(values)}"
        for values, methods in alike.items()
    ]
    return [f"{'; '.join(clauses)}."] if clauses else []


def _answer(series: _Series, question: SpecQuestion) -> str:
    places = defaultdict[tuple[str, str, Significance, Measure], list[int]](list)
    every, tested = [Contest(board, question.kind) for board in series.boards], 0
    for at, own in enumerate(every):
        for method, other in question.pairs:
            found = verdicts(own, method, other)
            tested += any(verdict != "untested" for verdict, _ in found)
            for verdict, measures in found:
                if verdict in DECIDED:
                    places[method, other, verdict, measures[0]].append(at)
    alike = defaultdict(list)
    for (method, other, verdict, measure), settings in places.items():
        alike[other, verdict, measure, tuple(settings)].append(method)
    clauses = []
    for (other, verdict, measure, where), methods in alike.items():
        values, shown = [series.value(every[at]) for at in where], figures(every[where[-1]], methods, [other], measure)
        clauses.append(
            f"{join(methods)} {relation(verdict, other, len(methods))} on {name(measure)} {series.at(values)} "
            f"({shown}{f' at {values[-1]}' if values[1:] else ''})"
        )
    if not tested:
        return f"This could not be tested at any {series.option}."
    is_whole = tested == len(series.boards) * len(question.pairs)
    if clauses:
        is_all = len({(*key[:2], value) for key, values in places.items() for value in values}) == tested
        return "; ".join(clauses) + ("." if is_all else ", and no other difference is shown.")
    rivals = defaultdict(list)
    for method, other in question.pairs:
        rivals[other].append(method)
    parts = (f"{join(own)} {relation('not distinguished', other, len(own))}" for other, own in rivals.items())
    scope = f"at any {series.option}{'' if is_whole else ' where it could be tested'}"
    return f"No difference is shown {scope}: {'; '.join(parts)}."


def _advice(series: _Series, focus: Contest) -> str:
    """A winner must hold up at the other settings, and win wherever another method does."""
    if winner := focus.winner:
        others = [own for board in series.boards if (own := Contest(board, focus.kind)).measures]
        for own in others:
            beaten = own.winner and not own.where(winner, "better")
            if beaten or not own.ranked(winner) or own.verdict(winner, own.reference, focus.measure) == "worse":
                return f"No {METHOD[focus.kind]} wins at every {series.option}, so go by the setting nearest to yours."
    return advise(focus)
