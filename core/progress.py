"""Progress bars for a job that runs in this process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress as Bars
from rich.progress import TaskID

from cuvbench.core.runtime import Progress

_LOG_SECONDS = 15


@contextmanager
def progress_bars(shown: bool) -> Iterator[Progress]:
    """One bar for each stage on a terminal. In a log, a line now and then. Both say how much time is left."""
    started, latest, logged = dict[str, tuple[float, int]](), dict[str, int](), monotonic()
    console, tasks = Console(stderr=True), dict[str, TaskID]()
    with Bars(console=console, transient=True, disable=not (shown and console.is_terminal)) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            nonlocal logged
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(stage))
            now = monotonic()
            if stage not in started or done <= latest[stage]:  # a stage may run again, for another model
                started[stage] = now, done
                bars.reset(tasks[stage])
            latest[stage] = done
            bars.update(tasks[stage], completed=done, total=total)
            since, first = started[stage]
            if shown and not console.is_terminal and first < done < total and now - logged > _LOG_SECONDS:
                left = timedelta(seconds=round((now - since) * (total - done) / (done - first)))
                print(f"{stage}: {done:,} of {total:,}, and about {left} left", file=sys.stderr, flush=True)
                logged = now

        yield advance
