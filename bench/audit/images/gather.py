"""Everything that an audit asks of its models, in order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cuvbench.bench.audit.cases import Cases
from cuvbench.bench.audit.changed import ChangedSet
from cuvbench.bench.audit.evidence import Evidence
from cuvbench.bench.audit.images.attributes import Renaming
from cuvbench.bench.audit.images.editor import Editor
from cuvbench.bench.audit.images.generated import Generated
from cuvbench.bench.audit.images.panel import Panel
from cuvbench.bench.audit.images.pictures import worst_flips
from cuvbench.bench.audit.images.source import Images, Location
from cuvbench.bench.audit.images.supplied import Supplied
from cuvbench.bench.audit.models import ModelOptions, ModelSource
from cuvbench.core.images.columns import read_names
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, choose_device, running


def gather_evidence(
    cases: Cases,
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
        images = location.images(cases.table, cases.positions, len(cases) + sum(cases.left_out.values()))
        editor = None if generator is None else Editor(generator, cases, images, renaming)
        supplied = None
        if counterfactuals is not None:
            supplied = Supplied(counterfactuals, cases, images, read_names(cases.table, location.column))
        changed_images = changed and location.files(changed.table)

        panel = Panel.examine(models, options, cases.labels.names, images, pictures)
        evidence = Evidence(list(panel.subjects.values()), images_hash=images.digest())
        source: Generated | Supplied | None = supplied
        if supplied:
            supplied.run(panel)
        if editor:
            source = generated = Generated(cases, panel, editor, notes=[])
            evidence.sweeps = list(generated.sweeps(seed))
        if source:
            _add_twins(evidence, cases, source, images if pictures else None)
            evidence.changes = [] if changed else list(source.changes())
            evidence.notes += source.notes
        if changed and changed_images:
            evidence.changes = changed.changes(panel.classify(changed_images))
        return evidence


def _add_twins(evidence: Evidence, cases: Cases, source: Generated | Supplied, images: Images | None) -> None:
    for grouping in cases.groupings:
        if not (found := grouping.selection and source.twins(grouping, grouping.selection)):
            continue
        twins, redraw = found
        evidence.twins[grouping.name] = twins
        for subject in evidence.subjects:
            if images and not (twins.edits.withheld or subject.name in twins.withheld):
                evidence.flips[subject.name, grouping.name] = list(
                    worst_flips(subject, grouping, twins, images, redraw)
                )
