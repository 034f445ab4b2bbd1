"""The page of a fitted generator."""

from functools import partial
from pathlib import Path

from cuvbench.core.metric_names import describe, position
from cuvbench.core.results import GeneratorCard
from cuvbench.reports.cells import duration
from cuvbench.reports.document import (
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
    Strip,
    filled,
    section,
)
from cuvbench.reports.figures.graphs import graph_plot
from cuvbench.reports.figures.style import style, to_png
from cuvbench.reports.pages import write_page
from cuvbench.reports.sections.outline import spell, spell_sizes


def write_generator_page(card: GeneratorCard, folder: Path) -> Path:
    """Write `report.html` into the generator's folder, which holds its pictures."""
    verdict = [f"This generator failed, and must not be used: {card.failure}"] * bool(card.failure) + card.verdict
    channels, height, width = card.shape
    facts = {
        "Works at": f"{height} × {width}, {'grey' if channels == 1 else 'colour'}",
        "Images": spell_sizes(card.sizes),
        "Seed": str(card.seed),
        "Training": duration(card.seconds),
        "cuvbench": card.version,
    }
    strips = [
        Strip(f"Image {number}: do({row.title})", (folder / row.file).read_bytes(), row.captions)
        for number, rows in enumerate(card.sweeps, 1)
        for row in rows
        if (folder / row.file).is_file()
    ]
    ranges = {
        name: ", ".join(attribute.categories) or f"{attribute.show(attribute.low)} to {attribute.show(attribute.high)}"
        for name, attribute in card.attributes.items()
    }
    blocks = [
        Finding(verdict, "bad" if card.failure else "") if verdict else None,
        Facts(facts),
        Notes(card.notes),
        section("Attribute sweeps", Gallery(strips, "Images that it did not train on, with one attribute set anew.")),
        section("Causal graph", _graph(card), Notes(card.graph.notes if card.graph else [])),
        section("Quality on images that it did not train on", _metric_grid(card.metrics)),
        section("Attributes, as seen in training", Facts(ranges)),
        section("Options", Facts({key: spell(value) for key, value in card.options.items()})),
    ]
    with style():
        return write_page(
            folder / "report.html",
            "report.html",
            title=card.method,
            kind="generator",
            blocks=filled(blocks),
            picture=lambda plot: to_png(plot.draw()),
        )


def _graph(card: GeneratorCard) -> Panels:
    plots = [Plot("graph", "The causal graph", partial(graph_plot, "", card.graph))] if card.graph else []
    return Panels(plots, "An edit of an attribute carries on along its arrows. A dashed node is unobserved.")


def _metric_grid(metrics: dict[str, float]) -> Grid:
    rows, explained = [], set()
    for name in sorted(metrics, key=position):
        metric = describe(name)
        heading = Column(metric.title, best=metric.best).heading
        meaning = "" if metric.family in explained else metric.meaning
        explained.add(metric.family)
        cells = [Cell(metric.topic), Cell(metric.show(metrics[name]), value=metrics[name]), Cell(meaning)]
        rows.append(Row(Cell(heading), cells))
    columns = [Column("Attribute", text=True), Column("Value"), Column("Meaning", text=True)]
    return Grid("quality", "Quality", columns, rows, corner="Metric")
