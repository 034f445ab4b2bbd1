"""Rebuild the published pages and tables from the results under docs/results.

    python -m benchmarks.publish [RUN_DIR...]

Runs that are named are first copied there, without their steps and pictures. Each full report is written to
runs/published. In the README and docs/results.md, the table after a comment `<!-- NAME: ARGUMENTS -->` is filled in
again by the function of that name. The sentences around it are written by hand.
"""

import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import cuvbench
from cuvbench.api.report import read_leaderboard
from cuvbench.bench.stored import ENVIRONMENT, RECORD, RESULTS, SPEC, load_run
from cuvbench.core.results.leaderboard import Study
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Cell, Column, Grid, Row
from cuvbench.reports.leaderboard.cells import score_cell, score_grid
from cuvbench.reports.leaderboard.series import Series
from cuvbench.reports.pages import render

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "docs" / "results"
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
_BLOCK = re.compile(r"(<!-- (\w+):([^>]*)-->).*?(<!-- end -->)", re.S)
_MEASURES = {
    "worst_group_accuracy": "worst group's accuracy",
    "cf_consistency": "answers that flip",
    "eo": "gap in true-positive rate",
}
_HEADLINES = [  # the data, the metric, the run without edits, and the run and the method with them
    ("Waterbirds", "worst_group_accuracy", "waterbirds", "waterbirds", "pair+swap"),
    ("Drawn faces, biased", "cf_consistency", "biased", "biased", "pair+cuvgan"),
    ("CelebA, fully biased", "worst_group_accuracy", "celeba-biased", "celeba-whole", "pair+whole"),
    ("CelebA as it is", "eo", "celeba", "celeba", "pair+cuvgan"),
]


@cache
def _study(runs: str) -> Study:
    """The runs of `a+b` are merged."""
    return read_leaderboard([PUBLISHED / run for run in runs.split("+")], no_images=True).studies[0]


def scores(run: str, kind: str, *names: str) -> Grid:
    """The names are metrics. One such as `-dfr` leaves out a row, as when its code has changed since the run."""
    study = _study(run)
    known = {measure.name: measure for board in study.boards for measure in board.of(kind).measures}
    measures = [known[name] for name in names if not name.startswith("-")]
    if study.option:
        [measure] = measures  # a sweep's columns are its values
        grid = Series.of(study, kind).grid(measure)
        grid = replace(grid, columns=[Column(f"{measure.label} at {column.title}") for column in grid.columns])
    else:
        grid = score_grid("", "", study.boards[0].of(kind), measures)
    rows, footer = ([row for row in part if f"-{row.title.text}" not in names] for part in (grid.rows, grid.footer))
    return replace(grid, rows=rows, footer=footer)


def boards(metric: str, *runs: str) -> Grid:
    """One metric in several runs, for the classifiers of the first."""
    grids = [scores(run, "classifier", metric) for run in runs]
    found = [{row.title.text: row.cells[0] for row in grid.rows} for grid in grids]
    rows = [
        Row(Cell(row.title.text), [cells.get(row.title.text, Cell("–")) for cells in found], row.band)
        for row in grids[0].rows
    ]
    return Grid("", "", [Column(run) for run in runs], rows)


def headlines() -> Grid:
    def mean(run: str, method: str, metric: str) -> Cell:
        standings = _study(run).boards[-1].classifiers
        return Cell(score_cell(standings, standings[method], Measure(metric)).text)

    rows = []
    for data, metric, plain, edited, method in _HEADLINES:
        means = [mean(plain, "baseline", metric), mean(plain, "reweight", metric), mean(edited, method, metric)]
        rows.append(Row(Cell(data), [Cell(_MEASURES[metric]), *means]))
    columns = [Column("Measure", text=True), *map(Column, ("Plain training", "Reweighting", "Training on edits"))]
    return Grid("", "", columns, rows, corner="Data")


_TABLES: dict[str, Callable[..., Grid]] = {table.__name__: table for table in (scores, boards, headlines)}


def filled(text: str) -> str:
    def fill(block: re.Match[str]) -> str:
        page = render("report.md", title="", blocks=[_TABLES[block[2]](*block[3].split())])
        return "\n".join([block[1], *(line for line in page.splitlines() if line.startswith("|")), "", block[4]])

    return _BLOCK.sub(fill, text)


def main(runs: list[Path]) -> None:
    for run in runs:
        (folder := PUBLISHED / load_run(run).name).mkdir(parents=True, exist_ok=True)
        for name in (RECORD, RESULTS, SPEC, ENVIRONMENT):
            shutil.copyfile(run / name, folder / name)
    for folder in sorted(PUBLISHED.iterdir()):
        cuvbench.report(folder, out=ROOT / "runs" / "published" / folder.name)
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
