"""`cuvbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Folders that `cuvbench run` wrote.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the leaderboard is written.")],
) -> None:
    """Merge runs into one leaderboard, with figures and tables for a paper."""
    from rich.console import Console

    from cuvbench.api.report import report
    from cuvbench.reports.terminal import closing_tables

    Console().print(closing_tables(report(runs, out=out)))
    print(f"Report: {out / 'report.html'}")
