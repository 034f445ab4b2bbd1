"""How a mean, a difference and a method are spelled in a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cuvbench.core.metric_registry import ALPHA, CONSISTENCY, FLIPS, Metric, describe, show_flips
from cuvbench.core.results.leaderboard import MOST_SEEDS, ORACLE, POWER, Comparison, Entry, Standings, Summary
from cuvbench.reports.document import Cell, Column, Grid, Row

LEVEL = f"{1 - ALPHA:.0%}"
_SIGNS = {"better": ("good", "▲"), "worse": ("bad", "▼"), "different": ("open", "†")}


def as_shown(name: str) -> Metric:
    return FLIPS if name == CONSISTENCY else describe(name)


def mean_cell(summary: Summary | None, metric: Metric, test: Comparison | None = None) -> Cell:
    if summary is None:
        return Cell()
    sign = _SIGNS.get(test.verdict if test else "", ())
    if metric.family == CONSISTENCY:
        margin = "" if summary.margin is None else f"± {show_flips(summary.margin)}"
        return Cell(show_flips(1 - summary.mean), margin, 1 - summary.mean, *sign)
    margin = "" if summary.margin is None else f"± {metric.show(summary.margin, 3 if metric.share else 2)}"
    return Cell(metric.show(summary.mean), margin, summary.mean, *sign)


def score_cell(standings: Standings, entry: Entry, name: str) -> Cell:
    """A method's mean on a metric, marked where it differs from the reference."""
    summary = entry.metrics.get(name)
    if summary is None and any(name in outcome.undefined for outcome in entry.outcomes):
        return Cell("undefined")
    cell = mean_cell(summary, describe(name), standings.against_reference(entry.method).get(name))
    if summary and len(summary.values) < len(entry.outcomes):
        return replace(cell, detail=f"{cell.detail} ({counted(len(summary.values), 'seed')})".strip())
    return cell


def difference_cell(test: Comparison | None, metric: Metric) -> Cell:
    if test is None:
        return Cell()
    shift = metric.family == CONSISTENCY  # so that the cell, which shows the rest, shows the change in flips
    cell = mean_cell(replace(test.difference, mean=test.difference.mean + shift), metric, test)
    if test.verdict == "not distinguished":
        needs = test.seeds_needed or f">{MOST_SEEDS:,}"
        detail = f"not distinguished; needs {needs} seeds" if test.difference.mean else "not distinguished"
    elif test.verdict in _SIGNS and test.p_value is not None:
        detail = f"{test.verdict}, " + ("p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}")
    else:
        detail = test.verdict
    return replace(cell, text=f"{'+' * ((cell.value or 0) > 0)}{cell.text} {cell.detail}".strip(), detail=detail)


def cost_cell(entry: Entry) -> Cell:
    if entry.seconds is None:
        return Cell()
    more = entry.generator_seconds
    return Cell(duration(entry.seconds), f"+ {duration(more)} generator" if more else "", entry.seconds + (more or 0))


def method_cell(standings: Standings, entry: Entry) -> Cell:
    """A method's name, over whatever sets it apart from the other rows."""
    seeds = len(entry.outcomes)
    tags = {
        "named beforehand" if standings.named else "chosen": entry.method == standings.chosen
        and len(standings.entries) > 1,
        "reference": entry.method == standings.reference and bool(standings.comparisons),
        "true counterfactuals": entry.generator == ORACLE,
        "needs the group": any(outcome.needs_group for outcome in entry.outcomes),
        "not ranked": entry.standing == "bound",
        "flagged, not ranked": entry.standing == "flagged",
        entry.standing: entry.standing in ("failed", "not applicable"),
        counted(seeds, "seed"): 0 < seeds < max(len(other.outcomes) for other in standings.entries),
    }
    tone = {"failed": "bad", "flagged": "open"}.get(entry.standing, "good" if next(iter(tags.values())) else "")
    return Cell(entry.method, ", ".join(tag for tag, holds in tags.items() if holds), tone=tone)


def metric_columns(names: Sequence[str]) -> list[Column]:
    """Within one family, the subjects alone head the columns."""
    metrics = list(map(as_shown, names))
    if len({metric.family for metric in metrics}) == 1 and all(metric.subject for metric in metrics):
        return [Column(metric.topic, best=metric.best) for metric in metrics]
    return [Column(metric.heading, metric.topic, metric.best) for metric in metrics]


def score_grid(name: str, title: str, standings: Standings, metrics: Sequence[str], *, main: bool = False) -> Grid:
    """Methods by metrics. The `main` table of a kind also has the cost, and the methods that gave no result."""

    def row(entry: Entry) -> Row:
        cells = [score_cell(standings, entry, metric) for metric in metrics]
        return Row(method_cell(standings, entry), [*cells, cost_cell(entry)] if main else cells)

    shown = [entry for entry in standings.entries if main or any(metric in entry.metrics for metric in metrics)]
    rows = [row(entry) for entry in shown if entry.standing != "bound"]
    bounds = [row(entry) for entry in shown if entry.standing == "bound"]
    columns = metric_columns(metrics) + [Column("Training", best="low")] * main
    note = f"{legend(standings, rows)} " * (main or any(cell.mark for row in rows for cell in row.cells))
    note += meanings(metrics)
    return Grid(name, title, columns, rows or bounds, bounds if rows else [], note.strip())


def difference_grid(name: str, title: str, standings: Standings, metrics: Sequence[str]) -> Grid:
    rows = [
        Row(
            Cell(method, f"against {other}" if other != standings.reference else ""),
            [difference_cell(tests.get(metric), describe(metric)) for metric in metrics],
        )
        for (method, other), tests in (standings.siblings | standings.comparisons).items()
        if any(test.p_value is not None for test in tests.values())
    ]
    note = (
        f"Each method less {standings.reference}{', or the one named under it,' * bool(standings.siblings)} "
        f"on the seeds that both have, ± its own {LEVEL} t-interval. P-values "
        "are from paired tests with Holm's correction for each metric, so an interval may exclude zero and still "
        f"not be distinguished. The seeds needed give {POWER:.0%} power if the difference is as measured."
    )
    return Grid(name, title, metric_columns(metrics), rows, note=note)


def legend(standings: Standings, rows: list[Row]) -> str:
    """What the numbers and the marks of these rows mean."""
    if all(len(entry.outcomes) < 2 for entry in standings.entries):
        return "One seed: there are no intervals and no tests."
    text = f"Mean over seeds ± {LEVEL} t-interval."
    if standings.comparisons:
        either = ", † different" if any(cell.mark == "†" for row in rows for cell in row.cells) else ""
        text += f" Against {standings.reference}: ▲ better, ▼ worse{either}; no mark, not distinguished."
    return text


def meanings(names: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(f"{m.heading}: {m.formula}." for m in map(as_shown, names) if m.formula))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{seconds < 10:d}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
