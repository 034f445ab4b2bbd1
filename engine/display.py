"""Progress on standard error: bars in a terminal, and elsewhere one line for each step that ends."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column

from cuvbench.engine.graph import Node
from cuvbench.engine.messages import Advance
from cuvbench.engine.store import StepResult


class Display:
    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown, markup=False, emoji=False, highlight=False)
        self._live = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=2)),
            BarColumn(bar_width=None, table_column=Column(ratio=1)),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            expand=True,
            refresh_per_second=4,
        )
        self._overall = self._bars.add_task("")
        self._running: dict[str, TaskID] = {}
        self._ended = self._total = 0
        self._noticed: set[str] = set()

    @contextmanager
    def following(self, nodes: Sequence[Node]) -> Iterator[None]:
        self._total = len(nodes)
        total = sum(node.step.cost for node in nodes)
        self._bars.update(self._overall, total=total, description=f"0 of {self._total} steps")
        with self._bars if self._live else nullcontext():
            yield

    def say(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style, soft_wrap=True)

    def notice(self, text: str) -> None:
        """Say it once, however many steps it holds for."""
        if text not in self._noticed:
            self._noticed.add(text)
            self.say(text, "yellow")

    def begin(self, node: Node) -> None:
        if node.name not in self._running:
            self._running[node.name] = self._bars.add_task(f"  {node.step.title}", total=None)

    def advance(self, node: Node, news: Advance) -> None:
        description = f"  {node.step.title}: {news.stage}"
        # Held just short of the end, since rich stops the clock of a full bar and more stages may follow.
        done = min(news.done, news.total * 0.999)
        self._bars.update(self._running[node.name], description=description, completed=done, total=news.total)

    def end(self, node: Node, result: StepResult) -> None:
        self.skip(node)
        line = f"[{self._ended}/{self._total}] {node.step.title}"
        if result.status != "done":
            log = f" (see {result.log})" if result.log and not result.bad_input else ""
            self.say(f"{line}: {result.status}: {result.reason}{log}", "red" if result.status == "failed" else None)
        elif not self._live:
            self.say(f"{line}: {result.seconds:.1f} s")

    def skip(self, node: Node) -> None:
        """Count a step as over."""
        if node.name in self._running:
            self._bars.remove_task(self._running.pop(node.name))
        self._ended += 1
        self._bars.update(self._overall, advance=node.step.cost, description=f"{self._ended} of {self._total} steps")
