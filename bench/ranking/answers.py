"""One sentence for each comparison that a run was made for."""

from collections import defaultdict
from collections.abc import Sequence

from cuvbench.bench.ranking.contest import Contest
from cuvbench.bench.ranking.wording import figures, name, plural, relation
from cuvbench.core.results.leaderboard import DECIDED, Board, Significance, join
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import SpecQuestion

_MOST_PAIRS, _MOST_MEASURES = 3, 2
type Verdicts = tuple[tuple[Significance, tuple[Measure, ...]], ...]
"""Each verdict of a pair, with the measures that have it."""


def questions(board: Board) -> list[SpecQuestion]:
    """Those of the spec. Without any, a method is compared with itself under another generator, or no intervention."""
    if board.questions:
        return board.questions
    subtracting = [(entry.method, entry.base) for entry in board.forecasters.entries if entry.base]
    taught = list(board.classifiers.siblings)[:_MOST_PAIRS]
    usual = [
        SpecQuestion(text="Does counterfactual subtraction help?", kind="forecaster", pairs=subtracting),
        SpecQuestion(text="Does it matter which generator makes the edits?", kind="classifier", pairs=taught),
    ]
    return [question for question in usual if question.pairs]


def answer(contest: Contest, pairs: Sequence[tuple[str, str]]) -> str:
    found = {verdict for pair in pairs for verdict, _ in verdicts(contest, *pair)}
    if found and not found & {*DECIDED, "untested"}:
        return f"No difference is shown: {contrast(contest, pairs)}."
    return f"{contrast(contest, pairs)}."


def contrast(contest: Contest, pairs: Sequence[tuple[str, str]]) -> str:
    """Methods that fare alike against the same rival share a clause, and so do the rivals of one method."""
    alike, lacking = defaultdict[tuple[str, Verdicts], list[str]](list), []
    for method, other in pairs:
        if found := verdicts(contest, method, other):
            alike[other, found].append(method)
        else:
            lacking.append(f"{method} cannot be compared with {other}, since one of them has no ranked result")
    rivals = defaultdict(list)
    for (other, found), methods in alike.items():
        rivals[tuple(methods), found].append(other)
    return "; ".join([*(_clause(contest, own, others, found) for (own, found), others in rivals.items()), *lacking])


def verdicts(contest: Contest, method: str, other: str) -> Verdicts:
    """Those that were decided, or else that on the first measure."""
    found = {one: verdict for one in contest.measures if (verdict := contest.verdict(method, other, one))}
    kinds = [verdict for verdict in dict.fromkeys(found.values()) if verdict in DECIDED] or list(found.values())[:1]
    most = 1 if contest.kind == "classifier" else None  # its measures tell one story, so the first is enough
    return tuple((kind, tuple(one for one in found if found[one] == kind)[:most]) for kind in sorted(kinds))


def _clause(contest: Contest, methods: Sequence[str], others: list[str], found: Verdicts) -> str:
    def listed(verdict: Significance, measures: tuple[Measure, ...]) -> str:
        first, count = measures[0], len(contest.measures)
        if len(measures) <= _MOST_MEASURES:
            return join(f"{name(one)} ({figures(contest, methods, others, one)})" for one in measures)
        share = f"{len(measures)} of the" if len(measures) < count else "all"
        if share == "all" and verdict == "not distinguished":
            share = "any of the"
        return f"{share} {count} {plural(contest.measures)} ({name(first)}: {figures(contest, methods, others, first)})"

    (verdict, measures), *rest = found
    subject = f"{join(methods)} {relation(verdict, join(others), len(methods))}"
    if contest.kind == "generator":
        subject += f" in {measures[0].definition.phrase}"
    parts = [f"{subject} on {listed(verdict, measures)}", *(f"{kind} on {listed(kind, own)}" for kind, own in rest)]
    untold = [one for one in contest.measures if all(one not in own for _, own in found)]
    if verdict in DECIDED and contest.kind != "classifier" and untold:
        parts.append("no difference is shown on the rest")
    elif verdict in DECIDED and contest.measures[0] in untold:
        parts.append(f"no difference is shown on {name(contest.measures[0])}")
    return ", and ".join(parts)
