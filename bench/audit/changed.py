"""A second labelled set, whose images differ from the audited ones in attributes that should not matter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cuvbench.bench.audit.cases import Cases, choose_rows
from cuvbench.bench.audit.evidence import Change
from cuvbench.bench.statistics.tally import Integers
from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import Selection
from cuvbench.core.tables import Table


@dataclass(frozen=True)
class ChangedSet:
    """Its optional columns `attribute` and `value` say what was changed in each image."""

    table: Table
    labels: Integers
    cluster: str | None

    @classmethod
    def of(cls, whole: Table, cases: Cases) -> Self:
        table = whole.take(choose_rows(whole, None, ())[0])
        column = table.resolve(cases.label.column)
        labels = cases.label.code(table.frame[column])
        if len(cases.labels.names) == 2:  # 0/1 in one table may be -1/1 in the other
            own, names = Selection.parse(cases.label.text, table, also=cases.labels.names).classes(table)
            labels = own if len(names) == 2 else labels
        if (strange := labels < 0).any():
            raise InputError(f"The label in {table.locate(strange)} is none of {listing(cases.labels.names)}.")
        return cls(table, labels, cases.cluster if cases.cluster and table.has(cases.cluster) else None)

    def changes(self, predictions: Mapping[str, Integers]) -> list[Change]:
        described = pd.DataFrame(index=self.table.frame.index)
        for name in ("attribute", "value"):
            described[name] = self.table.text(name).fillna(self.table.name) if self.table.has(name) else self.table.name
        clusters = pd.factorize(self.table.text(self.cluster), use_na_sentinel=False)[0] if self.cluster else None
        return [
            Change(
                attribute,
                self.labels[rows],
                {model: codes[rows] for model, codes in predictions.items()},
                None if clusters is None else clusters[rows].astype(np.int64),
            )
            for (attribute, _), rows in described.groupby(["attribute", "value"]).indices.items()
        ]
