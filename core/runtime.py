"""Where the current job runs: its device, its seed, who hears of its progress, and where it checkpoints."""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from cuvbench.core.errors import InputError, unknown

Progress = Callable[[str, int, int], None]
"""Told the stage's name, how much of it is done, and its total."""


@dataclass(frozen=True)
class Runtime:
    """Make a new one for each attempt at a job."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009 (a device is immutable)
    seed: int = 0
    progress: Progress = lambda stage, done, total: None
    checkpoints: Path | None = None
    """A folder that outlives a crash of this job, and is removed when the job is done."""
    checkpoint_seconds: float = 60.0
    """The most work that a crash may cost."""
    rehearsal: bool = False
    """Whether to try a few batches of each stage in place of training it."""
    forecast: Callable[[str, float], None] = lambda stage, seconds: None
    """Told, in a rehearsal, how many seconds longer each stage would have taken in full."""
    started: float = field(default_factory=time.monotonic, compare=False)
    stages: Iterator[int] = field(default_factory=itertools.count, compare=False)
    """Numbers the job's training stages, which is how a second attempt finds their checkpoints."""


_current: ContextVar[Runtime] = ContextVar("runtime")
_OUTSIDE_ANY_JOB = Runtime()


def current() -> Runtime:
    return _current.get(_OUTSIDE_ANY_JOB)


@contextmanager
def running(runtime: Runtime) -> Iterator[None]:
    """Run a job with every random generator seeded, and hand the caller's random state back afterwards."""
    token, python_state, numpy_state = _current.set(runtime), random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([runtime.device] if runtime.device.type == "cuda" else []):
            random.seed(runtime.seed)
            np.random.seed(runtime.seed)
            torch.manual_seed(runtime.seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        _current.reset(token)


def choose_device(name: str) -> torch.device:
    """Resolve `--device`."""
    if name not in (choices := ("auto", "cpu", "cuda")):
        raise unknown("device", name, choices)
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no GPU here. Use --device cpu or auto.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
