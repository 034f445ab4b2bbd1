"""How much memory this process may still take, and how it keeps what it has."""

import ctypes
import platform
from contextlib import suppress
from functools import cache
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


@cache
def keep_freed_memory() -> None:
    """By default glibc hands each freed batch back to the system, and the next one pays a fault for every page."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(-3, 2**25)  # M_MMAP_THRESHOLD
        set_option(-1, 2**27)  # M_TRIM_THRESHOLD
