"""Scores on validation data, by which a network's state, and later a method's options, are chosen."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from cuvbench.classifiers.examples import Examples

Rule = Literal["cell_accuracy", "worst_group_accuracy", "accuracy"]


def score(rule: Rule, predictions: Tensor, examples: Examples) -> float:
    """Accuracy over all images, or its mean or least value over the non-empty label × group cells."""
    correct = (predictions == examples.labels).double()
    if rule == "accuracy":
        return float(correct.mean())
    sizes = examples.cells.bincount()
    accuracies = (examples.cells.bincount(correct) / sizes)[sizes > 0]
    return float(accuracies.mean() if rule == "cell_accuracy" else accuracies.min())


def held_out_score(rule: Rule, refit: Callable[[Tensor], Tensor], examples: Examples, folds: int = 5) -> float:
    """Score what is itself fitted on the validation set, on images that it was not fitted on.

    `refit` takes a mask of the images to fit on, and predicts all images. Each cell is spread over the folds.
    """
    fold = examples.cells.argsort(stable=True).argsort() % folds
    predictions = torch.empty_like(examples.labels)
    for held in (fold == index for index in fold.unique()):
        predictions[held] = refit(~held)[held]
    return score(rule, predictions, examples)
