"""What is shown of any kind of contestant. Classifiers and generators add sections of their own."""

from collections.abc import Sequence
from functools import partial

from cuvbench.core.metric_registry import describe
from cuvbench.core.results.leaderboard import Standings
from cuvbench.reports.document import Notes, Panels, Plot, Section, section
from cuvbench.reports.figures.paths import path_plot
from cuvbench.reports.figures.scores import seed_plot
from cuvbench.reports.leaderboard.cells import LEVEL, difference_grid, score_grid

MOST_PLOTS = 4


def contestant_section(kind: str, standings: Standings) -> Section | None:
    details = families([name for name in standings.compared if name not in standings.overall])
    by_subject = (
        score_grid(f"{kind}s-{key}", title, standings, names).upright("") for key, (title, names) in details.items()
    )
    return section(
        kind_title(kind),
        score_grid(f"{kind}s", kind_title(kind), standings, standings.overall, main=True),
        remarks(standings),
        differences(f"{kind}-differences", standings, standings.overall),
        section("In detail", *by_subject, folded=True),
        section("Forecasts", _path_panels(standings)),
        section("Each seed", seed_panels(standings, standings.overall[:MOST_PLOTS])),
    )


def families(names: Sequence[str]) -> dict[str, tuple[str, list[str]]]:
    """A title and the metrics for each table: one a family, and one for all that have no subject."""
    tables: dict[str, tuple[str, list[str]]] = {}
    for name in names:
        metric = describe(name)
        key, title = (metric.family, metric.heading) if metric.subject else ("overall", "Overall quality")
        tables.setdefault(key, (title, []))[1].append(name)
    return tables


def kind_title(kind: str) -> str:
    return f"{kind.capitalize()}s"


def remarks(standings: Standings) -> Notes:
    return Notes([remark for entry in standings.entries for remark in entry.remarks])


def differences(name: str, standings: Standings, metrics: Sequence[str]) -> Section | None:
    title = "Differences" if standings.siblings else f"Differences from {standings.reference}"
    return section(title, difference_grid(name, title, standings, metrics), folded=True)


def seed_panels(standings: Standings, metrics: Sequence[str]) -> Panels:
    plots = [
        Plot(f"seeds-{name}", f"{describe(name).label} of each seed", partial(seed_plot, standings, name))
        for name in metrics
        if standings.measured(name)
    ]
    floor = " Grey is the noise floor." * any(f"noise_floor/{name}" in standings.metrics for name in metrics)
    return Panels(plots, f"A dot is a seed, and the bar is their mean with its {LEVEL} interval.{floor}")


def _path_panels(standings: Standings) -> Panels:
    firsts = {
        entry.method: next((one.paths for one in entry.outcomes if one.paths), None) for entry in standings.entries
    }
    return Panels(
        [
            Plot(f"paths-{name}", f"Forecasts of {name}", partial(path_plot, name, own))
            for name, own in firsts.items()
            if own
        ],
        "Black is the observed path, orange the true future, and blue the forecaster's samples. Each panel shows "
        "people of one test window, which was chosen without looking at any forecast.",
    )
