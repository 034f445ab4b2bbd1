"""Counterfactuals that a generator of the run draws."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuvbench.bench.oracle import Oracle
from cuvbench.bench.steps.counterfactuals import Counterfactuals, CounterfactualWriter, plan_opposites, turns_of
from cuvbench.bench.steps.generators import DIGEST, FitGenerator, ScoreGenerator
from cuvbench.engine.step import Folders
from cuvbench.evaluation.counterfactuals import Drawing
from cuvbench.evaluation.interventions import SLOW_SAMPLE, plan_extremes
from cuvbench.evaluation.probe import Probe


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawCounterfactuals(Counterfactuals):
    generator: ScoreGenerator | FitGenerator
    """Scored first, where it is to judge or has several fits to choose from."""
    sample: int | None = None
    """How many images to edit. By default all, but for a slow generator's edits to test with."""

    def run(self, out: Path, folders: Folders) -> None:
        data, fit, testing = self.source.open(), self.generator.chosen(folders), self.split != "train"
        generator, samples = fit.open(folders), data.samples(self.split)
        label, sensitive, withheld = data.label.column, data.sensitive.column, {}
        if self.towards != "extremes":
            sample = self.sample or (SLOW_SAMPLE if generator.slow and testing else None)
            plans = plan_opposites(data, self.split, self.towards, sample)
        elif generator.slow:
            plans, withheld = [], {"": "the judge is too slow to edit every attribute"}
        else:
            everyone = np.arange(len(samples))
            plans = list(plan_extremes(data.schema, samples.attributes, everyone, label, generator.causal_model))
        scored = self.generator if isinstance(self.generator, ScoreGenerator) else None
        probe = Probe.load(folders(scored.probe)) if scored and testing else None
        writer = CounterfactualWriter(out, data, self.split, turns_of(plans))
        for plan in plans:
            drawing = Drawing(generator, plan, sensitive if plan.attribute == label else label, probe)
            for part, edited in drawing.batches(samples):
                writer.add(plan[part], edited)
            if probe and (made := writer.made(plan)).any():
                writer.check(plan[made], drawing.readings[made])
                if self.towards == "opposites":
                    writer.measure_error(plan[made], drawing.readings[made])
        writer.finish(None if isinstance(generator, Oracle) else (folders(fit) / DIGEST).read_text(), withheld)
