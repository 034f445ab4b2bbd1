"""Progress bars for a job that runs in this process."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import TaskID

from cuvbench.core.runtime import Progress


@contextmanager
def progress_bars(shown: bool) -> Iterator[Progress]:
    """One bar for each stage, on a terminal."""
    console, tasks = Console(stderr=True), dict[str, TaskID]()
    with Bars(console=console, transient=True, disable=not (shown and console.is_terminal)) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield advance
