"""A training stage's state on disk, from which a second attempt goes on as if the first had never stopped."""

import json
import random
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from cuvbench.core.folders import replacing
from cuvbench.core.runtime import Runtime

FORMAT = 1


class Checkpoint:
    """Holds named tensors, plain values, and the state of torch's, NumPy's and Python's global random generators."""

    def __init__(self, runtime: Runtime, stage: str, updates: int) -> None:
        self.runtime, self.identity = runtime, json.dumps([FORMAT, stage, updates, runtime.seed, runtime.device.type])
        folder = None if runtime.rehearsal else runtime.checkpoints
        self.path = folder / f"stage-{next(runtime.stages)}.safetensors" if folder else None
        self.saved = runtime.started

    def due(self, *, finished: bool) -> bool:
        """A job's first minute is cheaper to repeat than to store. After it, each minute and each stage is stored."""
        since = self.runtime.started if finished else self.saved
        return self.path is not None and time.monotonic() - since >= self.runtime.checkpoint_seconds

    def save(self, tensors: Mapping[str, Tensor], values: Mapping[str, Any]) -> None:
        assert self.path
        stored = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        stored["random/cpu"] = torch.get_rng_state()
        if self.runtime.device.type == "cuda":
            stored["random/cuda"] = torch.cuda.get_rng_state(self.runtime.device)
        plain = json.dumps([values, random.getstate(), np.random.get_state()], default=np.ndarray.tolist)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft:
            save_file(stored, draft, {"identity": self.identity, "plain": plain})
        self.saved = time.monotonic()

    def restore(self, tensors: Mapping[str, Tensor]) -> dict[str, Any] | None:
        """Fill `tensors` in place and return the plain values. A missing or damaged file changes nothing."""
        if self.path is None or not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                if file.metadata()["identity"] != self.identity:
                    return None
                values, (version, words, gaussian), numpy_state = json.loads(file.metadata()["plain"])
                stored = {name: file.get_tensor(name) for name in file.offset_keys()}
        except (SafetensorError, ValueError):
            return None
        if any(name not in stored or stored[name].shape != tensor.shape for name, tensor in tensors.items()):
            return None
        for name, tensor in tensors.items():
            tensor.copy_(stored[name])
        torch.set_rng_state(stored["random/cpu"].clone())
        if self.runtime.device.type == "cuda":
            torch.cuda.set_rng_state(stored["random/cuda"], self.runtime.device)
        random.setstate((version, tuple(words), gaussian))
        np.random.set_state(tuple(numpy_state))
        return values
