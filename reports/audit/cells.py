"""How an audit's numbers are spelled in a table."""

from collections.abc import Sequence

from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Measurement
from cuvbench.reports.document import Bar, Cell, Column, Grid, Row


def metric_grid(title: str, entries: Sequence[Measurement], *, brief: bool = False) -> Grid:
    """A `brief` table leaves out the bars, and why a metric is undefined."""
    gaps = any(entry.noise_floor is not None for entry in entries)
    rows = []
    for entry in entries:
        bar = _bar(entry.value, entry.low, entry.high, entry.noise_floor)
        cells = [Cell(number(entry.value), value=entry.value), Cell(interval(entry.low, entry.high) or "undefined")]
        cells += [] if brief else [Cell("", value=entry.value, bar=bar)]
        if gaps:
            floor = "" if entry.noise_floor is None else number(entry.noise_floor)
            cells += [Cell(floor, value=entry.noise_floor), Cell(p_value(entry.p_value), value=entry.p_value)]
        rows.append(Row(Cell(describe(entry.metric).title, entry.metric), cells))
    titles = ["Value", "95% interval", *["From 0 to 1"] * (not brief), *["Noise floor", "p-value"] * gaps]
    reasons: dict[str, list[str]] = {}
    for entry in entries:
        if entry.note and not brief:
            reasons.setdefault(entry.note, []).append(describe(entry.metric).title)
    note = " ".join(f"{listing(names)}: {reason}." for reason, names in reasons.items())
    return Grid(title, title, [Column(heading) for heading in titles], rows, note=note, corner="Metric")


def estimate_cell(value: float | None, low: float | None, high: float | None, sign: str = "") -> Cell:
    """A signed value has no bar."""
    return Cell(number(value, sign), interval(low, high, sign), value, bar=None if sign else _bar(value, low, high))


def count_cell(count: int) -> Cell:
    return Cell(f"{count:,}", value=count)


def number(value: float | None, sign: str = "") -> str:
    return "–" if value is None else sign * (value > 0) + describe("accuracy").show(value)


def interval(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None else f"{number(low, sign)} to {number(high, sign)}"


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else number(value)


def _bar(value: float | None, low: float | None, high: float | None, floor: float | None = None) -> Bar | None:
    if value is None or low is None or high is None:
        return None
    return Bar(max(value, 0), max(low, 0), max(high, 0), floor)
