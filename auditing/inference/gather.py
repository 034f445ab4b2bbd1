"""Everything that an audit asks of its models, in order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from cuvbench.auditing.changed import ChangedSet
from cuvbench.auditing.evidence import Evidence
from cuvbench.auditing.inference.edits import AuditEdits, open_editor
from cuvbench.auditing.inference.every_value import EveryValue, edited_attribute
from cuvbench.auditing.inference.images import Location
from cuvbench.auditing.inference.models import AuditedModels
from cuvbench.auditing.inference.swaps import AuditSwaps
from cuvbench.auditing.models.loading import known_images
from cuvbench.auditing.models.model import Model
from cuvbench.auditing.models.options import ModelSource
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.spec import AuditSpec
from cuvbench.core.errors import InputError
from cuvbench.core.images.columns import read_names
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.images.originals import Images
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, choose_device, running
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.regions import open_region
from cuvbench.evaluation.regions.base import Cutout, Region
from cuvbench.evaluation.sources.base import EditSource
from cuvbench.evaluation.sources.imported import Imported
from cuvbench.evaluation.sources.loading import load_source
from cuvbench.evaluation.tally import Integers, Mask


@dataclass(frozen=True)
class Inference:
    location: Location
    spec: AuditSpec
    sweeps: bool
    """Whether they are made even with a slow source of edits."""
    loaded: dict[str, Model] = field(default_factory=dict)
    """The models, once `gather` has run them."""

    def seen(self, table: Table, positions: Integers) -> Mask:
        """Which of these rows' images a model of a run, or the generator, was trained on."""
        sets = training_images([source for _, source in self.spec.model], self.spec.generator)
        seen = np.zeros(len(table), bool)
        for known in sets:
            seen |= self.location.images(table, positions).among(known)
        return seen

    def gather(self, audited: AuditedRows, counterfactuals: Table | None, changed: ChangedSet | None) -> Evidence:
        """All input is read, and refused if it is wrong, before any model runs."""
        location, spec, pictures = self.location, self.spec, not self.spec.no_images
        device, notices = choose_device(spec.device), list[str]()
        with progress_bars(True) as progress, running(Runtime(device, spec.seed, progress, notify=notices.append)):
            images = location.images(audited.table, audited.positions)
            source, name = _source(spec.generator, counterfactuals, spec.trust)
            names = partial(read_names, audited.table, spec.image_column)
            editor = source and open_editor(source, audited, images, names, spec.attribute)
            region = self._region(audited, images)
            attribute = editor and spec.edit and edited_attribute(editor, spec.edit)
            changed_images = changed and location.files(changed.table)

            models = AuditedModels.load(dict(spec.model), spec, audited, images, pictures)
            self.loaded.update(models.by_name)
            evidence = Evidence(list(models.subjects.values()), images_hash=images.digest())
            evidence.notes += notices
            evidence.readings += [note for model in models.by_name.values() for note in model.notes]
            if editor:
                edits = AuditEdits(audited, models, editor, evidence, name, spec.sample, spec.seed, pictures)
                evidence.notes += editor.source.notes
                for grouping in audited.groupings:
                    if grouping.selection:
                        edits.add_pairs(grouping, grouping.selection)
                if attribute:
                    EveryValue(edits, attribute).add()
                if self.sweeps or not editor.source.slow:
                    edits.add_sweeps()
                    if audited.labelled and not changed:
                        edits.add_changes()
            if region:
                swaps = AuditSwaps(audited, models, region, evidence, spec.sample, spec.seed, pictures)
                explained = [one for one in audited.groupings if one.whole_column]
                for grouping in explained:
                    swaps.add_explanations(grouping, len(explained))
                if not spec.sensitive:
                    swaps.add_flips()
            if changed and changed_images:
                for model, predicted in models.classify(changed_images).items():
                    models.subjects[model].changes = changed.changes(predicted)
            return evidence

    def _region(self, audited: AuditedRows, images: Images) -> Region | None:
        if not self.spec.swap:
            return None
        region = open_region(self.spec.swap, audited.table, images, self.spec.image_root)
        if not (self.spec.sensitive or isinstance(region, Cutout)):
            raise InputError(f"--swap {region.name} compares groups. Give --sensitive, or swap another region.")
        return region


def training_images(models: Iterable[ModelSource], generator: str | Path | None) -> list[Fingerprints]:
    """Those that the models and the generator are known to have learned from, as one set for each shape."""
    sets = [known for source in models for known in known_images(source)]
    if generator and (own := Fingerprints.load(Path(generator).expanduser())):
        sets.append(own)
    by_shape = defaultdict(list)
    for known in sets:
        by_shape[known.shape].append(known.hashes)
    return [Fingerprints(shape, np.concatenate(hashes)) for shape, hashes in by_shape.items()]


def _source(generator: str | Path | None, counterfactuals: Table | None, trust: bool) -> tuple[EditSource | None, str]:
    """The source of edits that was given, and its name."""
    if generator is not None:
        return load_source(generator, trust=trust)[0], str(generator)
    return (None, "") if counterfactuals is None else (Imported.of(counterfactuals), counterfactuals.name)
