"""Output folders: whose they are, and writes that are whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from cuvbench.core.errors import InputError

MARKER = ".cuvbench"


def check_out(out: Path, kind: str) -> None:
    """Refuse an `--out` that holds anything but an earlier result of this `kind`. Nothing is written."""
    if blocked := next((path for path in (out, *out.parents) if path.exists() and not path.is_dir()), None):
        raise InputError(f"Cannot write to {out}: {blocked} is a file. Give --out a folder.")
    if out.exists() and any(out.iterdir()) and (found := kind_of(out)) != kind:
        holds = f"a cuvbench {found}" if found else "files that cuvbench did not write"
        raise InputError(f"{out} holds {holds}. Give --out a new or empty folder.")


def claim_out(out: Path, kind: str, version: int = 1) -> None:
    """Create an `--out` folder, or take over one that holds an earlier result of this `kind`."""
    check_out(out, kind)
    try:
        out.mkdir(parents=True, exist_ok=True)
        if kind_of(out) is None:
            (out / MARKER).write_text(json.dumps({"kind": kind, "format": version}))
    except PermissionError as error:
        raise InputError(f"Cannot write to {out}: permission denied.") from error


def kind_of(folder: Path) -> str | None:
    """What cuvbench stored in a folder, if anything."""
    marker = folder / MARKER
    return json.loads(marker.read_text())["kind"] if marker.is_file() else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file's path, which takes the place of `path` once the block ends without an error."""
    draft = path.with_name(f".{uuid4().hex}.{path.name}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
