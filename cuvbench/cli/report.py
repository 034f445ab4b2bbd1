"""`cuvbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from cuvbench.cli.arguments import NoImages


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Folders that `cuvbench run` wrote.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the leaderboard is written.")],
    no_images: NoImages = False,
) -> None:
    """Merge runs into one leaderboard, with figures and tables for a paper."""
    from cuvbench.api.report import report
    from cuvbench.reports.leaderboard.outline import closing
    from cuvbench.reports.terminal import print_blocks

    print_blocks(closing(report(runs, out=out, no_images=no_images)))
    print(f"Report: {out / 'report.html'}")
