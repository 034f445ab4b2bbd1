"""One table of the classifiers on all data sets, in percent, as papers print it."""

from collections import defaultdict
from collections.abc import Sequence

from cuvbench.core.errors import listing
from cuvbench.core.results.leaderboard import TIERS, Board, Entry, join
from cuvbench.core.results.measure import ACCURACY, WEIGHTED, WORST_GROUP, Measure
from cuvbench.core.results.run import GroupLabels
from cuvbench.reports.document import Cell, Column, Grid, Row, Section, section
from cuvbench.reports.leaderboard.cells import BANDS, LEVEL, backbone_note
from cuvbench.reports.leaderboard.groups import cell_words

_MOST_NAMES = 12
type Place = tuple[GroupLabels | None, str]
"""A row: the group labels that a method used, and its name."""


def paper_section(boards: Sequence[Board]) -> Section | None:
    boards = [board for board in boards if any(entry.outcomes for entry in board.classifiers.entries)]
    found = dict.fromkeys(_place(entry) for board in boards for entry in board.classifiers.by_tier if entry.outcomes)
    places = sorted(found, key=lambda place: TIERS.index(place[0]))
    columns, cells = [], []
    for board in boards:
        for measure in _measures(board):
            title = measure.shown.title if measure == WEIGHTED else measure.shown.heading
            columns.append(Column(title, board.benchmark.dataset, measure.shown.best))
            cells.append(_column(board, measure))
    is_banded = any(tier for tier, _ in places)
    rows = [
        Row(Cell(place[1]), [column.get(place, Cell()) for column in cells], BANDS[place[0]] if is_banded else "")
        for place in places
    ]
    among = " among the methods that use the same group labels" if is_banded else ""
    note = (
        f"In percent: the mean over seeds ± its {LEVEL} t-interval. Bold is the best mean{among}, which is no test. "
        f"{' '.join(map(_question, boards))}"
    )
    title = "Classifiers on every data set" if len(boards) > 1 else "Classifiers, as a table for a paper"
    return section(title, Grid("paper", title, columns, rows, note=note, spanned=True), folded=len(boards) == 1)


def _place(entry: Entry) -> Place:
    return entry.group_labels, entry.method


def _measures(board: Board) -> list[Measure]:
    measured = [measure for measure in board.classifiers.overall if board.classifiers.having([measure])]
    wanted = (WORST_GROUP, WEIGHTED if WEIGHTED in measured else ACCURACY, Measure("eo"))
    return [measure for measure in wanted if measure in measured]


def _column(board: Board, measure: Measure) -> dict[Place, Cell]:
    """A method that is alone in its tier is bold only where it is the best of all."""
    entries, sign = board.classifiers.having([measure]), 1 if measure.shown.best == "high" else -1
    rivals = defaultdict[GroupLabels | None, dict[str, float]](dict)
    for entry in entries:
        if entry.standing == "ranked" and entry.role != "truth":
            rivals[entry.group_labels][entry.method] = sign * round(100 * entry.summaries[measure].mean, 1)
    everyone = {method: value for own in rivals.values() for method, value in own.items()}
    cells = {}
    for entry in entries:
        summary, own = entry.summaries[measure], rivals[entry.group_labels]
        best = max((own if len(own) > 1 else everyone).values(), default=None)
        detail = "" if summary.margin is None else f"± {100 * summary.margin:.1f}"
        if entry.standing == "flagged":
            detail = f"{detail} (flagged)".strip()
        is_best = entry.method in own and own[entry.method] == best
        cells[_place(entry)] = Cell(f"{100 * summary.mean:.1f}", detail, summary.mean, runs_on=True, bold=is_best)
    return cells


def _question(board: Board) -> str:
    """What was asked of a data set, with its groups by name."""
    benchmark, hardest = board.benchmark, board.classifiers.hardest
    words = benchmark.words
    classes = (
        f"classes are {_names(words[benchmark.label])}" if benchmark.label in words else f"label is {benchmark.label}"
    )
    groups = [_names(words[text]) if text in words else f"set by {text}" for text in benchmark.attributes]
    text = f"In {benchmark.dataset} the {classes}, and the groups are {', and also '.join(groups)}."
    if hardest:
        text += " The worst group is most often {} ({}).".format(*cell_words(benchmark, hardest))
    return f"{text} {backbone_note(benchmark)}".strip()


def _names(words: dict[str, str]) -> str:
    return join(words.values()) if len(words) <= _MOST_NAMES else listing(words.values(), _MOST_NAMES)
