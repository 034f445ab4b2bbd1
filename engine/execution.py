"""Bring a graph of steps to its end, doing only what is not stored."""

import errno
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from cuvbench.core.errors import InputError
from cuvbench.engine import machine
from cuvbench.engine.display import Display
from cuvbench.engine.graph import Node, StepGraph
from cuvbench.engine.messages import Order
from cuvbench.engine.pool import Pool
from cuvbench.engine.rehearsal import reduced, stand_ins
from cuvbench.engine.schedule import Schedule
from cuvbench.engine.slurm import Slurm
from cuvbench.engine.slurm_queue import SlurmQueue
from cuvbench.engine.step import Step
from cuvbench.engine.store import DiskFullError, StepResult, Store


@dataclass(frozen=True)
class Execution:
    """How each step ended: `execution[step]`, for the steps that were asked for and those that they read."""

    graph: StepGraph
    results: dict[str, StepResult]
    estimate: float | None = None
    """After a dry run, the seconds that the steps not yet stored would take, time in Slurm's queue aside."""

    def __getitem__(self, step: Step) -> StepResult:
        return self.results[self.graph.name(step)]

    def joined(self, later: "Execution") -> "Execution":
        """With the steps of a second execution in the same store."""
        return replace(self, results=later.results | self.results)

    def items(self) -> list[tuple[Step, StepResult]]:
        """Each distinct step with its result, inputs first."""
        return [(node.step, self.results[node.name]) for node in self.graph if node.name in self.results]


def execute(
    steps: Iterable[Step],
    store_folder: Path,
    *,
    device: str = "auto",
    jobs: int | None = None,
    slurm: Slurm | None = None,
    dry_run: bool = False,
    progress: bool = True,
    cancel: Event | None = None,
) -> Execution:
    """Run `steps` and all that they read. A step that fails is reported in the result, and loses nothing else.

    `device` is as in `--device`; with `slurm` it is the nodes' device, so this machine need not have it.
    Another thread can set `cancel`, which ends the workers on this machine and raises `CancelledError`.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}.")
    store = Store(Path(store_folder).absolute())
    graph = StepGraph(steps, slurm.device(device) if slurm else _local_device(device), store)
    schedule = Schedule(graph, store, Display(progress))
    if dry_run:
        estimate = _rehearse(schedule, store, jobs, on_slurm=slurm is not None)
        return Execution(graph, schedule.results, estimate)
    try:
        store.sweep()
        if schedule.open() and slurm:
            SlurmQueue(schedule, store, slurm, jobs).run()
        elif schedule.open():
            _run_here(schedule, store, graph.device, jobs, cancel=cancel)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(store.root) from error
        raise
    return Execution(graph, schedule.results)


def _local_device(name: str) -> str:
    if name == "cpu":
        return name
    from cuvbench.core.runtime import choose_device

    return choose_device(name).type


def _jobs(nodes: Sequence[Node], device: str, asked: int | None) -> int:
    """How many run at a time."""
    cards = machine.cards() if device == "cuda" else []
    return min(asked or machine.default_jobs(max(node.step.memory for node in nodes), len(cards)), len(nodes))


def _run_here(
    schedule: Schedule,
    store: Store,
    device: str,
    asked: int | None,
    elsewhere: dict[str, Path] | None = None,
    cancel: Event | None = None,
) -> None:
    """With `elsewhere`, which says where each step's folder is to be read from, the steps are only rehearsed."""
    graph, nodes, cards = schedule.graph, schedule.open(), machine.cards() if device == "cuda" else []
    memory, jobs = max(node.step.memory for node in nodes), _jobs(nodes, device, asked)
    extra = 0 if asked or cards else max(0, min(jobs - 1, machine.fitting_workers(memory, 0) - jobs))
    rehearsal = elsewhere is not None
    pool = Pool(
        schedule,
        lambda node: Order(node.name, graph.pack(node), node.modules, store, device, rehearsal, elsewhere),
        jobs,
        cards,
        extra,
    )
    if elsewhere is None:
        schedule.display.say(f"Running {len(nodes)} of {len(graph.nodes)} steps on {device}, {jobs} at a time.")
    else:
        schedule.display.say(f"Trying {len(nodes)} of {len(elsewhere)} steps on {device}, one of each kind.")
    try:
        with schedule.display.following(nodes):
            pool.run(cancel or Event())
    finally:
        store.sweep()


def _rehearse(schedule: Schedule, store: Store, jobs: int | None, *, on_slurm: bool) -> float:
    """Try one of each kind of step that is not stored, keep nothing, and estimate the seconds of the real run."""
    if not (nodes := schedule.open()):
        return 0.0
    device = _local_device("auto") if on_slurm and schedule.graph.device == "cuda" else schedule.graph.device
    standing = stand_ins(nodes)
    trial = Schedule(reduced(schedule.graph, standing), store, schedule.display)
    stored = {name: result.folder for name, result in schedule.results.items() if result.folder}
    with TemporaryDirectory(prefix="cuvbench-") as folder:
        elsewhere = stored | {name: Path(folder, tried) for name, tried in standing.items()}
        _run_here(trial, Store(Path(folder)), device, None if on_slurm else jobs, elsewhere)
    schedule.results |= {name: replace(trial.results[tried], folder=None, log=None) for name, tried in standing.items()}
    seconds = {node.name: schedule.results[node.name].seconds or 0 for node in nodes}
    longest = max(schedule.graph.chains(lambda node: seconds.get(node.name, 0)).values())
    at_a_time = (jobs or len(nodes)) if on_slurm else _jobs(nodes, device, jobs)
    return max(longest, sum(seconds.values()) / at_a_time)
