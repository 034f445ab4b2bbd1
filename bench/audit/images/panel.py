"""The models under audit, side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

import numpy as np
from torch import Tensor

from cuvbench.bench.audit.evidence import Answers
from cuvbench.bench.audit.images.pictures import draw_strip
from cuvbench.bench.audit.images.source import Images
from cuvbench.bench.audit.models import Model, ModelOptions, ModelSource, Predictions, load_model
from cuvbench.bench.audit.subjects import Subject, hash_predictions
from cuvbench.bench.statistics.tally import Integers
from cuvbench.core.audit import ModelCard
from cuvbench.core.selection import Coded

_AT_A_TIME = 4096  # images whose probabilities are held at once, since a model may have thousands of classes
_SHOWN = 6


@dataclass(frozen=True)
class Panel:
    models: dict[str, Model]
    subjects: dict[str, Subject]
    """Their answers on the audited images."""

    @classmethod
    def examine(
        cls,
        sources: Sequence[tuple[str | None, ModelSource]],
        options: ModelOptions,
        classes: Sequence[str],
        images: Images,
        pictures: bool,
    ) -> Self:
        """Load every model, so that a wrong one is refused early, and then run each on the images."""
        models: dict[str, Model] = {}
        for position, (given, source) in enumerate(sources, 1):
            model = load_model(source, options, classes)
            name = given or model.name
            models[f"{name} ({position})" if name in models else name] = model
        return cls(models, {name: _examine(name, model, images, pictures) for name, model in models.items()})

    def originals(self, rows: Integers) -> dict[str, Answers]:
        return {
            name: Answers(s.predictions.codes[rows], np.asarray(s.scores)[rows]) for name, s in self.subjects.items()
        }

    def answer(self, images: Sequence[Tensor], rows: Integers) -> dict[str, Answers]:
        """Every model's answers on a batch of images that were made from these audited rows."""
        answers = {}
        for name, model in self.models.items():
            predicted = model.predict(images)
            followed = self.subjects[name].predictions.codes[rows] if len(predicted.names) > 2 else 1
            scores = predicted.probabilities[np.arange(len(rows)), followed]
            answers[name] = Answers(predicted.classes, scores.astype(np.float64))
        return answers

    def classify(self, images: Images) -> dict[str, Integers]:
        return {
            name: np.concatenate([part.classes for part in _predict(model, images.views("Changed images"))])
            for name, model in self.models.items()
        }


def store(into: dict[str, Answers], batch: Mapping[str, Answers], part: slice, total: int) -> None:
    """Copy a batch's answers into arrays made once. Small arrays kept between large images fragment the heap."""
    for name, answers in batch.items():
        if name not in into:
            into[name] = Answers(np.empty(total, np.int64), np.empty(total))
        into[name].classes[part], into[name].scores[part] = answers.classes, answers.scores


def _predict(model: Model, images: Iterator[Tensor]) -> Iterator[Predictions]:
    for first in images:
        yield model.predict(chain([first], islice(images, _AT_A_TIME - 1)))


def _examine(name: str, model: Model, images: Images, pictures: bool) -> Subject:
    parts = ((part.classes, part.scores, part.names) for part in _predict(model, images.views("Predicting")))
    classes, scores, names = zip(*parts, strict=True)
    predictions = Coded(np.concatenate(classes), names[0])
    card = ModelCard(
        name=name,
        hash=model.hash or hash_predictions(predictions),
        hashed="model" if model.hash else "predictions",
        input_rule=model.input_rule,
        decision_rule=model.decision_rule,
    )
    if pictures:
        shown = np.unique(np.linspace(0, len(images) - 1, _SHOWN).astype(int))
        received = model.received(images.take(shown).views())
        captions = [predictions.names[code] for code in predictions.codes[shown]]
        card.received = draw_strip("Images as the model received them, with its answers", received, captions)
    return Subject(card, predictions, np.concatenate(scores).astype(np.float64))
