"""`cuvbench list`."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer


def command(
    name: Annotated[str | None, typer.Argument(help="Show this one's options, or this preset's spec.")] = None,
) -> None:
    """List the presets, data sets, generators, training methods and forecasters, or the options of one."""
    from cuvbench.bench.catalogue import catalogue, look_up

    if name is None:
        for heading, entries in catalogue().items():
            _print_table([heading, ""], [(entry.name, entry.summary) for entry in entries])
        print("To see a name's options, run: cuvbench list NAME")
        return
    for entry in look_up(name):
        print(entry.spec or f"{entry.name}: {entry.summary}\n")
        if entry.options:
            rows = [(option.key, option.default, option.meaning) for option in entry.options]
            _print_table([f"[options.{entry.key}]", "Default", "Meaning"], rows)


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, padding=(0, 2), header_style="bold")
    for heading in headings:
        table.add_column(Text(heading), overflow="fold")
    table.columns[0].min_width = 14
    for name, *others in rows:
        table.add_row(Text(name, "cyan"), *map(Text, others))
    Console().print(table, "")
