"""Rebuild the published pages and tables from the results under docs/results.

    python -m benchmarks.publish [RUN_DIR...]

Runs that are named are first copied there, without their steps and pictures. Each full report is written to
runs/published. In the README and docs/results.md, the table after a comment `<!-- NAME: ARGUMENTS -->` is filled in
again by the function of that name. The sentences around it are written by hand.
"""

import re
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import cuvbench
from cuvbench.bench.stored import ENVIRONMENT, RECORD, RESULTS, SPEC, load_run
from cuvbench.core.results.leaderboard import Standings, Study
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Cell, Column, Grid, Row
from cuvbench.reports.leaderboard.cells import difference_cell, score_cell, score_grid
from cuvbench.reports.leaderboard.series import Series
from cuvbench.reports.pages import render

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "docs" / "results"
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
_BLOCK = re.compile(r"(<!-- (\w+):([^>]*)-->).*?(<!-- end -->)", re.S)
_HEADLINES = [  # the run, what it is, the method, the metric and what that is
    ("waterbirds", "Waterbirds", "pair+swap", "worst_group_accuracy", "worst group's accuracy"),
    ("biased", "Drawn faces, biased", "pair+cuvgan", "cf_consistency", "answers that flip"),
    ("celeba-biased", "CelebA, fully biased", "augment+fairface", "worst_group_accuracy", "worst group's accuracy"),
    ("celeba", "CelebA as it is", "pair+cuvgan", "eo", "gap in true-positive rate"),
]

Studies = Mapping[str, Study]


def scores(studies: Studies, run: str, kind: str, *names: str) -> Grid:
    study = studies[run]
    known = {measure.name: measure for board in study.boards for measure in board.of(kind).measures}
    measures = [known[name] for name in names]
    if not study.option:
        return score_grid("", "", study.boards[0].of(kind), measures)
    [measure] = measures  # a sweep's columns are its values
    grid = Series.of(study, kind).grid(measure)
    return replace(grid, columns=[Column(f"{measure.label} at {column.title}") for column in grid.columns])


def interventions(studies: Studies, run: str, *metrics: str) -> Grid:
    """Each forecaster with an intervention, less the same one without."""

    def cells(standings: Standings, pair: tuple[str, str]) -> list[Cell]:
        return [replace(difference_cell(standings.tests[pair][one], one), detail="") for one in map(Measure, metrics)]

    study = studies[run]
    boards = [board.forecasters for board in study.boards]
    pairs = sorted((entry.method, entry.base) for entry in boards[0].entries if entry.base)
    places = [f"{study.option} {board.benchmark.swept[study.option]}" if study.option else "" for board in study.boards]
    columns = [Column(Measure(name).label, place) for place in places for name in metrics]
    rows = [Row(Cell(pair[0]), [cell for board in boards for cell in cells(board, pair)]) for pair in pairs]
    return Grid("", "", columns, rows, corner="Change by")


def headlines(studies: Studies) -> Grid:
    def row(run: str, data: str, method: str, metric: str, measure: str) -> Row:
        standings = studies[run].boards[-1].classifiers
        means = (score_cell(standings, standings[name], Measure(metric)) for name in ("baseline", "reweight", method))
        return Row(Cell(data), [Cell(measure), *(Cell(mean.text) for mean in means)])

    columns = [Column("Measure", text=True), *map(Column, ("Plain training", "Reweighting", "Training on edits"))]
    return Grid("", "", columns, [row(*line) for line in _HEADLINES], corner="Data")


_TABLES: dict[str, Callable[..., Grid]] = {table.__name__: table for table in (scores, interventions, headlines)}


def filled(text: str, studies: Studies) -> str:
    def fill(block: re.Match[str]) -> str:
        page = render("report.md", title="", blocks=[_TABLES[block[2]](studies, *block[3].split())])
        return "\n".join([block[1], *(line for line in page.splitlines() if line.startswith("|")), "", block[4]])

    return _BLOCK.sub(fill, text)


def main(runs: list[Path]) -> None:
    for run in runs:
        (folder := PUBLISHED / load_run(run).name).mkdir(parents=True, exist_ok=True)
        for name in (RECORD, RESULTS, SPEC, ENVIRONMENT):
            shutil.copyfile(run / name, folder / name)
    studies = {
        folder.name: cuvbench.report(folder, out=ROOT / "runs" / "published" / folder.name).studies[0]
        for folder in sorted(PUBLISHED.iterdir())
    }
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), studies), encoding="utf-8")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
