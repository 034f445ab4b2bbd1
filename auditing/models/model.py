"""A model under audit, whatever its format: images of any size in, the label's classes out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.auditing.models.cache import OutputCache, folder_digest
from cuvbench.auditing.models.inputs import Preparation
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.outputs import NO_YES, ModelOutput, OutputReader
from cuvbench.auditing.models.precision import Precision
from cuvbench.core.errors import InputError
from cuvbench.core.images.fingerprints import Fingerprints

_NOT_KEPT = (
    "The answers of {} were not kept, since nothing tells when a function or a module has changed. Give the model as "
    'a file or a folder, or as cuvbench.BlackBox(function, version="…") with a version that changes when it does.'
)


class Model(ABC):
    """A format is a subclass, most often of `Network`, and a line in `FORMATS`."""

    hash: str | None = None
    may_decline = False
    stated: Mapping[str, Any] = {}
    """Values for the options that the user leaves out."""
    class_names: tuple[str, ...] = ()
    positive_last = False
    """Whether the second of two classes is the positive one, whatever their names."""
    trained_on: Mapping[str, Any] = {}
    about = ""
    """What else the page should say of how it decides."""
    precision = Precision()
    takes_prompts = False
    keeps_its_own_cache = False
    """Whether it keeps what comes before its answers, such as embeddings, in their place."""
    has_graph = False
    """Whether `graph` can give it as ONNX, in which a repair looks for its last layer."""

    def __init__(
        self, name: str, source: Any, options: ModelOptions, classes: Sequence[str] = (), ordered: bool = False
    ) -> None:
        self.name, self.label_classes = name, tuple(classes)
        self.load(source, options)
        try:
            self.options = options.completed(self.stated)
        except InputError as error:
            raise InputError(f"in its metadata, {error}") from error
        names = self.options.classes or self.class_names
        self.reader = OutputReader(self.options, names, self.positive_last, self.label_classes, ordered)
        self.preparation = self.choose_preparation(options)
        self.notes = [self.precision.note(name)] if options.half else []
        self._cache = None
        if options.cache and not self.keeps_its_own_cache:
            if identity := self.identity(source):
                self._cache = OutputCache.open(options.cache, identity, self.precision, self.options.output)
            else:
                self.notes.append(_NOT_KEPT.format(name))

    @staticmethod
    @abstractmethod
    def accepts(source: Any) -> bool:
        """Whether a `Path` that exists, or an object from Python, is in this format."""

    @staticmethod
    def training_images(source: Any) -> list[Fingerprints | None]:
        """Those of each part of it that cuvbench trained."""
        return []

    @abstractmethod
    def load(self, source: Any, options: ModelOptions) -> None:
        """Open it, and set those of the attributes above that it says something about."""

    @abstractmethod
    def answer(self, batch: list[Tensor]) -> Iterable[NDArray[Any] | None]:
        """For each prepared image its scores as floats, its class as an integer, or None if the model declines."""

    def identity(self, source: Any) -> str | None:
        """What changes whenever its answer to some input does, or None if nothing can tell."""
        if isinstance(source, Path):
            return f"{self.hash} {folder_digest(source) if source.is_dir() else ''}"
        return None

    def recall(self, batch: list[Tensor]) -> Iterable[NDArray[Any] | None]:
        """`answer`, unless the cache has it."""
        return self._cache.through(batch, self.answer) if self._cache else self.answer(batch)

    def choose_preparation(self, options: ModelOptions) -> Preparation:
        return Preparation()

    def has_room(self, batch: list[Tensor], image: Tensor) -> bool:
        return len(batch) < self.options.batch_size

    def alternatives(self) -> Mapping[str, Self]:
        """If nobody said what input it needs: this model with each usual one, by the options that would give that."""
        return {}

    def graph(self, shape: Sequence[int]) -> Any:
        """The ONNX model that answers as this does, on prepared images of this shape."""
        raise NotImplementedError

    def outline(self) -> Any:
        """That graph's nodes, if they can be had without exporting it."""
        return None

    def predict(self, images: Iterable[Tensor]) -> ModelOutput:
        return predict_together([self], images)[0]

    def outputs(self, images: Iterable[Tensor]) -> NDArray[Any]:
        """Its own numbers, a row for each image, before they are read as classes."""
        feeder = _Feeder(self)
        feeder.checked = True
        for image in images:
            feeder.add(image)
        return feeder.all_numbers()


def predict_together(models: Iterable[Model], images: Iterable[Tensor]) -> list[ModelOutput]:
    """Go once through uint8 C×H×W images, and hold no more of them than one batch for each model."""
    feeders = [_Feeder(model) for model in models]
    for image in images:
        for feeder in feeders:
            feeder.add(image)
    return [feeder.finish() for feeder in feeders]


class _Feeder:
    """Gives a model its images in batches. The answers are read last, as a few may not show of what kind they are."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.batch: list[Tensor] = []
        self.answered: list[bool] = []
        # One growing buffer. A small array kept from each batch would pin the heap between the batches' large ones.
        self.numbers = bytearray()
        self.lengths: set[int] = set()
        self.kind: type = np.int64
        self.checked = False

    def add(self, image: Tensor) -> None:
        with _naming(self.model):
            prepared = self.model.preparation(image)
            if self.batch and not self.model.has_room(self.batch, prepared):
                self._ask()
                if self.lengths and not self.checked:  # a mistyped option should not cost a whole pass
                    self.model.reader.check(self._numbers().copy())
                    self.checked = True
            self.batch.append(prepared)

    def finish(self) -> ModelOutput:
        with _naming(self.model):
            self._ask()
            if not self.lengths:
                return ModelOutput.declined(len(self.answered), self.model.reader.classes or NO_YES)
            read = self.model.reader.read(self._numbers())
        output = ModelOutput.declined(len(self.answered), read.names)
        output.classes[self.answered], output.probabilities[self.answered] = read.classes, read.probabilities
        return output

    def all_numbers(self) -> NDArray[Any]:
        with _naming(self.model):
            self._ask()
        return self._numbers()

    def _numbers(self) -> NDArray[Any]:
        return np.frombuffer(self.numbers, np.float32).reshape(-1, *self.lengths).astype(self.kind, copy=False)

    def _ask(self) -> None:
        for answer in self.model.recall(self.batch):
            self.answered.append(answer is not None)
            if answer is not None:
                self.numbers += answer.astype(np.float32).tobytes()
                self.lengths.add(len(answer))
                if answer.dtype.kind == "f":
                    self.kind = np.float32
        if len(self.lengths) > 1:
            raise InputError(
                "Its answers differ in length. Each must be one class, one score, or a score for each class. "
                "If it is a network, check --output and --input-size."
            )
        self.batch = []


@contextmanager
def _naming(model: Model) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"With the model {model.name}: {error}") from error


def in_brief(error: Exception) -> str:
    """Another library's error, as one sentence of ours."""
    return shorten(str(error) or type(error).__name__, 300).rstrip(".") + "."
