"""A trained classifier as one ONNX file, with the metadata from which an audit reads how to run it."""

import json
import logging
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from hashlib import sha256
from operator import call
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cuvbench.classifiers.predictor import load_classifier
from cuvbench.core.errors import InputError, require
from cuvbench.core.images.fingerprints import Fingerprints

ORIGIN_KEY, IMAGES_KEY = "cuvbench.trained_on", "cuvbench.training_images"
"""Keys of the metadata."""
_BLANK, _CHECKSUM = "cuvbench-sha256:" + "0" * 64, re.compile(rb"cuvbench-sha256:[0-9a-f]{64}")


class _Logits(nn.Module):
    def __init__(self, module: nn.Module, logits: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.module, self.logits = module, logits

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.module, images)


def write_onnx(folder: Path, path: Path, *, trust: bool = False) -> None:
    """The file takes float32 N×C×H×W in [0, 1], at the size of the training images, and returns a logit a class."""
    predictor = load_classifier(folder, trust=trust)
    if predictor.needs_group:
        raise InputError(f"The classifier in {folder} has a threshold for each group, which ONNX cannot hold.")
    network = predictor.network
    _, height, width = shape = network.architecture.image_shape
    metadata = {"input_size": f"{height}x{width}", "resize": "stretch", "output_kind": "logit"}
    metadata["classes"] = json.dumps(network.trained_on.get("classes", []))
    save_onnx(to_onnx(network, shape), metadata, network.trained_on, network.training_images, path)


def to_onnx(module: nn.Module, shape: Sequence[int], logits: Callable[[Any, Tensor], Tensor] = call) -> Any:
    """The graph of `logits(module, images)`, for any number of images of this shape. The module stays as it is."""
    require("onnxscript", extra="onnx")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        program = torch.onnx.export(
            _Logits(deepcopy(module), logits).cpu().float().to(memory_format=torch.contiguous_format).eval(),
            (torch.rand(2, *shape),),
            input_names=["images"],
            output_names=["logits"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():  # each holds its stack trace, with this machine's paths
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    return program.model_proto


def save_onnx(
    model: Any, metadata: Mapping[str, str], origin: Mapping[str, Any], images: Fingerprints | None, path: Path
) -> None:
    """Add to the model's metadata, with what it was trained on, and write it as one file."""
    kept = {entry.key: entry.value for entry in model.metadata_props}
    added = {ORIGIN_KEY: json.dumps(origin), "cuvbench.checksum": _BLANK}
    if images:
        added[IMAGES_KEY] = images.to_text()
    require("onnx", extra="onnx").helper.set_model_props(model, {**kept, **metadata, **added})
    path.write_bytes(_with_checksum(model.SerializeToString()))


def is_unchanged_export(path: Path) -> bool:
    """Whether `write_onnx` wrote this file, and nobody has changed a byte of it since."""
    content = path.read_bytes()
    return bool(_CHECKSUM.search(content)) and content == _with_checksum(content)


def _with_checksum(content: bytes) -> bytes:
    """A file holds its own checksum, which is taken with zeros in that place."""
    digest = sha256(_CHECKSUM.sub(_BLANK.encode(), content)).hexdigest()
    return _CHECKSUM.sub(f"cuvbench-sha256:{digest}".encode(), content)
