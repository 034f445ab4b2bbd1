"""Counterfactuals by a fitted generator: of the sensitive columns, for FairNet's table, and along sweeps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.inference.editor import Editor
from cuvbench.auditing.inference.images import Redraw
from cuvbench.auditing.inference.panel import Panel, store
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.results.audit import Curve, EditQuality
from cuvbench.core.selection import Selection
from cuvbench.evaluation.edit_quality import measure_quality, why_too_poor
from cuvbench.evaluation.intervals import estimate_mean
from cuvbench.evaluation.interventions import EditPlan, plan_extremes, plan_other_groups, sweep
from cuvbench.evaluation.metrics.edits import Readings
from cuvbench.evaluation.predictions import Answers, Pairs
from cuvbench.evaluation.tally import Integers

PUPIL = "the model was trained on this generator's images, and so has learned to ignore its flaws"
_SWEPT_IMAGES = 200


@dataclass(frozen=True)
class Generated:
    audited: AuditedRows
    panel: Panel
    editor: Editor
    notes: list[str]

    def pair(self, grouping: Grouping, selection: Selection) -> tuple[EditQuality, Redraw] | None:
        """Turn every image that has a group into each other group, and give each subject its pairs."""
        editor, attributes = self.editor, self.editor.attributes
        if (name := attributes.behind(selection)) is None or name == editor.label:
            return None
        origins = selection.code(self.audited.table.frame[selection.column])
        values = np.where(grouping.groups.codes >= 0, attributes.values[name], np.nan)
        plan = plan_other_groups(name, values, editor.schema[name], selection.cuts)
        known = (targets := attributes.code(name, plan.values, selection)) >= 0
        if not known.any():
            return None
        plan, targets = plan[known], targets[known]
        after, placebos, readings = self._run(plan, with_placebo=True)
        groups = grouping.groups.take(plan.rows).occupied().masks()
        quality = EditQuality(
            sensitive=grouping.name,
            source=editor.name,
            pairs=len(plan),
            quality=measure_quality(readings, groups),
            label_changed=self._label_changed(readings),
            withheld=why_too_poor(readings, editor.label, groups),
        )
        for model, subject in self.panel.subjects.items():
            withheld = quality.withheld or (PUPIL if model in self._pupils else None)
            subject.pairs[grouping.name] = Pairs(
                plan.rows, origins[plan.rows], targets, selection.names, after[model], placebos.get(model), withheld
            )

        def redraw(pairs: Integers) -> Iterator[Tensor]:
            for batch in editor.edit(editor.drawing(plan[pairs])):
                yield from editor.views(batch, batch.edited)

        return quality, redraw

    def change(self) -> None:
        """Give each subject its answers under the changes of FairNet's table, where those can be made well."""
        editor = self.editor
        if editor.label is None:
            self.notes.append(
                f"The generator does not know the label '{self.audited.label.column}', so its edits neither hold it "
                "nor were checked for changing it. If it has another name there, give --attribute."
            )
        graph = editor.generator.causal_model
        for plan in plan_extremes(editor.schema, editor.attributes.values, len(self.audited), editor.label, graph):
            answers, _, readings = self._run(plan)
            if poor := why_too_poor(readings, editor.label, {}):
                self.notes.append(f"Accuracy is not measured under changes of {plan.attribute}: {poor}.")
                continue
            for model in answers.keys() - self._pupils:
                subject = self.panel.subjects[model]
                subject.changes += [
                    subject.predictions.changed(plan.attribute, plan.rows[turn], answers[model].classes[turn])
                    for turn in (plan.turns == turn for turn in np.unique(plan.turns))
                ]

    def sweeps(self, seed: int) -> Iterator[Curve]:
        """The mean score of a sample of the images, by label, as each attribute goes through its range."""
        rows = np.sort(np.random.default_rng(seed).permutation(len(self.audited))[:_SWEPT_IMAGES])
        labels, names = self.audited.labels.codes[rows], self.audited.labels.names
        parts = {f"label {names[code]}": labels == code for code in np.unique(labels)}
        parts = parts if len(names) == 2 else {"the class predicted for the original": labels >= 0}
        clusters = rows if self.audited.clusters is None else self.audited.clusters[rows]
        for name, attribute in self.editor.schema.items():
            steps = sweep(attribute)
            answers, _, readings = self._run(EditPlan.of(name, rows, steps))
            if poor := why_too_poor(readings, self.editor.label, {}):  # a flat line would pass for a steady model
                self.notes.append(f"The score is not drawn along {name}: {poor}.")
                continue
            for model in [model for model in answers if model not in self._pupils]:
                scores, lines = answers[model].scores.reshape(len(steps), -1), {}
                for line, part in parts.items():
                    means = (estimate_mean(each[part], clusters[part], lowest=0) for each in scores)
                    lines[line] = [(x, mean.value, mean.low, mean.high) for x, mean in zip(steps, means, strict=True)]
                yield Curve(model=model, kind="sweep", subject=name, lines=lines, ticks=list(attribute.categories))

    @property
    def _pupils(self) -> list[str]:
        digest = self.editor.card.digest
        return [name for name, model in self.panel.models.items() if model.trained_on.get("generator") == digest]

    def _run(
        self, plan: EditPlan, with_placebo: bool = False
    ) -> tuple[dict[str, Answers], dict[str, Answers], Readings]:
        """Make the edits, and return the models' answers on them and on placebos, and what the probe read."""
        editor, drawing = self.editor, self.editor.drawing(plan)
        answers: dict[str, Answers] = {}
        placebos: dict[str, Answers] = {}
        for batch in editor.edit(drawing, task="Editing"):
            rows = plan.rows[batch.part]
            store(answers, self.panel.answer(editor.views(batch, batch.edited), rows), batch.part, len(plan))
            if with_placebo and (placebo := editor.generator.placebo(batch.factual, batch.edited)) is not None:
                store(placebos, self.panel.answer(editor.views(batch, placebo), rows), batch.part, len(plan))
        return answers, placebos, drawing.readings

    def _label_changed(self, readings: Readings) -> float | None:
        """The share of edits in which the probe reads another label than before."""
        if (label := self.editor.label) is None:
            return None
        code = self.editor.attributes.code
        before, after = (code(label, part[label], self.audited.label) for part in (readings.before, readings.after))
        return float(np.mean(before != after))
