"""A fitted generator at work on the audited images, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cuvbench.auditing.inference.attributes import Attributes, Renaming
from cuvbench.auditing.inference.images import Images
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images import Box, conform, crop, paste
from cuvbench.core.samples import Samples
from cuvbench.evaluation.counterfactuals import Drawing
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.probe import Probe
from cuvbench.evaluation.tally import Integers
from cuvbench.generators.stored import load_generator

_MOST_IMAGES, _MOST_VALUES = 256, 2**24


@dataclass(frozen=True)
class EditedBatch:
    part: slice
    """Its place in the plan."""
    wholes: list[tuple[Tensor, Box | None]]
    factual: Samples
    """The boxes, at one size, with every attribute of the generator."""
    edited: Samples


class Editor:
    def __init__(
        self, folder: str | Path, audited: AuditedRows, images: Images, renaming: Renaming, trust: bool
    ) -> None:
        self.name, self.images = str(folder), images
        self.generator, self.card = load_generator(folder, trust=trust)
        try:
            self.probe = Probe.load(Path(folder).expanduser())
        except OSError as error:
            raise InputError(f"{folder} has no probe, which measures its edits. Fit the generator again.") from error
        self.schema = self.card.attributes
        self.attributes = Attributes.of(audited.table, self.schema, renaming)
        self.label = self.attributes.behind(audited.label)
        columns = [grouping.selection for grouping in audited.groupings if grouping.selection]
        if not any(map(self.attributes.behind, columns)):
            raise InputError(
                f"The generator edits {listing(self.schema)}, and none of them is a sensitive column. "
                f"If one is under another name, say so: --attribute NAME={columns[0].column}."
            )

    def drawing(self, plan: EditPlan) -> Drawing:
        return Drawing(self.generator, plan, self.label, self.probe)

    def edit(self, drawing: Drawing, task: str = "") -> Iterator[EditedBatch]:
        rows, done = drawing.plan.rows, 0
        for wholes in _batched(self.images.take(rows).wholes(task)):
            part = slice(done, done := done + len(wholes))
            factual = self._samples(rows[part], wholes)
            yield EditedBatch(part, wholes, factual, drawing.draw(part, factual))

    def views(self, batch: EditedBatch, edited: Samples) -> list[Tensor]:
        """Edited images as a model is given them: at their own size, and pasted back into their boxes."""
        views = []
        for (whole, box), before, after in zip(batch.wholes, batch.factual.images, edited.images, strict=True):
            if (own := crop(whole, box)).shape != before.shape:
                change = conform(after.float() - before, own.shape)
                after = (own + change).round().clamp(0, 255).to(torch.uint8)
            views.append(paste(whole, after, box) if box and not self.images.cropped else after)
        return views

    def _samples(self, rows: Integers, wholes: list[tuple[Tensor, Box | None]]) -> Samples:
        crops = [crop(*whole) for whole in wholes]
        if len({image.shape for image in crops}) > 1:
            crops = [conform(image, self.card.shape) for image in crops]
        given = {name: values[rows] for name, values in self.attributes.values.items()}
        complete = {name: values for name, values in given.items() if not np.isnan(values).any()}
        samples = Samples(torch.stack(crops), complete, self.schema)
        if len(complete) == len(self.schema):
            return samples
        read = {**self.probe.read(samples.images), **self.generator.intervene(samples, {}).attributes}
        filled = {name: np.where(np.isnan(values), read[name], values) for name, values in given.items()}
        return replace(samples, attributes=read | filled)


def _batched(wholes: Iterable[tuple[Tensor, Box | None]]) -> Iterator[list[tuple[Tensor, Box | None]]]:
    """At least two images at a time, since a placebo moves one image towards another."""
    batch, values = [], 0
    for whole in wholes:
        batch.append(whole)
        values += whole[0].numel()
        if len(batch) == _MOST_IMAGES or (values > _MOST_VALUES and len(batch) > 1):
            yield batch
            batch, values = [], 0
    if batch:
        yield batch
