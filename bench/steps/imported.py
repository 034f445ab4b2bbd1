"""Counterfactuals made elsewhere, such as by a diffusion editor."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cuvbench.bench.data import LabelledData
from cuvbench.bench.datasets.base import image_names
from cuvbench.bench.steps.counterfactuals import Counterfactuals, CounterfactualWriter
from cuvbench.core.columns import code_values
from cuvbench.core.errors import InputError
from cuvbench.core.options import Options
from cuvbench.core.samples import Samples
from cuvbench.engine.step import Folders
from cuvbench.evaluation.imported import ImportedEdits, read_edits

_AT_A_TIME = 1000


class Imported(Options):
    """Counterfactuals made elsewhere: a table of `file_name, source_file_name, attribute, value`."""

    path: Path

    def read(self, data: LabelledData) -> ImportedEdits:
        """The edits of the sensitive attribute."""
        edits = read_edits(self.path, data.table, image_names(data.loaded), skip_others=True)
        if not (wanted := edits.attributes == data.sensitive.column).any():
            raise InputError(f"{self.path} holds no edit of the sensitive attribute, '{data.sensitive.column}'.")
        return edits.take(wanted)

    def digest(self, data: LabelledData, split: str) -> str:
        """A hash of the edits, once they are found fit to train on or to judge by."""
        edits = self.read(data)
        if split == "train" and (leaks := np.isin(edits.sources, data.rows["test"]).sum()):
            raise InputError(
                f"{self.path} holds {leaks:,} edits of test images, so no classifier may train on it. "
                "Keep them in a table of their own, and name that as the judge."
            )
        if split != "validation" and not np.isin(edits.sources, data.rows[split]).any():
            raise InputError(f"{self.path} holds no edit of a {split} image.")
        described = pd.util.hash_pandas_object(pd.DataFrame({"source": edits.sources, "value": edits.values}))
        return f"{edits.cached_like(data.loaded.images)[1]}-{described.sum():x}"


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportCounterfactuals(Counterfactuals):
    table: Imported = field(compare=False)
    digest: str

    def run(self, out: Path, folders: Folders) -> None:
        data = self.source.open()
        edits, name, rows = self.table.read(data), data.sensitive.column, data.rows[self.split]
        samples = Samples(
            edits.cached_like(data.loaded.images)[0], {name: code_values(edits.values, data.schema[name])}
        )
        turns = pd.Series(edits.sources).groupby(edits.sources).cumcount().to_numpy()
        own = np.flatnonzero(np.isin(edits.sources, rows))
        writer = CounterfactualWriter(out, data, self.split, [name] * (turns[own].max(initial=0) + 1))
        for start in range(0, len(own), _AT_A_TIME):
            part = own[start : start + _AT_A_TIME]
            writer.add(np.searchsorted(rows, edits.sources[part]), turns[part], samples[part])
        writer.finish(self.digest, {name: writer.why_void()})
