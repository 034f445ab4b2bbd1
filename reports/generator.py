"""The page of a fitted generator."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from cuvbench.core.metric_registry import describe, position
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import GeneratorCard
from cuvbench.reports.document import (
    Advice,
    Beside,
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
    filled,
    section,
)
from cuvbench.reports.figures.graphs import graph_plot
from cuvbench.reports.leaderboard.cells import duration, meanings, spell
from cuvbench.reports.leaderboard.outline import spell_sizes
from cuvbench.reports.pages import write_document

_QUALITY = "Quality on images that it did not train on"
_PROBE = "The edits are measured by a probe, which is a network that was trained apart to read the attributes."
_FIRST_ROWS = 3


def write_generator_page(card: GeneratorCard, folder: Path) -> Path:
    """Write `report.html` into the generator's folder, which holds its pictures."""
    channels, height, width = card.shape
    size = f"{height} × {width}, {'grey' if channels == 1 else 'colour'}"
    facts = {
        "Works at": f"{size}, on aligned faces" if card.faces else size,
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
    sweeps = "Images that it did not train on, each with its original first."
    each = _grid("Each edit", card, [one for one in card.measures if one.subject and one.is_compared])
    overall = _grid("Overall", card, [one for one in card.measures if not one.subject])
    details = _grid("By group, direction and attribute", card, [one for one in card.measures if not one.is_compared])
    blocks: list[Block | None] = [
        _first_screen(card, folder),
        Facts(facts),
        Notes(card.notes),
        section("Attribute sweeps", Gallery(shelves, sweeps)),
        section("Causal graph", _graph(card), Notes(card.graph.notes if card.graph else [])),
        section(_QUALITY, Notes([_PROBE, *card.verdict]), each, overall, section(details.title, details, folded=True)),
        section("Attributes, as seen in training", Facts(ranges)),
        section("Options", Facts({key: spell(value) for key, value in card.options.items()})),
    ]
    return write_document(folder / "report.html", f"A generator fitted by {card.method}", "generator", blocks)


def _first_screen(card: GeneratorCard, folder: Path) -> Beside:
    sentences, fit_for = card.fitness or card.verdict, card.fit_for or []
    tone, advice = "open", "Do not audit with it yet. Fit it again with more images, or with more --option updates."
    if card.failure:
        sentences, tone = [f"This generator failed, and must not be used: {card.failure}", *card.fitness[1:]], "bad"
        advice = "Check that the attributes can be seen in the images, and fit it again with more --option updates."
    elif fit_for:
        tone = "good" if len(fit_for) == len(card.attributes) else "open"
        advice = "If the edits in the pictures look right, give this folder to cuvbench audit as its --generator."
    rows = [row.load(folder) for own in card.sweeps[:1] for row in own[:_FIRST_ROWS] if (folder / row.file).is_file()]
    pictures = Gallery({f"One image, edited by {card.method}": rows} if rows else {}, explained=True)
    words: list[Block | None] = [Finding(sentences[:1], tone) if sentences else None, Advice(advice)]
    return Beside(filled(words), filled([pictures]), filled([Notes(sentences[1:])]))


def _graph(card: GeneratorCard) -> Panels:
    plots = [Plot("graph", "The causal graph", partial(graph_plot, "", card.graph))] if card.graph else []
    return Panels(plots, "An edit of an attribute carries on along its arrows. A dashed node is unobserved.")


def _grid(title: str, card: GeneratorCard, measures: list[Measure]) -> Grid:
    """A row for each subject, and a column for each metric."""
    names = sorted(dict.fromkeys(measure.metric for measure in measures), key=position)
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    for measure in measures:
        value = card.metrics[measure.name]
        cells[measure.topic or "any"][measure.metric] = Cell(measure.definition.show(value), value=value)
    rows = [Row(Cell(topic), [found.get(name, Cell()) for name in names]) for topic, found in cells.items()]
    metrics = list(map(describe, names))
    columns = [Column(metric.heading, best=metric.best) for metric in metrics]
    return Grid(title, title, columns, rows, note=meanings(metrics), corner="Attribute")
