"""From a model's output to the label's classes. What could be read in two ways is refused, never guessed."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax

from cuvbench.auditing.models.options import ModelOptions, OutputKind
from cuvbench.core.errors import InputError, listing
from cuvbench.core.tables.levels import BINARY

NO_YES = ("no", "yes")
_SUM_TOLERANCE = 0.01  # half precision sums to 1 no better


@dataclass(frozen=True)
class ModelOutput:
    classes: NDArray[np.int64]
    """Positions in `names`, or -1 where the model declined."""
    probabilities: NDArray[np.float32]
    """N×`names`."""
    names: tuple[str, ...]
    """The label's classes, and after them any others that the model has."""

    @classmethod
    def declined(cls, count: int, names: tuple[str, ...]) -> Self:
        return cls(np.full(count, -1), np.full((count, len(names)), np.nan, np.float32), names)

    @property
    def scores(self) -> NDArray[np.float32]:
        """The probability of the positive class; with more than two classes, of the predicted one."""
        return self.probabilities[:, 1] if len(self.names) == 2 else self.probabilities.max(axis=1)


class Layout(NamedTuple):
    """Which of a model's outputs decide, and how."""

    columns: list[int]
    """That of the positive class alone, or else all of them, in the order of `ModelOutput.names`."""
    outputs: int
    kind: OutputKind
    independent: bool = False
    """Whether each output decides by itself."""
    threshold: float | None = None


