"""The generators of one data set."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from cuvbench.core.causal import CausalModel
from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import Metric
from cuvbench.core.results.leaderboard import Board, Entry, Standings
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Cell, Column, Facts, Gallery, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.figures.graphs import graph_plot
from cuvbench.reports.figures.sweeps import sweep_plot
from cuvbench.reports.leaderboard.cells import LEVEL, difference_grid, mean_cell, score_grid
from cuvbench.reports.leaderboard.sections import MOST_PLOTS, by_metric, differences_title, metric_grids, seed_panels

WEIGHT = Metric("Weight", share=False)


def generator_section(board: Board, charted: Sequence[Measure]) -> Section | None:
    standings = board.generators
    if not standings.entries:
        return None
    tables, probes = by_metric(standings.compared), board.of("probe")
    differences = [
        difference_grid(f"differences-{key}", f"{title}: differences", standings, measures).upright("Edit")
        for key, (title, measures) in tables.items()
    ]
    rest = {key: table for key, table in tables.items() if table[1] != standings.leading}
    others = metric_grids("generators-{}", standings, rest, "Edit")
    telling = ("pixel_mse",) if "attribute_mse" in tables else ("effectiveness", "success", "side_effects")
    shown = [others.pop(key) for key in telling if key in others]
    breakdowns = by_metric([measure for measure in standings.measures if not measure.is_compared])
    by_group = metric_grids("generators-{}-in-detail", standings, breakdowns, "Edit").values()
    return section(
        "Generators",
        leading_grid(standings),
        Notes(standings.remarks + probes.remarks),
        _probe_facts(probes),
        *shown,
        section("Other measures of quality", *others.values(), folded=True),
        section("By group, direction and attribute", *by_group, folded=True),
        section(
            differences_title(standings),
            *differences,
            folded=True,
        ),
        section("One image, with each attribute swept", _sweep_panels(standings)),
        section("Edits that came ready", Gallery(standings.pictures("edits"), "These were drawn at random.")),
        section("Each seed", seed_panels(standings, standings.leading, charted)),
        section("Causal graph", *_graphs(board)),
    )


def leading_grid(standings: Standings) -> Grid:
    title = standings.leading[0].definition.heading if standings.leading else "Generators"
    return score_grid("generators", title, standings, standings.leading, main=True).upright("Edit")


def _probe_facts(probes: Standings) -> Facts:
    errors = {measure: summary.mean for entry in probes.entries for measure, summary in entry.summaries.items()}
    return Facts({f"The probe's own {one.shown.phrase} ({one.subject})": one.shown.show(errors[one]) for one in errors})


def _sweep_panels(standings: Standings) -> Panels:
    strips, sweeps = defaultdict(list), standings.pictures("sweeps")
    for entry in sorted(standings.entries, key=lambda entry: entry.role == "truth"):
        if entry.role != "no edit":
            title = "true" if entry.role == "truth" else entry.method
            for strip in sweeps.get(entry.method, []):
                strips[strip.title].append(strip.model_copy(update={"title": title}))
    return Panels([Plot(f"sweep-{a}", f"do({a})", partial(sweep_plot, f"do({a})", rows)) for a, rows in strips.items()])


def _graphs(board: Board) -> tuple[Panels, Grid, Notes]:
    truth, firsts = board.benchmark.true_graph, {}
    for entry in board.generators.entries:
        graphs = [(outcome.seed, outcome.graph) for outcome in entry.outcomes if outcome.graph]
        if graphs and entry.standing != "bound":
            firsts[entry.method] = graphs[0]
    notes = [f"{method}: {note}" for method, (_, graph) in firsts.items() for note in graph.notes]
    if plain := [method for method in firsts if not board.generators[method].weights]:
        notes.append(f"No edges, so that an edit changes the named attribute alone: {listing(plain)}.")
    causal = [board.generators[method] for method in firsts if method not in plain]
    plots = [_graph_plot("graph", "True graph", truth)] if truth and causal else []
    for entry in causal[: MOST_PLOTS - 1]:
        seed, graph = firsts[entry.method]
        plots.append(_graph_plot(f"graph-{entry.method}", f"{entry.method}, seed {seed}", graph))
    return Panels(plots, "A dashed node is unobserved."), _weight_grid(causal, truth).upright("Edge"), Notes(notes)


def _graph_plot(name: str, title: str, model: CausalModel) -> Plot:
    return Plot(name, title, partial(graph_plot, title, model))


def _weight_grid(entries: list[Entry], truth: CausalModel | None) -> Grid:
    known = {(edge.cause, edge.effect): edge.weight for edge in truth.edges} if truth else {}
    edges = list(dict.fromkeys([*known, *(edge for entry in entries for edge in entry.weights)]))
    rows = [Row(Cell(entry.method), [mean_cell(entry.weights.get(e), WEIGHT) for e in edges]) for entry in entries]
    columns = [Column(f"{cause} → {effect}") for cause, effect in edges]
    note = f"Mean ± {LEVEL} t-interval over the seeds that found the edge, in the attributes' own units."
    grid = Grid("graph", "Weights of the causal graph", columns, rows, note=note)
    if truth:
        grid.columns.append(Column("True structure", "seeds"))
        for row, entry in zip(rows, entries, strict=True):
            row.cells.append(Cell(f"{entry.true_graphs} of {len(entry.outcomes)}", value=entry.true_graphs))
        cells = [Cell(WEIGHT.show(known[edge])) if edge in known else Cell() for edge in edges]
        grid.footer.append(Row(Cell("true"), [*cells, Cell("")]))
    return grid
