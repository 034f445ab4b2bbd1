"""The training loop of every network: schedule, selection on validation, progress, checkpoints and rehearsal."""

import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from cuvbench.core.errors import TrainingError
from cuvbench.core.runtime import current
from cuvbench.core.training.checkpoints import Checkpoint
from cuvbench.core.training.optimizer import Objective, Optimizer, half_precision

_PROGRESS_EVERY = 20
_WARM_UP = 0.03
_REHEARSED_UPDATES, _REHEARSED_SECONDS = 8, 1.0


def train(
    stage: str,
    objectives: Sequence[Objective],
    draw: Callable[[], Sequence[Any]],
    *,
    updates: int,
    score: Callable[[], float] | None = None,
    checks: int = 10,
    unchecked: float = 0.0,
    patience: int | None = None,
    schedule: Literal["cosine", "constant"] = "cosine",
    mixed_precision: bool = True,
    compile: bool = False,
) -> float | None:
    """Step each objective in turn on `loss(*draw())`, `updates` times, and leave the networks in eval mode.

    With a `score` (higher is better), it is taken `checks` times, evenly after the first `unchecked` share of the
    updates. The best state is kept and its score returned; `patience` checks without a better one end the stage.

    A checkpoint holds the objectives' networks and the global random generators. So whatever changes from one update
    to the next belongs in a buffer of such a network, and `draw` must not have a generator of its own.
    """
    runtime = current()
    half = half_precision(runtime.device) if mixed_precision else None
    state = _Stage(
        stage, [Optimizer(objective, runtime.device, half, compile) for objective in objectives], draw, score
    )
    checked = {math.ceil(updates * (1 - (1 - unchecked) * left / checks)) for left in range(checks)}
    if not updates:
        return state.finish()
    if runtime.rehearsal:
        runtime.forecast(stage, state.rehearse(updates, len(checked)))
        return state.finish()

    checkpoint = Checkpoint(runtime, stage, updates)
    state.resume(checkpoint)
    position = state.position
    while not position.finished:
        state.update(_cosine((position.update + 1) / (updates + 1)) if schedule == "cosine" else 1.0)
        if position.update in checked:
            state.check()
        position.finished = position.update >= updates or position.waited == patience
        if checkpoint.due(finished=position.finished):
            state.save(checkpoint)
        if position.update % _PROGRESS_EVERY == 0:
            runtime.progress(stage, position.update, updates)
    runtime.progress(stage, updates, updates)
    return state.finish()


@dataclass
class _Position:
    update: int = 0
    best: float | None = None
    waited: int = 0
    """Checks since the best one."""
    finished: bool = False


class _Stage:
    """All that changes while a stage trains."""

    def __init__(
        self,
        name: str,
        optimizers: list[Optimizer],
        draw: Callable[[], Sequence[Any]],
        score: Callable[[], float] | None,
    ) -> None:
        self.name, self.optimizers, self.draw, self.score = name, optimizers, draw, score
        self.networks = nn.ModuleList(optimizer.objective.network for optimizer in optimizers).train()
        self.best_state = deepcopy(self.networks.state_dict()) if score else {}
        self.total = torch.zeros((), device=current().device)  # of all losses: one NaN stays in it until it is read
        self.position = _Position()

    def update(self, rate: float) -> None:
        batch = self.draw()
        for optimizer in self.optimizers:
            self.total += optimizer.update(batch, rate)
        self.position.update += 1

    def check(self) -> None:
        position = self.position
        if not self.total.isfinite():
            raise TrainingError(
                f"The loss of stage '{self.name}' became NaN or infinite by update {position.update:,}."
            )
        if self.score is None:
            return
        self.networks.eval()
        now = float(self.score())
        self.networks.train()
        position.waited += 1
        if position.best is None or now >= position.best:
            position.best, position.waited, self.best_state = now, 0, deepcopy(self.networks.state_dict())

    def finish(self) -> float | None:
        if self.position.best is not None:
            self.networks.load_state_dict(self.best_state)
        self.networks.eval()
        return self.position.best

    def rehearse(self, updates: int, checks: int) -> float:
        """Try a few updates and one check, and return the seconds that the others would take."""
        times: list[float] = []
        while len(times) < min(updates, 2 if sum(times) > _REHEARSED_SECONDS else _REHEARSED_UPDATES):
            start = time.perf_counter()
            self.update(_WARM_UP)
            self.total.item()  # waits for the device
            times.append(time.perf_counter() - start)
        start = time.perf_counter()
        self.check()
        warm = sorted(times)[(len(times) - 1) // 2]  # the first update also sets its kernels up
        return warm * (updates - len(times)) + (time.perf_counter() - start) * (checks - 1)

    def save(self, checkpoint: Checkpoint) -> None:
        scalers = [optimizer.scaler.state_dict() for optimizer in self.optimizers]
        checkpoint.save(self._tensors(), {"position": asdict(self.position), "scalers": scalers})

    def resume(self, checkpoint: Checkpoint) -> None:
        if values := checkpoint.restore(self._tensors()):
            self.position = _Position(**values["position"])
            for optimizer, scaler in zip(self.optimizers, values["scalers"], strict=True):
                if scaler:
                    optimizer.scaler.load_state_dict(scaler)

    def _tensors(self) -> dict[str, Tensor]:
        moments = (
            moment for optimizer in self.optimizers for own in optimizer.adamw.state.values() for moment in own.values()
        )
        return {
            "total": self.total,
            **self.networks.state_dict(prefix="now/"),
            **{f"best/{name}": tensor for name, tensor in self.best_state.items()},
            **{f"moment/{index}": moment for index, moment in enumerate(moments)},
        }


def _cosine(progress: float) -> float:
    return min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