@dataclass
class OutputReader:
    options: ModelOptions
    names: tuple[str, ...]
    """The model's classes, if it or the user names them."""
    positive_last: bool
    classes: tuple[str, ...]
    """The label's, with the positive one second. If there are none, the model's own are reported."""
    ordered: bool = False
    """Whether the label's classes have an order of their own, as bins do, or positions that a table gives."""
    rule: str = field(default="", init=False)
    """How outputs become classes, in words. Like `gives_scores`, it is known once some were read."""
    gives_scores: bool = field(default=True, init=False)
    layout: Layout | None = field(default=None, init=False)
    _evident: OutputKind | None = field(default=None, init=False)
    """What earlier scores showed, so that a later small batch is read as they were."""

    def read(self, scores: NDArray[np.number]) -> ModelOutput:
        if np.issubdtype(scores.dtype, np.integer):
            self.gives_scores = False
            return self._read_classes(scores)
        named, count, threshold = len(self.names), scores.shape[1], self.options.threshold
        if named and named != count and (named, count) != (2, 1):
            if self.options.classes:
                raise InputError(f"--classes names {named} classes, but it has {count} outputs.")
            self.names = ()  # those of the head that it once had
        if broken := (~np.isfinite(scores.max(axis=1))).sum():  # a class may have the log-probability −∞
            raise InputError(
                f"Its output is NaN or infinite for {broken:,} of {len(scores):,} images. "
                "Check its weights, and that --mean, --std and --output are the ones it needs."
            )
        kind = self._kind(scores)
        independent = count == 1 or kind.startswith(("multi-label", "score"))
        if threshold is not None and kind != "score" and not 0 < threshold < 1:
            raise InputError("--threshold is a probability, between 0 and 1.")
        probabilities, reading = _as_probabilities(scores, kind, independent)

        if (positive := self._positive(count, independent)) is None:
            if threshold is not None:
                raise InputError(f"--threshold needs one positive class among its {count}. Add --positive-class.")
            order, names, how = self._order(count)
            self.layout = Layout(order, count, kind)
            self.rule = f"Outputs are read as {reading}. The likeliest class is predicted; {how}."
            return ModelOutput(np.argsort(order)[scores.argmax(axis=1)], probabilities[:, order], names)

        chance, names = probabilities[:, positive], self.classes or NO_YES
        column = "the score" if kind == "score" else "the probability"
        if count > 1:
            column += f" of output {positive}"
            if self._meaningful_names():
                column += f" ({self.names[positive]})"
        if independent and threshold is None:
            threshold = 0.5
        self.layout = Layout([positive], count, kind, independent, threshold)
        if threshold is None:
            decided, condition = scores.argmax(axis=1) == positive, "is the largest"
        else:
            decided, condition = chance > threshold, f"is above {threshold:g}"
        answer = "Yes" if tuple(map(str.lower, names)) in BINARY else f"'{names[1]}'"
        self.rule = f"Outputs are read as {reading}. {answer} is predicted where {column} {condition}."
        return ModelOutput(decided.astype(np.int64), np.stack([1 - chance, chance], axis=1), names)

    def check(self, first: NDArray[np.number]) -> None:
        """Raise what `read` will, as far as the first batch shows. Later ones may settle the kind of its scores."""
        trial = copy(self)
        if not np.issubdtype(first.dtype, np.integer) and first.min() >= 0 and first.max() <= 1:
            trial._evident = self._evident or ("logit" if first.shape[1] <= 2 else None)
        trial.read(first)

    def _read_classes(self, classes: NDArray[Any]) -> ModelOutput:
        given, highest = self.options.classes, classes.max()
        names = self.classes or given or (tuple(map(str, range(highest + 1))) if highest > 1 else NO_YES)
        if classes.shape[1] > 1 or classes.min() < 0 or highest >= len(given or names) or self.options.threshold:
            raise InputError(
                f"It returns whole numbers, which must be one class an image, from 0 to {len(names) - 1}, and take no "
                "--threshold. Have it return floats, or choose its scores with --output."
            )
        if len(self.classes) == 2 and given and self._match(len(given)) is None:
            classes = (classes == self._positive(len(given), independent=False)).astype(np.int64)
        elif given or len(names) > 2:
            order, names, _ = self._order(len(self.names or names))
            classes = np.argsort(order)[classes]
        self.rule = f"The model returns a class itself, counting from 0: {listing(self.names or names)}."
        return ModelOutput(classes[:, 0], (classes == np.arange(len(names))).astype(np.float32), names)

    def _kind(self, scores: NDArray[np.number]) -> OutputKind:
        low, high, count = scores.min(), scores.max(), scores.shape[1]
        bounded = bool(low >= 0 and high <= 1 + 1e-6)
        shares = bounded and (count == 1 or np.abs(scores.sum(axis=1) - 1).max() <= _SUM_TOLERANCE)
        if kind := self.options.output_kind or self._evident:
            if kind.endswith("probability") and not (shares if kind == "probability" else bounded):
                found = "do not add up to 1" if bounded else f"run from {low:.3g} to {high:.3g}"
                raise InputError(f"Its outputs {found}, so they are not of the kind '{kind}'. Set --output-kind.")
            return kind
        if count > 1 and shares:
            self._evident = "probability"
            return self._evident
        if count > 2 and self.options.positive_class is not None:
            raise InputError(
                f"Its {count} outputs may be classes that exclude each other, or labels that each apply or not. "
                f"Say which with --output-kind logit, or {'multi-label-probability' if bounded else 'multi-label'}."
            )
        if not bounded:
            self._evident = "logit"
        elif self.options.threshold or (count == 1 and ((scores > 0) != (scores > 0.5)).any()):
            raise InputError(
                f"All its outputs lie between 0 and 1 (from {low:.3g} to {high:.3g}), so they may be probabilities, "
                "which give other predictions than logits. Say which with --output-kind probability, or logit."
            )
        return "logit"

    def _positive(self, count: int, independent: bool) -> int | None:
        """The column that stands for the positive class, where the task is one class against the rest."""
        names, chosen = self.names, self.options.positive_class
        if len(self.classes) > 2 and (independent or chosen is not None):
            cause = "--positive-class leaves" if chosen is not None else "one output, or a multi-label one, decides"
            raise InputError(f"The label has {len(self.classes)} classes, but {cause} two. Select two in --label.")
        if chosen is not None:
            if (position := find(chosen, names, count)) is None:
                choices = listing(names) or f"0 to {count - 1}"
                raise InputError(f"--positive-class '{chosen}' is none of its classes: {choices}.")
            return position
        if count == 1:
            if self.classes and len(names) == 2 and names[0].casefold() == self.classes[-1].casefold():
                raise InputError(f"Its one output stands for {names[1]}, so make that the positive class in --label.")
            return 0
        if not independent and (len(self.classes) > 2 or (count > 2 and (not self.classes or self._match(count)))):
            return None
        known, label = tuple(name.casefold() for name in names), [name.casefold() for name in self.classes]
        if label and label[1] in known and (count == 2 or self._meaningful_names()):
            return known.index(label[1])
        if count == 2 and not independent:
            if not label or not self._meaningful_names() or known in BINARY:
                return 1
            if label[0] in known:
                return 1 - known.index(label[0])
            if self.positive_last:
                return 1
        raise InputError(
            f"It has {count} outputs{f' ({listing(names)})' if names else ''}. Say with --positive-class which is "
            f"the label's positive class{f' ({self.classes[1]})' if self.classes else ''}, by name or position."
        )

    def _match(self, count: int) -> list[int] | None:
        """The column of each of the label's classes, if those are the model's own names or positions."""
        known = {name.casefold(): column for column, name in enumerate(self.names)}
        if all(name.casefold() in known for name in self.classes) and self._meaningful_names():
            return [known[name.casefold()] for name in self.classes]
        numbers = [int(name) for name in self.classes if name.isdecimal() and int(name) < count]
        # Labels 0 and 1 are a yes and a no, not the first two of many classes.
        stated = count == len(self.classes) or (self.options.output_kind and max(numbers, default=0) > 1)
        return numbers if stated and len(numbers) == len(self.classes) else None

    def _order(self, count: int) -> tuple[list[int], tuple[str, ...], str]:
        """The model's columns and their names, with the label's classes first, and how they were matched."""
        label, named, own = self.classes, self._meaningful_names(), self.names or tuple(map(str, range(count)))
        if not label:
            return list(range(count)), own, "classes are the model's own"
        if count == len(label) > 2 and not (named or self.ordered) and sorted(label) != list(label):
            raise InputError(
                f"It does not name its outputs, which may be in the order {listing(label)}, or as Python sorts "
                f"them and ImageFolder has them: {listing(sorted(label))}. Say which with --classes."
            )
        if columns := self._match(count):
            others = sorted(set(range(count)) - set(columns))
            names = (*label, *(own[column] for column in others))
            return columns + others, names, "the label's values are the model's own class names or positions"
        if count == len(label) and not named:
            return list(range(count)), label, f"the outputs stand, in order, for {listing(label)}"
        raise InputError(
            f"Its {count} outputs{f' ({listing(named)})' if named else ''} do not match "
            f"the label's {len(label)} classes ({listing(label)}). Check --output and --label. "
            "Labels may be the model's class names, or, with --output-kind, their positions."
        )

    def _meaningful_names(self) -> tuple[str, ...]:
        """None if they only number the columns, unless the user gave them."""
        numbered = all(re.fullmatch(rf"(LABEL_)?{column}", name) for column, name in enumerate(self.names))
        return () if numbered and not self.options.classes else self.names


