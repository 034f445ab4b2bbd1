"""One update of one network: mixed precision, gradient clipping and fused AdamW."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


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


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes faster than float32, if any."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else None


class Descent:
    """An objective with its optimiser's state. No update reads a value back from the device.

    It calls AdamW as a function: building a `torch.optim` class imports the compiler, at a second for each process.
    """

    _step_supports_amp_scaling = True  # so that the scaler hands over `found_inf`, and does not wait to read it

    def __init__(self, objective: Objective, device: torch.device, half: torch.dtype | None, compile: bool) -> None:
        self.objective, self.device, self.half = objective, device, half
        self.loss = objective.loss
        if compile:
            self.loss = torch.compile(self.loss, mode="reduce-overhead" if device.type == "cuda" else None)
        self.parameters = [parameter for parameter in objective.network.parameters() if parameter.requires_grad]
        self.param_groups = [{"params": self.parameters}]
        # For each parameter: the running mean of its gradient, that of the square, and the count of its updates.
        self.moments = [
            (torch.zeros_like(own), torch.zeros_like(own), torch.zeros((), device=own.device))
            for own in self.parameters
        ]
        self.scaler: Any = torch.GradScaler(device.type) if half == torch.float16 else None
        objective.network.zero_grad()

    def update(self, batch: Sequence[Any], rate: float) -> Tensor:
        """Take one step at `rate` times the objective's learning rate, and return the loss."""
        with torch.autocast(self.device.type, self.half) if self.half else nullcontext():
            loss = self.loss(*batch)
        (self.scaler.scale(loss) if self.scaler else loss).backward(inputs=self.parameters)
        if self.scaler:
            self.scaler.unscale_(self)
        if self.objective.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.objective.clip)
        if self.scaler:
            self.scaler.step(self, rate)
            self.scaler.update()
        else:
            self.step(rate)
        return loss.detach()

    @torch.no_grad()
    def step(self, rate: float) -> None:
        pairs = zip(self.parameters, self.moments, strict=True)
        reached = [(own, own.grad, *moments) for own, moments in pairs if own.grad is not None]
        if not reached:
            return
        parameters, gradients, means, squares, counts = map(list, zip(*reached, strict=True))
        adamw(
            parameters,
            gradients,
            means,
            squares,
            [],
            counts,
            lr=self.objective.learning_rate * rate,
            beta1=self.objective.betas[0],
            beta2=self.objective.betas[1],
            weight_decay=self.objective.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
            found_inf=getattr(self, "found_inf", None),
        )
        for parameter in parameters:
            parameter.grad = None
