"""`cuvbench audit`."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from typer import Exit

import cuvbench
from cuvbench.auditing.spec import AuditSpec
from cuvbench.cli.arguments import with_options_of


def retire_before_parsing(command: str, arguments: list[str]) -> None:
    """Outdate the earlier verdict in --out, lest a command line that is refused leave a pass standing."""
    if "--help" in arguments:
        return
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", nargs="?")
    if out := parser.parse_known_args(arguments)[0].out:
        from cuvbench.auditing.output import retire_verdict

        retire_verdict(Path(out).expanduser(), command)


@with_options_of(AuditSpec, "data", "out")
def command(**options: Any) -> None:
    """Say whether a model treats groups differently, and exit with 1 unless every limit is met."""
    from cuvbench.reports.audit.handover import digest
    from cuvbench.reports.terminal import print_blocks

    result = cuvbench.audit(**options)
    print_blocks(digest(result))
    print(f"Report: {Path(options['out'], 'audit.html')}")
    raise Exit(0 if result.passed else 1)
