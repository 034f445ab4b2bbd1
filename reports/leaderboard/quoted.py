"""Published figures beside ours. Each file of `reports/quoted` holds those of one name of a spec's `quote`.

A figure there is `[mean]`, `[mean, margin]`, or `[]` where the source has none. A table of classifiers may list under
`group_labels` which of its rows used which, and ours are then set among their like.
"""

import tomllib
from collections.abc import Collection
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from cuvbench.core.results.leaderboard import Board
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Cell, Grid, Row, Section, section
from cuvbench.reports.leaderboard.cells import BANDS, LEVEL, backbone_note, mean_cell, measure_columns

QUOTED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "quoted").glob("*.toml"))}


def quoted_section(board: Board, kinds: Collection[str]) -> Section | None:
    """The tables of these kinds of method."""
    grids = []
    for name in filter(QUOTED.__contains__, board.quote):
        # As decimals, the figures keep the digits that were printed.
        stored = tomllib.loads(QUOTED[name].read_text(encoding="utf-8"), parse_float=Decimal)
        grids += [_grid(board, table) for table in stored["tables"] if table["kind"] in kinds]
    return section("Beside published results", *grids)


def unknown_quotes(board: Board) -> list[str]:
    names = [name for name in board.quote if name not in QUOTED]
    return [f"No published figures are named {name}. There are: {', '.join(QUOTED)}." for name in names]


def _grid(board: Board, table: dict[str, Any]) -> Grid:
    standings, measures = board.of(table["kind"]), [Measure(**measure) for measure in table["measures"]]
    tiers = {method: BANDS[tier] for tier, methods in table.get("group_labels", {}).items() for method in methods}
    rows = [
        Row(Cell(method, "quoted", tone="open"), [_quoted_cell(*figure) for figure in figures], tiers.get(method, ""))
        for method, figures in table["quoted"].items()
    ]
    for entry in standings.having(measures):
        if entry.standing != "bound":
            detail = "measured here" if entry.standing == "ranked" else f"measured here, {entry.standing}"
            cells = [mean_cell(entry.summaries.get(measure), measure.definition) for measure in measures]
            rows.append(Row(Cell(entry.method, detail), cells, BANDS[entry.group_labels] if tiers else ""))
    if tiers:
        rows.sort(key=lambda row: list(BANDS.values()).index(row.band))
    note = f"Quoted from {table['source']}. {table['caveat']} Ours are means over seeds ± {LEVEL} t-interval."
    if table["kind"] == "classifier":
        note = f"{note} {backbone_note(board.benchmark)}".strip()
    grid = Grid(f"quoted-{table['name']}", table["title"], measure_columns(measures), rows, note=note)
    floors = {one: standings[standings.reference].noise_floor(one) for one in measures if standings.reference}
    if any(floors.values()):
        cells = [replace(mean_cell(floor, measure.definition), detail="") for measure, floor in floors.items()]
        grid.footer.append(Row(Cell("Noise floor", f"a fair {standings.reference}, on our test set"), cells))
    return grid


def _quoted_cell(mean: Decimal | None = None, margin: Decimal | None = None) -> Cell:
    return Cell() if mean is None else Cell(str(mean), f"± {margin}" if margin else "", float(mean), runs_on=True)
