"""An audit's verdicts, main metrics and limits in the terminal."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from cuvbench.core.audit import OVERALL, Audit
from cuvbench.reports.audit import wording

_SHOWN = ("accuracy", "worst_group_accuracy", "dp", "eo", "equalized_odds", "cf_consistency")
_COLOURS = {"good": "blue", "bad": "red", "open": "yellow"}


def print_audit(audit: Audit, page: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)

    def say(text: str = "", style: str = "") -> None:
        console.print("".join(c if c.isprintable() else " " for c in text), style=style, soft_wrap=True)

    say(wording.rows(audit))
    for verdict in audit.verdicts:
        say()
        say(f"{verdict.model}: {verdict.headline}", f"bold {_COLOURS[wording.TONES[verdict.finding]]}")
        for sentence in verdict.sentences:
            say(f"  {sentence}")
        console.print(_metrics(audit, verdict.model))
    for note in audit.notes:
        say(f"Note: {note}")
    for check in audit.limits:
        found = f" {wording.number(check.value)} ({wording.interval(check.low, check.high)})." * (check.low is not None)
        text = f"{check.outcome}: {check.model}: {wording.limit(check)}.{found} {wording.reason(check)}"
        say(text.strip(), _COLOURS[wording.TONES[check.outcome]])
    if audit.limits:
        say(wording.gate(audit), "bold")
    say(f"Wrote {page}")


def _metrics(audit: Audit, model: str) -> Table:
    table = Table("by", "metric", "value", "95% interval", "noise", "p", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    first = audit.metrics[0].sensitive
    for entry in audit.metrics:
        if (
            entry.model == model
            and entry.metric in _SHOWN
            and (entry.metric not in OVERALL or entry.sensitive == first)
        ):
            table.add_row(
                "" if entry.metric in OVERALL else entry.sensitive,
                entry.metric,
                wording.number(entry.value),
                wording.interval(entry.low, entry.high) or "undefined",
                "" if entry.noise_floor is None else wording.number(entry.noise_floor),
                "" if entry.p_value is None else wording.p_value(entry.p_value),
            )
    return table
