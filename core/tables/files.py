"""Tables from files, folders and DataFrames, and back to CSV."""

import csv
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from cuvbench.core.errors import InputError
from cuvbench.core.folders import replacing
from cuvbench.core.tables.delimited import protect, read_delimited
from cuvbench.core.tables.table import SPLITS, Table

MAX_BYTES = 2 * 10**9
MAX_ROWS = 20_000_000
METADATA = ("metadata.csv", "metadata.tsv", "metadata.parquet", "metadata.jsonl")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".pgm", ".ppm")
_NOT_READ = (".xlsx", ".xls", ".ods", ".numbers", ".pkl", ".pickle", ".zip", ".gz", ".npy", ".npz", *IMAGE_SUFFIXES)


def read_table(source: str | Path | pd.DataFrame) -> Table:
    """Read a table file, a folder that holds `metadata.csv`, a folder per class, or a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return _tidy(_without_index(source), "the DataFrame")
    path = Path(source).expanduser()
    if path.is_dir():
        if not (found := [path / name for name in METADATA if (path / name).is_file()]):
            return _tidy(_list_classes(path), path.resolve().name, folder=path)
        path = found[0]
    if not path.is_file():
        raise InputError(f"There is no table or folder at {path}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(
            f"{path.name} is {size / 1e9:.1f} GB, and the limit for a table is {MAX_BYTES / 1e9:.0f} GB. "
            "Keep only the columns that are needed, or save it as Parquet."
        )
    try:
        return _tidy(_read_file(path), path.name, folder=path.parent, path=path)
    except UnicodeDecodeError as error:
        raise InputError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (pa.ArrowException, csv.Error, OSError) as error:
        raise InputError(f"Cannot read {path.name} as a table: {error}") from error


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV in which text stays text in a spreadsheet, and which `read_table` reads back unchanged."""
    safe = frame.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else protect(cells))
    with replacing(Path(path)) as draft:
        safe.to_csv(draft, index=False, header=list(protect(frame.columns.to_series())), lineterminator="\n")


def _read_file(path: Path) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{path.name} is not a kind of table that is read. Save it as CSV, Parquet or JSON Lines.")
    if suffix in (".parquet", ".pq"):
        _check_length(pyarrow.parquet.read_metadata(path).num_rows, path.name)
        return _without_index(pyarrow.parquet.read_table(path).to_pandas(), first=1)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _without_index(pyarrow.json.read_json(path).to_pandas(integer_object_nulls=True), first=1)
    return read_delimited(path)


def _without_index(frame: pd.DataFrame, first: int = 0) -> pd.DataFrame:
    """Number the rows from `first`. A named index, such as the file name, becomes a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).set_axis(pd.RangeIndex(first, first + len(frame)))


def _list_classes(folder: Path) -> pd.DataFrame:
    """List `class/image.jpg`, or `train/class/image.jpg`."""
    files = sorted(path.relative_to(folder) for path in folder.glob("*/**/*") if path.suffix.lower() in IMAGE_SUFFIXES)
    files = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    is_split = all(
        len(file.parts) > 2 and file.parts[0].isalpha() and file.parts[0].lower() in SPLITS for file in files
    )
    frame = pd.DataFrame({"file_name": [f.as_posix() for f in files], "label": [f.parts[is_split] for f in files]})
    if frame["label"].nunique() < 2:
        raise InputError(
            f"{folder} holds neither metadata.csv nor a folder of images per class. Name the table itself."
        )
    return frame.assign(split=[file.parts[0] for file in files]) if is_split else frame


def _check_length(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has {rows:,} rows, and the limit is {MAX_ROWS:,}. Use a random sample of them.")


def _tidy(frame: pd.DataFrame, name: str, folder: Path | None = None, path: Path | None = None) -> Table:
    """Drop unnamed columns and empty rows."""
    _check_length(len(frame), name)
    frame = frame.rename(columns=lambda column: str(column).strip()).drop(columns="", errors="ignore")
    frame = frame.dropna(how="all")
    if repeated := [column for column, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"The header of {name} names '{repeated[0]}' more than once. Give each column its own name.")
    if frame.empty:
        raise InputError(f"There are no rows in {name}.")
    return Table(frame.reset_index(drop=True), folder, name, frame.index.to_numpy(), path)
