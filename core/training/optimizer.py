"""One update of one network: mixed precision, gradient clipping and fused AdamW."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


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
    """An objective with its AdamW and its loss scale. No update reads a value back from the device."""

    def __init__(
        self, objective: Objective, device: torch.device, half: torch.dtype | None, *, compile: bool, captured: bool
    ) -> None:
        self.objective, self.device, self.half = objective, device, half
        self.loss = objective.loss
        if compile:
            self.loss = torch.compile(self.loss, mode="reduce-overhead" if device.type == "cuda" else None)
        self.parameters = [parameter for parameter in objective.network.parameters() if parameter.requires_grad]
        self.adamw = torch.optim.AdamW(
            self.parameters,
            objective.learning_rate,
            objective.betas,
            weight_decay=objective.weight_decay,
            fused=True,
            capturable=captured,
        )
        self.scaler = torch.GradScaler(device.type, enabled=half == torch.float16)
        self.adamw.zero_grad()
        # AdamW would make its state at the first update. Made now, it can be filled from a checkpoint.
        for own in self.parameters:
            moments = {name: torch.zeros_like(own) for name in ("exp_avg", "exp_avg_sq")}
            self.adamw.state[own] = moments | {"step": torch.zeros((), device=own.device)}

    def update(self, batch: Sequence[Any], rate: float | Tensor) -> Tensor:
        """Take one step at `rate` times the objective's learning rate, and return the loss."""
        self.adamw.param_groups[0]["lr"] = self.objective.learning_rate * rate
        with torch.autocast(self.device.type, self.half) if self.half else nullcontext():
            loss = self.loss(*batch)
        self.scaler.scale(loss).backward(inputs=self.parameters)
        if self.objective.clip:
            self.scaler.unscale_(self.adamw)
            nn.utils.clip_grad_norm_(self.parameters, self.objective.clip)
        self.scaler.step(self.adamw)
        self.scaler.update()
        self.adamw.zero_grad()
        return loss.detach()
