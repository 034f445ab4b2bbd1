"""A table's file as a DataFrame, by the library that reads its format. A file past a limit is refused unread."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from mimetypes import guess_type
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from cuvbench.core.errors import InputError, clipped, listing
from cuvbench.core.memory import free_memory
from cuvbench.core.tables.delimited import read_delimited

MAX_BYTES = 2 * 10**9
MAX_ROWS = 20_000_000
_MEMORY_A_BYTE, _MEMORY_A_ROW = 4, 200  # an audit's peak, with scores and clusters
_COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_NOT_READ = (".numbers", ".pkl", ".pickle", ".zip", ".xz", ".npy", ".npz")


def read_file(path: Path, headless: Sequence[str] = ()) -> pd.DataFrame:
    """The rows are indexed by the numbers that their user sees."""
    try:
        return _read(path, headless)
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a broken file
        raise InputError(f"Cannot read {path.name} as a table: {clipped(' '.join(str(error).split()))}") from error


def without_index(frame: pd.DataFrame, first: int = 0) -> pd.DataFrame:
    """Number the rows from `first`. A named index, such as the file name, becomes a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).set_axis(pd.RangeIndex(first, first + len(frame)))


def check_size(name: str, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES / 1e9:.0f} GB, which is the limit for a table. "
            "Keep only the columns that are needed."
        )
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows, and the limit is {MAX_ROWS:,}. Use a random sample of them.")
    if (needed := _MEMORY_A_BYTE * size + _MEMORY_A_ROW * rows) > (free := free_memory()):
        raise InputError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and {max(free, 0) / 1e9:.1f} GB is free. "
            "Keep only the columns that are needed, or use a random sample of its rows."
        )


def _read(path: Path, headless: Sequence[str]) -> pd.DataFrame:
    inner = Path(path.stem) if path.suffix.lower() in _COMPRESSED else path
    suffix = inner.suffix.lower()
    if suffix in _NOT_READ or (guess_type(inner.name)[0] or "").startswith("image/"):
        raise InputError(f"{path.name} is not a kind of table that is read. Save it as CSV, Parquet or JSON Lines.")
    check_size(path.name, path.stat().st_size)
    if suffix in (".parquet", ".pq"):
        stored = pyarrow.parquet.read_metadata(path)
        size = sum(stored.row_group(group).total_byte_size for group in range(stored.num_row_groups))
        check_size(path.name, size, stored.num_rows)
        return without_index(pyarrow.parquet.read_table(path).to_pandas(integer_object_nulls=True), first=1)
    if suffix in _SPREADSHEETS:
        return read_delimited(path.name, partial(pa.BufferReader, _sheet_as_csv(path)), headless)
    opener = partial(pa.input_stream, str(path))
    _check_stream(path.name, opener)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return without_index(_read_json(opener, suffix), first=1)
    return read_delimited(path.name, opener, headless)


def _check_stream(name: str, opener: Callable[[], pa.NativeFile]) -> None:
    size = lines = 0
    with opener() as stream:
        while size <= MAX_BYTES and (chunk := stream.read(2**22)):
            size, lines = size + len(chunk), lines + chunk.count(b"\n")
    check_size(name, size, lines - 1)


def _read_json(opener: Callable[[], pa.NativeFile], suffix: str) -> pd.DataFrame:
    """A file that ends in `.json` may be one document, or a document on each line."""
    if suffix == ".json":
        with opener() as stream, suppress(ValueError):
            return pd.DataFrame(json.load(stream), dtype=object)
    with opener() as stream:
        return pyarrow.json.read_json(stream).to_pandas(integer_object_nulls=True)


def _sheet_as_csv(path: Path) -> bytes:
    """So that a title, empty rows and totals are treated as in any other table."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_size(path.name, sum(part.file_size for part in archive.infolist()))
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False, engine="calamine")
    if len(filled := [name for name, sheet in sheets.items() if sheet.size]) != 1:
        found = (
            f"has several sheets ({listing(filled)}). Save the one to read as a file of its own"
            if filled
            else "is empty"
        )
        raise InputError(f"{path.name} {found}.")
    return sheets[filled[0]].to_csv(index=False, header=False, lineterminator="\n").encode()
