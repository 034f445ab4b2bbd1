"""Training the probe."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuvbench.bench.datasets.base import Simulation
from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.evaluation.probe import Probe, ProbeOptions
from cuvbench.bench.steps.outcome import write_outcome
from cuvbench.bench.task import Source, Task
from cuvbench.core.interventions import uniform
from cuvbench.core.samples import Samples

_REDRAWS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class FitProbe(Step):
    source: Source
    """For a simulation, a draw that no generator sees."""
    options: ProbeOptions

    cost = 30

    def run(self, out: Path, folders: Folders) -> None:
        task = self.source.open()
        probe = Probe.fit(self._samples(task, "train"), self._samples(task, "validation"), self.options)
        probe.save(out)
        write_outcome(out, kind="probe", seed=0, metrics=probe.errors(self._samples(task, "test")))

    def _samples(self, task: Task, split: str) -> Samples:
        dataset = self.source.dataset
        if not isinstance(dataset, Simulation):
            return task.balanced(split)
        # Setting every attribute at random leaves no shortcut to learn, and covers all that an edit may ask for.
        rows = task.data.table.iloc[np.tile(task.rows[split], _REDRAWS if split == "train" else 1)]
        rng = np.random.default_rng(len(rows))
        rows = dataset.counterfactual(rows, {name: uniform(part, len(rows), rng) for name, part in task.schema.items()})
        shown = dataset.visible(rows)
        return Samples(dataset.draw(rows), {name: shown[name].to_numpy(float) for name in task.schema}, task.schema)
