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
    wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"  # see ATEN_CPU_CAPABILITY
    return torch.bfloat16 if wide and torch.cpu.get_capabilities().get("avx512_bf16") else None


class Optimizer:
    """An objective with its AdamW and its loss scale. Only in float16 does an update read a value from the device.

    It calls torch's AdamW as a function. The class would add a tenth to a small update, and a second of imports.
    """

    def __init__(
        self, objective: Objective, device: torch.device, half: torch.dtype | None, *, compile: bool, captured: bool
    ) -> None:
        self.objective, self.device, self.half, self.captured = objective, device, half, captured
        self.loss = objective.loss
        if compile:
            self.loss = torch.compile(self.loss, mode="reduce-overhead" if device.type == "cuda" else None)
        self.parameters = [parameter for parameter in objective.network.parameters() if parameter.requires_grad]
        self.moments = [
            (torch.zeros_like(own), torch.zeros_like(own), torch.zeros((), device=own.device))
            for own in self.parameters
        ]
        """For each parameter, the running means of its gradient and of its square, and the count of its steps."""
        self.param_groups = [{"params": self.parameters}]  # where a `GradScaler` looks for the gradients
        self.scaler: Any = torch.GradScaler(device.type, enabled=half == torch.float16)
        self._drop_gradients()

    def update(self, batch: Sequence[Any], rate: float | Tensor) -> Tensor:
        """Take one step at `rate` times the objective's learning rate, and return the loss."""
        with torch.autocast(self.device.type, self.half) if self.half else nullcontext():
            loss = self.loss(*batch)
        self.scaler.scale(loss).backward(inputs=self.parameters)
        if self.objective.clip:
            self.scaler.unscale_(self)
            nn.utils.clip_grad_norm_(self.parameters, self.objective.clip)
        self.scaler.step(self, rate)
        self.scaler.update()
        self._drop_gradients()
        return loss.detach()

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> None:
        """The scaler calls this, unless a gradient has overflowed."""
        pairs = zip(self.parameters, self.moments, strict=True)
        reached = [(own, own.grad, *moments) for own, moments in pairs if own.grad is not None]
        parameters, gradients, means, squares, counts = ([row[at] for row in reached] for at in range(5))
        objective = self.objective
        adamw(
            *(parameters, gradients, means, squares, [], counts),
            lr=objective.learning_rate * rate,
            beta1=objective.betas[0],
            beta2=objective.betas[1],
            weight_decay=objective.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            fused=True,
            capturable=self.captured,
        )

    def _drop_gradients(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None
