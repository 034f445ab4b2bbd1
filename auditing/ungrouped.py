"""An audit without groups: does the model go by the surroundings, or by an attribute that is edited?"""

import numpy as np

from cuvbench.auditing.cause import claim_rows, describe_contrast, effect_size
from cuvbench.auditing.evidence import Subject, UngroupedTest
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.size import grade
from cuvbench.core.metric_registry import ALPHA, BACKGROUND_FLIPS, EFFECT, METRICS
from cuvbench.core.selection import Coded
from cuvbench.evaluation.intervals import Estimate
from cuvbench.evaluation.metrics.causes import Causes
from cuvbench.evaluation.metrics.effect import NetEffect
from cuvbench.evaluation.metrics.parts import background_flips
from cuvbench.evaluation.predictions import Pairs
from cuvbench.evaluation.swap_plan import SwapPlan
from cuvbench.evaluation.tally import Integers

_share = METRICS[EFFECT].figure
LEAST_FLIPS = 0.05
"""An outline that is a little off changes a few answers of any model."""


def weigh_flips(
    subject: Subject,
    audited: AuditedRows,
    plan: SwapPlan,
    given: Integers,
    labels: Integers,
    drawn: Integers,
    noun: str,
    pupil: bool,
) -> UngroupedTest:
    """`given` is composites × 2: the class on each, and on its placebo. `drawn` are the rows to be swapped."""
    by_label = background_flips(plan, labels, subject.predictions.classes, given)
    notes = [estimate.note for estimate in by_label.values() if estimate.note]
    if pupil:
        notes.insert(0, "the model was trained on swapped images, and so has learned to ignore their flaws")
    if notes or not by_label:
        why = next(iter(notes), "too few images could be swapped")
        return UngroupedTest(BACKGROUND_FLIPS, Estimate(note=why), f"The swaps give no figure, since {why}.")

    worst = max(by_label, key=lambda label: by_label[label].value or 0)
    value = by_label[worst].value or 0
    low, high = (max(getattr(one, end) for one in by_label.values()) for end in ("low", "high"))
    among = ""
    if audited.labelled:
        among = f" among the images labelled '{audited.label.spell(audited.labels.names[worst])}'"
    sentence = (
        f"Setting the {noun} into another image changes a net {_share(value)} of the answers{among} "
        f"({_share(low)} to {_share(high)})."
    )
    counted = np.isin(drawn, plan.insides) & np.isin(labels[drawn], list(by_label))
    lacking = max(1 - counted[labels[drawn] == label].mean() for label in np.unique(labels))
    note = f"it is largest{among}" if among else None
    estimate = Estimate(value, low, high, note=note)
    return UngroupedTest(BACKGROUND_FLIPS, estimate, sentence, low > LEAST_FLIPS, lacking, size=grade(low, high))


def weigh_edits(subject: Subject, audited: AuditedRows, name: str, pairs: Pairs) -> UngroupedTest:
    """Each of the `pairs` holds an image edited to one value against the same image edited to another."""
    if pairs.withheld or not len(pairs.sources):
        why = pairs.withheld or "no image could be edited to every value"
        sentence = f"No verdict is given on whether '{name}' is a cause: {why}."
        return UngroupedTest(EFFECT, Estimate(note=why), sentence, attribute=name)
    effect, spell = NetEffect(subject.predictions, pairs), audited.label.spell
    causes = Causes(effect, Coded(np.full(len(audited), -1), pairs.groups))
    claims = [*causes.of_answers, *causes.of_scores]
    alpha = ALPHA / len(claims)
    claim = max(claims, key=lambda one: (one.shows_cause(alpha), one.contrast.answer is not None, one.contrast.value))
    shown = claim.shows_cause(alpha)
    sentences = [
        f"'{name}' is {'shown' if shown else 'not shown'} to be a cause.",
        describe_contrast(claim.contrast, subject.predictions, pairs.groups, audited.label),
        "With no groups, there is no real gap to compare that with.",
    ]
    rows = list(claim_rows(subject.name, name, causes, audited.label))
    estimate, size = effect.estimate(spell), effect_size(claim.contrast)
    return UngroupedTest(EFFECT, estimate, " ".join(sentences), shown, attribute=name, effects=rows, size=size)
