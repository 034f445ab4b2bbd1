"""Counterfactual images of one split, for classifiers to train on or to be judged by."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from cuvbench.bench.data import DataSource, LabelledData
from cuvbench.bench.steps.generators import DIGEST, FitGenerator, ScoreGenerator
from cuvbench.core.errors import TrainingError
from cuvbench.core.faces.framing import describe_reasons
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.core.selection import Coded
from cuvbench.engine.step import Folders, Step
from cuvbench.evaluation.counterfactuals import Drawing
from cuvbench.evaluation.edit_quality import are_copies, why_mere_copies, why_too_poor
from cuvbench.evaluation.interventions import SLOW_SAMPLE, plan_extremes, plan_other_groups
from cuvbench.evaluation.probe import Probe
from cuvbench.evaluation.tally import Integers


@dataclass(frozen=True)
class CounterfactualImages:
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
    withheld: dict[str, str]
    """By attribute, why no classifier may be judged by its edits."""
    notes: list[str]
    """On images that the generator passed over."""


class CounterfactualWriter:
    """Fills a step's folder, a batch of edits at a time."""

    def __init__(self, out: Path, data: LabelledData, split: str, attributes: list[str]) -> None:
        self._out, self._data, self._factual, self._attributes = out, data, data.examples(split), attributes
        factual, shape = self._factual, (len(self._factual), len(attributes))
        self._images = np.lib.format.open_memmap(
            out / "images.npy", "w+", np.uint8, (*shape, *factual.images.shape[1:])
        )
        self._labels, self._groups = (
            codes.numpy()[:, None].repeat(shape[1], 1) for codes in (factual.labels, factual.groups)
        )
        self.reasons = np.full(len(factual), "", object)
        self._present, self._copies = np.zeros(shape, bool), np.zeros(shape, bool)

    def add(self, rows: Integers, turns: Integers, edited: Samples) -> None:
        data = self._data
        if edited.not_edited is not None:
            self.reasons[rows], made = edited.not_edited, edited.not_edited == ""
            rows, turns, edited = rows[made], turns[made], edited[made]
        if not len(rows):
            return
        self._images[rows, turns], self._present[rows, turns] = edited.images.numpy(), True
        self._copies[rows, turns] = are_copies(edited.images, self._factual.images[torch.from_numpy(rows)])
        for codes, selection in ((self._labels, data.label), (self._groups, data.sensitive)):
            if selection.column in edited.attributes:
                codes[rows, turns] = data.code(selection, edited.attributes)
        current().progress("drawing", int(self._present.sum()), self._present.size)

    def why_void(self) -> str | None:
        present = self._present
        return why_mere_copies(self._copies[present]) if present.any() else "the judge has no edit of these images"

    def finish(self, generator: str | None, withheld: Mapping[str, str | None]) -> None:
        for row, turn in np.argwhere(~self._present):
            self._images[row, turn] = self._factual.images[row].numpy()
        self._images.flush()
        np.save(self._out / "codes.npy", np.stack([self._labels, self._groups, self._present]))
        reasons = {name: why for name, why in withheld.items() if why}
        groups = Coded(self._factual.groups.numpy(), self._data.groups.names).masks()
        notes = describe_reasons(self.reasons, groups)
        about = {"attributes": self._attributes, "generator": generator, "withheld": reasons, "notes": notes}
        (self._out / "about.json").write_text(json.dumps(about))


@dataclass(frozen=True, eq=False, kw_only=True)
class Counterfactuals(Step):
    source: DataSource
    split: str
    cost = 3

    def open(self, folders: Folders) -> CounterfactualImages:
        folder = folders(self)
        labels, groups, present = torch.from_numpy(np.load(folder / "codes.npy"))
        images = torch.from_numpy(np.load(folder / "images.npy", mmap_mode="c"))
        about = json.loads((folder / "about.json").read_bytes())
        return CounterfactualImages(images, labels, groups, present.bool(), **about)


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawCounterfactuals(Counterfactuals):
    generator: ScoreGenerator | FitGenerator
    """Scored first, unless it is the oracle, which cannot fail."""
    towards: Literal["opposites", "extremes"] = "opposites"
    """The sensitive attribute's other values, or for FairNet's drops the ends of each attribute beside the label."""

    def run(self, out: Path, folders: Folders) -> None:
        data, scored = self.source.open(), self.generator if isinstance(self.generator, ScoreGenerator) else None
        label, sensitive = data.label.column, data.sensitive.column
        try:
            fit = self.generator.chosen(folders)
        except TrainingError:
            if self.split == "train":
                raise
            # What needs no judge is still measured.
            CounterfactualWriter(out, data, self.split, [sensitive]).finish(None, {sensitive: "the judge failed"})
            return
        generator, samples = fit.open(folders), data.samples(self.split)
        drawn, withheld = np.ones(len(samples), bool), dict[str, str | None]()
        if generator.slow and self.split != "train":
            drawn = np.random.default_rng(0).permutation(len(samples)) < SLOW_SAMPLE
        if self.towards == "opposites":
            values, attribute = samples.attributes[sensitive], data.schema[sensitive]
            plans = [plan_other_groups(sensitive, np.where(drawn, values, np.nan), attribute, data.sensitive.cuts)]
        elif generator.slow:
            plans, withheld = [], {"": "the judge is too slow to edit every attribute"}
        else:
            plans = list(
                plan_extremes(data.schema, samples.attributes, np.arange(len(samples)), label, generator.causal_model)
            )
        attributes = [plan.attribute for plan in plans for _ in np.unique(plan.turns)]
        probe = Probe.load(folders(scored.probe)) if scored and self.split != "train" else None
        writer = CounterfactualWriter(out, data, self.split, attributes)
        for plan in plans:
            drawing = Drawing(generator, plan, label, probe)
            for part, edited in drawing.batches(samples):
                writer.add(plan.rows[part], attributes.index(plan.attribute) + plan.turns[part], edited)
            if probe and (writer.reasons[plan.rows] == "").any():
                made = writer.reasons[plan.rows] == ""
                groups = data.groups.take(data.rows[self.split][plan.rows[made]]).masks()
                withheld[plan.attribute] = why_too_poor(
                    drawing.readings[made], label, groups if self.towards == "opposites" else {}
                )
        if self.towards == "opposites":
            withheld[sensitive] = withheld.get(sensitive) or writer.why_void()
        writer.finish((folders(fit) / DIGEST).read_text() if scored else None, withheld)
