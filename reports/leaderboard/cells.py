"""How a mean, a difference and a method are spelled in a table."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cuvbench.core.metric_registry import ALPHA, FLIPS, Metric
from cuvbench.core.results.leaderboard import MOST_SEEDS, POWER, Comparison, Entry, Standings, Summary, Tests
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import Benchmark, GroupLabels
from cuvbench.reports.document import Cell, Column, Grid, Row

LEVEL = f"{1 - ALPHA:.0%}"
BANDS: dict[GroupLabels | None, str] = {
    "none": "No group labels",
    "validation": "Group labels in validation only",
    "training": "Group labels in training",
    None: "Group labels not recorded",
}
SIGNS = {"better": ("good", "▲"), "worse": ("bad", "▼"), "different": ("open", "†")}


def mean_cell(summary: Summary | None, metric: Metric, test: Comparison | None = None) -> Cell:
    if summary is None:
        return Cell()
    tone, mark = SIGNS.get(test.verdict if test else "", ("", ""))
    margin = "" if summary.margin is None else f"± {metric.show(summary.margin, 3 if metric.share else 2)}"
    return Cell(metric.show(summary.mean), margin, summary.mean, tone, mark, runs_on=True)


def score_cell(standings: Standings, entry: Entry, measure: Measure) -> Cell:
    """A method's mean on a measure, marked where it differs from the reference."""
    if measure not in entry.summaries:
        return Cell("undefined") if any(measure in outcome.undefined for outcome in entry.outcomes) else Cell()
    summary = entry.shown(measure)
    cell = mean_cell(summary, measure.shown, standings.against_reference(entry.method).get(measure))
    if len(summary.values) < len(entry.outcomes):
        return replace(cell, detail=f"{cell.detail} ({_seeds(len(summary.values))})".strip())
    return cell


def difference_cell(test: Comparison | None, measure: Measure) -> Cell:
    if test is None:
        return Cell()
    change = -test.difference.mean if measure.shown is FLIPS else test.difference.mean
    cell = mean_cell(replace(test.difference, mean=change), measure.shown, test)
    if test.verdict == "not distinguished":
        needs = test.seeds_needed or f">{MOST_SEEDS:,}"
        detail = f"not distinguished; needs {needs} seeds" if test.difference.mean else "not distinguished"
    elif test.verdict in SIGNS and test.p_value is not None:
        detail = f"{test.verdict}, " + ("p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}")
    else:
        detail = test.verdict
    sign = "+" if change > 0 else ""
    return replace(cell, text=f"{sign}{cell.text} {cell.detail}".strip(), detail=detail, runs_on=False)


def cost_cell(entry: Entry) -> Cell:
    if entry.seconds is None:
        return Cell()
    more = entry.generator_seconds or 0
    detail = f"+ {duration(more)} generator" if more else ""
    return Cell(duration(entry.seconds), detail, entry.seconds + more, runs_on=True)


def band(standings: Standings, entry: Entry) -> str:
    """The heading over a method's row: the group labels that it used, where a run recorded them."""
    if not any(other.group_labels for other in standings.entries):
        return ""
    return BANDS[entry.group_labels] if entry.outcomes else "No result"


def method_cell(standings: Standings, entry: Entry) -> Cell:
    """A method's name, over whatever sets it apart from the other rows."""
    seeds, chosen = len(entry.outcomes), "named beforehand" if standings.named else "chosen"
    tested = [summary for measure, summary in entry.summaries.items() if measure.is_compared]
    tags = {
        chosen: entry.method == standings.chosen and len(standings.entries) > 1,
        "first of these": entry.method in standings.leaders.values() and entry.method != standings.chosen,
        "reference": entry.method == standings.reference and bool(standings.comparisons),
        "true counterfactuals": entry.role == "truth" and entry.generator is not None,
        "needs the group": any(outcome.needs_group for outcome in entry.outcomes),
        "same on every seed": entry.standing == "ranked" and bool(tested) and all(one.is_constant for one in tested),
        "not ranked": entry.standing == "bound",
        "flagged, not ranked": entry.standing == "flagged",
        entry.standing: entry.standing in ("failed", "not applicable"),
        _seeds(seeds): 0 < seeds < max(len(other.outcomes) for other in standings.entries),
    }
    mark = chosen if tags[chosen] else entry.standing
    tone = {chosen: "good", "failed": "bad", "flagged": "open"}.get(mark, "")
    return Cell(entry.method, ", ".join(tag for tag in tags if tags[tag]), tone=tone, mark=mark if tone else "")


