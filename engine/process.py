"""A worker process, as its parent sees it.

It is a fresh interpreter on a script of ours. `multiprocessing` would run the user's script again in it, and a fork
would inherit the parent's threads and CUDA state.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, cast

from cuvbench.engine.graph import StepGraph
from cuvbench.engine.messages import Order, Reply, Stopped

# The order of a sum depends on the number of threads, and the order of a set on the hash seed.
_REPEATABLE = {"PYTHONHASHSEED": "0"} | dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"), "1"
)
# By default glibc hands each freed batch back to the system, and the next one pays a fault for every page.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}

Code = tuple[list[str], dict[str, Any]]
"""Where a worker imports from, and the sources that were hashed."""


def code_of(graph: StepGraph) -> Code:
    return [str(Path(folder).absolute()) for folder in sys.path], graph.sources.texts


class Worker:
    """Puts `(worker, reply)` on `replies`. Its last reply, whatever ends it, is `Stopped("death")`."""

    def __init__(self, code: Code, replies: "SimpleQueue[tuple[Worker, Reply]]", card: str | None = None) -> None:
        self.card = card
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-X", "faulthandler", str(Path(__file__).with_name("boot.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ALLOCATOR | os.environ | _REPEATABLE | ({"CUDA_VISIBLE_DEVICES": card} if card else {}),
        )
        self._orders, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        Thread(target=self._listen, args=(replies,), daemon=True).start()
        self._send(code)

    def give(self, order: Order) -> None:
        self._send(pickle.dumps(order))  # as bytes, since the worker's listening thread must import nothing

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._orders.close()

    def _send(self, message: object) -> None:
        with suppress(BrokenPipeError):  # the listener reports the death
            pickle.dump(message, self._orders)
            self._orders.flush()

    def _listen(self, replies: "SimpleQueue[tuple[Worker, Reply]]") -> None:
        with self._replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                replies.put((self, pickle.load(self._replies)))
        replies.put((self, Stopped("death", _epitaph(self._process.wait()))))


def _epitaph(status: int) -> str:
    if status >= 0:
        return f"Its process ended with status {status}"
    hint = ", as happens when memory runs out" * (-status == signal.SIGKILL)
    return f"Its process was killed by {signal.Signals(-status).name}{hint}"
