"""A classifier examined on one split: by group, and against counterfactuals."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.bench.evaluation.pictures import highlight, write_row
from cuvbench.bench.metrics.fairnet import accuracy_drops
from cuvbench.bench.metrics.groups import Counts, Undefined, group_metrics, group_rates
from cuvbench.bench.statistics.gaps import estimate_gaps
from cuvbench.bench.steps.counterfactuals import Twins
from cuvbench.bench.task import Task
from cuvbench.classifiers.predictor import Predictor
from cuvbench.core.results import PictureRow

Metrics = dict[str, float | Undefined]

_FLIPS_SHOWN, _ATTENTION_SHOWN = 3, 8
_UNJUDGED = Undefined("the judge has no edit of these images")


class Examination:
    def __init__(self, predictor: Predictor, task: Task, split: str) -> None:
        self.predictor, self.task, self.examples = predictor, task, task.examples(split)
        self.probabilities = predictor.probabilities(self.examples.images)
        self.predictions = self._decide(self.examples.images, self.examples.groups, self.probabilities)
        codes = (self.examples.groups.numpy(), self.examples.labels.numpy(), self.predictions.numpy())
        self.counts = Counts.of(*codes, task.groups.names, task.labels.names)
        self._answers: dict[int, tuple[Twins, Tensor, Tensor]] = {}

    def group_metrics(self) -> Metrics:
        return group_metrics(self.counts)

    def context(self) -> dict[str, float]:
        """Each gap's noise floor and interval on these images, and each group's rates."""
        found = {
            f"{part}/{gap}": getattr(estimate, part)
            for gap, estimate in estimate_gaps(self.counts).items()
            for part in ("noise_floor", "low", "high")
        }
        found |= {
            f"{rate}/{group}": v for group, rates in group_rates(self.counts).items() for rate, v in rates.items()
        }
        return {name: value for name, value in found.items() if value is not None}

    def consistency(self, twins: Twins) -> Metrics:
        """The share of images whose prediction survives every intervention on the sensitive attribute."""
        if not (edited := twins.present.any(1)).any():
            return {"cf_consistency": _UNJUDGED}
        if all(torch.equal(twins.images[:, index], self.examples.images) for index in range(len(twins.attributes))):
            return {"cf_consistency": Undefined("the judge's edits change nothing, so they can flip nothing")}
        return {"cf_consistency": 1 - float(self._flips(twins).any(1)[edited].double().mean())}

    def accuracy_drops(self, twins: Twins) -> Metrics:
        if not twins.present.any():
            cause = _UNJUDGED if twins.attributes else Undefined("every attribute is the label or causes it")
            return dict.fromkeys(("f_avg", "f_max"), cause)
        answers = zip(self._answer(twins)[1].T, twins.labels.T, strict=True)
        accuracies = np.stack([self._class_accuracies(*pair) for pair in answers])
        changed = {name: accuracies[np.array(twins.attributes) == name] for name in twins.attributes}
        f_avg, f_max = accuracy_drops(self._class_accuracies(self.predictions, self.examples.labels), changed)
        return {"f_avg": f_avg, "f_max": f_max}

    def worst_flips(self, twins: Twins, folder: Path) -> list[PictureRow]:
        probabilities, predictions = self._answer(twins)
        swings = (probabilities - self.probabilities[:, None]).abs().sum(2).add(1) * self._flips(twins)
        worst, which = swings.max(1)
        classes, groups, rows = self._classes, [*map(self.task.sensitive.spell, self.task.groups.names)], []
        for rank, row in enumerate(
            worst.argsort(descending=True, stable=True)[: min(_FLIPS_SHOWN, int((worst > 0).sum()))]
        ):
            twin = (row, which[row])
            pair = torch.stack([self.examples.images[row], twins.images[twin]])
            answers = [(self.predictions[row], self.probabilities[row]), (predictions[twin], probabilities[twin])]
            captions = [f"{classes[answer]} ({chances[answer]:.0%})" for answer, chances in answers]
            title = f"{groups[self.examples.groups[row]]} → {groups[twins.groups[twin]]}"
            rows.append(write_row(folder, f"flip-{rank}", title, pair, captions))
        return rows

    def attention(self, folder: Path) -> list[PictureRow]:
        images = self.examples.images[:_ATTENTION_SHOWN]
        if (maps := self.predictor.attention(images)) is None:
            return []
        captions = [self._classes[answer] for answer in self.predictions[:_ATTENTION_SHOWN]]
        return [write_row(folder, "attention", "Where it looks", highlight(images, maps), captions)]

    def table(self) -> pd.DataFrame:
        """A row for each image, ready for `cuvbench audit`. `score` is the chance of the last class."""
        groups = np.array(self.task.groups.names)[self.examples.groups]
        columns = {"label": self.examples.labels, "prediction": self.predictions, "score": self.probabilities[:, -1]}
        return pd.DataFrame({"group": groups, **{name: column.numpy() for name, column in columns.items()}})

    @property
    def _classes(self) -> list[str]:
        return [*map(self.task.label.spell, self.task.labels.names)]

    def _decide(self, images: Tensor, groups: Tensor, probabilities: Tensor) -> Tensor:
        return self.predictor.predict(images, groups) if self.predictor.needs_group else probabilities.argmax(1)

    def _answer(self, twins: Twins) -> tuple[Tensor, Tensor]:
        """The probabilities, N×K×classes, and the predictions, N×K."""
        if id(twins) not in self._answers:
            chances = [self.predictor.probabilities(images) for images in twins.images.unbind(1)]
            answers = list(map(self._decide, twins.images.unbind(1), twins.groups.T, chances))
            self._answers[id(twins)] = (twins, torch.stack(chances, 1), torch.stack(answers, 1))
        return self._answers[id(twins)][1:]

    def _flips(self, twins: Twins) -> Tensor:
        return (self._answer(twins)[1] != self.predictions[:, None]) & twins.present

    def _class_accuracies(self, predictions: Tensor, labels: Tensor) -> NDArray[np.float64]:
        count = self.examples.class_count
        return (labels.bincount((predictions == labels).double(), count) / labels.bincount(minlength=count)).numpy()
