"""The last layers that a repair tries, each trained by one of the benchmark's methods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from cuvbench.classifiers import METHODS
from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.harness import train_classifier
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.core.errors import NotApplicableError
from cuvbench.core.runtime import Runtime, current, running
from cuvbench.evaluation.groupings import intersect
from cuvbench.evaluation.tally import Floats
from cuvbench.repairing.edits import EditedFeatures
from cuvbench.repairing.last_layer import Linear
from cuvbench.repairing.splits import SplitImages

type Trial = tuple[str, dict[str, Any], float]
"""A method, its options and a weight decay."""

_TERMS = {"frozen": True, "updates": 400, "batch_size": 128, "learning_rate": 0.005, "checks": 1}
_DECAYS = (1.0, 5.0)
_BALANCING: list[Trial] = [
    *(("reweight", {"balanced": True}, decay) for decay in _DECAYS),
    *(("group-dro", {"adjustment": 1}, decay) for decay in _DECAYS),
    *(("gap-penalty", {"balanced": True}, decay) for decay in _DECAYS),
]
_WITHOUT_GROUPS: list[Trial] = [
    *(("class-balanced", {}, decay) for decay in _DECAYS),
    ("cvar-dro", {"class_balanced": True}, _DECAYS[0]),
    ("jtt", {"class_balanced": True}, _DECAYS[1]),
    ("xrm", {}, _DECAYS[1]),
]
_ON_EDITS: list[Trial] = [
    *(("augment", {"class_balanced": True}, decay) for decay in _DECAYS),
    *(("pair", {"class_balanced": True, "strength": strength}, _DECAYS[0]) for strength in (0.1, 0.3, 1.0)),
]


@dataclass(frozen=True)
class Candidate:
    method: str
    """As a spec names it, as in `pair+swap`."""
    options: dict[str, Any]
    head: Linear
    source: str | None
    """The name of the source of edits that it learned from."""


def train_candidates(
    part: SplitImages, features: Floats, edits: Mapping[str, EditedFeatures], seed: int
) -> Iterator[Candidate]:
    """Balancing cannot fill an empty cell, so it then stands back for the edits, if there are any."""
    centre = features.mean(axis=0)
    spread = float(np.sqrt(features.var(axis=0).mean())) or 1.0
    plain, trials = _examples(part, (features - centre) / spread), list[tuple[Trial, str | None, Examples]]()
    if not (edits and part.empty_cells()):
        trials += [(trial, None, plain) for trial in (_BALANCING if part.columns else _WITHOUT_GROUPS)]
    for name, own in edits.items():
        paired = _paired(plain, replace(own, features=(own.features - centre) / spread))
        trials += [(trial, name, paired) for trial in _ON_EDITS]
    for done, ((method, options, decay), source, examples) in enumerate(trials, 1):
        terms = TrainingOptions(**_TERMS, weight_decay=decay)
        try:
            with running(Runtime(seed=seed)):  # a head is too small for a GPU, and the last state is kept
                trained = train_classifier(METHODS[method](**options), examples, examples, terms)
        except NotApplicableError:
            continue
        weight, bias = (own.double().numpy(force=True) for own in trained.predictor.network.head.parameters())
        head = Linear(weight / spread, bias - weight @ centre / spread)
        yield Candidate(f"{method}+{source}" if source else method, options | {"weight_decay": decay}, head, source)
        current().progress("Training last layers", done, len(trials))


def _examples(part: SplitImages, features: Floats) -> Examples:
    """With several sensitive columns, each combination of their groups is a group."""
    labels = part.rows.labels
    codes, names = intersect(part.columns).groups if part.columns else (np.zeros(len(features), np.int64), ("",))
    rows, classes, groups = map(torch.tensor, (features.astype(np.float32), labels.codes, codes))
    return Examples(rows, classes, groups, class_count=len(labels.names), group_count=len(names))


def _paired(examples: Examples, edits: EditedFeatures) -> Examples:
    """A row for each edit, beside its original. Images without one would only teach the shortcut again."""
    originals = examples.select(torch.from_numpy(edits.rows))
    return replace(
        originals,
        counterfactuals=torch.tensor(edits.features, dtype=torch.float32)[:, None],
        counterfactual_labels=torch.tensor(edits.labels)[:, None],
        counterfactual_groups=originals.groups[:, None],
    )
