"""A table of counterfactuals that were made elsewhere, such as by a diffusion editor, as a source of edits."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from torch import Tensor

from cuvbench.core.columns import code_values
from cuvbench.core.tables import Table
from cuvbench.evaluation.imported import ImportedEdits, read_edits
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.sources.attributes import Attributes, Renaming, describe
from cuvbench.evaluation.sources.base import Edits, EditSource, Photographs, Request
from cuvbench.evaluation.tally import Integers

_UNCHECKED = (
    "The counterfactuals were made elsewhere. Whether they change the attribute and nothing else, and whether "
    "the model was trained on images like them, was not checked."
)


class Imported(EditSource):
    """Counterfactuals made elsewhere: a table of `file_name, source_file_name, attribute, value`."""

    path: Path
    """The table of edits."""

    _table: Table | None = None
    _edits: ImportedEdits
    _index: pd.MultiIndex
    """Each edit's attribute, its row, and its slot: its place among that row's edits of that attribute."""

    @classmethod
    def of(cls, table: Table) -> Self:
        """From a table that has been read."""
        source = cls(path=Path(table.name))
        source._table = table
        return source

    def open(self, photographs: Photographs, renaming: Renaming = None) -> Attributes:
        table, given = photographs.table, self.path if self._table is None else self._table
        self._edits = read_edits(given, table, photographs.names())
        keys = pd.DataFrame({"attribute": self._edits.attributes, "row": self._edits.sources})
        self._index = pd.MultiIndex.from_frame(keys.assign(slot=keys.groupby(["attribute", "row"]).cumcount()))
        return Attributes.of(table, {name: describe(table.frame[name]) for name in sorted(set(keys.attribute))}, None)

    def edit(self, request: Request) -> Edits:
        plan = request.plan
        keys = pd.MultiIndex.from_arrays([[plan.attribute] * len(plan), plan.rows, plan.slots])
        return Edits(list(self._edits.files.take(self._index.get_indexer(keys)).stream()))

    @property
    def at_a_time(self) -> int:
        """Its edits may be far larger than the images that they are compared with."""
        return 32

    @property
    def needs_full_size(self) -> bool:
        return False

    @property
    def digest(self) -> str:
        """Nothing tells whether two tables came from one editor."""
        return ""

    @property
    def recipe(self) -> str:
        return str(self.path.resolve())

    @property
    def notes(self) -> list[str]:
        return [*self._edits.notes, _UNCHECKED]

    def fingerprint(self, images: Tensor) -> str:
        edits = self._edits
        described = pd.util.hash_pandas_object(pd.DataFrame({"source": edits.sources, "value": edits.values}))
        return f"{edits.cached_like(images).digest}-{described.sum():x}"

    def prepared_rows(self) -> Integers:
        return self._edits.sources

    def plan_pairs(self, attributes: Attributes, name: str, rows: Integers, cuts: Sequence[float]) -> EditPlan:
        edits = self._edits
        values = code_values(edits.values, attributes.schema[name])
        plan = EditPlan(name, edits.sources, values, self._index.get_level_values("slot").to_numpy())
        return plan[(edits.attributes == name) & np.isin(edits.sources, rows)]

    def plan_changes(self, attributes: Attributes, rows: Integers, label: str | None) -> Iterator[EditPlan]:
        return (self.plan_pairs(attributes, name, rows, ()) for name in attributes.schema if name != label)

    def plan_sweeps(self, attributes: Attributes, rows: Integers) -> Iterator[EditPlan]:
        return iter(())
