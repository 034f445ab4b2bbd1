"""Fitting a generator."""

from dataclasses import dataclass
from pathlib import Path

from cuvbench.bench.datasets.base import Simulation
from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.evaluation.oracle import Oracle
from cuvbench.bench.task import Source
from cuvbench.generators.base import Generator
from cuvbench.generators.stored import save_generator

DIGEST = "digest.txt"


@dataclass(frozen=True, eq=False, kw_only=True)
class FitGenerator(Step):
    source: Source
    generator: Generator

    @property
    def cost(self) -> float:
        return getattr(self.generator, "updates", 100) / 100

    @property
    def memory(self) -> int:
        return self.source.nbytes

    def run(self, out: Path, folders: Folders) -> None:
        task, generator = self.source.open(), self.generator.model_copy()
        generator.fit(task.balanced("train"), task.balanced("validation"))
        (out / DIGEST).write_text(save_generator(generator, out))

    def open(self, folders: Folders) -> Generator:
        generator, dataset = self.generator.model_copy(), self.source.dataset
        if isinstance(generator, Oracle) and isinstance(dataset, Simulation):
            return generator.knowing(dataset, self.source.open().data.table)
        generator.load(folders(self))
        return generator
