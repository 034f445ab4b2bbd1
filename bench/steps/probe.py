"""Training the probe."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuvbench.bench.data import DataSource, LabelledData
from cuvbench.bench.datasets.base import Simulation
from cuvbench.core.results.run import Outcome
from cuvbench.core.samples import Samples
from cuvbench.engine.step import Folders, Step
from cuvbench.evaluation.interventions import uniform
from cuvbench.evaluation.probe import Probe, ProbeOptions

_REDRAWS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class FitProbe(Step):
    source: DataSource
    """For a simulation, a draw that no generator sees."""
    options: ProbeOptions

    cost = 30

    def run(self, out: Path, folders: Folders) -> None:
        data = self.source.open()
        probe = Probe.fit(self._samples(data, "train"), self._samples(data, "validation"), self.options)
        probe.save(out)
        Outcome(kind="probe", seed=0, metrics=probe.errors(self._samples(data, "test"))).save(out)

    def _samples(self, data: LabelledData, split: str) -> Samples:
        dataset = self.source.dataset
        if not isinstance(dataset, Simulation):
            return data.balanced(split)
        # Setting every attribute at random leaves no shortcut to learn, and covers all that an edit may ask for.
        rows = data.loaded.table.iloc[np.tile(data.rows[split], _REDRAWS if split == "train" else 1)]
        rng = np.random.default_rng(len(rows))
        rows = dataset.counterfactual(rows, {name: uniform(part, len(rows), rng) for name, part in data.schema.items()})
        shown = dataset.visible(rows)
        return Samples(dataset.draw(rows), {name: shown[name].to_numpy(float) for name in data.schema}, data.schema)
