"""Inside a worker process: do one step after another, and say how each went."""

import errno
import gc
import os
import pickle
import shutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO

import torch
import torch._dynamo  # an optimiser would import it, and that second would count as the first step's

from cuvbench.core.errors import InputError, NotApplicableError, TrainingError
from cuvbench.core.memory import keep_freed_memory, ran_out_of_memory
from cuvbench.core.runtime import Runtime, running
from cuvbench.engine.messages import Advance, Finished, Order, Reply, Stopped
from cuvbench.engine.reads import Watch
from cuvbench.engine.store import StepResult


def serve(receive: Callable[[], bytes], replies: IO[bytes]) -> None:
    def send(reply: Reply) -> None:
        try:
            replies.write(pickle.dumps(reply))
            replies.flush()
        except OSError:  # the parent is gone
            os._exit(0)

    gc.freeze()  # what importing torch made is never garbage, and would slow every collection
    gc.enable()
    keep_freed_memory()
    watch = Watch()
    while True:
        send(_attempt(pickle.loads(receive()), send, watch))
        gc.collect()
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # other workers share the card


def _attempt(order: Order, send: Callable[[Reply], None], watch: Watch) -> Finished | Stopped:
    store, name = order.store, order.name
    try:
        with store.lock(name):
            if stored := store.load(name):  # another run on this folder got there first
                return Finished(stored)
            with _logging_to(store.log(name)):
                finished = _perform(order, send, watch)
            shutil.rmtree(store.checkpoints(name), ignore_errors=True)
            return finished
    except (Exception, SystemExit) as error:
        return _diagnose(error, order)


def _perform(order: Order, send: Callable[[Reply], None], watch: Watch) -> Finished:
    store, name, elsewhere = order.store, order.name, order.elsewhere or {}
    watch.follow(order.modules, store.root)
    step, names = pickle.loads(order.packed)
    spared, notices, retired = list[float](), list[str](), Event()
    store.checkpoints(name).mkdir(parents=True, exist_ok=True)
    runtime = Runtime(
        device=torch.device(order.device),
        seed=step.seed,
        progress=lambda stage, done, total: send(Advance(stage, done, total)),
        checkpoints=store.checkpoints(name),
        rehearsal=order.rehearsal,
        spared=lambda stage, seconds: spared.append(seconds),
        notify=notices.append,
        retire=retired.set,
    )
    torch.set_num_threads(1)
    try:
        with store.drafting(name) as draft, running(runtime):
            step.run(draft, lambda source: elsewhere.get(names[source], store.root / names[source]))
            seconds = max(0.0, runtime.seconds() + sum(spared))
            store.commit(draft, step.title, seconds, reads=watch.reads())
    except NotApplicableError as error:
        with store.drafting(name) as draft:
            store.commit(draft, step.title, 0, not_applicable=str(error), reads=watch.reads())
        return Finished(StepResult("not applicable", str(error)), retired=retired.is_set())
    print(*notices, sep="\n", end="")  # into the log, for a job on a cluster
    return Finished(StepResult("done", folder=store.root / name, seconds=seconds), tuple(notices), retired.is_set())


def _diagnose(error: BaseException, order: Order) -> Finished | Stopped:
    # Libraries wrap the system's errors in their own, so the words are all that they have in common.
    details = "".join(traceback.format_exception(error))
    if order.store.is_full() or any(os.strerror(code) in details for code in (errno.ENOSPC, errno.EDQUOT)):
        return Stopped("disk")
    if ran_out_of_memory(error):
        return Stopped("memory", "It ran out of memory")
    if isinstance(error, TrainingError):  # resuming would only repeat it
        shutil.rmtree(order.store.checkpoints(order.name), ignore_errors=True)
    plain = isinstance(error, InputError | TrainingError)
    reason = str(error) if plain else f"{type(error).__name__}: {error}".removesuffix(": ")
    log = order.store.log(order.name)
    failure = StepResult("failed", reason, bad_input=isinstance(error, InputError), log=log if log.exists() else None)
    return Finished(failure, retired=order.device != "cpu")  # an error on a GPU spoils its process for good


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Send all that a step prints, and its traceback, to a file that is kept unless it is empty."""
    path.parent.mkdir(exist_ok=True)
    terminal = os.dup(2)
    with path.open("wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            traceback.print_exc(file=sys.stderr)
        raise
    finally:
        os.dup2(terminal, 1)
        os.dup2(terminal, 2)
        os.close(terminal)
        if not path.stat().st_size:
            path.unlink()
