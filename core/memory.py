"""How much memory this process may still take."""

from contextlib import suppress
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")


def free_memory() -> int:
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError, KeyError):  # a container's limit, if it has one
        used = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())["anon"]
        free = min(free, int((CGROUP / "memory.max").read_text()) - int(used))
    with suppress(AttributeError):  # `ulimit -v`, where the system has it
        if (most := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, most - psutil.Process().memory_info().vms)
    return free
