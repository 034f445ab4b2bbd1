"""Counterfactuals made elsewhere, such as by a diffusion editor."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from cuvbench.bench.data import LabelledData
from cuvbench.bench.datasets.base import image_names
from cuvbench.bench.steps.counterfactuals import Counterfactuals, CounterfactualWriter, turns_of
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.core.columns import code_values
from cuvbench.core.errors import InputError
from cuvbench.core.options import Options
from cuvbench.core.samples import Samples
from cuvbench.engine.step import Folders
from cuvbench.evaluation.counterfactuals import read_edit
from cuvbench.evaluation.imported import ImportedEdits, read_edits
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.metrics.edits import Readings
from cuvbench.evaluation.probe import Probe
from cuvbench.evaluation.tally import Integers

_AT_A_TIME = 1000


class Imported(Options):
    """Counterfactuals made elsewhere: a table of `file_name, source_file_name, attribute, value`."""

    path: Path

    def read(self, data: LabelledData, column: str) -> ImportedEdits:
        """The edits of one attribute."""
        edits = read_edits(self.path, data.table, image_names(data.loaded), skip_others=True)
        if not (wanted := edits.attributes == column).any():
            role = "label" if column == data.label.column else "sensitive attribute"
            raise InputError(f"{self.path} holds no edit of the {role}, '{column}'.")
        return edits.take(wanted)

    def digest(self, data: LabelledData, split: str, column: str) -> str:
        """A hash of the edits, once they are found fit to train on or to judge by."""
        edits = self.read(data, column)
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
    digests: dict[str, str]
    """For each attribute whose edits it takes."""
    probe: FitProbe | None = None
    """Measures the error of a judge."""

    def run(self, out: Path, folders: Folders) -> None:
        data, probe = self.source.open(), self.probe and Probe.load(folders(self.probe))
        found, samples = [self._read(data, column) for column in self.digests], data.samples(self.split)
        writer = CounterfactualWriter(out, data, self.split, turns_of(plan for plan, _, _ in found))
        for plan, images, places in found:
            readings = []
            for start in range(0, len(plan), _AT_A_TIME):
                part = plan[batch := slice(start, start + _AT_A_TIME)]
                writer.add(part, edited := Samples(images[places[batch]], {plan.attribute: part.values}))
                readings += [read_edit(probe, plan.attribute, samples[part.rows], edited)] if probe else []
            if readings:
                writer.measure_error(plan, Readings.concatenate(readings))
        writer.finish(self.digests[data.sensitive.column])

    def _read(self, data: LabelledData, column: str) -> tuple[EditPlan, Tensor, Integers]:
        """The split's edits as a plan, all the table's edits as images, and where the split's are among those."""
        edits, rows = self.table.read(data, column), data.rows[self.split]
        own = np.flatnonzero(np.isin(edits.sources, rows))
        turns = pd.Series(edits.sources).groupby(edits.sources).cumcount().to_numpy()
        values = code_values(edits.values, data.schema[column])
        plan = EditPlan(column, np.searchsorted(rows, edits.sources), values, turns)[own]
        return plan, edits.cached_like(data.loaded.images)[0], own
