"""What the methods' names stand for."""

from cuvbench.core.results.leaderboard import Board, Conclusion, join
from cuvbench.reports.document import Cell, Column, Facts, Grid, Row, Section, section

_TITLE = "What the names mean"
_SUBTRACTION = (
    "A forecaster with a + in its name uses counterfactual subtraction: it forecasts a second time with the person's "
    "own history replaced, and subtracts that forecast from the first."
)
_STAND_INS = {
    "zero": "zeros",
    "mean": "the mean history",
    "random": "small noise",
    "generated": "the most typical history",
}


def subtraction(board: Board) -> list[str]:
    added = {entry.method.rpartition("+")[2] for entry in board.forecasters.entries if entry.base}
    parts = [f"{words} in +{name}" for name, words in _STAND_INS.items() if name in added]
    return [_SUBTRACTION + (f" The history is replaced by {join(parts)}." if parts else "")] if added else []


def key_names(board: Board, conclusion: Conclusion) -> Facts:
    """What a reader needs for the headline: the data, the winner's parts and the reference."""
    standings, glossary = board.of(conclusion.kind), board.benchmark.glossary
    parts = [board.benchmark.family, *board.benchmark.swept]
    named = (conclusion.winner, standings.reference)
    for entry in (entry for method in named for entry in standings.entries if entry.method == method):
        parts += [entry.base or entry.method, entry.generator or ""]
    return Facts({part: glossary[part] for part in parts if part in glossary})


def glossary_section(board: Board) -> Section | None:
    rows = [Row(Cell(name), [Cell(text)]) for name, text in board.benchmark.glossary.items()]
    taught = any(entry.generator for entry in board.classifiers.entries)
    note = "In a classifier's name, the part after the + is the generator on whose edits it trained." if taught else ""
    grid = Grid("names", _TITLE, [Column("Meaning", text=True)], rows, note=note, corner="Name")
    return section(_TITLE, grid, folded=True)
