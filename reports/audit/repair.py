"""A repair's part of its report: each cell before and after, and the last layers that were tried."""

from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.repair import CellChange, RepairRecord, TriedLayer
from cuvbench.reports.audit.cells import interval
from cuvbench.reports.document import Bar, Cell, Column, Grid, Rate, RateChart, Row

CHANGES, TRIED = "Accuracy before and after", "What was tried"
_SHARE = METRICS["accuracy"]
_MOST_DRAWN = 6


def repair_chart(repair: RepairRecord) -> RateChart:
    """The cells in which either model does worst."""
    cells = sorted(repair.cells, key=lambda cell: min(cell.before, cell.after))[:_MOST_DRAWN]
    rates = [
        Rate(_name(cell), _SHARE.figure(share), interval(_SHARE, *ends), Bar(share, *ends), when == "before", when)
        for cell in cells
        for when, share, ends in zip(("before", "after"), (cell.before, cell.after), cell.intervals, strict=False)
    ]
    title = f"Images that it gets right, by {'group and label' if cells[0].group else 'label'}"
    if len(cells) < len(repair.cells):
        title += f" (the worst {len(cells)} of {len(repair.cells):,})"
    return RateChart({title: rates} if rates else {}, "The lines are 95% intervals.")


def before_and_after(repair: RepairRecord) -> Grid:
    several = len({cell.sensitive for cell in repair.cells}) > 1
    rows = [
        Row(
            Cell(_name(cell)),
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
    return Grid("repair", CHANGES, columns, rows, [everyone], note, corner)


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
    return Grid("tried", TRIED, columns, rows, [row(repair.first, Cell("The first model"))], note)


def _name(cell: CellChange) -> str:
    return ", ".join(filter(None, (cell.group, cell.label)))


def _change(count: int, before: float, after: float) -> list[Cell]:
    change = Cell(_SHARE.figure(after - before, change=True), value=after - before)
    return [Cell(f"{count:,}", value=count), _share(before), _share(after), change]


def _share(value: float) -> Cell:
    return Cell(_SHARE.figure(value), value=value)
