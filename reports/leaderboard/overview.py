"""A leaderboard's first screen: what was found and what to do, beside one chart."""

from collections.abc import Sequence
from functools import partial

from cuvbench.core.results.leaderboard import Board, Conclusion, Standings, Study, join
from cuvbench.core.results.measure import WORST_GROUP
from cuvbench.reports.document import Advice, Beside, Block, Finding, Notes, Panels, Plot, Questions, Reply, filled
from cuvbench.reports.figures.curves import curve_plot
from cuvbench.reports.figures.scores import edit_plot, seed_plot
from cuvbench.reports.figures.style import PALETTE
from cuvbench.reports.leaderboard.cells import LEVEL
from cuvbench.reports.leaderboard.glossary import key_names, subtraction
from cuvbench.reports.leaderboard.groups import cell_words
from cuvbench.reports.leaderboard.series import Series

_MOST_MEASURES = len(PALETTE)


def words(conclusion: Conclusion, board: Board) -> list[Block]:
    return filled(
        [
            Finding([conclusion.headline, *conclusion.sentences], "good" if conclusion.winner else "plain"),
            Questions([Reply(*answer, "") for answer in conclusion.answers]),
            Advice(conclusion.advice) if conclusion.advice else None,
            Notes(subtraction(board) if conclusion.advice else []),
        ]
    )


def overview(study: Study) -> list[Block]:
    conclusion, board = study.conclusion, study.boards[0]
    names = filled([key_names(board, conclusion)])
    if not study.option or not conclusion.measures:
        return board_overview(conclusion, board, names)
    (measure,), points = conclusion.measures, Series.of(study, conclusion.kind).points
    draw = partial(curve_plot, study.option, points, measure, conclusion.winner)
    plot = Plot(f"curve-{measure.name}", f"{measure.label} along {study.option}", draw)
    note = f"{_meaning(conclusion, board)} Lines join the means over the seeds, and bands are {LEVEL} intervals."
    drawn = [{entry.method for entry in own.measured(measure)} for _, own in points]
    if set().union(*drawn) != drawn[-1]:
        note += " A line that ends in a cross has no ranked result beyond it."
    note += f" {_for_scale(points[-1][1])}"
    return [Beside(words(conclusion, board), [Panels([plot], note.strip())], names)]


def board_overview(conclusion: Conclusion, board: Board, more: Sequence[Block] = ()) -> list[Block]:
    standings, measures = board.of(conclusion.kind), conclusion.measures
    if not measures:
        return words(conclusion, board)
    notes = [_meaning(conclusion, board), "A mark is the mean over the seeds."]
    if len(board.seeds) > 1:
        notes[-1] = f"A mark is the mean over the seeds, and its line is the {LEVEL} interval."
    if measures[1:]:
        draw = partial(edit_plot, standings, measures[:_MOST_MEASURES], conclusion.winner)
        plot = Plot(f"edits-{measures[0].metric}", f"{measures[0].shown.title} of each generator", draw)
        if measures[_MOST_MEASURES:]:
            notes.append(f"The first {_MOST_MEASURES} of {len(measures)} measures are drawn.")
    else:
        draw = partial(seed_plot, standings, measures[0], conclusion.winner)
        plot = Plot(f"seeds-{measures[0].name}", f"{measures[0].label} of each method", draw)
        if len(board.seeds) > 1 and standings.comparisons:
            notes.append(f"On this test set, ▲ beats {standings.reference}, the dashed line, and ▼ loses to it.")
    if len(standings.tiers) > 1:
        notes.append("Group labels say which group each image is in, and only methods that use the same are equals.")
    notes.append(_for_scale(standings))
    return [Beside(words(conclusion, board), [Panels([plot], " ".join(filter(None, notes)))], list(more))]


def _for_scale(standings: Standings) -> str:
    truths = [entry.method for entry in standings.entries if entry.role == "truth"]
    idle = [entry.method for entry in standings.entries if entry.role == "no edit" and entry.standing == "bound"]
    parts = [f"{join(truths)}, with the true counterfactuals"] if truths else []
    parts += [f"{join(idle)}, with no edit"] if idle else []
    return f"These are there for scale, and cannot win: {'; '.join(parts)}." if parts else ""


def _meaning(conclusion: Conclusion, board: Board) -> str:
    measure, hardest = conclusion.measures[0], board.classifiers.hardest
    if measure == WORST_GROUP:
        example = ", here most often {} ({})".format(*cell_words(board.benchmark, hardest)) if hardest else ""
        return f"The worst group is the label and group on whose images a method is least accurate{example}."
    metric = measure.shown
    better = {"high": " Higher is better.", "low": " Lower is better."}.get(metric.best or "", "")
    return f"{metric.title}: {metric.formula}.{better}" if metric.formula else better.strip()
