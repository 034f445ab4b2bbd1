"""A training stage's state on disk, from which a second attempt goes on as if the first had never stopped."""

import json
import random
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from cuvbench.core.folders import replacing
from cuvbench.core.runtime import Runtime
from cuvbench.core.weights import save_tensors

FORMAT = 1
_FIRST_SECONDS, _FIRST_BYTES_A_SECOND = 0.01, 2e8  # what a checkpoint is taken to cost, until one has been timed


class Checkpoint:
    """Holds named tensors, plain values, and the state of torch's, NumPy's and Python's global random generators."""

    def __init__(self, runtime: Runtime, stage: str, updates: int, size: int) -> None:
        self.runtime, self.identity = runtime, json.dumps([FORMAT, stage, updates, runtime.seed, runtime.device.type])
        folder, self.number = None if runtime.rehearsal else runtime.checkpoints, next(runtime.stages)
        self.path = folder / f"stage-{self.number}.safetensors" if folder else None
        self.gpu = None if runtime.device.type == "cpu" else torch.get_device_module(runtime.device)
        self.saved, self.cost = time.monotonic(), _FIRST_SECONDS + size / _FIRST_BYTES_A_SECOND

    def due(self, *, finished: bool) -> bool:
        """Whether enough work is at stake to pay for one. At the end of a stage, that is all of the job's."""
        since = self.runtime.started if finished else self.saved
        return self.path is not None and (time.monotonic() - since) * self.runtime.checkpoint_share >= self.cost

    def drop_later(self) -> None:
        """A GPU does not repeat a stage bit for bit, so what later stages built on its first outcome would not fit."""
        for path in self.path.parent.glob("stage-*") if self.path and self.gpu else ():
            if int(path.stem.removeprefix("stage-")) > self.number:
                path.unlink()

    def save(self, tensors: Mapping[str, Tensor], values: Mapping[str, Any]) -> None:
        assert self.path
        if self.gpu:
            self.gpu.synchronize()  # updates that are still queued are no cost of the checkpoint
        began = time.monotonic()
        stored = {**tensors, "random/cpu": torch.get_rng_state()}
        if self.gpu:
            stored[f"random/{self.runtime.device.type}"] = self.gpu.get_rng_state(self.runtime.device)
        plain = json.dumps([values, random.getstate(), np.random.get_state()], default=np.ndarray.tolist)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft:
            save_tensors(stored, draft, {"identity": self.identity, "plain": plain})
        self.saved = time.monotonic()
        self.cost = self.saved - began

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
        if self.gpu:
            self.gpu.set_rng_state(stored[f"random/{self.runtime.device.type}"], self.runtime.device)
        random.setstate((version, tuple(words), gaussian))
        np.random.set_state(tuple(numpy_state))
        return values
