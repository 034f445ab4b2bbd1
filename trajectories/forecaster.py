"""What a forecaster is, and how one is trained and measured."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from cuvbench.core.training import Objective, Sampler, Trainable, infer, place, train
from cuvbench.trajectories.interventions import Mean
from cuvbench.trajectories.metrics import ERRORS, best_errors, best_for_window, distances, scored_mean
from cuvbench.trajectories.network import PathModel, PathNetwork
from cuvbench.trajectories.windows import Crowd, TrackProtocol, Truth, Windows, unpack

_SCALES = (0.7, 1.7)
_PIXELS_A_SLOT = 200  # about as much memory as one person's forecasts take, for the size of a batch


class Forecaster(Trainable, ABC):
    """A way to forecast paths. Its options are class attributes, and its idea is a `network`, and perhaps a `loss`.

    >>> class Standing(cuvbench.PathNetwork):
    ...     def encode(self, crowd):
    ...         return crowd.steps[:, :, -1], None
    ...     def decode(self, own, context):
    ...         return torch.zeros(*own.shape[:2], 1, 3, 2)  # one sample of three steps
    >>> class StandStill(cuvbench.Forecaster):
    ...     learns = False
    ...     def network(self, protocol):
    ...         return Standing()
    >>> model = StandStill().build(cuvbench.TrackProtocol(observed=2, predicted=3, samples=1), intervention=None)
    >>> history = torch.tensor([[[[0.0, 0.0], [1.0, 2.0]]]])
    >>> model(cuvbench.Crowd(history, seen=torch.ones(1, 1, 2).bool(), window=torch.tensor([[0]])))[0, 0, 0].tolist()
    [[1.0, 2.0], [1.0, 2.0], [1.0, 2.0]]
    """

    learns: ClassVar[bool] = True

    updates: PositiveInt = 2000
    """The length of the training."""
    batch_size: PositiveInt = 256
    """About how many people an update sees. Windows stay whole, and people who are only neighbours count too."""
    learning_rate: PositiveFloat = 3e-3
    """The peak learning rate."""
    weight_decay: NonNegativeFloat = 0.01
    """How fast the weights shrink."""
    best_for: Literal["person", "window"] = "person"
    """Whether it is trained and selected on each person's best sample, or on the best one for a whole window."""
    augment: bool = True
    """Whether training windows are turned, mirrored and scaled at random, which Chen et al. do not do."""
    checks: int = Field(3, ge=1)
    """How many states are scored on validation data, over the last 30% of the updates."""

    @abstractmethod
    def network(self, protocol: TrackProtocol) -> PathNetwork:
        """The untrained network, for `protocol.observed` and `protocol.predicted` frames and `protocol.samples`."""

    def loss(self, model: PathModel, own: Tensor, context: Any, crowd: Crowd, truth: Truth) -> Tensor:
        """R×M: each person's best ADE, plus half their best FDE. `own` and `context` are the network's encoding."""
        errors = distances(model.network.paths(crowd, model.decode(own, context)), truth)
        best = errors.amin(2) if self.best_for == "person" else best_for_window(errors, crowd, truth)
        return best[..., 0] + best[..., 1] / 2

    def build(self, protocol: TrackProtocol, intervention: str | None) -> PathModel:
        return place(PathModel(self.network(protocol), intervention)).eval()

    def fit(self, model: PathModel, training: Windows, validation: Windows, base: PathModel | None = None) -> None:
        """Keep the state that scores best on `validation`. The mean intervention takes its encoding from `base`."""
        model.unit.fill_(float(training.crowd.steps[training.truth.scored].square().sum(2).mean().sqrt()) or 1)
        if isinstance(model.intervention, Mean) and base:
            encodings = _infer(lambda crowd, _: base.network.encode(base.in_steps(crowd))[0], training)
            model.intervention.encoding.copy_(encodings.mean(0))

        def loss(*batch: Tensor) -> Tensor:
            crowd, truth = unpack(batch)
            turn = _random_turns(crowd.history) if self.augment else torch.eye(2, device=crowd.history.device)
            crowd = crowd._replace(history=_turned(crowd.history, turn / model.unit))
            truth = truth._replace(future=_turned(truth.future, turn / model.unit))
            own, context = model.network.encode(crowd)
            losses = self.loss(model, own, context, crowd, truth)
            return scored_mean(losses + model.intervention.loss(own) if model.intervention else losses, truth)

        rows = max(1, round(self.batch_size / training.truth.scored.shape[1]))
        train(
            "forecaster",
            [Objective(model, loss, self.learning_rate, weight_decay=self.weight_decay, clip=10.0)],
            Sampler(*training.tensors, size=rows, weights=training.weights),
            updates=self.updates,
            score=lambda: self.score(measure(model, validation)),
            checks=self.checks,
            unchecked=0.7,
            mixed_precision=False,
            uncapturable=self.why_uncapturable(),
        )

    def score(self, errors: dict[str, float]) -> float:
        """Higher is better. States and options are chosen by it, on validation data."""
        prefix = "joint_" if self.best_for == "window" else ""
        return -errors[f"{prefix}ade"] - errors[f"{prefix}fde"] / 2


def measure(model: PathModel, windows: Windows) -> dict[str, float]:
    """Each error's mean over the scored tracks."""
    errors = _infer(lambda crowd, truth: best_errors(model(crowd), crowd, truth), windows)
    return dict(zip(ERRORS, errors.double().mean(0).tolist(), strict=True))


def _infer(function: Callable[[Crowd, Truth], Tensor], windows: Windows) -> Tensor:
    """A row for each scored track."""
    pixels = _PIXELS_A_SLOT * windows.truth.scored.shape[1]
    return infer(lambda *batch: function(*unpack(batch)), *windows.tensors, pixels=pixels)[windows.truth.scored]


def _random_turns(like: Tensor) -> Tensor:
    """R×2×2: for each row, a rotation, perhaps a mirroring, and a change of scale."""
    angle, side, size = torch.rand(3, len(like), device=like.device)
    cosine, sine, sign = (math.tau * angle).cos(), (math.tau * angle).sin(), 2 * side.round() - 1
    scale = _SCALES[0] * (_SCALES[1] / _SCALES[0]) ** size
    return (scale * torch.stack([cosine, sine, -sign * sine, sign * cosine])).T.reshape(-1, 2, 2)


def _turned(positions: Tensor, turn: Tensor) -> Tensor:
    return (positions.flatten(1, 2) @ turn).view(positions.shape)
