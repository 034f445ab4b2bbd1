"""`--missing` and `--blank`: what a table's special values and empty cells mean."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cuvbench.core.errors import InputError
from cuvbench.core.tables.levels import Levels
from cuvbench.core.tables.table import Table


def recode(tables: Sequence[Table], missing: Sequence[str], blank: Sequence[str], notes: list[str]) -> list[Table]:
    """Fill the empty cells first, and then empty those that mean no value, in each table that has the column."""
    tables = list(tables)
    for option, text in [*(("--blank", text) for text in blank), *(("--missing", text) for text in missing)]:
        column, _, value = (part.strip() for part in text.partition("="))
        if not value:
            raise InputError(f"{option} takes COLUMN=VALUE, not '{text}'.")
        count = 0
        for at in [at for at, table in enumerate(tables) if table.has(column)] or [0]:
            cells = tables[at].text(column)
            levels = Levels.of(cells)
            codes = levels.code(cells)
            if option == "--blank":
                changed = (codes < 0) | np.isin(codes, levels.gaps())
            else:
                changed = (codes >= 0) & (codes == levels.find(value))
            tables[at] = tables[at].with_column(
                tables[at].resolve(column), cells.mask(changed, value if option == "--blank" else pd.NA)
            )
            count += int(changed.sum())
        meaning = f"that were empty count as {value}" if option == "--blank" else f"that held {value} count as empty"
        notes.append(f"In column '{column}', {count:,} cells {meaning}.")
    return tables
