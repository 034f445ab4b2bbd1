"""The formats that torch itself runs."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass

from cuvbench.auditing.models.inputs import as_type, stated_shape
from cuvbench.auditing.models.network import Network
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.precision import Precision
from cuvbench.classifiers.network import Classifier
from cuvbench.classifiers.onnx import to_onnx
from cuvbench.classifiers.predictor import CARD, WEIGHTS, load_classifier
from cuvbench.core.errors import InputError
from cuvbench.core.folders import checksum
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.core.runtime import choose_device


class TorchModel(Network):
    """A function of batches, or a module, which stays where it is and is in eval mode only while it runs."""

    @staticmethod
    def accepts(source: Any) -> bool:
        return callable(source)

    @staticmethod
    def training_images(source: Any) -> list[Fingerprints | None]:
        return [part.training_images for part in _classifiers_in(source)]

    def load(self, source: Any, options: ModelOptions) -> None:
        module = _module_of(source)
        self._function, self._module = source, module
        self._like = next((weight for weight in module.parameters() if weight.is_floating_point()), torch.empty(0))
        self.hash, self.precision = _hash_weights(module), Precision.of(options.half, self._like.device)
        self.one_at_a_time = any(".quantized.dynamic." in type(part).__module__ for part in module.modules())
        for part in _classifiers_in(source):
            if part.trained_on.get("generator"):
                self.trained_on = part.trained_on
                break

    def run(self, batch: Tensor) -> Any:
        modes = {part: part.training for part in self._module.modules()}
        try:
            self._module.eval()
            with self.precision.computing():
                return self._function(batch.to(self._like))
        finally:
            for part, training in modes.items():
                part.training = training

    def graph(self, shape: Sequence[int]) -> Any:
        return to_onnx(self._module, shape, lambda module, images: getattr(output := module(images), "logits", output))


class RunClassifier(TorchModel):
    """A classifier that `cuvbench run` trained: its folder, or the network that `load_classifier` gives."""

    normalises = positive_last = has_graph = True

    @staticmethod
    def accepts(source: Any) -> bool:
        return (source / CARD).is_file() if isinstance(source, Path) else isinstance(source, Classifier)

    @staticmethod
    def training_images(source: Any) -> list[Fingerprints | None]:
        return [Fingerprints.load(source) if isinstance(source, Path) else source.training_images]

    def load(self, source: Any, options: ModelOptions) -> None:
        if isinstance(source, Path):
            predictor = load_classifier(source, trust=options.trust)
            if predictor.needs_group:
                raise InputError("it has a threshold for each group, so audit its saved predictions with --prediction")
            self.load(predictor.network.to(choose_device(options.device)), options)
            self.hash = checksum(source / WEIGHTS)
        else:
            super().load(source, options)
            self.stated = {**stated_shape(*source.architecture.image_shape), "output_kind": "logit"}
            self.trained_on, self.class_names = source.trained_on, tuple(source.trained_on.get("classes", ()))


class ExportedModel(Network):
    """A program of `torch.export`: its .pt2 file, or its module."""

    mode_is_fixed = True

    @staticmethod
    def accepts(source: Any) -> bool:
        return source.suffix.lower() == ".pt2" if isinstance(source, Path) else bool(_inputs_of(_module_of(source)))

    def load(self, source: Any, options: ModelOptions) -> None:
        if not isinstance(source, Path):
            self._module = _module_of(source)
            self.hash = _hash_weights(self._module)
        elif options.trust:
            self._module = move_to_device_pass(torch.export.load(source), choose_device(options.device)).module()
            self.hash = checksum(source)
        else:
            raise InputError("a .pt2 file can run any code when it is loaded. If you trust its source, add --trust")
        inputs = _inputs_of(self._module)
        if len(inputs) != 1 or inputs[0].ndim != 4:
            raise InputError("it must take one batch of images, N×C×H×W, and nothing else")
        self.fixed_batch, *shape = (size if isinstance(size, int) else None for size in inputs[0].shape)
        self.stated = stated_shape(*shape)
        self._dtype, self._device = inputs[0].dtype, next(self._module.parameters(), inputs[0]).device

    def run(self, batch: Tensor) -> Any:
        return self._module(as_type(batch, self._dtype).to(self._device))


def _module_of(function: object) -> nn.Module:
    """The module that this is, or is a method of. For any other function, an empty one."""
    module = getattr(function, "__self__", function)
    return module if isinstance(module, nn.Module) else nn.Module()


def _classifiers_in(function: object) -> list[Classifier]:
    """Our own networks within a module, such as an ensemble."""
    return [part for part in _module_of(function).modules() if isinstance(part, Classifier)]


def _inputs_of(module: nn.Module) -> list[Any]:
    """The examples that it was exported with, if it was."""
    nodes = module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ()
    return [node.meta["val"] for node in nodes if node.op == "placeholder" and "val" in node.meta]


def _hash_weights(module: nn.Module) -> str | None:
    """None where no weights can be seen, as in a function."""
    digest, weights = sha256(), module.state_dict()
    for name, weight in weights.items():
        digest.update(name.encode())
        if isinstance(weight, Tensor):
            digest.update(weight.dequantize().contiguous().numpy(force=True).data)
    return digest.hexdigest() if weights else None
