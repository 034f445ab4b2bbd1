"""Counterfactuals by `fairface`. They depend on the photograph alone, so seeds and data sets share them."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import tee
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor

from cuvbench.bench.data import DataSource
from cuvbench.bench.datasets.base import Data
from cuvbench.bench.steps.counterfactuals import Counterfactuals, CounterfactualWriter, plan_opposites, turns_of
from cuvbench.bench.steps.probe import FitProbe
from cuvbench.core.attributes import Values
from cuvbench.core.folders import checksum
from cuvbench.core.images import Box, conform, crop
from cuvbench.core.images.pixels import with_channels
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples
from cuvbench.engine.step import Folders, Step
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.metrics.edits import Readings
from cuvbench.evaluation.probe import FaceProbe, Probe
from cuvbench.evaluation.tally import Integers
from cuvbench.generators.fairface.attributes import ADULT, FLOW, FOLDER, NAME
from cuvbench.generators.fairface.photographs import FairFace, PhotographEditor

_PART = 100  # edits in a step: a minute or so of one core
_EDITS, _REASONS = "edits.safetensors", "reasons.json"


@dataclass(frozen=True, eq=False, kw_only=True)
class EditPhotographs(Step):
    """Edits a few photographs at their full size, and brings the change to the size of the data set's images."""

    source: DataSource = field(compare=False)
    plan: EditPlan = field(compare=False)
    """Its rows are those of the whole data set."""
    editor: PhotographEditor
    digest: str
    """Stands for the plan and its images."""

    cost = 60

    def run(self, out: Path, folders: Folders) -> None:
        data, plan, probe = self.source.open(), self.plan, FaceProbe(FOLDER)
        images, reasons = data.loaded.images[plan.rows], [f"the age asked for is under {ADULT}"] * len(plan)
        read = {f"{when}/{name}": np.zeros(len(plan)) for when in ("before", "after") for name in self.editor.names}
        plan = plan[places := np.flatnonzero(self.editor.can_reach(plan.attribute, plan.values))]
        known = {name: values[plan.rows] for name, values in data.values.items()}
        originals, photos = tee(_photographs(data.loaded, plan.rows))
        edits = self.editor.edit(photos, known, {plan.attribute: plan.values})
        for place, (photo, box), edited in zip(places.tolist(), originals, edits, strict=True):
            reasons[place] = edited.not_edited
            if not edited.not_edited:
                change = conform(crop(edited.image.float() - photo, box), images.shape[1:])
                images[place] = (images[place] + change).round().clamp(0, 255)
                for name, values in self.editor.in_data_terms(probe.read(torch.stack(edited.parts))).items():
                    read[f"before/{name}"][place], read[f"after/{name}"][place] = values
            current().progress("editing", place + 1, len(reasons))
        save_file({"images": images.contiguous().numpy(), **read}, out / _EDITS)
        (out / _REASONS).write_text(json.dumps(reasons))


@dataclass(frozen=True, eq=False, kw_only=True)
class ReadyMadeCounterfactuals(Counterfactuals):
    """Joins the parts. As in an audit, the probe that comes with `fairface` says whether they may judge."""

    parts: tuple[EditPhotographs, ...]
    sample: int | None
    probe: FitProbe | None
    """For a judge: reads the label, where that is none of the attributes of `fairface`."""

    def run(self, out: Path, folders: Folders) -> None:
        data, parts = self.source.open(), map(folders, self.parts)
        plans, samples = plan_opposites(data, self.split, self.towards, self.sample), data.samples(self.split)
        writer = CounterfactualWriter(out, data, self.split, turns_of(plans))
        probe = Probe.load(folders(self.probe)) if self.probe else None
        for plan in plans:
            readings = []
            for part, folder in zip(_split(plan), parts, strict=False):
                stored, factual = load_file(folder / _EDITS), samples[part.rows]
                reasons = np.array(json.loads((folder / _REASONS).read_bytes()), object)
                edited = Samples(
                    torch.from_numpy(stored.pop("images")), {part.attribute: part.values}, not_edited=reasons
                )
                writer.add(part, edited)
                if self.split != "train":
                    readings.append(_readings(part.attribute, factual, edited, stored, probe)[reasons == ""])
            if readings and (made := writer.made(plan)).any():
                writer.check(plan[made], joined := Readings.concatenate(readings))
                writer.measure_error(plan[made], joined)
        writer.finish(checksum(FOLDER / FLOW))


def plan_parts(generator: FairFace, source: DataSource, split: str, plans: list[EditPlan]) -> Iterator[EditPhotographs]:
    data = source.open()
    editor = generator.editor(data.schema)
    for plan in plans:
        editor.check(plan.attribute)
        for number, part in enumerate(_split(plan), 1):
            rows = data.rows[split][part.rows]
            arrays = (
                data.loaded.images[rows].numpy(),
                part.values,
                *(data.values[name][rows] for name in editor.names),
            )
            digest = hashlib.sha256(b"".join([plan.attribute.encode(), *(array.tobytes() for array in arrays)]))
            yield EditPhotographs(
                title=f"{NAME}'s edits of {plan.attribute} in the {split} set, part {number}",
                seed=0,
                source=source,
                plan=replace(part, rows=rows),
                editor=editor,
                digest=digest.hexdigest(),
            )


def _split(plan: EditPlan) -> list[EditPlan]:
    return [plan[start : start + _PART] for start in range(0, len(plan), _PART)]


def _photographs(data: Data, rows: Integers) -> Iterator[tuple[Tensor, Box | None]]:
    if data.files is None:
        return ((with_channels(data.images[row], 3), None) for row in rows)
    files = data.files.take(rows)
    return zip(files.stream(3, whole=True), map(files.box, range(len(files))), strict=True)


def _readings(name: str, factual: Samples, edited: Samples, stored: Values, probe: Probe | None) -> Readings:
    before, after = (
        {**(probe.read(samples.images) if probe else {})}
        | {key.removeprefix(when): values for key, values in stored.items() if key.startswith(when)}
        for when, samples in (("before/", factual), ("after/", edited))
    )
    schema = {own: attribute for own, attribute in factual.schema.items() if own in before}
    return Readings(name, schema, factual.attributes, {**factual.attributes, **edited.attributes}, before, after)