def _as_probabilities(scores: NDArray[Any], kind: OutputKind, independent: bool) -> tuple[NDArray[Any], str]:
    if kind == "score":
        return scores, "scores"
    if kind.endswith("probability"):
        return scores, "probabilities"
    if independent:
        return expit(scores), "logits, through a sigmoid"
    return softmax(scores, axis=1), "logits, through a softmax"


def scores_in(output: Any, count: int, choice: int | str | None) -> NDArray[np.number]:
    """The N×K scores of a batch of `count` images: floats, or integers if the model returns classes."""
    chosen = _choose(output, choice)
    try:
        scores = torch.as_tensor(chosen)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"It returns a {type(chosen).__name__}, not numbers. Choose scores with --output.") from error
    shape = tuple(scores.shape)
    if count == 1 and shape[:1] != (1,):  # the model squeezed the batch away
        scores = scores[None]
    if scores.shape[:1] != (count,) or scores[:1].squeeze().ndim > 1 or not scores.numel():
        raise InputError(
            f"For {count} images it returns the shape {shape}, where one score an image, or one a class, is needed. "
            "If it has other outputs, choose one with --output."
        )
    return scores.reshape(count, -1).to(torch.float32 if scores.is_floating_point() else torch.int64).numpy(force=True)


def find(choice: int | str, names: Sequence[str], count: int) -> int | None:
    """The position that a name or a number stands for."""
    folded, typed = [name.casefold() for name in names], str(choice).casefold()
    if isinstance(choice, str) and typed in folded:
        return folded.index(typed)
    return int(typed) if typed.isdecimal() and int(typed) < count else None


def _choose(output: Any, choice: int | str | None) -> Any:
    holds_tensors = isinstance(output, list) and output and torch.is_tensor(output[0]) and output[0].ndim
    if hasattr(output, "_asdict"):
        output = output._asdict()
    elif isinstance(output, tuple) or holds_tensors:
        output = dict(enumerate(output))
    elif not isinstance(output, Mapping):
        output = {0: output}
    return list(output.values())[place_of_scores(list(map(str, output)), choice)]


def place_of_scores(names: Sequence[str], choice: int | str | None) -> int:
    """Which of a model's outputs holds its scores."""
    if choice is None and (len(names) == 1 or "logits" in names):
        return names.index("logits") if "logits" in names else 0
    if choice is None or (position := find(choice, names, len(names))) is None:
        cause = f"It has {len(names)} outputs" if choice is None else f"It has no output '{choice}'"
        raise InputError(f"{cause}. Say with --output which holds the scores: {listing(names)}.")
    return position
