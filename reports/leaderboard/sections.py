"""The parts that every kind of method has, and the forecasters' section, which needs little else."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from math import ceil

from cuvbench.core.results.leaderboard import Standings
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Grid, Notes, Panels, Plot, Section, section
from cuvbench.reports.figures.paths import path_plot
from cuvbench.reports.figures.scores import seed_plot
from cuvbench.reports.leaderboard.cells import LEVEL, difference_grid, score_grid

MOST_PLOTS = 4
_MOST_COLUMNS = 6
"""Of differences, whose cells are wide. More would not fit a printed page."""
Tables = dict[str, tuple[str, list[Measure]]]
"""By a key for its file's name, each table's title and measures."""


def forecaster_section(standings: Standings, charted: Sequence[Measure]) -> Section | None:
    tables = by_metric([measure for measure in standings.compared if measure.subject])
    return section(
        "Forecasters",
        score_grid("forecasters", "Forecasters", standings, standings.overall, main=True),
        Notes(standings.remarks),
        *differences("forecaster-differences", standings, standings.overall),
        section("In detail", *metric_grids("forecasters-{}", standings, tables, "").values(), folded=True),
        section("Forecasts", _path_panels(standings)),
        section("Each seed", seed_panels(standings, standings.overall, charted)),
    )


def by_metric(measures: Sequence[Measure]) -> Tables:
    """One table for each metric, and one for all the measures that have no subject."""
    tables: Tables = {}
    for measure in measures:
        key, title = (measure.metric, measure.definition.heading) if measure.subject else ("overall", "Overall quality")
        tables.setdefault(key, (title, []))[1].append(measure)
    return tables


def metric_grids(name: str, standings: Standings, tables: Tables, corner: str) -> dict[str, Grid]:
    """`name` has a place for each table's key."""
    return {
        key: score_grid(name.format(key), title, standings, measures).upright(corner)
        for key, (title, measures) in tables.items()
    }


def differences_title(standings: Standings) -> str:
    return "Differences" if standings.siblings else f"Differences from {standings.reference}"


def differences(name: str, standings: Standings, measures: Sequence[Measure]) -> list[Section | None]:
    peers = "Differences among methods with the same group labels"
    if not standings.tiers:
        peers = f"Other differences from {standings.chosen}"
    parts = list(batched(measures, ceil(len(measures) / ceil(len(measures) / _MOST_COLUMNS)))) if measures else []
    sections = []
    for stem, title, in_tiers in (
        (name, differences_title(standings), False),
        (name.replace("differences", "peers"), peers, True),
    ):
        grids = [
            difference_grid(f"{stem}-{at}" if at > 1 else stem, title, standings, part, in_tiers=in_tiers)
            for at, part in enumerate(parts, 1)
        ]
        sections.append(section(title, *(replace(grid, note="") for grid in grids[:-1]), *grids[-1:], folded=True))
    return sections


def seed_panels(standings: Standings, measures: Sequence[Measure], charted: Sequence[Measure] = ()) -> Panels:
    plots = [
        Plot(f"seeds-{measure.name}", f"{measure.label} of each seed", partial(seed_plot, standings, measure))
        for measure in measures[:MOST_PLOTS]
        if standings.measured(measure) and [measure] != list(charted)
    ]
    note = f"A small dot is a seed, and a large one is their mean, on a line that is its {LEVEL} interval."
    if any(measure.part("noise_floor") in standings.measures for measure in measures):
        note += " Grey bars are the noise floor."
    return Panels(plots, note)


def _path_panels(standings: Standings) -> Panels:
    plots = [
        Plot(f"paths-{entry.method}", f"Forecasts of {entry.method}", partial(path_plot, entry.method, paths))
        for entry in standings.entries
        if (paths := next((one.paths for one in entry.outcomes if one.paths), None))
    ]
    return Panels(
        plots,
        "Black is the observed path, orange the true future, and blue the forecaster's samples. Each panel shows "
        "people of one test window, which was chosen without looking at any forecast.",
    )
