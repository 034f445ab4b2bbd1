"""Automatic feature reweighting (Qiu et al., 2023)."""

from copy import deepcopy

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Examples
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.methods.baseline import PartialBaseline
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.predictor import Predictor
from cuvbench.classifiers.selection import score
from cuvbench.core import training
from cuvbench.core.errors import NotApplicableError
from cuvbench.core.runtime import current


class AutomaticReweighting(Method):
    """Refit a first model's last layer on training images that it has not seen, weighted by its doubt about them.

    As in the authors' code, that is plain gradient descent on all those images at once, with the gradient's norm
    clipped to 1, and the step with the best validation score is kept.
    """

    group_labels = "validation"

    gamma: NonNegativeFloat = 10.0
    """How fast an image's weight falls with the probability that the first model gives its label."""
    regularisation: NonNegativeFloat = 0.0
    """The weight of the squared distance from the first model's last layer."""
    held_out: float = Field(0.2, gt=0, lt=1)
    """The share of the training images that the first model never sees."""
    step_size: PositiveFloat = 0.01
    """The learning rate of the last layer's refit."""
    steps: PositiveInt = 500
    """The refit's steps, or the updates that the terms allow, if those are fewer."""

    def starts_from(self) -> PartialBaseline:
        return PartialBaseline(held_out=self.held_out, **self.balance)

    def fit(self, train: Examples, validation: Examples, terms: TrainingOptions) -> Predictor:
        if not (unseen := self.starts_from().unseen(train)).any():
            raise NotApplicableError(
                f"A share of {self.held_out:g} of {len(train):,} images holds none. Raise held_out."
            )
        images, labels = train.images[unseen], train.labels[unseen]
        weights = self.importance(self.first.probabilities(images), labels)
        features, labels, weights, to_check = (
            part.to(current().device)
            for part in (self.first.features(images), labels, weights, self.first.features(validation.images))
        )
        network = deepcopy(self.first.network)
        head, start = network.head, [part.detach().clone() for part in network.head.parameters()]

        def loss() -> Tensor:
            moved = sum((now - then).square().sum() for now, then in zip(head.parameters(), start, strict=True))
            return weights @ cross_entropy(head(features), labels, reduction="none") + self.regularisation * moved

        steps = min(self.steps, terms.updates_for(len(train)))
        best = training.train(
            "last layer",
            [training.Objective(head, loss, self.step_size, betas=(0, 0), clip=1.0, optimizer="sgd")],
            tuple,
            updates=steps,
            schedule="constant",
            score=lambda: score(terms.selection, head(to_check).argmax(1).cpu(), validation),
            checks=steps,
            mixed_precision=False,
            capture=False,
        )
        assert best is not None
        return Predictor(network, best)

    def importance(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        """exp(−γ p) over the size of the image's class, scaled to sum to 1."""
        confidence = probabilities.gather(1, labels[:, None])[:, 0]
        return (-self.gamma * confidence - labels.bincount()[labels].log()).softmax(0)
