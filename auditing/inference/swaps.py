"""The models' answers on composites, in which a region of one audited image stands in another."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor

from cuvbench.auditing.evidence import Evidence
from cuvbench.auditing.explanation import LabelGap, explain, largest_gaps
from cuvbench.auditing.groupings import Grouping
from cuvbench.auditing.inference.models import AuditedModels
from cuvbench.auditing.inference.passed_over import note_passed_over
from cuvbench.auditing.inference.swap_pictures import examples, mean_image
from cuvbench.auditing.models.model import predict_together
from cuvbench.auditing.models.outputs import ModelOutput
from cuvbench.auditing.rows import AuditedRows
from cuvbench.auditing.ungrouped import weigh_flips
from cuvbench.core.runtime import current
from cuvbench.core.selection import Coded
from cuvbench.evaluation.regions.base import Cutout, Piece, Region
from cuvbench.evaluation.sources.surroundings import NO_DONOR, SWAP
from cuvbench.evaluation.swap_plan import (
    FEWEST_BLOCKS,
    SwapPlan,
    draw_like_all,
    one_cell_each,
    plan_among,
    plan_between,
)
from cuvbench.evaluation.tally import Floats, Integers


@dataclass(frozen=True)
class AuditSwaps:
    """Adds what swaps show to the evidence."""

    audited: AuditedRows
    models: AuditedModels
    region: Region
    evidence: Evidence
    sample: int | None
    seed: int
    pictures: bool
    _reasons: dict[int, str] = field(default_factory=dict)
    """For each row that was drawn, why it was not swapped, or an empty text."""

    def add_explanations(self, grouping: Grouping, columns: int) -> None:
        """Split each label's largest gap. The `columns` that are explained share one chance of a false alarm."""
        gaps = [gap for one in self.evidence.subjects for gap in largest_gaps(one, grouping, self.audited, columns)]
        compared = defaultdict(list)
        for gap in gaps:
            compared[gap.label, tuple(sorted(gap.pair))].append(gap)
        cells = 2 * len([pair for _, pair in compared if pair])
        self._reasons.clear()
        for own in compared.values():
            plan = (
                self._plan(own[0], self.sample / cells if self.sample else self.region.sample) if own[0].pair else None
            )
            if plan is None or len(plan.weights) < FEWEST_BLOCKS:
                self.evidence.explanations += [gap.unexplained(self.region.name) for gap in own]
                continue
            outputs = self._answer([gap.subject.name for gap in own], plan, self.region.trials)
            for gap, output in zip(own, outputs, strict=True):
                explanation = explain(gap, plan, output.classes, output.probabilities, self.region)
                if self.pictures and isinstance(self.region, Cutout) and explanation.shown:
                    first = output.classes.reshape(len(plan), -1)[:, 0]
                    kept = plan.outsides if explanation.shown[0] == "inside" else plan.insides
                    across = gap.grouping.groups.codes[plan.insides] != gap.grouping.groups.codes[plan.outsides]
                    turned = across & (first != gap.subject.predictions.classes[kept])
                    explanation.examples = examples(
                        self.region, plan, turned, first, gap.subject, self.audited, grouping
                    )
                elif self.pictures and explanation.cells:
                    explanation.mean_image = mean_image(self.region.images.take(np.unique(plan.insides)))
                self.evidence.explanations.append(explanation)
        self._note_passed_over(grouping.spelled)

    def add_flips(self) -> None:
        """Without groups: give each image of a sample another's surroundings, and its own as a placebo."""
        region, audited, random = self.region, self.audited, np.random.default_rng(self.seed)
        assert isinstance(region, Cutout)
        labels = audited.label_codes
        count = len(np.unique(labels))
        sizes = np.full(
            len(labels), self.sample / count if self.sample else max(region.sample, 2 * region.sample / count)
        )
        rows = self._located(draw_like_all(labels, self._answers, sizes, random))
        plan = plan_among(rows, self.audited.people[rows], region.traits(rows), random)
        self._reasons.update(dict.fromkeys(np.setdiff1d(rows, plan.insides).tolist(), NO_DONOR))
        drawn = np.array(list(self._reasons))
        self._note_passed_over(Coded(labels, tuple(map(audited.label.spell, audited.labels.names))))

        names = list(self.models.by_name)
        outputs = (
            self._answer(names, plan, lambda *pair: [region.swap(*pair), region.placebo(*pair)]) if len(plan) else []
        )
        given = {name: output.classes.reshape(-1, 2) for name, output in zip(names, outputs, strict=False)}
        for name, subject in self.models.subjects.items():
            answers, pupil = given.get(name, np.empty((0, 2), np.int64)), name in self.models.pupils(SWAP)
            found = weigh_flips(subject, audited, plan, answers, labels, drawn, region.noun, pupil)
            subject.ungrouped[found.metric] = found
            if self.pictures and found.shown:
                real = subject.predictions.classes[plan.insides]
                turned = (answers[:, 0] != real) & (answers[:, 1] == real)
                self.evidence.flips[name, ""] = examples(region, plan, turned, answers[:, 0], subject, audited, None)

    @cached_property
    def _answers(self) -> Integers:
        return np.stack([subject.predictions.classes for subject in self.evidence.subjects])

    def _plan(self, gap: LabelGap, size: float) -> SwapPlan:
        """`size` is how many images of each of the two groups to draw."""
        random, rows, shares = np.random.default_rng([self.seed, gap.label]), gap.rows, gap.shares
        sides = 1 * (gap.grouping.groups.codes == max(gap.pair))
        cells = 2 * gap.strata + sides
        rows = rows[one_cell_each(cells[rows], self.audited.people[rows], random)]
        sizes: Floats = size * shares[gap.strata[rows]]
        rows = self._located(rows[draw_like_all(cells[rows], self._answers[:, rows], sizes, random)])
        plan = plan_between(
            rows, sides[rows], gap.strata[rows], self.audited.people[rows], self.region.traits(rows), shares
        )
        self._reasons.update(dict.fromkeys(np.setdiff1d(rows, plan.insides).tolist(), NO_DONOR))
        return plan

    def _located(self, rows: Integers) -> Integers:
        reasons = self.region.locate(rows)
        self._reasons.update(zip(rows.tolist(), reasons, strict=True))
        return rows[reasons == ""]

    def _answer(
        self, models: Sequence[str], plan: SwapPlan, compose: Callable[[Piece, Piece], list[Tensor]]
    ) -> list[ModelOutput]:
        def composites() -> Iterator[Tensor]:
            for done, images in enumerate(self.region.compose(plan.insides, plan.outsides, compose), 1):
                yield from images
                current().progress("Swapping", done, len(plan))

        return predict_together([self.models.by_name[name] for name in models], composites())

    def _note_passed_over(self, groups: Coded) -> None:
        rows = np.array(list(self._reasons), np.int64)
        masks = groups.take(rows).occupied().masks() if len(rows) else {}
        self.evidence.notes += [
            f"For the swaps, {one}" for one in note_passed_over(list(self._reasons.values()), masks)
        ]
