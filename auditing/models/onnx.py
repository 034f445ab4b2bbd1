"""ONNX models: layout, size and batch size are read from the graph, and any option from its metadata."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cuvbench.auditing.models.network import Network, hash_files, stated_shape
from cuvbench.auditing.models.options import INPUT_OPTIONS
from cuvbench.core.errors import InputError, listing, require
from cuvbench.core.samples import to_bytes

# Never `preprocess` or `trust`: a file must not choose code to run.
_METADATA = (*INPUT_OPTIONS, "output", "output_kind", "threshold")
_TYPES = {"float": torch.float32, "float16": torch.float16, "double": torch.float64, "uint8": torch.uint8}


def from_onnx(path: Path, device: torch.device) -> Network:
    runtime = require("onnxruntime", extra="onnx")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = torch.get_num_threads(), 4  # errors are raised anyway
    wanted = ["CUDAExecutionProvider"] * (device.type == "cuda") + ["CPUExecutionProvider"]
    session = runtime.InferenceSession(path, settings, [p for p in wanted if p in runtime.get_available_providers()])

    images, *others = session.get_inputs()
    dtype = _TYPES.get(images.type.removeprefix("tensor(").removesuffix(")"))
    if others or len(images.shape) != 4 or dtype is None:
        takes = listing(f"{given.name}: {given.type} {given.shape}" for given in (images, *others))
        raise InputError(f"it must take one batch of images and nothing else, but takes {takes}")
    batch, *shape = (size if isinstance(size, int) and size > 0 else None for size in images.shape)
    channels_last = shape[2] in (1, 3) and shape[0] not in (1, 3)
    names = [output.name for output in session.get_outputs()]

    def run(pixels: Tensor) -> dict[str, Any]:
        if dtype == torch.uint8 and (pixels.min() < 0 or pixels.max() > 1):
            raise InputError("The model takes bytes, which cannot be normalised. Leave out --mean and --std.")
        pixels = to_bytes(pixels) if dtype == torch.uint8 else pixels.to(dtype)
        pixels = pixels.permute(0, 2, 3, 1) if channels_last else pixels
        return dict(zip(names, session.run(names, {images.name: pixels.contiguous().numpy()}), strict=True))

    metadata = session.get_modelmeta().custom_metadata_map
    stated = stated_shape(*(shape[2], *shape[:2]) if channels_last else shape)
    weights = path.with_name(f"{path.name}.data")  # where torch's exporter puts them
    return Network(
        run,
        hash_files([path, weights] if weights.is_file() else [path]),
        stated | {key: metadata[key] for key in _METADATA if key in metadata},
        fixed_batch=batch,
        class_names=tuple(map(str, json.loads(metadata.get("classes", "[]")))),
    )
