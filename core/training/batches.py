"""Batches for training and for inference, on the job's device."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cuvbench.core.runtime import current
from cuvbench.core.samples import to_float
from cuvbench.core.training.capture import refuse_capture
from cuvbench.core.training.meter import current_meter

_INFERENCE_PIXELS = 256 * 32 * 32  # a batch this large stays in the processor's cache
_INFERENCE_PIXELS_ON_GPU = 64 * 224 * 224
_RESIDENT_SHARE = 0.25  # of a card's free memory: the rest is for activations, and for other jobs on that card


def place[M: nn.Module](module: M) -> M:
    """Move a network to the job's device, channels last."""
    return module.to(current().device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def resident(tensor: Tensor) -> Tensor:
    """Move training data to the job's device if it fits. Otherwise it stays where it is, memory-mapped or not."""
    device = current().device
    if device.type == "cuda" and tensor.nbytes > _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
        return tensor
    return tensor.to(device)


def take(tensor: Tensor, rows: Tensor) -> Tensor:
    """Some rows of a tensor, on the job's device. uint8 images come back as floats in [0, 1]."""
    if tensor.device.type != (device := current().device).type:
        refuse_capture("the training data does not fit on the GPU")
    return _ready(tensor.index_select(0, _send(rows, tensor.device)), device)


class Sampler:
    """Draws random batches of rows from tensors of one length. uint8 images come back as floats in [0, 1]."""

    def __init__(self, *tensors: Tensor, size: int, weights: NDArray[np.float64] | None = None) -> None:
        self.size, self.tensors = size, [resident(tensor) for tensor in tensors]
        meter = current_meter()
        meter.largest_batch = max(meter.largest_batch, size)
        meter.sampled += tensors
        # Rows are drawn where the data is. Bringing them back from a GPU would make the host wait at every update.
        self.device = next((tensor.device for tensor in self.tensors if tensor.is_cpu), current().device)
        if self.device.type == "mps":  # it has no float64
            self.device = torch.device("cpu")
        cumulative = None if weights is None else np.cumsum(weights)[:-1] / weights.sum()
        self.cumulative = None if cumulative is None else torch.from_numpy(cumulative).to(self.device)

    def rows(self) -> Tensor:
        if self.cumulative is None:
            return torch.randint(len(self.tensors[0]), (self.size,), device=self.device)
        return torch.searchsorted(self.cumulative, torch.rand(self.size, dtype=torch.float64, device=self.device))

    def __call__(self) -> tuple[Tensor, ...]:
        rows = self.rows()
        return tuple(take(tensor, rows) for tensor in self.tensors)


@torch.no_grad()
def infer(function: Callable[..., Tensor], *tensors: Tensor, pixels: int = 0) -> Tensor:
    """Apply `function` to the rows of `tensors`, batch by batch on the device, and gather the results on the CPU.

    `pixels` is the size of an image inside `function`, where that enlarges it.
    """
    device = current().device
    budget = _INFERENCE_PIXELS_ON_GPU if device.type == "cuda" else _INFERENCE_PIXELS
    size = max(8, budget // max(pixels, tensors[0].shape[2:].numel()))
    batches = zip(*(tensor.split(size) for tensor in tensors), strict=True)
    return torch.cat([function(*(_ready(part, device) for part in batch)).cpu() for batch in batches])


def _ready(batch: Tensor, device: torch.device) -> Tensor:
    batch = _send(batch, device)
    return to_float(batch) if batch.dtype == torch.uint8 and batch.ndim == 4 else batch


def _send(tensor: Tensor, device: torch.device) -> Tensor:
    if tensor.is_cpu and device.type == "cuda":  # only a copy from pinned memory leaves the host free to go on
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
