"""Knowing that a run has nothing left to do without planning it, which would import torch and draw the data."""

import os
import platform
from hashlib import sha256
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import psutil

from cuvbench.core.folders import replacing
from cuvbench.engine.sources import RUN_BY_STEPS

_SEAL = Path("steps", ".finished")


def seal(out: Path, request: object) -> None:
    """Only for a run that ended well and read nothing of the user's, since no other files are watched."""
    with replacing(out / _SEAL) as draft:
        draft.write_bytes(_digest(out, request))


def is_sealed(out: Path, request: object) -> bool:
    """Whether the request, our code, the machine and every file of the run are as they were when it ended."""
    return (out / _SEAL).is_file() and (out / _SEAL).read_bytes() == _digest(out, request)


def _digest(out: Path, request: object) -> bytes:
    specs = (find_spec(f"cuvbench.{name}") for name in (*RUN_BY_STEPS, "reports"))
    folders = [out, *(Path(spec.origin).parent for spec in specs if spec and spec.origin)]
    files = [
        (str(path.relative_to(folder)), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for folder in folders
        for path in sorted(folder.rglob("[!.]*"))
        if path.suffix != ".pyc" and path.parent.name != ".locks" and path.is_file() and (status := path.stat())
    ]
    # Asking torch whether there is a GPU takes seconds. The answer stands until one of these changes.
    machine = (platform.node(), psutil.boot_time(), os.environ.get("CUDA_VISIBLE_DEVICES"), version("torch"))
    return sha256(repr((request, machine, files)).encode()).hexdigest().encode()
