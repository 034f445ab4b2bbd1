"""Run steps on this machine, in long-lived workers, longest chains first."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

from cuvbench.engine.graph import Node
from cuvbench.engine.messages import Advance, Finished, Order, Reply, Stopped
from cuvbench.engine.process import Worker, code_of
from cuvbench.engine.schedule import Schedule
from cuvbench.engine.store import DiskFullError, StepResult

_START_SECONDS = 3  # what another worker costs
_CANCEL_SECONDS = 0.1


class Pool:
    """Runs `jobs` steps at a time, and up to `extra` more where the last ones would leave cores idle."""

    def __init__(
        self, schedule: Schedule, order: Callable[[Node], Order], jobs: int, cards: Sequence[str], extra: int = 0
    ) -> None:
        self._schedule, self._order, self._jobs, self._cards, self._extra = schedule, order, jobs, cards, extra
        self._code = code_of(schedule.graph)
        self._chains = schedule.graph.chains(lambda node: node.step.cost)
        self._replies: SimpleQueue[tuple[Worker, Reply]] = SimpleQueue()
        self._workers: list[Worker] = []
        self._busy: dict[Worker, tuple[Node, Order]] = {}
        self._second_tries: set[str] = set()
        self._shares_done: dict[str, float] = {}

    def run(self, cancel: Event) -> None:
        """Go on until every step has ended, or `cancel` is set. No worker outlives this call."""
        try:
            for _ in range(self._jobs):  # all at once, so that they import torch while the first steps run
                self._add_worker()
            while self._schedule.open():
                self._assign()
                while not self._handle(*self._next_reply(cancel)):
                    pass
        finally:
            self._stop_workers(*self._workers)

    def _next_reply(self, cancel: Event) -> tuple[Worker, Reply]:
        while not cancel.is_set():
            with suppress(Empty):
                return self._replies.get(timeout=_CANCEL_SECONDS)
        raise CancelledError

    def _assign(self) -> None:
        running = {node.name for node, _ in self._busy.values()}
        ready = [node for node in self._schedule.ready() if node.name not in running]
        if running & self._second_tries:
            return
        if retry := next((node for node in ready if node.name in self._second_tries), None):
            if not running:
                self._stop_workers(*self._workers)  # idle workers hold memory too
                self._start(retry)
            return
        for node in sorted(ready, key=lambda node: -self._chains[node.name]):
            beyond = len(self._busy) - self._jobs
            if beyond >= 0 and not (beyond < self._extra and self._would_end_late(node)):
                break
            self._start(node)

    def _would_end_late(self, node: Node) -> bool:
        """Whether waiting for a free core would delay the end. Three equal steps end soonest if they share two."""
        spent = {
            running.name: running.step.cost * self._shares_done[running.name] for running, _ in self._busy.values()
        }
        left = {one.name: one.step.cost - spent.get(one.name, 0) for one in self._schedule.open()}
        soonest = max(sum(left.values()) / self._jobs, *(self._chains[name] - spent.get(name, 0) for name in left))
        wait = min((left[name] for name in spent), default=0)
        return wait + self._chains[node.name] > soonest + _START_SECONDS

    def _start(self, node: Node) -> None:
        idle = [worker for worker in self._workers if worker not in self._busy] or [self._add_worker()]
        worker = min(idle, key=lambda worker: [other.card for other in self._busy].count(worker.card))
        order = self._order(node)
        self._busy[worker], self._shares_done[node.name] = (node, order), 0
        self._schedule.display.begin(node)
        worker.give(order)

    def _handle(self, worker: Worker, reply: Reply) -> bool:
        """Act on a reply, and return whether it ends an attempt at a step."""
        if worker not in self._busy:
            self._stop_workers(worker)  # all that an idle worker reports is its death
            return False
        node, order = self._busy[worker]
        if isinstance(reply, Advance):
            self._shares_done[node.name] = reply.done / max(reply.total, 1)
            self._schedule.display.advance(node, reply)
            return False
        del self._busy[worker]
        if isinstance(reply, Finished):
            for notice in reply.notices:
                self._schedule.display.notice(notice)
            self._schedule.record(node, reply.result)
            if reply.retired:
                self._stop_workers(worker)
        else:
            self._stop_workers(worker)
            self._recover(node, order, reply)
        return True

    def _recover(self, node: Node, order: Order, stop: Stopped) -> None:
        if stop.cause == "disk" or order.store.is_full():
            raise DiskFullError(order.store.root)
        if node.name in self._second_tries:
            log = order.store.log(node.name)
            reason = f"{stop.detail}, on a second try with no other step running."
            self._schedule.record(node, StepResult("failed", reason, log=log if log.exists() else None))
        else:
            self._second_tries.add(node.name)
            self._schedule.display.say(f"{node.step.title}: {stop.detail}. It will be tried again, alone.", "yellow")

    def _add_worker(self) -> Worker:
        card = min(self._cards, key=[worker.card for worker in self._workers].count, default=None)
        self._workers.append(Worker(self._code, self._replies, card))
        return self._workers[-1]

    def _stop_workers(self, *workers: Worker) -> None:
        for worker in workers:
            worker.kill()  # all before waiting for any, since one that holds a GPU is slow to end
        for worker in workers:
            worker.stop()
        self._workers = [worker for worker in self._workers if worker not in workers]
