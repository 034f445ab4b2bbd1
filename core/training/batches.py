"""Batches for training and for inference, on the job's device."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cuvbench.core.runtime import current
from cuvbench.core.samples import to_float

M = TypeVar("M", bound=nn.Module)

_INFERENCE_PIXELS = 256 * 32 * 32  # a batch this large stays in the processor's cache


def place(module: M) -> M:
    """Move a network to the job's device, channels last."""
    return module.to(current().device, memory_format=torch.channels_last)  # type: ignore[call-overload]


class Sampler:
    """Draws random batches of rows from tensors of one length. uint8 images come back as floats in [0, 1]."""

    def __init__(self, *tensors: Tensor, size: int, weights: NDArray[np.float64] | None = None) -> None:
        self.device, self.size, self.tensors = current().device, size, tensors
        self.cumulative = None if weights is None else torch.from_numpy(np.cumsum(weights) / weights.sum())

    def __call__(self) -> tuple[Tensor, ...]:
        if self.cumulative is None:
            rows = torch.randint(len(self.tensors[0]), (self.size,))
        else:
            rows = torch.searchsorted(self.cumulative[:-1], torch.rand(self.size, dtype=torch.float64))
        return tuple(_ready(tensor.index_select(0, rows), self.device) for tensor in self.tensors)


@torch.no_grad()
def infer(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Apply `function` to the rows of `tensors`, batch by batch on the device, and gather the results on the CPU."""
    device = current().device
    size = max(8, _INFERENCE_PIXELS // tensors[0].shape[2:].numel())
    batches = zip(*(tensor.split(size) for tensor in tensors), strict=True)
    return torch.cat([function(*(_ready(part, device) for part in batch)).cpu() for batch in batches])


def _ready(batch: Tensor, device: torch.device) -> Tensor:
    batch = batch.to(device, non_blocking=True)
    return to_float(batch) if batch.dtype == torch.uint8 and batch.ndim == 4 else batch
