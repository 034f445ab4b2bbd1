"""Workers for the tests, forked from one process that has imported torch.

Each still runs the engine's own script in a process of its own, and saves the seconds that a fresh interpreter spends
on imports. This module imports nothing of cuvbench, since a worker must find none of it imported.
"""

import multiprocessing
import os
import runpy
import sys
import threading
from unittest.mock import patch

PRELOADED = ["tests.preloaded", __name__]


class ForkedPopen:
    """The part of `subprocess.Popen` that the engine uses."""

    _starting = threading.Lock()

    def __init__(self, command, *, stdin, stdout, env):
        context = multiprocessing.get_context("forkserver")
        (orders, sending), (receiving, replies) = context.Pipe(duplex=False), context.Pipe(duplex=False)
        self._process = context.Process(target=_boot, args=(command[-1], dict(env), orders, replies))
        self._waiting = threading.Lock()
        with self._starting, patch.dict(os.environ, env):  # the first start also starts the server
            context.set_forkserver_preload(PRELOADED)
            self._process.start()
        self.stdin, self.stdout = os.fdopen(os.dup(sending.fileno()), "wb"), os.fdopen(os.dup(receiving.fileno()), "rb")
        for end in (orders, sending, receiving, replies):
            end.close()
        self.pid, self.kill = self._process.pid, self._process.kill

    def wait(self):
        with self._waiting:
            self._process.join()
            return self._process.exitcode


def _boot(script, environment, orders, replies):
    os.environ.clear()
    os.environ.update(environment)
    for end, number in ((orders, 0), (replies, 1)):
        os.dup2(end.fileno(), number)
        end.close()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(write_through=True, line_buffering=True)
    runpy.run_path(script, run_name="__main__")
