"""What went wrong on one data set, the gravest first."""

from collections.abc import Iterable

from cuvbench.core.results.leaderboard import Board, Standing, join
from cuvbench.core.results.measure import Measure

_UNFIT: dict[Standing | None, str] = {
    "failed": "failed",
    "flagged": "is flagged",
    "not applicable": "is not applicable",
    "bound": "is a bound",
    None: "was not run",
}


def caveats(board: Board) -> list[str]:
    outcomes = board.benchmark.outcomes
    entries = [entry for own in board.standings.values() for entry in own.entries]
    return [
        *_stand_ins(board),
        *_of((one.method for one in outcomes if one.status == "failed"), "{} failed on at least one seed."),
        *_of(
            (entry.method for entry in entries if entry.standing == "flagged"),
            "{} is flagged, and so is not ranked.",
            "{} are flagged, and so are not ranked.",
        ),
        *_of(
            (one.method for one in outcomes if one.status == "done" and one.reason),
            "{} made poor edits on at least one seed.",
        ),
        *_blind_validation(board),
        *_of(
            (entry.method for entry in entries if entry.standing == "not applicable"),
            "{} is not applicable to this data.",
            "{} are not applicable to this data.",
        ),
    ]


def _of(methods: Iterable[str], one: str, several: str = "") -> list[str]:
    names = list(dict.fromkeys(methods))
    return [(several if several and names[1:] else one).format(join(names))] if names else []


def _stand_ins(board: Board) -> list[str]:
    sentences = []
    for own in board.standings.values():
        if own.replaced:
            standing = next((entry.standing for entry in own.entries if entry.method == own.replaced), None)
            if standing is None and not own.comparisons:  # a lone method needs no reference
                continue
            cause = f"{own.replaced} {_UNFIT[standing]}"
            sentences.append(f"The reference had to change: {cause}, so {own.reference} takes its place.")
    return sentences


def _blind_validation(board: Board) -> list[str]:
    standings = board.classifiers
    if not standings.reference or not standings.comparisons or standings.named:
        return []
    if any(Measure("eo", "validation") in outcome.undefined for outcome in standings[standings.reference].outcomes):
        return ["The validation set cannot reveal a shortcut, because a group in it has no positives."]
    return []
