"""The model that is repaired, as a frozen backbone and a last layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor

from cuvbench.auditing.models.model import Model, in_brief
from cuvbench.auditing.models.network import Network
from cuvbench.auditing.models.onnx import OnnxModel, metadata_of
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.auditing.models.outputs import ModelOutput
from cuvbench.classifiers.onnx import save_onnx
from cuvbench.core.errors import InputError
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.evaluation.tally import Floats
from cuvbench.repairing.last_layer import LastLayer, Linear

_TOLERANCE = 0.02  # of the largest output, which leaves room for 16 bits
_MOST_BYTES = 2**31 - 2**24  # what one ONNX file holds, less room for the metadata
_REPAIRABLE = "a timm, transformers or zero-shot model, a run's classifier, or an ONNX file that ends in a linear layer"


def why_not_repairable(model: Model) -> str | None:
    """As far as can be told without exporting it. Its outputs must have been read once."""
    if not model.has_graph:
        return "its last layer cannot be reached. Export it to ONNX first"
    if (layout := model.reader.layout) is None:
        return "it returns classes, where a last layer returns scores. Choose its scores with --output"
    if not layout.independent and layout.outputs > (classes := len(model.label_classes)):
        return (
            f"its {layout.outputs:,} classes exclude each other, and the label has only {classes}, so a new last layer "
            "would change its answers on classes that could not be checked. Give a label with all of its classes"
        )
    try:
        if outline := model.outline():
            LastLayer.find(outline, model.options.output)
    except InputError as error:
        return str(error)
    return None


@dataclass(frozen=True)
class FirstModel:
    model: Network
    layer: LastLayer
    backbone: Model
    """Returns the features."""

    @classmethod
    def open(cls, model: Model, sample: list[Tensor], scratch: Path) -> Self:
        """Cut it in two, and check on a sample of images that the two parts answer as the whole does."""
        if model.has_graph:
            model.predict(sample)
        if reason := why_not_repairable(model):
            raise _refusal(model, reason)
        assert isinstance(model, Network)
        try:
            graph = model.graph(model.preparation(sample[0]).shape)
            if sum(len(weights.raw_data) for weights in graph.graph.initializer) > _MOST_BYTES:
                raise InputError("its weights take more than the 2 GB that one ONNX file holds")
            layer = LastLayer.find(graph, model.options.output)
            (file := scratch / "features.onnx").write_bytes(layer.of_features().SerializeToString())
        except InputError as error:
            raise _refusal(model, str(error)) from error
        except Exception as error:  # the exporter has errors of its own
            raise _refusal(model, f"it could not be written as ONNX: {in_brief(error)}") from error
        running = {name: getattr(model.options, name) for name in ("batch_size", "device", "cache")}
        first = cls(model, layer, OnnxModel(model.name, file, ModelOptions(**running)))
        first.backbone.preparation = model.preparation
        if not first._answers_as_the_whole(sample):
            raise _refusal(model, "its last linear layer does not give its scores by itself")
        return first

    def features(self, images: Iterable[Tensor]) -> Floats:
        features = self.backbone.outputs(images)
        if broken := (~np.isfinite(features)).any(axis=1).sum():
            raise InputError(f"The features of {self.model.name} are NaN or infinite for {broken:,} images.")
        return features

    def taking(self, head: Linear) -> Linear:
        """The last layer that decides as this head does, which has a logit for each of the label's classes."""
        assert self.model.reader.layout
        return self.layer.taking(head, self.model.reader.layout)

    def answers(self, features: Floats, linear: Linear | None = None) -> ModelOutput:
        """With its own last layer, or with another."""
        return self.model.reader.read(self.layer.outputs(features, linear).astype(np.float32))

    def save(self, linear: Linear, origin: dict[str, Any], images: Fingerprints, path: Path) -> None:
        save_onnx(self.layer.with_weights(linear), metadata_of(self.model), origin, images, path)

    def _answers_as_the_whole(self, sample: list[Tensor]) -> bool:
        whole, features = self.model.outputs(sample), self.features(sample)
        if self.layer.linear.weight.shape != (whole.shape[1], features.shape[1]):
            return False
        parts = self.layer.outputs(features)
        return np.allclose(parts, whole, rtol=0, atol=_TOLERANCE * np.abs(whole).max())


def _refusal(model: Model, reason: str) -> InputError:
    return InputError(f"Cannot repair {model.name}: {reason.rstrip('.')}. A repair takes {_REPAIRABLE}.")
