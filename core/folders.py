"""Output folders: whose they are, and writes that are whole or absent."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from filelock import FileLock

from cuvbench.core.errors import InputError

MARKER = ".cuvbench"


def check_out(out: Path, kind: str, reading: Path | None = None) -> None:
    """Refuse an `--out` that holds anything but an earlier result of this `kind`. Nothing is written."""
    if reading and reading.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the data that is to be read. Give --out another folder.")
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


@contextmanager
def rebuilding(out: Path, kind: str, version: int = 1) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of an earlier result in `out` once the block ends well.

    Only what an earlier result wrote is removed, so files that the user put beside it stay.
    """
    claim_out(out, kind, version)
    with FileLock(out / f"{MARKER}.lock"), TemporaryDirectory(prefix=f"{MARKER}-draft-", dir=out) as name:
        draft = Path(name)
        for abandoned in set(out.glob(f"{MARKER}-draft-*")) - {out / draft.name}:
            shutil.rmtree(abandoned)
        yield draft
        files = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        earlier = json.loads((out / MARKER).read_bytes()).get("files", [])
        if escaping := [
            file for file in (*earlier, *files) if not (out / file).parent.resolve().is_relative_to(out.resolve())
        ]:
            raise InputError(f"{out / escaping[0]} would lie outside {out}, through a link. Give --out another folder.")
        for file in earlier:
            (out / file).unlink(missing_ok=True)
        with replacing(out / MARKER) as marker:
            marker.write_text(json.dumps({"kind": kind, "format": version, "files": files}))
        for file in sorted(files, key=lambda file: -file.count("/")):  # the table or card last, so it names no gaps
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).replace(out / file)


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
