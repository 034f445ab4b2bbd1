"""Choosing among a generator's fits on validation data, and scoring the chosen one on the test set."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from cuvbench.bench.datasets.base import Simulation
from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.evaluation.appraisal import appraise
from cuvbench.bench.evaluation.certification import certify, held_out
from cuvbench.bench.evaluation.oracle import Oracle
from cuvbench.bench.evaluation.probe import Probe
from cuvbench.bench.steps.generator import FitGenerator
from cuvbench.bench.steps.outcome import read_outcome, write_outcome
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.core.errors import TrainingError
from cuvbench.generators.identity import Identity
from cuvbench.generators.stored import save_card

_SIMULATED_IMAGES, _REAL_IMAGES, _VALIDATION_IMAGES = 2000, 5000, 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreGenerator(Step):
    """Its folder is a fitted generator, as `cuvbench fit` writes one."""

    method: str
    candidates: tuple[FitGenerator, ...]
    probe: FitProbe

    cost = 5

    def run(self, out: Path, folders: Folders) -> None:
        source, probe = self.candidates[0].source, Probe.load(folders(self.probe))
        task, dataset, position = source.open(), source.dataset, self._choose(probe, folders)
        generator = self.candidates[position].open(folders)
        oracle = Oracle().knowing(dataset, task.data.table) if isinstance(dataset, Simulation) else None
        samples = held_out(task.samples("test"), _SIMULATED_IMAGES if oracle else _REAL_IMAGES)
        groups = {name: task.groups.codes[samples.rows] == code for code, name in enumerate(task.groups.names)}
        appraisal = appraise(
            generator, probe, samples, groups, getattr(dataset, "measure", None), task.sensitive.column
        )
        if oracle:
            appraisal.metrics = oracle.errors(generator, probe, samples, self.seed) | appraisal.metrics
        if isinstance(generator, Identity):  # the two bounds of the table are no contestants
            appraisal.failure = None
        sizes = {split: len(rows) for split, rows in task.rows.items()}
        latents = oracle.latents_of(generator) if oracle else None
        card = certify(
            generator, probe, samples, appraisal, out, method=self.method, sizes=sizes, seconds=0, latents=latents
        )
        save_card(card, out)
        write_outcome(
            out,
            kind="generator",
            seed=self.seed,
            status="failed" if card.failure else "done",
            reason=card.failure,
            metrics=card.metrics,
            undefined={name: "no image qualifies" for name, value in appraisal.metrics.items() if not isfinite(value)},
            chosen={"position": position},
            graph=None if isinstance(generator, Identity) else card.graph,
            pictures={"sweeps": card.sweeps[0]},
        )

    def chosen(self, folders: Folders) -> FitGenerator:
        """The fit to hand on, if it did not fail."""
        outcome = read_outcome(folders(self))
        if outcome.status == "failed":
            raise TrainingError(f"Its generator failed. {outcome.reason}")
        return self.candidates[outcome.chosen["position"]]

    def _choose(self, probe: Probe, folders: Folders) -> int:
        if len(self.candidates) == 1:
            return 0
        samples = held_out(self.candidates[0].source.open().samples("validation"), _VALIDATION_IMAGES)
        shortfalls = [appraise(candidate.open(folders), probe, samples).shortfall for candidate in self.candidates]
        return shortfalls.index(min(shortfalls))
