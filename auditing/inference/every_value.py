"""`--edit`: with no column of groups, every image is edited to each value of an attribute.

What the generator reads off an image serves to draw the edit, and is neither stored nor reported.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cuvbench.auditing.inference.edit_pictures import spread
from cuvbench.auditing.inference.edits import PUPIL, AuditEdits, Edited
from cuvbench.auditing.inference.passed_over import note_passed_over
from cuvbench.auditing.ungrouped import weigh_edits
from cuvbench.core.attributes import Attribute
from cuvbench.core.errors import InputError, unknown
from cuvbench.core.results.audit import EditQuality
from cuvbench.core.results.pictures import Strip
from cuvbench.core.selection import Coded
from cuvbench.evaluation.edit_quality import measure_quality, unless_too_jumpy
from cuvbench.evaluation.editor import Editor
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.pictures import draw_strip
from cuvbench.evaluation.predictions import DECLINED, Answers, Pairs, Predictions
from cuvbench.evaluation.tally import Integers, Mask

_MOST_KEPT = 400  # images whose edits are kept for the page to choose from
_ENDS = np.array([0.2, 0.8])  # of a number's range


def edited_attribute(editor: Editor, typed: str) -> str:
    names = {name.casefold(): name for name in editor.attributes.schema}
    if typed.casefold() not in names:
        raise unknown("attribute for --edit", typed, names.values())
    if names[typed.casefold()] == editor.label_attribute:
        raise InputError(f"--edit {typed} would change the label. Name another attribute.")
    return names[typed.casefold()]


@dataclass(frozen=True)
class EveryValue:
    edits: AuditEdits
    name: str

    def add(self) -> None:
        edits, editor, audited = self.edits, self.edits.editor, self.edits.audited
        everyone = Coded(np.zeros(len(audited), np.int64), ("",))
        weights = editor.sample(np.arange(len(audited)), everyone, edits.sample, edits.seed)
        rows = np.arange(len(audited)) if weights is None else np.flatnonzero(weights)
        plan = EditPlan.of(self.name, rows, self._values)
        kept = np.flatnonzero(np.isin(plan.rows, rows[:_MOST_KEPT])) if edits.pictures else ()
        edited = edits.run(plan, placebos=True, kept=set(kept))
        log, shape = edited.log, (len(self._values), len(rows))
        reasons = log.reasons.reshape(shape).max(axis=0)
        edits.evidence.notes += note_passed_over(reasons, {})
        # An edit to the value that an image has already leaves it alone. The placebo of another edit stands in for it.
        places = np.arange(len(plan)).reshape(shape)[:, reasons == ""]
        idle = (log.readings.requested[self.name] == log.readings.factual[self.name])[places]
        busy = places[idle.argmin(axis=0), np.arange(places.shape[1])]

        real = np.zeros(len(plan), bool)
        real[places[~idle]] = True
        quality = edits.evidence.edits[self.name] = EditQuality(
            sensitive=self.name,
            source=edits.name,
            pairs=real.sum(),
            sample=None if weights is None else len(rows),
            quality=measure_quality(log[real], {}),
            error=editor.source.error(self.name),
            withheld=editor.why_too_poor(plan, log),
        )
        for model, subject in edits.models.subjects.items():
            answers = _answers(edited, model, places, idle, busy)
            withheld = quality.withheld or (PUPIL if model in edits.pupils else None)
            if not withheld and log.placebos.any():
                jumps = Pairs(
                    plan.rows[busy], busy, busy, (), edited.answers[model][busy], edited.placebos[model][busy]
                )
                withheld = unless_too_jumpy(jumps, subject.predictions).withheld
            pairs = self._pairs(plan.rows[places[0]], answers, withheld, editor.source.error(self.name))
            subject.pairs[self.name] = pairs
            found = weigh_edits(subject, audited, self.name, pairs)
            subject.ungrouped[found.metric] = found
            if edited.pictures and not withheld:
                edits.evidence.flips[model, self.name] = self._examples(
                    edited, places, plan.rows[places[0]], answers, subject.predictions
                )

    @property
    def _attribute(self) -> Attribute:
        return self.edits.editor.attributes.schema[self.name]

    @property
    def _values(self) -> list[float]:
        own = self._attribute
        if not own.continuous:
            return list(map(float, range(len(own.categories))))
        return [float(f"{value:.2g}") for value in own.low + _ENDS * (own.high - own.low)]

    @property
    def _words(self) -> tuple[str, ...]:
        return tuple(self._attribute.words(self.name, value) for value in self._values)

    def _pairs(self, rows: Integers, answers: Answers, withheld: str | None, error: float) -> Pairs:
        """For each two values, the image as the second, held against the image as the first."""
        first, second = np.array(list(combinations(range(len(self._values)), 2))).repeat(len(rows), axis=0).T
        images = np.tile(np.arange(len(rows)), len(first) // max(len(rows), 1))
        after, before = (Answers(answers.classes[own, images], answers.scores[own, images]) for own in (second, first))
        return Pairs(rows[images], first, second, self._words, after, before, withheld, error)

    def _examples(
        self, edited: Edited, places: Integers, rows: Integers, answers: Answers, predictions: Predictions
    ) -> list[Strip]:
        spell = self.edits.audited.label.spell
        turned = np.flatnonzero((np.ptp(answers.classes, axis=0) > 0) & np.isin(places[0], list(edited.pictures)))
        strips = []
        for image in spread(turned) if len(turned) else ():
            classes = answers.classes[:, image]
            captions = [
                f"edited: {words}\nanswer: {spell((*predictions.names, DECLINED)[own])}"
                for words, own in zip(self._words, classes, strict=True)
            ]
            pictures = [edited.pictures[places[0, image]][0], *(edited.pictures[at][1] for at in places[:, image])]
            own = spell((*predictions.names, DECLINED)[predictions.classes[rows[image]]])
            strips.append(draw_strip("", pictures, [f"original\nanswer: {own}", *captions]))
        return strips


def _answers(edited: Edited, model: str, places: Integers, idle: Mask, busy: Integers) -> Answers:
    """Values × images."""
    own, placebos = edited.answers[model][places], edited.placebos.get(model)
    if placebos is None:
        return own
    return Answers(
        np.where(idle, placebos.classes[busy], own.classes), np.where(idle, placebos.scores[busy], own.scores)
    )
