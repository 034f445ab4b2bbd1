"""The training loop of every network: precision, schedule, selection on validation, and progress."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from cuvbench.core.errors import TrainingError
from cuvbench.core.runtime import current


@dataclass(frozen=True)
class Objective:
    """A network, and the loss that its parameters descend. A GAN has two."""

    network: nn.Module
    loss: Callable[..., Tensor]
    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.0
    clip: float | None = None
    """The largest norm of the gradient."""


def train(
    stage: str,
    objectives: Sequence[Objective],
    draw: Callable[[], Sequence[Any]],
    *,
    updates: int,
    score: Callable[[], float] | None = None,
    checks: int = 10,
    patience: int | None = None,
    schedule: Literal["cosine", "constant"] = "cosine",
    mixed_precision: bool = True,
) -> float | None:
    """Step each objective in turn on `loss(*draw())`, `updates` times, and leave the networks in eval mode.

    With a `score` (higher is better), it is taken `checks` times, the best state is kept and its score
    returned; `patience` checks without a better one end the stage.
    """
    runtime = current()
    updates = 1 if runtime.rehearsal else updates
    networks = nn.ModuleList(objective.network for objective in objectives).train()
    parameters = [[p for p in objective.network.parameters() if p.requires_grad] for objective in objectives]
    optimisers = [
        torch.optim.AdamW(own, betas=objective.betas, weight_decay=objective.weight_decay, fused=True)
        for objective, own in zip(objectives, parameters, strict=True)
    ]
    fast = mixed_precision and torch.cpu._is_avx512_bf16_supported()
    best, best_state, waited, total = None, None, 0, torch.zeros((), device=runtime.device)
    for update in range(1, updates + 1):
        batch = draw()
        rate = _cosine(update / (updates + 1)) if schedule == "cosine" else 1.0
        for objective, own, optimiser in zip(objectives, parameters, optimisers, strict=True):
            with torch.autocast(runtime.device.type, torch.bfloat16, enabled=fast):
                loss = objective.loss(*batch)
            optimiser.zero_grad()
            loss.backward(inputs=own)
            if objective.clip:
                nn.utils.clip_grad_norm_(own, objective.clip, foreach=True)
            optimiser.param_groups[0]["lr"] = objective.learning_rate * rate
            optimiser.step()
            total += loss.detach()
        if update % 20 == 0:
            runtime.progress(stage, update, updates)
        if update % math.ceil(updates / checks) and update < updates:
            continue
        if not total.isfinite():
            raise TrainingError(f"The loss of stage '{stage}' became NaN or infinite by update {update:,}.")
        if score:
            networks.eval()
            now = score()
            networks.train()
            if best is None or now >= best:
                best, best_state, waited = now, deepcopy(networks.state_dict()), 0
            elif (waited := waited + 1) == patience:
                break
    if best_state:
        networks.load_state_dict(best_state)
    networks.eval()
    return best


def _cosine(progress: float, warm_up: float = 0.03) -> float:
    return min(progress / warm_up, (1 + math.cos(math.pi * progress)) / 2)