def measure_columns(measures: Sequence[Measure]) -> list[Column]:
    """Where all are of one metric, the subjects alone head the columns."""
    if len({measure.metric for measure in measures}) == 1 and all(measure.subject for measure in measures):
        return [Column(measure.topic, best=measure.shown.best) for measure in measures]
    return [Column(measure.shown.heading, measure.topic, measure.shown.best) for measure in measures]


def score_grid(name: str, title: str, standings: Standings, measures: Sequence[Measure], *, main: bool = False) -> Grid:
    """Methods by measures. The `main` table of a kind also has the cost, and the methods that gave no result."""
    rows, bounds, columns = list[Row](), list[Row](), measure_columns(measures)
    for entry in standings.by_tier if main else standings.having(measures):
        cells = [score_cell(standings, entry, measure) for measure in measures]
        row = Row(method_cell(standings, entry), [*cells, cost_cell(entry)] if main else cells, band(standings, entry))
        (bounds if entry.standing == "bound" else rows).append(row)
    note = meanings(measure.shown for measure in measures)
    if main:
        columns.append(Column("Training", best="low"))
    if main or any(cell.mark for row in rows for cell in row.cells):
        note = f"{legend(standings, rows)} {note}".strip()
    return Grid(name, title, columns, rows or bounds, bounds if rows else [], note)


def difference_grid(
    name: str, title: str, standings: Standings, measures: Sequence[Measure], *, in_tiers: bool = False
) -> Grid:
    """Against the reference, or `in_tiers` against the leader of each method's tier, or of all."""
    pairs: Tests = standings.peers if in_tiers else standings.tests
    rows = [
        Row(
            Cell(method, f"against {other}" if in_tiers or other != standings.reference else ""),
            [difference_cell(tests.get(measure), measure) for measure in measures],
            band(standings, standings[method]) if in_tiers else "",
        )
        for (method, other), tests in pairs.items()
        if any(test.p_value is not None for test in tests.values())
    ]
    less = f"{standings.reference}, or the one named under it," if standings.siblings else standings.reference
    if in_tiers:
        less = "the first of those with the same group labels," if standings.tiers else standings.chosen
    note = (
        f"Each method less {less} on the seeds that both have, ± its own {LEVEL} t-interval. P-values "
        "are from paired tests with Holm's correction for each metric, so an interval may exclude zero and still "
        f"not be distinguished. The seeds needed give {POWER:.0%} power if the difference is as measured."
    )
    return Grid(name, title, measure_columns(measures), rows, note=note)


def legend(standings: Standings, rows: list[Row]) -> str:
    """What the numbers and the marks of these rows mean."""
    if all(len(entry.outcomes) < 2 for entry in standings.entries):
        return "One seed: there are no intervals and no tests."
    text = f"Mean over seeds ± {LEVEL} t-interval."
    if standings.comparisons:
        either = ", † different" if any(cell.mark == "†" for row in rows for cell in row.cells) else ""
        text += (
            f" Against {standings.reference}, on this test set: ▲ better, ▼ worse{either}; no mark, not distinguished."
        )
    return text


def meanings(metrics: Iterable[Metric]) -> str:
    return " ".join(dict.fromkeys(f"{metric.heading}: {metric.formula}." for metric in metrics if metric.formula))


def backbone_note(benchmark: Benchmark) -> str:
    backbone, frozen = benchmark.protocol.get("backbone"), "a frozen " if benchmark.protocol.get("frozen") else ""
    return f"Our classifiers are built on {frozen}{backbone}." if backbone else ""


def spell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _seeds(count: int) -> str:
    return "1 seed" if count == 1 else f"{count:,} seeds"
