"""Choosing among a classifier's trainings on validation data, and scoring the chosen one on the test set."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.evaluation.examination import Examination
from cuvbench.bench.metrics.groups import Undefined
from cuvbench.bench.steps.classifier import FitClassifier
from cuvbench.bench.steps.counterfactuals import Counterfactuals
from cuvbench.bench.steps.outcome import write_outcome
from cuvbench.classifiers.predictor import load_predictor
from cuvbench.core.tables import write_table


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreClassifier(Step):
    candidates: tuple[FitClassifier, ...]
    validation_twins: Counterfactuals
    test_twins: Counterfactuals
    extremes: Counterfactuals | None

    cost = 2

    def run(self, out: Path, folders: Folders) -> None:
        task = self.candidates[0].source.open()
        scores = [load_predictor(folders(candidate), trust=True).validation_score for candidate in self.candidates]
        position = scores.index(max(scores))
        predictor = load_predictor(folders(self.candidates[position]), trust=True)
        test, validation = Examination(predictor, task, "test"), Examination(predictor, task, "validation")
        twins = self.test_twins.open(folders)
        validated = validation.group_metrics() | validation.consistency(self.validation_twins.open(folders))
        metrics = {
            **test.group_metrics(),
            **test.consistency(twins),
            **(test.accuracy_drops(self.extremes.open(folders)) if self.extremes else {}),
            **test.context(),
            "validation/score": predictor.validation_score,
            **{f"validation/{name}": validated[name] for name in ("accuracy", "eo", "cf_consistency")},
        }
        constant = len(test.predictions.unique()) == 1
        write_outcome(
            out,
            kind="classifier",
            seed=self.seed,
            metrics={name: v for name, v in metrics.items() if not isinstance(v, Undefined) and isfinite(v)},
            undefined={name: value.reason for name, value in metrics.items() if isinstance(value, Undefined)},
            flags=["it gives every test image the same answer, which is perfectly fair and of no use"] * constant,
            chosen={"position": position},
            needs_group=predictor.needs_group,
            pictures={"flips": test.worst_flips(twins, out), "attention": test.attention(out)},
        )
        rows, table = task.rows["test"], task.data.table
        origin = {"file_name": table.file_name.to_numpy()[rows]} if "file_name" in table else {"row": rows}
        write_table(test.table().assign(**origin), out / "predictions.csv")
