"""Finding out that a model is given the wrong input: another framing than in training, or a worse preprocessing."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.special import bdtr
from torch import Tensor

from cuvbench.auditing.models.model import Model
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.classifiers.cut import Cut
from cuvbench.core.errors import InputError
from cuvbench.core.images.originals import Images, evenly_spaced
from cuvbench.core.runtime import current
from cuvbench.evaluation.tally import Floats, Integers, Mask

_ROUNDS = ((32, 3), (128, 2), (400, 2))  # the images tried so far, and how many preprocessings may go on
_LEAST_GAIN, _LARGE_GAIN = 0.05, 0.2  # in balanced accuracy
_FRAMED_IMAGES = 8
_ALPHA = 0.001  # shared among the preprocessings


def check_framing(models: Iterable[Model], images: Images, options: ModelOptions) -> None:
    """Refuse the whole images for a model that learned from one box of them, unless the user frames them."""
    if options.resize or options.preprocess:
        return
    for model in models:
        if not model.trained_on.get("cut"):
            continue
        cut, sample = Cut(**model.trained_on["cut"]), images.take(evenly_spaced(len(images), _FRAMED_IMAGES))
        if all(view.shape[1:] == tuple(cut.whole) for view in sample.views()):
            height, width = cut.whole
            raise InputError(
                f"{model.name} was trained on the box {','.join(map(str, cut.box))} of images of {width}×{height} "
                "pixels, and would be given the whole of such images. Put that box in four columns, and give "
                "--box-columns and --crop. To give it the whole images all the same, add --resize stretch."
            )


def check_preprocessing(predicted: Mapping[Model, Integers], images: Images, labels: Integers) -> None:
    """Refuse a model's default input, which gave its predictions, if a usual preprocessing is clearly better."""
    rows = _classes_in_turn(labels)[: _ROUNDS[-1][0]]
    trials = [_Trial(model, labels, rows, own) for model, own in predicted.items()]
    done = 0
    for size, places in _ROUNDS:
        if not (trials := [trial for trial in trials if trial.right]):
            return
        for chunk in images.take(rows[done:size]).chunks():
            for trial in trials:
                trial.try_on(chunk, done)
            done += len(chunk)
        for trial in trials:
            trial.keep_best(places, done)
    for trial in trials:
        trial.refuse_if_beaten()


def _classes_in_turn(labels: Integers) -> Integers:
    """A random order of the rows, in which any first part is as balanced as the classes allow."""
    shuffled = pd.Series(labels).sample(frac=1, random_state=np.random.default_rng(current().seed))
    return shuffled.groupby(shuffled).cumcount().sort_values(kind="stable").index.to_numpy()


class _Trial:
    """One model with each usual input. A mask says where it was right, on the first so many of the `rows`."""

    def __init__(self, model: Model, labels: Integers, rows: Integers, predicted: Integers) -> None:
        self.name, self.labels, self.class_sizes = model.name, labels[rows], np.bincount(labels)
        self.default = predicted[rows] == self.labels
        can_gain = self.gain(np.ones(len(rows), bool)) >= _LEAST_GAIN
        self.alternatives = model.alternatives() if can_gain else {}
        self.right = {options: np.empty(0, bool) for options in self.alternatives}

    def try_on(self, images: list[Tensor], start: int) -> None:
        labels = self.labels[start : start + len(images)]
        for options, right in list(self.right.items()):
            try:
                self.right[options] = np.r_[right, self.alternatives[options].predict(images).classes == labels]
            except InputError:  # a model that cannot take this input was not trained on it
                del self.right[options]

    def keep_best(self, places: int, tried: int) -> None:
        gains = {options: self.gain(right) for options, right in self.right.items()}
        bar = max([_LEAST_GAIN, *gains.values()]) - 0.5 / np.sqrt(tried)  # less the largest standard error of a share
        leaders = sorted(gains, key=gains.__getitem__, reverse=True)[:places]
        self.right = {options: self.right[options] for options in leaders if gains[options] >= bar}

    def refuse_if_beaten(self) -> None:
        better = [
            f"  {self.balanced_accuracy(right):.0%} with {options}\n"
            for options, right in self.right.items()
            if self.is_clearly_better(right)
        ]
        if better:
            raise InputError(
                f"The model {self.name} does not say what input it needs, and the default, plain [0, 1], seems wrong.\n"
                f"On {len(self.labels)} images its balanced accuracy is then {self.balanced_accuracy(self.default):.0%}"
                f", but\n{''.join(better)}"
                "Give the options that it was trained with. If the default is right, say so with --mean 0 --std 1."
            )

    def balanced_accuracy(self, right: Mask) -> float:
        return float(self._recalls(right)[1].mean())

    def gain(self, right: Mask) -> float:
        """Over the default, or over chance, since any noise would improve on a model whose classes are swapped."""
        classes, recalls = self._recalls(self.default[: len(right)])
        return self.balanced_accuracy(right) - max(float(recalls.mean()), 1 / len(classes))

    def is_clearly_better(self, right: Mask) -> bool:
        """By McNemar's exact test, and by a least size."""
        won, lost = (right & ~self.default).sum(), (self.default & ~right).sum()
        if self.gain(right) < _LEAST_GAIN or bdtr(lost, won + lost, 0.5) > _ALPHA / len(self.alternatives):
            return False
        # A wrong input can shift the scores towards a rare class. That gains a little, at the cost of more errors.
        (classes, after), (_, before) = self._recalls(right), self._recalls(self.default)
        return self.gain(right) >= _LARGE_GAIN or bool((after - before) @ self.class_sizes[classes] >= 0)

    def _recalls(self, right: Mask) -> tuple[Integers, Floats]:
        classes, codes = np.unique(self.labels[: len(right)], return_inverse=True)
        return classes, np.bincount(codes, right) / np.bincount(codes)
