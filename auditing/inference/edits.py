"""The models' answers on counterfactuals: of the sensitive columns, for FairNet's table, and along sweeps."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.auditing.evidence import Evidence
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.inference.edit_pictures import example, flips, passed_over, spread
from cuvbench.auditing.inference.models import AuditedModels, store
from cuvbench.auditing.inference.passed_over import note_passed_over
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError
from cuvbench.core.faces.framing import count_reasons
from cuvbench.core.images import crop
from cuvbench.core.images.originals import Images
from cuvbench.core.results.audit import Curve, EditQuality
from cuvbench.core.selection import Selection
from cuvbench.evaluation.edit_log import EditLog
from cuvbench.evaluation.edit_quality import WRECKED, measure_quality, unless_too_jumpy
from cuvbench.evaluation.editor import Editor
from cuvbench.evaluation.intervals import estimate_mean
from cuvbench.evaluation.interventions import EditPlan, by_setting
from cuvbench.evaluation.pictures import thumbnail
from cuvbench.evaluation.predictions import Answers
from cuvbench.evaluation.sources.attributes import Renaming
from cuvbench.evaluation.sources.base import EditSource, Photographs
from cuvbench.evaluation.tally import Integers, Mask

PUPIL = "the model was trained on this generator's images, and so has learned to ignore its flaws"
_SWEPT_IMAGES, _SWEPT_IF_SLOW = 200, 24


def open_editor(
    source: EditSource, audited: AuditedRows, images: Images, names: Callable[[], Sequence[str]], renaming: Renaming
) -> Editor:
    """`names` gives the images' file names."""
    sensitive = [grouping.selection for grouping in audited.groupings if grouping.selection]
    columns = [selection.column for selection in ([audited.label, *sensitive] if audited.labelled else sensitive)]
    attributes = source.open(Photographs(audited.table, images, columns, names, np.arange(len(audited))), renaming)
    if source.needs_probe and not source.probe:
        raise InputError("The generator has no probe, which measures its edits. Fit it again.")
    attributes.known_among(sensitive)
    return Editor(source, attributes, images, audited.label, audited.labels)


@dataclass(frozen=True)
class Edited:
    """What came of a plan. Each array has an entry for each of its edits, made or not."""

    log: EditLog
    answers: dict[str, Answers] = field(default_factory=dict)
    placebos: dict[str, Answers] = field(default_factory=dict)
    """By model."""
    pictures: dict[int, list[Tensor]] = field(default_factory=dict)
    """For a few edits: the original, the edit and any placebo."""


