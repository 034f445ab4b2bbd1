"""CSV, TSV and CelebA's lists, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cuvbench.core.errors import InputError
from cuvbench.core.tables.cells import NUMBER, TEXT, as_text

DELIMITERS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20
_HEAD_LINES = 100
_HEADLESS = {"list_eval_partition.txt": "split", "identity_CelebA.txt": "person"}
_SUMMARY = r"(?i)(grand |sub)?(totals?|sum|average|mean):?"
_FORMULA = r"'*[=+\-@]"


def read_delimited(path: Path) -> pd.DataFrame:
    """Return every cell as text, indexed by the row numbers that a spreadsheet shows."""
    with path.open(encoding="utf-8-sig") as file:
        head = file.read(_HEAD_CHARACTERS).split("\n")[:_HEAD_LINES]
    if not any(line.strip() for line in head):
        raise InputError(f"{path.name} is empty.")
    if path.suffix.lower() == ".txt" and head[0].strip().isdigit() and len(head) > 2:
        names = head[1].split()
        return _read_aligned(path, ["file_name"] * (len(head[2].split()) - len(names)) + names, skip=2)
    if path.name in _HEADLESS:
        return _read_aligned(path, ["file_name", _HEADLESS[path.name]], skip=0)
    delimiter = max(DELIMITERS, key=lambda candidate: _regularity(head, candidate))
    header_line, names = _find_header(head, delimiter)
    frame = _parse(str(path), path.name, delimiter, len(names), header_line)
    # Files that were joined end to end repeat their header.
    repeats = frame[frame.iloc[:, -1] == names[-1].strip()].fillna("").eq([name.strip() for name in names]).all(axis=1)
    frame = frame.drop(repeats.index[repeats]).apply(_unprotect)
    _refuse_summary(frame, path.name)
    return frame.set_axis(_unprotect(pd.Series(names, dtype=TEXT)), axis=1)


def protect(cells: pd.Series) -> pd.Series:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    text = cells.astype(TEXT)
    return text.mask(text.str.match(rf"\s*{_FORMULA}") & ~text.str.fullmatch(NUMBER), "'" + text)


def _unprotect(text: pd.Series) -> pd.Series:
    if not text.str.startswith("'").any():
        return text
    return text.mask(text.str.match(rf"'\s*{_FORMULA}"), text.str.slice(1))


def _refuse_summary(frame: pd.DataFrame, name: str) -> None:
    """A spreadsheet's last row may hold totals, which would count as one more image."""
    for number, row in frame.tail(_HEAD_LINES).dropna(how="all").tail(1).iterrows():
        column, word = next(iter(row.dropna().items()))
        if re.fullmatch(_SUMMARY, word) and frame[column].eq(word).sum() == 1:
            raise InputError(f"Row {number} of {name} starts with '{word}': it sums up the others. Remove it.")


def _regularity(head: list[str], delimiter: str) -> tuple[int, int]:
    """How many lines this delimiter cuts into one same number of cells, and that number."""
    widths = Counter(len(row) for row in csv.reader(head, delimiter=delimiter) if len(row) > 1)
    return max(((lines, width) for width, lines in widths.items()), default=(0, 0))


def _find_header(head: list[str], delimiter: str) -> tuple[int, list[str]]:
    """The first row that fills most of the columns in use, and its line. What stands above it is a title."""
    rows = list(csv.reader(head, delimiter=delimiter))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    first = next(number for number, count in enumerate(filled) if 2 * count > max(filled) or not max(filled))
    if first and len(rows[first - 1]) == 2 and not rows[first - 1][0] and rows[first - 1][1]:
        first -= 1  # one named column after an unnamed index
    reader = csv.reader((f"{line}\n" for line in head), delimiter=delimiter)
    names = next(islice(reader, first, None))
    return reader.line_num, names


def _read_aligned(path: Path, names: list[str], skip: int) -> pd.DataFrame:
    """CelebA's lists: rows aligned with spaces, most under a count and a line of names that may lack the first."""
    content = path.read_bytes().replace(b"\r", b"") + b"\n"
    while b"  " in content:
        content = content.replace(b"  ", b" ")
    source = pa.BufferReader(content.replace(b" \n", b"\n"))
    return _parse(source, path.name, " ", len(names), skip).set_axis(names, axis=1)


def _parse(source: str | pa.BufferReader, name: str, delimiter: str, width: int, skip: int) -> pd.DataFrame:
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if re.fullmatch(rf"[\s{re.escape(delimiter)}]*", row.text):
            blank.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    columns = [str(position) for position in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(column_names=columns, skip_rows=skip, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=judge
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise InputError(
            f"Row {ragged[0].number} of {name} has {ragged[0].actual_columns} cells where the header has {width}: "
            f"{ragged[0].text[:80]!r}. Remove the row, or put quotes round cells that hold {delimiter!r}."
        ) from error
    frame = pd.DataFrame({column: as_text(pd.Series(cells[column], dtype=TEXT)) for column in columns})
    return frame.set_axis(pd.RangeIndex(skip + 1, skip + 1 + len(frame) + len(blank)).difference(blank))
