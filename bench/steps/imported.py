"""Counterfactuals made elsewhere, such as by a diffusion editor."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cuvbench.bench.datasets.edits import Edits, read_edits
from cuvbench.bench.datasets.naming import image_names
from cuvbench.bench.engine.step import Folders
from cuvbench.bench.steps.counterfactuals import Counterfactuals, Drawing
from cuvbench.bench.task import Task
from cuvbench.core.columns import code_values
from cuvbench.core.errors import InputError
from cuvbench.core.options import Options
from cuvbench.core.samples import Samples

_AT_A_TIME = 1000


class Imported(Options):
    """Counterfactuals made elsewhere: a table of `file_name, source_file_name, attribute, value`."""

    path: Path

    def read(self, task: Task) -> Edits:
        """The edits of the sensitive attribute."""
        edits = read_edits(self.path, task.table, image_names(task.data), skip_others=True)
        if not (wanted := edits.attributes == task.sensitive.column).any():
            raise InputError(f"{self.path} holds no edit of the sensitive attribute, '{task.sensitive.column}'.")
        return edits.take(wanted)

    def digest(self, task: Task, split: str) -> str:
        """A hash of the edits, once they are found fit to train on or to judge by."""
        edits = self.read(task)
        if split == "train" and (leaks := np.isin(edits.sources, task.rows["test"]).sum()):
            raise InputError(
                f"{self.path} holds {leaks:,} edits of test images, so no classifier may train on it. "
                "Keep them in a table of their own, and name that as the judge."
            )
        if split != "validation" and not np.isin(edits.sources, task.rows[split]).any():
            raise InputError(f"{self.path} holds no edit of a {split} image.")
        described = pd.util.hash_pandas_object(pd.DataFrame({"source": edits.sources, "value": edits.values}))
        return f"{edits.cached_like(task.data.images)[1]}-{described.sum():x}"


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportCounterfactuals(Counterfactuals):
    table: Imported = field(compare=False)
    digest: str

    def edits(self, task: Task, folders: Folders) -> Drawing:
        edits, name, rows = self.table.read(task), task.sensitive.column, task.rows[self.split]
        samples = Samples(edits.cached_like(task.data.images)[0], {name: code_values(edits.values, task.schema[name])})
        turns = pd.Series(edits.sources).groupby(edits.sources).cumcount().to_numpy()
        turns = np.where(np.isin(edits.sources, rows), turns, -1)
        batches = (
            (turn, np.searchsorted(rows, edits.sources[part]), samples[part])
            for turn in range(turns.max() + 1)
            for part in np.array_split(np.flatnonzero(turns == turn), 1 + (turns == turn).sum() // _AT_A_TIME)
        )
        return Drawing([name] * max(1, turns.max() + 1), self.digest, batches)
