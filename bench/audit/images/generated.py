"""Counterfactuals by a fitted generator: of the sensitive columns, for FairNet's table, and along sweeps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from cuvbench.bench.audit.cases import Cases, Grouping
from cuvbench.bench.audit.consistency import estimate_mean
from cuvbench.bench.audit.evidence import Answers, Change, Twins
from cuvbench.bench.audit.images.editor import Editor
from cuvbench.bench.audit.images.panel import Panel, store
from cuvbench.bench.audit.images.pictures import Redraw
from cuvbench.bench.audit.images.quality import measure_quality, why_too_poor
from cuvbench.bench.metrics.edits import Readings
from cuvbench.bench.statistics.tally import Floats, Integers
from cuvbench.core.audit import Curve, Edits
from cuvbench.core.interventions import extremes, opposites, sweep
from cuvbench.core.selection import Selection

PUPIL = "the model was trained on this generator's images, and so has learned to ignore its flaws"
_SWEPT_IMAGES = 200


@dataclass(frozen=True)
class Generated:
    cases: Cases
    panel: Panel
    editor: Editor
    notes: list[str]

    def twins(self, grouping: Grouping, selection: Selection) -> tuple[Twins, Redraw] | None:
        """Turn every image that has a group into each other group."""
        editor, attributes = self.editor, self.editor.attributes
        if (name := attributes.behind(selection)) is None or name == editor.label:
            return None
        rows = np.flatnonzero((grouping.groups.codes >= 0) & ~np.isnan(attributes.values[name]))
        sets = opposites(attributes.values[name][rows], editor.schema[name], selection.cuts)
        rows, values = np.tile(rows, len(sets)), np.concatenate([[], *sets])
        known = (targets := attributes.code(name, values, selection)) >= 0
        if not known.any():
            return None
        rows, values, targets = rows[known], values[known], targets[known]
        after, placebos, readings = self._run(name, rows, values, with_placebo=True)
        origins = grouping.groups.codes[rows]
        groups = {grouping.groups.names[code]: origins == code for code in np.unique(origins)}
        edits = Edits(
            sensitive=grouping.name,
            source=editor.name,
            pairs=len(rows),
            quality=measure_quality(readings, groups),
            label_changed=self._label_changed(readings),
            withheld=why_too_poor(readings, editor.label, groups),
        )

        def redraw(pairs: Integers) -> Iterator[Tensor]:
            for batch in editor.edit(name, rows[pairs], values[pairs]):
                yield from editor.views(batch, batch.edited)

        withheld = dict.fromkeys(self._pupils, PUPIL)
        return Twins(edits, rows, targets, self.panel.originals(rows), after, placebos, withheld), redraw

    def changes(self) -> Iterator[Change]:
        """Set each attribute that neither is nor causes the label to its extremes, where that can be done well."""
        editor, graph, everyone = self.editor, self.editor.generator.causal_model, np.arange(len(self.cases))
        if editor.label is None:
            self.notes.append(
                f"The generator does not know the label '{self.cases.label.column}', so its edits neither hold it nor "
                "were checked for changing it. If it has another name there, give --attribute."
            )
        for name, attribute in editor.schema.items():
            if name == editor.label or (graph and editor.label in graph.descendants([name])):
                continue
            known = editor.attributes.values.get(name, np.array([attribute.low, attribute.high]))
            values = extremes(known[~np.isnan(known)], attribute)
            rows = np.tile(everyone, len(values))
            answers, _, readings = self._run(name, rows, np.repeat(values, len(everyone)))
            if poor := self._why_poor(readings):
                self.notes.append(f"Accuracy is not measured under changes of {name}: {poor}.")
                continue
            for part in np.split(np.arange(len(rows)), len(values)):
                predictions = {
                    model: each.classes[part] for model, each in answers.items() if model not in self._pupils
                }
                yield Change(name, self.cases.labels.codes, predictions, self.cases.clusters)

    def sweeps(self, seed: int) -> Iterator[Curve]:
        """The mean score of a sample of the images, by label, as each attribute goes through its range."""
        rows = np.sort(np.random.default_rng(seed).permutation(len(self.cases))[:_SWEPT_IMAGES])
        labels, names = self.cases.labels.codes[rows], self.cases.labels.names
        parts = {f"label {names[code]}": labels == code for code in np.unique(labels)}
        parts = parts if len(names) == 2 else {"the class predicted for the original": labels >= 0}
        clusters = rows if self.cases.clusters is None else self.cases.clusters[rows]
        for name, attribute in self.editor.schema.items():
            steps = sweep(attribute)
            answers, _, readings = self._run(name, np.tile(rows, len(steps)), np.repeat(steps, len(rows)))
            if poor := self._why_poor(readings):  # a flat line would pass for a model that does not react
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
        self, name: str, rows: Integers, values: Floats, with_placebo: bool = False
    ) -> tuple[dict[str, Answers], dict[str, Answers], Readings]:
        """Edit these rows' images, and return the models' answers on the edits and on placebos, and the probe's."""
        editor, total = self.editor, len(rows)
        answers: dict[str, Answers] = {}
        placebos: dict[str, Answers] = {}
        readings = [{attribute: np.empty(total) for attribute in editor.schema} for _ in range(4)]
        for batch in editor.edit(name, rows, values, task="Editing"):
            factual, edited, part = batch.factual, batch.edited, batch.part
            store(answers, self.panel.answer(editor.views(batch, edited), rows[part]), part, total)
            if with_placebo and (placebo := editor.generator.placebo(factual, edited)) is not None:
                store(placebos, self.panel.answer(editor.views(batch, placebo), rows[part]), part, total)
            found = (factual.attributes, edited.attributes, *map(editor.probe.read, (factual.images, edited.images)))
            for columns, read in zip(readings, found, strict=True):
                for attribute, column in columns.items():
                    column[part] = read[attribute]
        return answers, placebos, Readings(name, editor.schema, *readings)

    def _why_poor(self, readings: Readings) -> str | None:
        """Judge the larger edits. Images that had their value already would make them look cleaner than they are."""
        name, label = readings.name, self.editor.label
        distance = np.abs(readings.requested[name] - readings.factual[name])
        far = distance >= np.median(distance) if readings.schema[name].continuous else distance > 0
        return why_too_poor(readings[far] if far.any() else readings, None if label == name else label, {})

    def _label_changed(self, readings: Readings) -> float | None:
        """The share of edits in which the probe reads another label than before."""
        if (label := self.editor.label) is None:
            return None
        code = self.editor.attributes.code
        before, after = (code(label, part[label], self.cases.label) for part in (readings.before, readings.after))
        return float(np.mean(before != after))
