"""Counterfactual images of one split, for classifiers to train on or to be judged by."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.bench.engine.step import Folders, Step
from cuvbench.bench.evaluation.oracle import Oracle
from cuvbench.bench.steps.generator import DIGEST, FitGenerator
from cuvbench.bench.steps.generator_score import ScoreGenerator
from cuvbench.bench.task import Source, Task
from cuvbench.core.errors import TrainingError
from cuvbench.core.interventions import extremes, opposites
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.generators.base import Generator

_PIXELS_AT_A_TIME = 2000 * 32 * 32


@dataclass(frozen=True)
class Twins:
    """Each of N images under K interventions."""

    images: Tensor
    """uint8, N×K×C×H×W, memory-mapped."""
    labels: Tensor
    groups: Tensor
    present: Tensor
    """All N×K. Where an edit is not present, the image itself stands in."""
    attributes: list[str]
    """What each of the K interventions set."""
    generator: str | None
    """The digest of what drew them."""


class Drawing(NamedTuple):
    attributes: list[str]
    generator: str | None
    batches: Iterator[tuple[int, NDArray[np.int64], Samples]]
    """Which intervention, which of the split's images, and their edits."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Counterfactuals(Step):
    source: Source
    split: str

    cost = 3

    @abstractmethod
    def edits(self, task: Task, folders: Folders) -> Drawing:
        """Plan the edits of the split."""

    def run(self, out: Path, folders: Folders) -> None:
        task = self.source.open()
        factual = task.examples(self.split)
        attributes, digest, batches = self.edits(task, folders)
        shape = (len(factual), len(attributes))
        images = np.lib.format.open_memmap(out / "images.npy", "w+", np.uint8, (*shape, *factual.images.shape[1:]))
        codes = np.stack([factual.labels, factual.groups, np.zeros(len(factual), np.int64)])[..., None].repeat(
            shape[1], 2
        )
        for index, rows, edited in batches:
            images[rows, index] = edited.images.numpy()
            for part, selection in enumerate((task.label, task.sensitive)):
                if selection.column in edited.attributes:
                    codes[part, rows, index] = task.code(selection, edited.attributes)
            codes[2, rows, index] = 1
            current().progress("drawing", int(codes[2].sum()), codes[2].size)
        for row, index in np.argwhere(codes[2] == 0):
            images[row, index] = factual.images[row].numpy()
        images.flush()
        np.save(out / "codes.npy", codes)
        (out / "about.json").write_text(json.dumps({"attributes": attributes, "generator": digest}))

    def open(self, folders: Folders) -> Twins:
        folder = folders(self)
        labels, groups, present = torch.from_numpy(np.load(folder / "codes.npy"))
        images = torch.from_numpy(np.load(folder / "images.npy", mmap_mode="c"))
        return Twins(images, labels, groups, present.bool(), **json.loads((folder / "about.json").read_bytes()))


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawCounterfactuals(Counterfactuals):
    generator: ScoreGenerator | FitGenerator
    """Scored first, unless it cannot fail."""
    towards: Literal["opposites", "extremes"] = "opposites"
    """The sensitive attribute's other values, or for FairNet's drops the ends of each attribute beside the label."""

    def edits(self, task: Task, folders: Folders) -> Drawing:
        try:
            fit = self.generator if isinstance(self.generator, FitGenerator) else self.generator.chosen(folders)
        except TrainingError:
            if self.split == "train":
                raise
            return Drawing([task.sensitive.column], None, iter(()))  # what needs no judge is still measured
        generator, samples = fit.open(folders), task.samples(self.split)
        interventions = list(self._interventions(task, generator, samples))
        # A graph that was only searched for may take the bias of the data for an effect on the label.
        hold = () if isinstance(generator, Oracle) or getattr(generator, "graph", None) else (task.label.column,)
        size = max(16, _PIXELS_AT_A_TIME // samples.images[0, 0].numel())
        batches = (
            (index, rows, generator.intervene(samples[rows], {name: values[rows]}, hold))
            for rows in np.split(np.arange(len(samples)), range(size, len(samples), size))
            for index, (name, values) in enumerate(interventions)
        )
        digest = None if isinstance(generator, Oracle) else (folders(fit) / DIGEST).read_text()
        return Drawing([name for name, _ in interventions], digest, batches)

    def _interventions(
        self, task: Task, generator: Generator, samples: Samples
    ) -> Iterator[tuple[str, NDArray[np.float64]]]:
        model, label = generator.causal_model, task.label.column
        for name, attribute in task.schema.items():
            if self.towards == "opposites" and name == task.sensitive.column:
                yield from (
                    (name, values) for values in opposites(samples.attributes[name], attribute, task.sensitive.cuts)
                )
            elif self.towards == "extremes" and name != label and not (model and label in model.descendants([name])):
                yield from (
                    (name, np.full(len(samples), value)) for value in extremes(samples.attributes[name], attribute)
                )
