"""Published figures beside ours. Each file of `reports/quoted` holds those of one name of a spec's `quote`."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.leaderboard import Board
from cuvbench.reports.document import Cell, Grid, Notes, Row, Section, section
from cuvbench.reports.leaderboard.cells import LEVEL, mean_cell, metric_columns

QUOTED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "quoted").glob("*.toml"))}


def quoted_section(board: Board) -> Section | None:
    tables = [
        table
        for name in board.quote
        if name in QUOTED
        for table in tomllib.loads(QUOTED[name].read_text(encoding="utf-8"))["tables"]
    ]
    missing = [
        f"No published figures are named {name}. There are: {', '.join(QUOTED)}."
        for name in board.quote
        if name not in QUOTED
    ]
    return section("Beside published results", Notes(missing), *(_grid(board, table) for table in tables))


def _grid(board: Board, table: dict[str, Any]) -> Grid:
    standings = board.of(table["kind"])
    names = table["metrics"]
    measured = [entry for entry in standings.entries if any(name in entry.metrics for name in names)]
    ours = [
        Row(
            Cell(entry.method, "measured here" + f", {entry.standing}" * (entry.standing != "ranked")),
            [mean_cell(entry.metrics.get(name), describe(name)) for name in names],
        )
        for entry in measured
        if entry.standing != "bound"
    ]
    theirs = [
        Row(Cell(method, "quoted", tone="open"), [_quoted_cell(figure) for figure in figures])
        for method, figures in table["quoted"].items()
    ]
    scores = standings[standings.reference].metrics if standings.reference else {}
    floors = [replace(mean_cell(scores.get(f"noise_floor/{name}"), describe(name)), detail="") for name in names]
    has_floor = any(cell.value is not None for cell in floors)
    footer = [Row(Cell("Noise floor", f"a fair {standings.reference}, on our test set"), floors)] * has_floor
    note = f"Quoted from {table['source']}. {table['caveat']} Ours are means over seeds ± {LEVEL} t-interval."
    return Grid(f"quoted-{table['name']}", table["title"], metric_columns(names), theirs + ours, footer, note)


def _quoted_cell(figure: str) -> Cell:
    """Figures are text, so that they keep the digits that were printed."""
    mean, _, margin = figure.partition(" ")
    return Cell(mean, margin, float(mean)) if mean else Cell()
