"""Training a classifier."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.steps.counterfactuals import Counterfactuals
from cuvbench.bench.task import Source
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.terms import Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class FitClassifier(Step):
    """Its folder is a model that `cuvbench audit` takes."""

    source: Source
    method: Method
    terms: Terms
    counterfactuals: Counterfactuals | None

    cost = 8

    @property
    def memory(self) -> int:
        return self.source.nbytes

    def run(self, out: Path, folders: Folders) -> None:
        task = self.source.open()
        train, twins = task.examples("train"), self.counterfactuals and self.counterfactuals.open(folders)
        if twins:
            train = replace(
                train,
                counterfactuals=twins.images,
                counterfactual_labels=twins.labels,
                counterfactual_groups=twins.groups,
            )
        self.method.model_copy().fit(train, task.examples("validation"), self.terms).save(out)
        origin = {"label": task.label.text, "classes": task.labels.names, "generator": twins and twins.generator}
        (out / "trained_on.json").write_text(json.dumps(origin))
