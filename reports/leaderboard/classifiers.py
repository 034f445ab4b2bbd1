"""The classifiers of one data set."""

from dataclasses import replace
from functools import partial

from cuvbench.core.metric_registry import CONSISTENCY, GAPS, RATES, describe
from cuvbench.core.results.leaderboard import ACCURACY_SLACK, ORACLE, Board, Standings
from cuvbench.core.results.run import NO_JUDGE, Benchmark
from cuvbench.reports.document import Cell, Column, Gallery, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.fairnet import FAIRNET, fairnet_grid
from cuvbench.reports.figures.scores import trade_off_plot
from cuvbench.reports.leaderboard.cells import mean_cell, method_cell, score_grid
from cuvbench.reports.leaderboard.contestants import MOST_PLOTS, differences, remarks, seed_panels

MOST_SHELVES = 6
NOISE, VALIDATION = "Test-set intervals and noise floors", "Scores on validation data"


def classifier_section(board: Board) -> Section | None:
    standings = board.classifiers
    if not standings.entries:
        return None
    flips = "Test images beside their counterfactuals, where the prediction moved most, with each prediction."
    return section(
        "Classifiers",
        leaderboard_grid(standings),
        remarks(standings),
        Notes(judge_note(board.benchmark) if CONSISTENCY in standings.metrics else []),
        differences("differences", standings, _columns(standings)),
        section(NOISE, _noise_grid(standings), folded=True),
        section("Rates in each group", *_group_grids(standings, board.benchmark.groups), folded=True),
        section(FAIRNET, fairnet_grid(standings.fairnet), folded=True),
        section(VALIDATION, _validation_grid(standings), folded=True),
        section("Each seed", seed_panels(standings, plotted(standings))),
        section("Accuracy against fairness", _trade_off_panels(standings)),
        section("Worst flips", _gallery(standings, "flips", flips)),
        section(
            "Attention maps", _gallery(standings, "attention", "Test images, dimmed where the method does not look.")
        ),
    )


def plotted(standings: Standings) -> list[str]:
    return [name for name in dict.fromkeys([*standings.headline, "dp"]) if name in standings.metrics][:MOST_PLOTS]


def _columns(standings: Standings) -> list[str]:
    """Those that the findings cite come first, where a phone shows them."""
    return list(dict.fromkeys([*standings.headline, *standings.compared]))


def leaderboard_grid(standings: Standings) -> Grid:
    grid = score_grid("classifiers", "Classifiers", standings, _columns(standings), main=True)
    floors = [_floor_cell(standings, name) for name in _columns(standings)]
    if not any(cell.value is not None for cell in floors):
        return grid
    footer = [Row(Cell("Noise floor", "a fair model's gap"), [*floors, Cell("")])]
    return replace(grid, footer=footer)


def judge_note(benchmark: Benchmark) -> list[str]:
    if benchmark.judge in (ORACLE, NO_JUDGE):
        return ["Flips are judged by the true counterfactuals."] * (benchmark.judge == ORACLE)
    margin = f" Differences in flips or net effect below its error of {benchmark.judge_error:.3g} are not ranked."
    judge = f"Flips are judged by {benchmark.judge}, whose images no classifier trained on."
    return [judge + margin * (benchmark.judge_error > 0)]


def _floor_cell(standings: Standings, name: str) -> Cell:
    """The floor depends on a model's own rates, so the ranked methods span a range."""
    ranked = [entry.metrics for entry in standings.entries if entry.standing == "ranked"]
    floors = sorted(scores[key].mean for scores in ranked if (key := f"noise_floor/{name}") in scores)
    if not floors:
        return Cell("")
    low, high = map(describe(name).show, (floors[0], floors[-1]))
    return Cell(low, f"to {high}" * (high != low), floors[0])


