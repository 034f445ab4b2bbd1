"""A second labelled set, whose images differ from the audited ones in attributes that should not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cuvbench.auditing.rows import AuditedRows, rows_in_split
from cuvbench.core.errors import InputError, listing
from cuvbench.core.selection import Coded, Selection
from cuvbench.core.tables import Table
from cuvbench.evaluation.predictions import Change, Predictions
from cuvbench.evaluation.tally import Integers


@dataclass(frozen=True)
class ChangedSet:
    """Its optional columns `attribute` and `value` say what was changed in each image."""

    table: Table
    labels: Integers
    cluster: str | None

    @classmethod
    def of(cls, whole: Table, audited: AuditedRows) -> Self:
        table = whole.take(rows_in_split(whole))
        column = table.resolve(audited.label.column)
        labels = audited.label.code(table.frame[column])
        if len(audited.labels.names) == 2:  # 0/1 in one table may be -1/1 in the other
            own, names = Selection.parse(audited.label.text, table, also=audited.labels.names).classes(table)
            labels = own if len(names) == 2 else labels
        if (strange := labels < 0).any():
            raise InputError(f"The label in {table.locate(strange)} is none of {listing(audited.labels.names)}.")
        return cls(table, labels, audited.cluster if audited.cluster and table.has(audited.cluster) else None)

    def changes(self, predicted: Coded) -> list[Change]:
        """One model's predictions on these images, parted by what was changed."""
        described = pd.DataFrame(index=self.table.frame.index)
        for name in ("attribute", "value"):
            described[name] = self.table.text(name).fillna(self.table.name) if self.table.has(name) else self.table.name
        clusters = self.table.clusters(self.cluster) if self.cluster else np.arange(len(self.table))
        return [
            Change(name, Predictions(self.labels[rows], predicted.codes[rows], predicted.names, None, clusters[rows]))
            for (name, _), rows in described.groupby(["attribute", "value"]).indices.items()
        ]
