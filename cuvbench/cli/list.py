"""`cuvbench list`."""


def command() -> None:
    """List the presets, data sets, generators, training methods and forecasters."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from cuvbench.bench.components import catalogue

    for heading, entries in catalogue().items():
        table = Table(heading, "", box=None, padding=(0, 2), header_style="bold")
        table.columns[0].min_width = 14
        for name, summary in entries.items():
            table.add_row(Text(name, "cyan"), Text(summary))
        Console().print(table, "")
