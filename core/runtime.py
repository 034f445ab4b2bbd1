"""Where the current job runs: its device, its seed, who hears of its progress, and where it checkpoints."""

import itertools
import os
import random
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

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
    checkpoint_share: float = 0.008
    """The share of the time that checkpoints may take. With the one that ends a stage, it stays under 1%."""
    rehearsal: bool = False
    """Whether to try a few batches of each stage in place of training it."""
    spared: Callable[[str, float], None] = lambda stage, seconds: None
    """Told the seconds of a stage that are not spent now: a rehearsal leaves them out, or a checkpoint holds them."""
    notify: Callable[[str], None] = warnings.warn
    """Told what the user should know about how the job runs."""
    retire: Callable[[], None] = lambda: None
    """Called when the job has left its process unfit for another."""
    started: float = field(default_factory=time.monotonic, compare=False)
    processor_before: float = field(default_factory=lambda: _processor_seconds(), compare=False)
    stages: Iterator[int] = field(default_factory=itertools.count, compare=False)
    """Numbers the job's training stages, which is how a second attempt finds their checkpoints."""

    def seconds(self) -> float:
        """How long the job has run. On a CPU, the time in which other programs had its core does not count."""
        elapsed = time.monotonic() - self.started
        return min(elapsed, _processor_seconds() - self.processor_before) if self.device.type == "cpu" else elapsed


def _processor_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])  # with the children that have ended


_current: ContextVar[Runtime] = ContextVar("runtime")
_OUTSIDE_ANY_JOB = Runtime()


def current() -> Runtime:
    return _current.get(_OUTSIDE_ANY_JOB)


@contextmanager
def running(runtime: Runtime) -> Iterator[None]:
    """Run a job with every random generator seeded, and hand the caller's random state back afterwards."""
    token, python_state, numpy_state = _current.set(runtime), random.getstate(), np.random.get_state()
    gpus = [] if runtime.device.type == "cpu" else [runtime.device]
    try:
        with torch.random.fork_rng(gpus, device_type=runtime.device.type), _full_float32():
            random.seed(runtime.seed)
            np.random.seed(runtime.seed)
            torch.manual_seed(runtime.seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        _current.reset(token)


@contextmanager
def setting_up() -> Iterator[None]:
    """For what a worker does once for all its steps. A rehearsed step stands for many, so it does not count that."""
    if not (runtime := current()).rehearsal:
        yield
        return
    began, token = runtime.seconds(), _current.set(replace(runtime, spared=lambda stage, seconds: None))
    try:
        yield
    finally:
        _current.reset(token)
    runtime.spared("setting up", began - runtime.seconds())


@contextmanager
def _full_float32() -> Iterator[None]:
    """Left alone, recent GPUs round float32 to TF32, and a probability differs from the CPU's in the fourth decimal."""
    cuda, cudnn = cast(tuple[Any, Any], (torch.backends.cuda, torch.backends.cudnn))
    kernels = [cuda.matmul, cudnn.conv, cudnn.rnn]

    def use(precisions: list[str]) -> None:
        # Torch has an older switch too, and `torch.export` fails when the two disagree.
        cuda.matmul.allow_tf32, cudnn.allow_tf32 = (precision == "tf32" for precision in precisions[:2])
        for kernel, precision in zip(kernels, precisions, strict=True):
            kernel.fp32_precision = precision

    earlier = [kernel.fp32_precision for kernel in kernels]
    use(["ieee"] * len(kernels))
    try:
        yield
    finally:
        use(earlier)


def choose_device(name: str) -> torch.device:
    """Resolve `--device`. Apple's GPU is used only when it is asked for."""
    if name not in (choices := ("auto", "cpu", "cuda", "mps")):
        raise unknown("device", name, choices)
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise InputError("--device mps was asked for, but torch finds no Apple GPU here. Use --device cpu or auto.")
        warnings.warn(
            "--device mps is untried: cuvbench has never been run on an Apple GPU. Check a result with --device cpu.",
            stacklevel=1,
        )
        return torch.device("mps")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no GPU here. Use --device cpu or auto.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    unfit = [card for card in range(torch.cuda.device_count()) if not _has_kernels(card)]
    if not unfit:
        return torch.device("cuda")
    cause = (
        f"torch {torch.__version__} has no kernels for GPU {unfit[0]}, {torch.cuda.get_device_name(unfit[0])}. "
        "Install a build of torch that has, or name only other cards in CUDA_VISIBLE_DEVICES."
    )
    if name == "cuda":
        raise InputError(f"--device cuda was asked for, but {cause}")
    warnings.warn(f"The CPU is used, since {cause}", stacklevel=1)
    return torch.device("cpu")


def _has_kernels(card: int) -> bool:
    """Machine code (`sm`) runs on later cards of its generation, and PTX (`compute`) on all later cards."""
    own = torch.cuda.get_device_capability(card)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(  # a build for AMD's cards names them in another way
        (int(major), int(minor)) <= own and (kind == "compute" or int(major) == own[0]) for kind, major, minor in built
    )
