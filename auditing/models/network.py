"""What every model format comes down to, and the formats that torch itself runs."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass

from cuvbench.classifiers.predictor import WEIGHTS, load_predictor
from cuvbench.core.errors import InputError


@dataclass(frozen=True)
class Network:
    """A function of float32 N×C×H×W batches, and what its file says about it."""

    run: Callable[[Tensor], Any]
    hash: str | None = None
    stated: Mapping[str, Any] = field(default_factory=dict)
    """Values for the options that the user leaves out."""
    preprocess: Callable[[Image.Image], Any] | None = None
    """Its own preprocessing, used unless the user gives an input option."""
    fixed_batch: int | None = None
    class_names: tuple[str, ...] = ()
    positive_last: bool = False
    """Whether the second of two classes is the positive one, whatever their names."""
    trained_on: Mapping[str, Any] = field(default_factory=dict)


def from_function(function: Callable[[Tensor], Any]) -> Network:
    """A function, or a module, which stays where it is and is in eval mode only while it runs."""
    module = getattr(function, "__self__", function)
    if not isinstance(module, nn.Module):
        return Network(function)
    like = next((weight for weight in module.parameters() if weight.is_floating_point()), torch.empty(0))

    def run(batch: Tensor) -> Any:
        modes = {part: part.training for part in module.modules()}
        try:
            module.eval()
            return function(batch.to(like.device, like.dtype))
        finally:
            for part, training in modes.items():
                part.training = training

    return Network(run, hash_weights(module))


def from_export(path: Path, device: torch.device) -> Network:
    """A program saved by `torch.export.save`."""
    program = move_to_device_pass(torch.export.load(path), device)
    inputs = [node.meta["val"] for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(inputs) != 1 or inputs[0].ndim != 4:
        raise InputError("it must take one batch of images, N×C×H×W, and nothing else")
    batch, *shape = (size if isinstance(size, int) else None for size in inputs[0].shape)
    module, dtype = program.module(), inputs[0].dtype
    return Network(lambda x: module(x.to(device, dtype)), hash_files([path]), stated_shape(*shape), fixed_batch=batch)


def from_run(folder: Path, device: torch.device, *, trust: bool) -> Network:
    """A classifier that `cuvbench run` trained."""
    predictor = load_predictor(folder, trust=trust)
    if predictor.needs_group:
        raise InputError("it has a threshold for each group, so audit its saved predictions with --prediction")
    card = folder / "trained_on.json"
    trained_on = json.loads(card.read_bytes()) if card.is_file() else {}
    return Network(
        from_function(predictor.network.to(device)).run,
        hash_files([folder / WEIGHTS]),
        {**stated_shape(*predictor.network.architecture.image_shape), "output_kind": "logit"},
        class_names=tuple(trained_on.get("classes", ())),
        trained_on=trained_on,
        positive_last=True,
    )


def stated_shape(channels: int | None, height: int | None, width: int | None) -> dict[str, Any]:
    """The options that an input's fixed dimensions imply."""
    size = (height, width) if height and width else None
    return {"input_size": size, "channel_order": "grey" if channels == 1 else None}


def hash_files(paths: Iterable[Path]) -> str:
    """A file's SHA-256; for several, that of their hashes."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()


def hash_weights(module: nn.Module) -> str:
    digest = sha256()
    for name, weight in module.state_dict().items():
        digest.update(name.encode())
        if isinstance(weight, Tensor):
            digest.update(weight.dequantize().contiguous().numpy(force=True).data)
    return digest.hexdigest()
