"""The models under audit, side by side. Each image is decoded once for all of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

import numpy as np
from torch import Tensor

from cuvbench.auditing.evidence import Subject, hash_predictions
from cuvbench.auditing.inference.trial import check_framing, check_preprocessing
from cuvbench.auditing.models.loading import load_model
from cuvbench.auditing.models.model import Model, predict_together
from cuvbench.auditing.models.options import ModelOptions, ModelSource
from cuvbench.auditing.rows import AuditedRows
from cuvbench.core.errors import InputError
from cuvbench.core.images.originals import Images, evenly_spaced
from cuvbench.core.results.audit import ModelCard
from cuvbench.core.selection import Coded
from cuvbench.evaluation.pictures import draw_strip
from cuvbench.evaluation.predictions import DECLINED, Answers
from cuvbench.evaluation.sources.base import overlap
from cuvbench.evaluation.tally import Floats, Integers

_AT_A_TIME = 4096  # images whose probabilities are held at once, since a model may have thousands of classes
_SHOWN = 6


@dataclass(frozen=True)
class AuditedModels:
    by_name: dict[str, Model]
    subjects: dict[str, Subject]
    """Their answers on the audited images."""

    @classmethod
    def load(
        cls,
        sources: Mapping[str, ModelSource],
        options: ModelOptions,
        audited: AuditedRows,
        images: Images,
        pictures: bool,
    ) -> Self:
        """Load every model, so that a wrong one is refused early, and then run them on the images."""
        models = load_models(sources, options, audited)
        check_framing(models.values(), images, options)
        predicted = _predict(models.values(), images.views("Predicting"))
        if audited.labelled:
            codes = {model: own.codes for model, (own, _) in zip(models.values(), predicted, strict=True)}
            check_preprocessing(codes, images, audited.labels.codes)
        rows = evenly_spaced(len(images), _SHOWN)
        shown = dict(zip(rows, images.take(rows).views(), strict=True)) if pictures else {}
        pairs = zip(models.items(), predicted, strict=True)
        return cls(models, {name: _subject(name, model, *own, audited, shown) for (name, model), own in pairs})

    def answer(self, images: Sequence[Tensor], rows: Integers) -> dict[str, Answers]:
        """Every model's answers on a batch of images that were made from these audited rows."""
        answers = {}
        for name, model in self.by_name.items():
            predicted = model.predict(images)
            originals = self.subjects[name].predictions.classes[rows]
            answers[name] = Answers.of(predicted.classes, predicted.probabilities, originals)
        return answers

    def pupils(self, digest: str) -> list[str]:
        """The models that were trained on the edits of the source with this digest."""
        return [
            name for name, model in self.by_name.items() if overlap(digest, model.trained_on.get("generator") or "")
        ]

    def classify(self, images: Images) -> dict[str, Coded]:
        predicted = _predict(self.by_name.values(), images.views("Changed images"))
        return {name: classes for name, (classes, _) in zip(self.by_name, predicted, strict=True)}


def load_models(sources: Mapping[str, ModelSource], options: ModelOptions, audited: AuditedRows) -> dict[str, Model]:
    """With their outputs matched to the label of these rows."""
    classes = audited.labels.names if audited.labelled else ()
    models = {name: load_model(source, options, classes, _is_ordered(audited)) for name, source in sources.items()}
    if options.prompt and not any(model.takes_prompts for model in models.values()):
        raise InputError("--prompt is for a zero-shot model, such as CLIP or SigLIP, and none was given.")
    return models


def store(into: dict[str, Answers], batch: Mapping[str, Answers], part: slice, total: int) -> None:
    """Copy a batch's answers into arrays made once. Small arrays kept between large images fragment the heap."""
    for name, answers in batch.items():
        if name not in into:
            into[name] = Answers(np.empty(total, np.int64), np.empty(total))
        into[name].classes[part], into[name].scores[part] = answers.classes, answers.scores


def _is_ordered(audited: AuditedRows) -> bool:
    """Bins have an order, and numbers in a table are positions. Folders that are named 0 to 10 were sorted as text."""
    levels, from_folders = audited.label.levels, audited.table.folder and not audited.table.path
    return bool(audited.label.cuts or (levels and levels.numeric and "0" in audited.labels.names and not from_folders))


def _predict(models: Collection[Model], images: Iterator[Tensor]) -> list[tuple[Coded, Floats]]:
    """Each model's classes and scores."""
    parts = []
    for first in images:
        outputs = predict_together(models, chain([first], islice(images, _AT_A_TIME - 1)))
        parts.append([(output.classes, output.scores.astype(np.float64), output.names) for output in outputs])
    predicted = []
    for own in zip(*parts, strict=True):
        classes, scores, names = zip(*own, strict=True)
        predicted.append((Coded(np.concatenate(classes), max(names, key=len)), np.concatenate(scores)))
    return predicted


def _subject(
    name: str, model: Model, predictions: Coded, scores: Floats, audited: AuditedRows, shown: Mapping[int, Tensor]
) -> Subject:
    card = ModelCard(
        name=name,
        hash=model.hash or hash_predictions(predictions),
        hashed="model" if model.hash else "predictions",
        input_rule=model.preparation.rule,
        decision_rule=f"{model.about} {model.reader.rule}".strip(),
        bits=(16 if model.precision.kind else 32) if model.options.half else None,
    )
    if shown:
        received = [model.preparation.show(model.preparation(image)) for image in shown.values()]
        captions = [audited.label.spell((*predictions.names, DECLINED)[predictions.codes[row]]) for row in shown]
        card.received = draw_strip("Images as the model received them, with its answers", received, captions)
    answers = audited.predictions(predictions, scores, may_decline=model.may_decline, scored=model.reader.gives_scores)
    return Subject(card, answers, np.full((~audited.has_label).sum(), -1))
