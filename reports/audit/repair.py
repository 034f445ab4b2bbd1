"""A repair's part of its report: each cell before and after, and the last layers that were tried."""

from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.repair import RepairRecord, TriedLayer
from cuvbench.reports.document import Cell, Column, Grid, Row

_SHARE = METRICS["accuracy"]


def before_and_after(repair: RepairRecord) -> Grid:
    several = len({cell.sensitive for cell in repair.cells}) > 1
    rows = [
        Row(
            Cell(", ".join(filter(None, (cell.group, cell.label)))),
            _change(cell.count, cell.before, cell.after),
            band=f"By {cell.sensitive}" if several else "",
        )
        for cell in repair.cells
    ]
    everyone = Row(Cell("All images"), _change(repair.sizes["test"], repair.accuracy.before, repair.accuracy.after))
    columns = [
        Column("Images"),
        Column("Before"),
        Column("After"),
        Column("Change", "points"),
    ]
    note = "The share of the test images that each model gets right. None of them took part in the repair."
    corner = "Group and label" if repair.cells[0].group else "Label"
    return Grid("repair", "Accuracy before and after", columns, rows, [everyone], note, corner)


def layers_tried(repair: RepairRecord) -> Grid:
    def row(layer: TriedLayer, title: Cell) -> Row:
        return Row(title, [_share(layer.worst), _share(layer.accuracy)])

    rows = []
    for layer in repair.tried:
        settings = [f"{name.replace('_', ' ')} {value:g}" for name, value in layer.options.items() if value is not True]
        chosen = layer == repair.chosen
        rows.append(
            row(layer, Cell(f"{layer.method} (chosen)" if chosen else layer.method, ", ".join(settings), bold=chosen))
        )
    note = (
        f"Each is a new last layer, trained on {repair.sizes['train']:,} images or their edits. The figures are from "
        f"{repair.sizes['validation']:,} validation images, and flatter the one that was chosen by them. A cell is the "
        f"images of one label in one group. {repair.choice}"
    )
    columns = [Column("Worst cell", best="high"), Column("Accuracy", best="high")]
    return Grid("tried", "What was tried", columns, rows, [row(repair.first, Cell("The first model"))], note)


def _change(count: int, before: float, after: float) -> list[Cell]:
    change = Cell(_SHARE.figure(after - before, change=True), value=after - before)
    return [Cell(f"{count:,}", value=count), _share(before), _share(after), change]


def _share(value: float) -> Cell:
    return Cell(_SHARE.figure(value), value=value)
