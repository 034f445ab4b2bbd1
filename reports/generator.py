"""The page of a fitted generator."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from cuvbench.core.metric_registry import describe, position
from cuvbench.core.results.run import GeneratorCard
from cuvbench.reports.document import (
    Block,
    Cell,
    Column,
    Facts,
    Finding,
    Gallery,
    Grid,
    Notes,
    Panels,
    Plot,
    Row,
    section,
)
from cuvbench.reports.figures.graphs import graph_plot
from cuvbench.reports.leaderboard.cells import duration, meanings
from cuvbench.reports.leaderboard.outline import spell, spell_sizes
from cuvbench.reports.pages import write_document


def write_generator_page(card: GeneratorCard, folder: Path) -> Path:
    """Write `report.html` into the generator's folder, which holds its pictures."""
    verdict = (
        [f"This generator failed, and must not be used: {card.failure}"] * bool(card.failure)
        + card.fitness
        + card.verdict
    )
    channels, height, width = card.shape
    facts = {
        "Works at": f"{height} × {width}, {'grey' if channels == 1 else 'colour'}" + ", on aligned faces" * card.faces,
        "Images": spell_sizes(card.sizes),
        "Seed": str(card.seed),
        "Training": duration(card.seconds),
        "cuvbench": card.version,
    }
    shelves = defaultdict(list)
    for row in (row for rows in card.sweeps for row in rows if (folder / row.file).is_file()):
        shelves[f"{row.title}, set anew by {card.method}"].append(row.load(folder, title=""))
    ranges = {
        name: ", ".join(attribute.categories) or f"{attribute.show(attribute.low)} to {attribute.show(attribute.high)}"
        for name, attribute in card.attributes.items()
    }
    blocks = [
        Finding(verdict, "bad" if card.failure else "" if card.fitness else "even") if verdict else None,
        Facts(facts),
        Notes(card.notes),
        section(
            "Attribute sweeps",
            Gallery(shelves, "Images that it did not train on, each with its original first. Click one to enlarge it."),
        ),
        section("Causal graph", _graph(card), Notes(card.graph.notes if card.graph else [])),
        section("Quality on images that it did not train on", *_quality(card.metrics)),
        section("Attributes, as seen in training", Facts(ranges)),
        section("Options", Facts({key: spell(value) for key, value in card.options.items()})),
    ]
    return write_document(folder / "report.html", card.method, "generator", blocks)


def _graph(card: GeneratorCard) -> Panels:
    plots = [Plot("graph", "The causal graph", partial(graph_plot, "", card.graph))] if card.graph else []
    return Panels(plots, "An edit of an attribute carries on along its arrows. A dashed node is unobserved.")


def _quality(metrics: dict[str, float]) -> tuple[Block | None, ...]:
    overall = {name: value for name, value in metrics.items() if not describe(name).subject}
    details = {name: value for name, value in metrics.items() if describe(name).is_breakdown}
    edits = {name: value for name, value in metrics.items() if name not in overall | details}
    detailed = _grid("By group, direction and attribute", details)
    return _grid("Each edit", edits), _grid("Overall", overall), section(detailed.title, detailed, folded=True)


def _grid(title: str, metrics: dict[str, float]) -> Grid:
    """A row for each subject, and a column for each family of metrics."""
    families = sorted(dict.fromkeys(describe(name).family for name in metrics), key=position)
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    for name, value in metrics.items():
        metric = describe(name)
        cells[metric.topic or "any"][metric.family] = Cell(metric.show(value), value=value)
    rows = [Row(Cell(topic), [found.get(family, Cell()) for family in families]) for topic, found in cells.items()]
    columns = [Column(describe(family).heading, best=describe(family).best) for family in families]
    return Grid(title, title, columns, rows, note=meanings(families), corner="Attribute")