def _noise_grid(standings: Standings) -> Grid:
    gaps = [gap for gap in GAPS if {f"noise_floor/{gap}", f"low/{gap}"} & set(standings.metrics)]
    rows = []
    for entry in (entry for entry in standings.entries if entry.outcomes):
        cells = []
        for gap in gaps:
            metric = describe(gap)
            low, high, floor = (entry.metrics.get(f"{part}/{gap}") for part in ("low", "high", "noise_floor"))
            limits = f"{metric.show(low.mean)} to {metric.show(high.mean)}" if low and high else ""
            cells.append(replace(mean_cell(entry.metrics.get(gap), metric), detail=limits))
            cells.append(replace(mean_cell(floor, metric), detail=""))
        rows.append(Row(method_cell(standings, entry), cells))
    columns = [column for gap in gaps for column in (Column(describe(gap).heading, best="low"), Column("Noise floor"))]
    note = (
        "More seeds do not enlarge the test set. Each gap has the interval that this test set leaves for one model, "
        "and the gap that a fair model would score on it, both averaged over seeds."
    )
    return Grid("noise", NOISE, columns, rows, note=note)


def _group_grids(standings: Standings, groups: list[str]) -> list[Grid]:
    """One table for two groups, and one for each rate where more would make it too wide."""
    counts = {name: summary.mean for entry in standings.entries for name, summary in entry.metrics.items()}
    sizes = ", ".join(f"{counts[key]:,.0f} in {group}" for group in groups if (key := f"count/{group}") in counts)
    tables = {"groups": RATES} if len(groups) <= 2 else {f"groups-{rate}": (rate,) for rate in RATES}
    grids = []
    for name, rates in tables.items():
        metrics = [metric for metric in standings.metrics if describe(metric).family in rates and "/" in metric]
        title = f"{describe(rates[0]).heading if len(rates) == 1 else 'Rates'} in each group"
        grids.append(replace(score_grid(name, title, standings, metrics), note=sizes and f"Test images: {sizes}."))
    return grids


def _validation_grid(standings: Standings) -> Grid:
    metrics = [name for name in standings.metrics if name.startswith("validation/")]
    grid = score_grid("validation", VALIDATION, standings, metrics)
    inner = [describe(describe(name).subject) for name in metrics]
    columns, rows = [Column(metric.label.replace("score", "Score"), best=metric.best) for metric in inner], grid.rows
    if any(outcome.chosen for entry in standings.entries for outcome in entry.outcomes):
        columns.append(Column("Options chosen", "seed by seed", text=True))
        rows = [Row(row.title, [*row.cells, _chosen_cell(standings, row.title.text)]) for row in rows]
    rule = f"has the fewest flips among those within {ACCURACY_SLACK} of" if CONSISTENCY in standings.metrics else "has"
    first = "The first method was named beforehand. The next" if standings.named else "The chosen method"
    note = (
        f"{first} {rule} the top score, and needs no true counterfactuals. Every table lists the methods in this "
        "order, which the test set has no part in."
    )
    return replace(grid, columns=columns, rows=rows, note=note)


def _chosen_cell(standings: Standings, method: str) -> Cell:
    choices = [outcome.chosen for outcome in standings[method].outcomes]
    return Cell("; ".join(f"{key} = {', '.join(str(one.get(key)) for one in choices)}" for key in choices[0]) or "–")


def _trade_off_panels(standings: Standings) -> Panels:
    plots = [
        Plot(f"pareto-{name}", f"Accuracy against {describe(name).heading}", partial(trade_off_plot, standings, name))
        for name, front in standings.fronts.items()
        if front and standings.comparisons
    ]
    note = "Up and to the left is better. The line joins the Pareto front of the means (in bold), which is no test."
    if any(entry.generator == ORACLE for entry in standings.entries):
        note += " Hollow marks trained on true counterfactuals, and take no part in it."
    return Panels(plots, note)


def _gallery(standings: Standings, kind: str, note: str) -> Gallery:
    """Of many methods, those that the findings name are shown first."""
    shelves = {
        entry.method: [row.load() for row in rows] for entry in standings.entries if (rows := entry.pictures(kind))
    }
    named = {standings.reference, standings.chosen, *(standings.duel or ())} & shelves.keys()
    if len(shelves) <= MOST_SHELVES or not named:
        return Gallery(shelves, note)
    rest = {method: shelves.pop(method) for method in list(shelves) if method not in named}
    return Gallery(shelves, note, rest)
