"""How many workers this machine can carry, and on which GPUs."""

import math
import os
from contextlib import suppress

from cuvbench.core.memory import CGROUP, free_memory

_WORKER_BYTES = {"cpu": 700 * 2**20, "cuda": 2500 * 2**20}
_STEPS_PER_CARD = 4


def cards() -> list[str]:
    """The GPUs that this process may use, as `CUDA_VISIBLE_DEVICES` names them."""
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def default_jobs(step_memory: int, card_count: int) -> int:
    """A job for each core, as far as free memory and the GPUs allow."""
    fitting = fitting_workers(step_memory, card_count)
    return max(1, min(cores(), fitting, card_count * _STEPS_PER_CARD or fitting))


def fitting_workers(step_memory: int, card_count: int) -> int:
    return free_memory() // (_WORKER_BYTES["cuda" if card_count else "cpu"] + step_memory)


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota, if it has one
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count
