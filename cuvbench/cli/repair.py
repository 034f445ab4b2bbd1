"""`cuvbench repair`."""

from pathlib import Path
from typing import Any

from typer import Exit

import cuvbench
from cuvbench.cli.arguments import with_options_of
from cuvbench.repairing.spec import MODEL, RepairSpec


@with_options_of(RepairSpec, "data", "label", "model", "out")
def command(**options: Any) -> None:
    """Train a model's last layer again, and write the new model if an audit shows that it is better."""
    from cuvbench.reports.audit.handover import digest
    from cuvbench.reports.terminal import print_blocks

    result = cuvbench.repair(**options)
    print_blocks(digest(result))
    if result.repair and result.repair.outcome == "better":
        print(f"Model: {Path(options['out'], MODEL)}")
    print(f"Report: {Path(options['out'], 'audit.html')}")
    raise Exit(0 if result.passed else 1)
