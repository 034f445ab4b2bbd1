"""Everything that an audit asks of its models, in order."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor

from cuvbench.auditing.changed import ChangedSet
from cuvbench.auditing.evidence import Evidence
from cuvbench.auditing.inference.attributes import Renaming
from cuvbench.auditing.inference.editor import Editor
from cuvbench.auditing.inference.generated import Generated
from cuvbench.auditing.inference.images import Images, Location, Redraw
from cuvbench.auditing.inference.panel import Panel
from cuvbench.auditing.inference.supplied import Supplied
from cuvbench.auditing.models import ModelOptions, ModelSource
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.images.columns import read_names
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.pictures import worst_flips
from cuvbench.evaluation.predictions import Pairs
from cuvbench.evaluation.tally import Integers

_FLIPS_SHOWN = 8


def gather_evidence(
    audited: AuditedRows,
    location: Location,
    models: Sequence[tuple[str | None, ModelSource]],
    model_options: Mapping[str, Any],
    *,
    generator: str | Path | None,
    renaming: Renaming,
    counterfactuals: str | Path | pd.DataFrame | None,
    changed: ChangedSet | None,
    pictures: bool,
    seed: int,
) -> Evidence:
    """All input is read, and refused if it is wrong, before any model runs."""
    options = ModelOptions.parse(model_options, owner="the model's options")
    with progress_bars(True) as progress, running(Runtime(choose_device(options.device), seed, progress)):
        images = location.images(audited.table, audited.positions, len(audited) + sum(audited.left_out.values()))
        editor = None if generator is None else Editor(generator, audited, images, renaming)
        supplied = None
        if counterfactuals is not None:
            supplied = Supplied(counterfactuals, audited, images, read_names(audited.table, location.column))
        changed_images = changed and location.files(changed.table)

        panel = Panel.load(models, options, audited, images, pictures)
        evidence = Evidence(list(panel.subjects.values()), images_hash=images.digest())
        source: Generated | Supplied | None = supplied
        if supplied:
            supplied.run(panel)
        if editor:
            source = generated = Generated(audited, panel, editor, notes=[])
            evidence.sweeps = list(generated.sweeps(seed))
        if source:
            _add_pairs(evidence, audited, source, images if pictures else None)
            if not changed:
                source.change()
            evidence.notes += source.notes
        if changed and changed_images:
            for model, predicted in panel.classify(changed_images).items():
                panel.subjects[model].changes = changed.changes(predicted)
        return evidence


def _add_pairs(evidence: Evidence, audited: AuditedRows, source: Generated | Supplied, images: Images | None) -> None:
    for grouping in audited.groupings:
        if not (selection := grouping.selection) or not (found := source.pair(grouping, selection)):
            continue
        evidence.edits[grouping.name], redraw = found
        if images:
            for subject in evidence.subjects:
                pairs = subject.pairs[grouping.name]
                consistency, fetch = Consistency(subject.predictions, pairs), partial(_fetch, images, pairs, redraw)
                strips = worst_flips(consistency, _FLIPS_SHOWN, audited.label, selection, fetch)
                evidence.flips[subject.name, grouping.name] = list(strips)


def _fetch(images: Images, pairs: Pairs, redraw: Redraw, chosen: Integers) -> Iterator[tuple[str, Tensor, Tensor]]:
    rows = pairs.sources[chosen]
    return zip(map(images.name, rows), images.take(rows).views(), redraw(chosen), strict=True)