@dataclass(frozen=True)
class AuditEdits:
    """Adds what edits show to the evidence."""

    audited: AuditedRows
    models: AuditedModels
    editor: Editor
    evidence: Evidence
    name: str
    sample: int | None
    seed: int
    pictures: bool
    _done: dict[tuple[str, bytes, bytes], Edited] = field(default_factory=dict)

    def add_pairs(self, grouping: Grouping, selection: Selection) -> None:
        """Turn every image that has a group, or a sample of them, into each other group."""
        editor, groups = self.editor, grouping.groups
        if editor.attributes.behind(selection) in (None, editor.label_attribute):
            return
        weights = editor.sample(np.flatnonzero(groups.codes >= 0), groups, self.sample, self.seed)
        drawn = np.flatnonzero(groups.codes >= 0 if weights is None else weights)
        if not len(plan := editor.plan_pairs(selection, drawn, groups)):
            return
        masks = grouping.spelled.take(plan.rows).occupied().masks()
        shown = {group: spread(np.flatnonzero(own)) for group, own in masks.items()} if self.pictures else {}
        # Pictures are kept where drawing them again would take long. Only a sample is edited then.
        kept = range(len(plan)) if editor.source.slow and self.pictures else set(chain(*shown.values()))
        edited = self.run(plan, placebos=True, kept=kept)
        log, made = edited.log, edited.log.made
        reasons = self._note_unedited(grouping, drawn, plan, log)
        if not made.any() and not log.probed:
            return

        label = editor.check_label(plan, log, selection, editor.read_labels(log))
        if log.probed and self.audited.labelled and not label:
            self._note_unchecked_label()
        error = max(editor.source.error(plan.attribute), (label and label.effect.value) or 0)
        passed = count_reasons(reasons, groups.take(drawn).masks())
        quality = self.evidence.edits[grouping.name] = EditQuality(
            sensitive=grouping.name,
            source=self.name,
            pairs=made.sum(),
            sample=None if weights is None else len(drawn),
            not_edited={name: own for name, own in passed.items() if own},
            quality=measure_quality(log, masks),
            label_changed=label and label.changed,
            error=error,
            withheld=editor.why_too_poor(plan, log, grouping.spelled),
        )
        for model, subject in self.models.subjects.items():
            pairs = replace(
                editor.pairs(plan, selection, edited.answers[model]),
                placebo=edited.placebos[model] if log.placebos.any() else None,
                withheld=quality.withheld or (PUPIL if model in self.pupils else None),
                error=error,
                weights=weights,
            )
            subject.pairs[grouping.name] = unless_too_jumpy(pairs.take(made), subject.predictions)

        if self.pictures:
            redraw = partial(self._pictures, plan, edited, np.flatnonzero(made))
            for model, subject in self.models.subjects.items():
                self.evidence.flips[model, grouping.name] = flips(subject, grouping, editor, redraw)
            shelves = {
                f"Images of {group}": [
                    example(editor, plan, log, at, edited.pictures[at]) for at in own if at in edited.pictures
                ]
                for group, own in shown.items()
            }
            self.evidence.examples[grouping.name] = shelves | passed_over(editor.images.take(drawn), reasons)

    def add_changes(self) -> None:
        """Give each subject its answers under the changes of FairNet's table, where those can be made well."""
        editor = self.editor
        rows = self._some(editor.sample_size(self.sample))
        for plan in editor.source.plan_changes(editor.attributes, rows, editor.label_attribute):
            edited = self.run(plan)
            if poor := editor.why_too_poor(plan, edited.log):
                self.evidence.poor_edits.setdefault(plan.attribute, poor)
                continue
            had = editor.attributes.values.get(plan.attribute, np.full(len(self.audited), np.nan))
            for planned, already in by_setting(plan, had, editor.attributes.schema[plan.attribute]):
                if not len(edits := planned[edited.log.made[planned]]):
                    continue
                changed = np.concatenate([plan.rows[edits], already])
                for model in edited.answers.keys() - self.pupils:
                    predictions, after = self.models.subjects[model].predictions, edited.answers[model][edits]
                    classes = np.concatenate([after.classes, predictions.classes[already]])
                    self.models.subjects[model].changes.append(predictions.changed(plan.attribute, changed, classes))

    def add_sweeps(self) -> None:
        """The mean score of a sample of the images, by label, as each attribute goes through its range."""
        editor = self.editor
        rows = self._some(min(self.sample or _SWEPT_IMAGES, _SWEPT_IF_SLOW if editor.source.slow else _SWEPT_IMAGES))
        clusters = self.audited.people[rows]
        for plan in editor.source.plan_sweeps(editor.attributes, rows):
            edited, steps = self.run(plan), plan.values[:: len(rows)].tolist()
            if poor := editor.why_too_poor(plan, edited.log):  # a flat line would pass for a steady model
                self.evidence.poor_edits.setdefault(plan.attribute, poor)
                continue
            whole = edited.log.made.reshape(len(steps), -1).all(axis=0)
            parts = {line: part & whole for line, part in self._lines(rows).items() if (part & whole).any()}
            ticks = list(editor.attributes.schema[plan.attribute].categories)
            for model in [model for model in edited.answers if model not in self.pupils]:
                scores, lines = edited.answers[model].scores.reshape(len(steps), -1), {}
                for line, part in parts.items():
                    means = (estimate_mean(each[part], clusters[part], lowest=0) for each in scores)
                    lines[line] = [(x, mean.value, mean.low, mean.high) for x, mean in zip(steps, means, strict=True)]
                self.evidence.sweeps.append(
                    Curve(model=model, kind="sweep", subject=plan.attribute, lines=lines, ticks=ticks)
                )

    def _lines(self, rows: Integers) -> dict[str, Mask]:
        labels, everyone = self.audited.labels.take(rows), np.ones(len(rows), bool)
        if len(labels.names) != 2:
            return {"the class predicted for the original": everyone}
        if not self.audited.labelled:
            return {"all images": everyone}
        return {f"labelled {self.audited.label.spell(name)}": own for name, own in labels.masks().items()}

    @cached_property
    def pupils(self) -> list[str]:
        return self.models.pupils(self.editor.source.digest)

    def _some(self, count: int | None) -> Integers:
        return np.sort(np.random.default_rng(self.seed).permutation(len(self.audited))[:count])

    def run(self, plan: EditPlan, placebos: bool = False, kept: Container[int] = ()) -> Edited:
        """Make the edits and have every model answer on them, unless that has been done."""
        if (key := (plan.attribute, plan.rows.tobytes(), plan.values.tobytes())) in self._done and not placebos:
            return self._done[key]
        editing = self.editor.edit(plan, checked=True, placebos=placebos)
        edited = self._done[key] = Edited(editing.log)
        for batch in editing.batches(f"Editing {plan.attribute}"):
            rows, views = plan.rows[batch.part], [batch.originals, batch.images]
            store(edited.answers, self.models.answer(batch.images, rows), batch.part, len(plan))
            if editing.log.placebos[batch.part].any():
                store(edited.placebos, self.models.answer(batch.placebos, rows), batch.part, len(plan))
                views.append(batch.placebos)
            for at, (head, *images) in enumerate(zip(batch.heads, *views, strict=True), batch.part.start):
                if at in kept and editing.log.reasons[at] in ("", WRECKED):
                    edited.pictures[at] = [thumbnail(crop(image, head)) for image in images]
        return edited

    def _pictures(self, plan: EditPlan, edited: Edited, made: Integers, pairs: Integers) -> Iterator[list[Tensor]]:
        """The originals and the edits at these places among those that were `made`."""
        if self.editor.source.slow:
            yield from (edited.pictures[at][:2] for at in made[pairs])
            return
        for batch in self.editor.edit(plan[made[pairs]], checked=False).batches():
            for head, *images in zip(batch.heads, batch.originals, batch.images, strict=True):
                yield [crop(image, head) for image in images]

    def _note_unedited(self, grouping: Grouping, drawn: Integers, plan: EditPlan, log: EditLog) -> NDArray[np.object_]:
        """Returns, for each image that was drawn, why one of its edits was passed over, or an empty text."""
        reasons = np.full(len(drawn), "", object)
        reasons[np.searchsorted(drawn, plan.rows[~log.made])] = log.reasons[~log.made]
        self.evidence.notes += note_passed_over(reasons, grouping.spelled.take(drawn).masks())
        if lacking := len(np.setdiff1d(drawn, plan.rows)):
            self.evidence.notes.append(
                f"Images with no counterfactual of {grouping.name}, and so not in its consistency: {lacking:,}."
            )
        return reasons

    def _note_unchecked_label(self) -> None:
        column = self.audited.label.column
        note = f"The generator's probe cannot read the label '{column}', so the edits were not checked for changing it."
        if self.editor.label_attribute is None:
            note = (
                f"The generator does not know the label '{column}', so its edits neither hold it nor were checked for "
                "changing it. If it has another name there, give --attribute."
            )
        if note not in self.evidence.notes:
            self.evidence.notes.append(note)
