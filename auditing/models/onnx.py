"""ONNX models: layout, size and batch size are read from the graph, and any option from its metadata."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cuvbench.auditing.models.inputs import as_type, stated_shape
from cuvbench.auditing.models.network import Network
from cuvbench.auditing.models.options import INPUT_OPTIONS, ModelOptions
from cuvbench.auditing.options import as_list
from cuvbench.classifiers.onnx import IMAGES_KEY, ORIGIN_KEY
from cuvbench.core.errors import InputError, listing, require
from cuvbench.core.folders import checksum
from cuvbench.core.hub import Preprocessing
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.runtime import choose_device, current

# Never `preprocess` or `trust`: a file must not choose code to run.
_METADATA = (*INPUT_OPTIONS, "output", "output_kind", "threshold")
_READING_KEY, _READING_FORMAT = "cuvbench.reading", 1
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TYPES = {"float": torch.float32, "float16": torch.float16, "double": torch.float64, "uint8": torch.uint8}


class OnnxModel(Network):
    mode_is_fixed = has_graph = True

    @staticmethod
    def accepts(source: Any) -> bool:
        return isinstance(source, Path) and source.suffix.lower() == ".onnx"

    @staticmethod
    def training_images(source: Any) -> list[Fingerprints | None]:
        stored = _read(source).metadata_props
        return [Fingerprints.from_text(entry.value) for entry in stored if entry.key == IMAGES_KEY]

    def load(self, source: Any, options: ModelOptions) -> None:
        self._session = start_session(source, choose_device(options.device))
        images, *others = self._session.get_inputs()
        dtype = _TYPES.get(images.type.removeprefix("tensor(").removesuffix(")"))
        if others or len(images.shape) != 4 or dtype is None:
            takes = listing(f"{given.name}: {given.type} {given.shape}" for given in (images, *others))
            raise InputError(f"it must take one batch of images and nothing else, but takes {takes}")
        self.fixed_batch, *shape = (size if isinstance(size, int) and size > 0 else None for size in images.shape)
        self._path, self._input, self._dtype = source, images.name, dtype
        self._channels_last = shape[2] in (1, 3) and shape[0] not in (1, 3)
        if self._channels_last:
            shape = [shape[2], *shape[:2]]

        metadata = self._session.get_modelmeta().custom_metadata_map
        self.stated = stated_shape(*shape) | {key: metadata[key] for key in _METADATA if key in metadata}
        self.class_names = tuple(map(str, json.loads(metadata.get("classes", "[]"))))
        self.trained_on = json.loads(metadata.get(ORIGIN_KEY, "{}"))
        self.normalises = self.positive_last = ORIGIN_KEY in metadata
        if _READING_KEY in metadata:
            self._read_as(json.loads(metadata[_READING_KEY]))
        parts = list(_parts(_read(source)))
        self.one_at_a_time = any(getattr(part, "op_type", "").startswith("DynamicQuantize") for part in parts)
        self.hash = _hash_with_weights(source, parts)

    def run(self, batch: Tensor) -> dict[str, Any]:
        pixels = as_type(batch, self._dtype)
        if self._channels_last:
            pixels = pixels.permute(0, 2, 3, 1)
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, {self._input: pixels.contiguous().numpy()}), strict=True))

    def graph(self, shape: Sequence[int]) -> Any:
        return require("onnx", extra="onnx").load(self._path)

    def outline(self) -> Any:
        return _read(self._path)

    def _read_as(self, reading: dict[str, Any]) -> None:
        if reading["format"] != _READING_FORMAT:
            raise InputError(f"a later version of cuvbench wrote it, in format {reading['format']}. Upgrade cuvbench")
        self.normalises, self.positive_last = reading["normalises"], reading["positive_last"]
        self.preprocess = reading["preprocess"] and Preprocessing(**reading["preprocess"])


def metadata_of(model: Network) -> dict[str, str]:
    """With this, a file that answers as the model does is fed and read as it is, without the user's options."""
    own = model.preprocess if getattr(model.preparation, "function", None) is model.preprocess else None
    values = {key: value for key in _METADATA if (value := getattr(model.options, key)) is not None}
    metadata = {key: ",".join(map(str, as_list(value))) for key, value in values.items()}
    reading = {"normalises": model.normalises, "positive_last": model.positive_last, "preprocess": own and asdict(own)}
    metadata[_READING_KEY] = json.dumps({"format": _READING_FORMAT, **reading})
    return metadata | {"classes": json.dumps(model.reader.names)}


def start_session(path: Path, device: torch.device) -> Any:
    runtime = require("onnxruntime", extra="onnx")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = torch.get_num_threads(), 4  # errors are raised anyway
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores in between
    on_gpu = device.type == "cuda" and _CUDA in runtime.get_available_providers()
    session = runtime.InferenceSession(path, settings, [(_CUDA, {"use_tf32": "0"}), _CPU] if on_gpu else [_CPU])
    if device.type == "cuda" and _CUDA not in session.get_providers():
        cause = "could not start CUDA" if on_gpu else "was installed without CUDA. For the GPU, install onnxruntime-gpu"
        current().notify(f"{path.name} ran on the CPU, because ONNX Runtime {cause}.")
    return session


def _read(path: Path) -> Any:
    """Without the weights that other files hold."""
    return require("onnx", extra="onnx").load(path, load_external_data=False)


def _parts(part: Any) -> Iterator[Any]:
    """A model and all that is nested in it, such as nodes, weights and the graphs of branches."""
    yield part
    for field, value in part.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(inner)


def _hash_with_weights(path: Path, parts: list[Any]) -> str:
    """The file's SHA-256. Where its weights are in other files, that of all their hashes."""
    names = {entry.value for part in parts for entry in getattr(part, "external_data", ()) if entry.key == "location"}
    digests = [checksum(path.parent / name) for name in (path.name, *sorted(names))]
    return sha256("".join(digests).encode()).hexdigest() if names else digests[0]
