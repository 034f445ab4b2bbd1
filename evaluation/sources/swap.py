"""Real surroundings as a source of edits: each image's region is set into another image."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from torch import Tensor

from cuvbench.core.errors import InputError
from cuvbench.evaluation.interventions import EditPlan
from cuvbench.evaluation.regions import region_kind
from cuvbench.evaluation.sources.attributes import Attributes, Renaming
from cuvbench.evaluation.sources.base import Edits, EditSource, Photographs, Request
from cuvbench.evaluation.sources.surroundings import SWAP, Surroundings, failures
from cuvbench.evaluation.tally import Integers, Mask


class Swap(EditSource):
    """Needs no training: keeps a region of each image, and gives it another image's surroundings."""

    region: str = "object"
    """What is kept of each image: `face`, `object`, `box` or `mask=COLUMN`."""
    donors: Literal["label", "group"] = "label"
    """Whose surroundings a training image is given: another label's, which takes no groups, or each other group's."""

    _surroundings: Surroundings
    _label: str
    _labels: Integers
    _groups: Integers
    _attributes: Attributes
    _by_label: bool

    def open(self, photographs: Photographs, renaming: Renaming = None) -> Attributes:
        assert photographs.labels is not None and photographs.groups is not None
        self._surroundings = Surroundings(self.region, photographs)
        self._label, self._labels, self._groups = photographs.columns[0], photographs.labels, photographs.groups
        self._by_label = self.donors == "label" and photographs.to_train
        self._attributes = super().open(photographs, renaming)
        return self._attributes

    def plan_pairs(self, attributes: Attributes, name: str, rows: Integers, cuts: Sequence[float]) -> EditPlan:
        """A group is named by the value of its first row. The order is mixed, as a batch's images are its donors."""
        if name == self._label:
            raise InputError("A swap leaves the label as it is, so it cannot serve a method that needs edits of that.")
        if self._by_label:
            plan = EditPlan.of(name, rows, [np.nan])
        else:
            rows = rows[self._groups[rows] >= 0]
            codes, firsts = np.unique(self._groups, return_index=True)
            values = attributes.values[name][firsts[codes >= 0]]
            own = np.searchsorted(codes[codes >= 0], self._groups[rows])
            plan = EditPlan.of(name, rows, [values[(own + step) % len(values)] for step in range(1, len(values))])
        return plan[np.random.default_rng(0).permutation(len(plan))]

    def obstacles(self, request: Request) -> list[str]:
        return self._surroundings.region.locate(request.plan.rows).tolist()

    def edit(self, request: Request) -> Edits:
        """To test with, a donor has the same label, and the placebo's is of the image's own group."""
        rows, labels, surroundings = request.plan.rows, self._labels, self._surroundings
        values, views = self._attributes.values[request.plan.attribute], request.views

        def of_group(wanted: Integers) -> Integers:
            def suits(donors: Integers) -> Mask:
                alike = (labels[donors] == labels[rows, None]) | (not request.checked)
                return (self._groups[donors] == wanted[:, None]) & alike

            return surroundings.choose(rows, suits)

        if self._by_label:
            donors = surroundings.choose(rows, lambda donors: labels[donors] != labels[rows, None])
        else:
            donors = of_group(self._groups[(values == request.plan.values[:, None]).argmax(axis=1)])
        images, became = surroundings.surround(rows, views, donors), values[donors]
        if not request.placebos:
            return Edits(images, failures=failures(donors), values=became)
        own = of_group(self._groups[rows])
        return Edits(images, surroundings.surround(rows, views, own), failures(donors, own), values=became)

    def plan_changes(self, attributes: Attributes, rows: Integers, label: str | None) -> Iterator[EditPlan]:
        return iter(())

    def fingerprint(self, images: Tensor) -> str:
        return self._surroundings.fingerprint()

    @property
    def slow(self) -> bool:
        return True

    @property
    def at_a_time(self) -> int:
        return 100

    @property
    def needs_donors(self) -> bool:
        return True

    @property
    def needs_groups(self) -> bool:
        return self.donors == "group"

    @property
    def makes_composites(self) -> bool:
        return True

    @property
    def needs_full_size(self) -> bool:
        return region_kind(self.region).needs_full_size

    @property
    def digest(self) -> str:
        """Every region leaves seams and patches, so a pupil of one is judged by none."""
        return SWAP

    @property
    def recipe(self) -> str:
        return SWAP
