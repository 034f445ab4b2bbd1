"""The generators of one data set."""

from collections import defaultdict
from functools import partial

from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import Metric, describe
from cuvbench.core.results.leaderboard import ORACLE, Board, Standings
from cuvbench.reports.document import Cell, Column, Facts, Gallery, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.figures.graphs import graph_plot
from cuvbench.reports.figures.sweeps import sweep_plot
from cuvbench.reports.leaderboard.cells import LEVEL, difference_grid, mean_cell, score_grid
from cuvbench.reports.leaderboard.contestants import MOST_PLOTS, families, seed_panels

WEIGHT = Metric("Weight", share=False)


def generator_section(board: Board) -> Section | None:
    standings = board.generators
    if not standings.entries:
        return None
    tables = families(standings.compared)
    breakdowns = families([name for name in standings.metrics if name not in standings.compared])
    differences = [
        difference_grid(f"differences-{key}", f"{title}: differences", standings, names).upright("Edit")
        for key, (title, names) in tables.items()
    ]
    others = {
        key: score_grid(f"generators-{key}", title, standings, names).upright("Edit")
        for key, (title, names) in tables.items()
        if names != standings.leading
    }
    telling = ("pixel_mse",) if "attribute_mse" in tables else ("effectiveness", "success", "side_effects")
    by_group = [
        score_grid(f"generators-{key}-in-detail", title, standings, names).upright("Edit")
        for key, (title, names) in breakdowns.items()
    ]
    ready = {
        entry.method: [row.load() for row in rows] for entry in standings.entries if (rows := entry.pictures("edits"))
    }
    return section(
        "Generators",
        leading_grid(standings),
        Notes([remark for entry in standings.entries + board.of("probe").entries for remark in entry.remarks]),
        _probe_facts(board.of("probe")),
        *(grid for key, grid in others.items() if key in telling),
        section(
            "Other measures of quality", *(grid for key, grid in others.items() if key not in telling), folded=True
        ),
        section("By group, direction and attribute", *by_group, folded=True),
        section(f"Differences from {standings.reference}", *differences, folded=True),
        section("One image, with each attribute swept", _sweep_panels(standings)),
        section("Edits that came ready", Gallery(ready, "These were drawn at random.")),
        section("Each seed", seed_panels(standings, standings.leading[:MOST_PLOTS])),
        section("Causal graph", *_graphs(board)),
    )


def leading_grid(standings: Standings) -> Grid:
    title = describe(standings.leading[0]).heading if standings.leading else "Generators"
    return score_grid("generators", title, standings, standings.leading, main=True).upright("Edit")


def _probe_facts(probes: Standings) -> Facts:
    return Facts(
        {
            f"The probe's own {describe(name).label.replace('Accuracy', 'accuracy')}": describe(name).show(summary.mean)
            for entry in probes.entries
            for name, summary in entry.metrics.items()
        }
    )


def _sweep_panels(standings: Standings) -> Panels:
    strips = defaultdict(list)
    for entry in sorted(standings.entries, key=lambda entry: entry.method == ORACLE):
        for row in entry.pictures("sweeps") if entry.method != "identity" else []:
            title = "true" if entry.method == ORACLE else entry.method
            strips[row.title].append(row.load(title=title))
    return Panels([Plot(f"sweep-{a}", f"do({a})", partial(sweep_plot, f"do({a})", rows)) for a, rows in strips.items()])


def _graphs(board: Board) -> tuple[Panels, Grid, Notes]:
    truth = board.benchmark.true_graph
    entries = [entry for entry in board.generators.entries if entry.standing != "bound"]
    firsts = [first for entry in entries if (first := next((one for one in entry.outcomes if one.graph), None))]
    notes = [f"{first.method}: {note}" for first in firsts if first.graph for note in first.graph.notes]
    if plain := [first.method for first in firsts if not board.generators[first.method].weights]:
        notes.append(f"No edges, so that an edit changes the named attribute alone: {listing(plain)}.")
    firsts = [first for first in firsts if first.method not in plain]
    models = {
        f"graph-{first.method}": (f"{first.method}, seed {first.seed}", first.graph)
        for first in firsts[: MOST_PLOTS - 1]
    }
    if truth and models:
        models = {"graph": ("True graph", truth)} | models
    plots = [Plot(name, title, partial(graph_plot, title, model)) for name, (title, model) in models.items() if model]

    true_weights = {(edge.cause, edge.effect): edge.weight for edge in truth.edges} if truth else {}
    edges = list(dict.fromkeys([*true_weights, *(edge for entry in entries for edge in entry.weights)]))
    rows = []
    for entry in (board.generators[first.method] for first in firsts):
        found = Cell(f"{entry.true_graphs} of {len(entry.outcomes)}", value=entry.true_graphs)
        rows.append(
            Row(Cell(entry.method), [mean_cell(entry.weights.get(e), WEIGHT) for e in edges] + [found] * bool(truth))
        )
    true_cells = [Cell(WEIGHT.show(true_weights[edge])) if edge in true_weights else Cell() for edge in edges]
    grid = Grid(
        "graph",
        "Weights of the causal graph",
        [Column(f"{cause} → {effect}") for cause, effect in edges] + [Column("True structure", "seeds")] * bool(truth),
        rows,
        [Row(Cell("true"), [*true_cells, Cell("")])] if truth else [],
        f"Mean ± {LEVEL} t-interval over the seeds that found the edge, in the attributes' own units.",
    )
    return Panels(plots, "A dashed node is unobserved."), grid.upright("Edge"), Notes(notes)
