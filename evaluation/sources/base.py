"""What a source of edits is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor

from cuvbench.core.attributes import Intervention, Schema, Values
from cuvbench.core.images import Box, crop
from cuvbench.core.images.originals import Images
from cuvbench.core.options import Options
from cuvbench.core.samples import Samples
from cuvbench.core.tables import Table
from cuvbench.evaluation.interventions import EditPlan, plan_extremes, plan_other_groups, sweep
from cuvbench.evaluation.probe import FaceProbe, Probe
from cuvbench.evaluation.sources.attributes import Attributes, Renaming, describe
from cuvbench.evaluation.tally import Floats, Integers, Mask


@dataclass(frozen=True)
class Photographs:
    """What a source is opened on: a table, with an image for each of its rows."""

    table: Table
    images: Images
    columns: Sequence[str]
    """Those that are to be edited or held."""
    names: Callable[[], Sequence[str]]
    """Gives each image's file name."""
    donors: Integers
    """The rows from which an edit may take pixels. A run gives those of the split that is edited."""
    any_range: bool = False
    """Whether numbers may lie outside what a generator was fitted on, as those of a few images or of edits may."""
    labels: Integers | None = None
    groups: Integers | None = None
    people: Integers | None = None
    """A code for each row, by which donors are chosen."""
    to_train: bool = False
    """Whether the edits are to train a classifier on."""
    root: str | Path | None = None
    """The folder that the table's paths start from, if the user gave one."""


@dataclass(frozen=True)
class Request:
    """A batch of uint8 photographs, and the edits that are asked for."""

    plan: EditPlan
    photos: list[Tensor]
    boxes: list[Box | None]
    known: Values
    """The attributes that the table has, with NaN for an empty cell."""
    also: Intervention = field(default_factory=dict)
    """What is set besides the plan's attribute."""
    hold: Collection[str] = ()
    spared: str | None = None
    """An attribute such as the label, which is held unless the user's own causal graph says that it follows."""
    cropped: bool = False
    """Whether only the boxes will be looked at."""
    checked: bool = False
    """Whether the edits are to test a classifier or the source itself, and so are checked."""
    placebos: bool = False

    @property
    def do(self) -> Intervention:
        return {self.plan.attribute: self.plan.values, **self.also}

    @property
    def views(self) -> list[Tensor]:
        """What a model is given of each photograph."""
        return list(map(crop, self.photos, self.boxes)) if self.cropped else self.photos

    def take(self, chosen: Mask) -> Self:
        places = np.flatnonzero(chosen)
        photos, boxes = [self.photos[at] for at in places], [self.boxes[at] for at in places]
        known = {name: values[places] for name, values in self.known.items()}
        return replace(self, plan=self.plan[places], photos=photos, boxes=boxes, known=known)


@dataclass(frozen=True)
class Edits:
    """A source's answer to a request. Each field has an entry for each photograph, or is empty."""

    images: Sequence[Tensor]
    """One of another size than its photograph is taken to be an edit of the box."""
    placebos: Sequence[Tensor] = ()
    """Changes as large as the edits that change no attribute."""
    failures: Sequence[str] = ()
    """Why an edit must not be used, or an empty text."""
    parts: tuple[Samples, Samples] | None = None
    """What was worked on, before and after, with every attribute. The probe reads these."""
    heads: Sequence[Box | None] = ()
    """What a page shows of each photograph."""
    values: Floats | None = None
    """What the attribute became, where the plan left that open."""


class EditSource(Options, ABC):
    """Makes edits of photographs at their own size. Its options are class attributes, and only `edit` is required."""

    @abstractmethod
    def edit(self, request: Request) -> Edits:
        """Edit photographs that have no obstacle."""

    def open(self, photographs: Photographs, renaming: Renaming = None) -> Attributes:
        """Get ready for these photographs, and find in their table what it edits. By default that is any column."""
        table = photographs.table
        schema = {column: describe(table.frame[column]) for column in photographs.columns}
        return Attributes.of(table, schema, renaming)

    def obstacles(self, request: Request) -> list[str]:
        """For each photograph, why it cannot be edited so, or an empty text."""
        return [""] * len(request.photos)

    def check(self, do: Intervention) -> None:
        """Raise `InputError` for an intervention that it will not make, before any image is read."""

    @property
    def slow(self) -> bool:
        """If so, only a sample is edited to test with, and a run shares the work out between steps."""
        return False

    @property
    def at_a_time(self) -> int:
        """The most photographs in a request. Large ones come in smaller batches."""
        return 8 if self.slow else 2048

    @property
    def needs_probe(self) -> bool:
        """Whether its edits are drawn, and so may judge a classifier only once its `probe` has read them."""
        return False

    @property
    def needs_donors(self) -> bool:
        """Whether an edit depends on other images than its own photograph."""
        return False

    @property
    def needs_groups(self) -> bool:
        """Whether a classifier that trains on its edits has thereby used the training images' groups."""
        return True

    @property
    def makes_composites(self) -> bool:
        """Whether an edit may join parts of two real people. No page shows such an edit, and `edit` writes none."""
        return False

    @property
    def needs_full_size(self) -> bool:
        """Whether a run hands it the photographs that the data set's images were reduced from."""
        return True

    @property
    def probe(self) -> Probe | FaceProbe | None:
        return None

    @property
    def digest(self) -> str:
        """What it is known by, so that it never judges a classifier that trained on its edits."""
        return f"{type(self).__name__}({self})"

    @property
    def recipe(self) -> str:
        """Sources of one recipe share their flaws, so a run lets none judge a classifier that trained on another."""
        return type(self).__name__

    @property
    def notes(self) -> list[str]:
        """What the reader of an audit should know of its edits."""
        return []

    @property
    def pretraining(self) -> str | None:
        """The other data that it has learned from."""
        return None

    @property
    def latents(self) -> Schema:
        """Unobserved causes that it can set."""
        return {}

    def error(self, attribute: str) -> float:
        """The net effect that its edits of this attribute are known to have on fair classifiers."""
        return 0.0

    def fingerprint(self, images: Tensor) -> str:
        """What its edits of a run's images depend on, besides its code and its options."""
        return ""

    def prepared_rows(self) -> Integers:
        """The rows whose edits were made beforehand."""
        return np.empty(0, np.int64)

    def plan_pairs(self, attributes: Attributes, name: str, rows: Integers, cuts: Sequence[float]) -> EditPlan:
        """Turn each of these rows into every other group's."""
        return plan_other_groups(name, rows, attributes.values[name][rows], attributes.schema[name], cuts)

    def plan_changes(self, attributes: Attributes, rows: Integers, label: str | None) -> Iterator[EditPlan]:
        """The edits that FairNet's table goes by."""
        return plan_extremes(attributes.schema, attributes.values, rows, label, None)

    def plan_sweeps(self, attributes: Attributes, rows: Integers) -> Iterator[EditPlan]:
        """Take each attribute from one end of its range to the other."""
        return (EditPlan.of(name, rows, sweep(attribute)) for name, attribute in attributes.schema.items())


def overlap(one: str, other: str) -> bool:
    """Whether two digests, or two recipes, have a part in common. A source of several parts joins theirs with `+`."""
    return bool(one) and not set(one.split("+")).isdisjoint(other.split("+"))
