"""What models answered, on the audited images and on changed ones. Running them needs torch; judging them does not."""

from dataclasses import dataclass, field

from cuvbench.bench.audit.subjects import Subject
from cuvbench.bench.statistics.tally import Floats, Integers
from cuvbench.core.audit import Curve, Edits, Strip


@dataclass(frozen=True)
class Answers:
    classes: Integers
    scores: Floats
    """The positive class's probability; with more than two classes, that of the class predicted for the original."""


@dataclass(frozen=True)
class Twins:
    """The counterfactuals of one sensitive column. The arrays have one entry for each."""

    edits: Edits
    sources: Integers
    """The audited row that it was made from."""
    targets: Integers
    """The group that it was turned into, as a position in the selection's names."""
    before: dict[str, Answers] = field(default_factory=dict)
    """By model, on the image that it was made from."""
    after: dict[str, Answers] = field(default_factory=dict)
    placebos: dict[str, Answers] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)
    """Why a model gets no verdict from them, though other models may."""


@dataclass(frozen=True)
class Change:
    """Labelled images in which one attribute was set to one value."""

    attribute: str
    labels: Integers
    predictions: dict[str, Integers]
    """By model. One that may not be judged on these images is absent."""
    clusters: Integers | None = None


@dataclass
class Evidence:
    subjects: list[Subject]
    twins: dict[str, Twins] = field(default_factory=dict)
    """By sensitive column."""
    changes: list[Change] = field(default_factory=list)
    sweeps: list[Curve] = field(default_factory=list)
    flips: dict[tuple[str, str], list[Strip]] = field(default_factory=dict)
    images_hash: str | None = None
    notes: list[str] = field(default_factory=list)
