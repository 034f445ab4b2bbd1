"""Edited images for a repair to learn from, as the first model's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from cuvbench.core.errors import InputError
from cuvbench.core.faces.framing import describe_reasons
from cuvbench.core.images.columns import read_names
from cuvbench.core.selection import Selection
from cuvbench.evaluation.editor import Editor
from cuvbench.evaluation.interventions import stratified_sample
from cuvbench.evaluation.sources.base import EditSource, Photographs
from cuvbench.evaluation.sources.loading import load_source
from cuvbench.evaluation.sources.swap import Swap
from cuvbench.evaluation.tally import Floats, Integers
from cuvbench.repairing.first_model import FirstModel
from cuvbench.repairing.spec import RepairSpec
from cuvbench.repairing.splits import SplitImages

_SURROUNDINGS = "cuvbench.surroundings"


@dataclass(frozen=True)
class EditedFeatures:
    """An entry for each edit that was made."""

    rows: Integers
    features: Floats
    labels: Integers
    groups: Integers
    """Edits × sensitive columns."""
    notes: list[str]


@dataclass(frozen=True)
class FeatureEditor:
    """A source of edits, opened on one split. Its donors are that split's own images."""

    name: str
    editor: Editor
    part: SplitImages
    edited: list[Selection]

    @classmethod
    def open(cls, name: str, source: EditSource, part: SplitImages, spec: RepairSpec) -> Self:
        source, rows, table = source.model_copy(), part.rows, part.rows.table
        wanted = [one.selection for one in part.columns if one.selection]
        if not source.needs_groups:  # each image gets the surroundings of another label's
            table = table.with_column(_SURROUNDINGS, rows.labels.codes)
            wanted = [Selection.parse(_SURROUNDINGS, table)]
        photographs = Photographs(
            table,
            part.images,
            [selection.column for selection in (rows.label, *wanted)],
            partial(read_names, table, spec.image_column),
            np.arange(len(rows)),
            labels=rows.labels.codes,
            groups=rows.labels.codes,
            people=rows.clusters,
            to_train=True,
            root=spec.image_root,
        )
        attributes = source.open(photographs, spec.attribute if source.needs_groups else None)
        editor = Editor(source, attributes, part.images, rows.label, rows.labels)
        edited = attributes.known_among(wanted)
        if source.needs_groups and editor.label_attribute and part.empty_cells():
            edited.append(rows.label)  # such edits fill a cell and leave all else, such as the hair, as it is
        return cls(name, editor, part, edited)

    def embed(self, first: FirstModel, most: int, seed: int) -> EditedFeatures:
        """Edit a sample that is as equal in its labels and groups as they allow."""
        codes = np.column_stack([self.part.rows.labels.codes, self.part.groups])
        drawn = np.flatnonzero(stratified_sample(np.unique(codes, axis=0, return_inverse=True)[1], most, seed))
        rows, features, labels, groups, reasons = map(np.concatenate, zip(*self._edit(first, drawn), strict=True))
        made, notes = reasons == "", describe_reasons(reasons, {})
        if not made.any():
            raise InputError(f"{self.name} could edit no image. {' '.join(notes)}")
        return EditedFeatures(rows[made], features[made], labels[made], groups[made], notes)

    def _edit(self, first: FirstModel, rows: Integers) -> Iterator[tuple[np.ndarray, ...]]:
        editor, spared = self.editor, self.editor.attributes.behind(self.edited[0])
        for selection in self.edited:
            if not len(plan := editor.plan(selection, rows)):
                continue
            editing = editor.edit(plan, checked=False, spared=spared)
            features = first.features(image for batch in editing.batches("Editing") for image in batch.images)
            groups = self.part.groups[plan.rows]
            for at, column in enumerate(self.part.columns):
                if column.selection and editor.attributes.behind(column.selection):
                    places = np.append(pd.Index(column.groups.names).get_indexer(column.selection.names), -1)
                    groups[:, at] = places[editor.codes_after(column.selection, plan, editing.log)]
            yield plan.rows, features, editor.codes_after(editor.label, plan, editing.log), groups, editing.log.reasons


def sources_of(spec: RepairSpec) -> dict[str, EditSource]:
    """Those that the user gave, by name."""
    sources: dict[str, EditSource] = {}
    if spec.generator:
        source, name = load_source(spec.generator, trust=spec.trust)
        sources[name] = source
    if spec.swap:
        sources["swap"] = Swap(region=spec.swap)
    return sources
