"""The linear layer in which an ONNX graph ends: finding it, cutting the graph before it, and putting another there."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from cuvbench.auditing.models.outputs import Layout, place_of_scores
from cuvbench.core.errors import InputError, require
from cuvbench.evaluation.tally import Floats

_LINEAR = ("Gemm", "MatMul", "Conv")
_ARITHMETIC = ("Add", "Mul", "Div")
_RESHAPING = ("Identity", "Cast", "Flatten", "Reshape", "Squeeze", "Unsqueeze")
_ACTIVATIONS = {"Sigmoid": expit, "Softmax": lambda x: softmax(x, 1), "LogSoftmax": lambda x: log_softmax(x, 1)}
_FEATURES = "cuvbench.features"


class Linear(NamedTuple):
    weight: Floats
    """Outputs × features."""
    bias: Floats

    def __call__(self, features: Floats) -> Floats:
        return features @ self.weight.T + self.bias


@dataclass(frozen=True)
class LastLayer:
    model: Any
    product: Any
    """The node that multiplies the features by the weights."""
    arithmetic: Sequence[tuple[Any, str]]
    """The nodes right after it, such as one that adds a bias, each with its constant."""
    activation: str | None

    @classmethod
    def find(cls, model: Any, output: int | str | None) -> Self:
        """Walk back from the scores. It reads no weights."""
        graph, names = model.graph, [one.name for one in model.graph.output]
        makers, variable = {name: node for node in graph.node for name in node.output}, _variables(graph)
        name, activation, arithmetic = names[place_of_scores(names, output)], None, list[tuple[Any, str]]()
        while (node := makers.get(name)) is not None:
            kind, constants = node.op_type, [own for own in node.input if own not in variable]
            name = node.input[0] if node.input else ""
            by_constants = name in variable and len(constants) == len(node.input) - 1
            if kind in _LINEAR and by_constants:
                return cls(model, node, arithmetic[::-1], activation)
            if kind in _ARITHMETIC and (by_constants or (kind != "Div" and len(constants) == 1)):
                name = next(own for own in node.input if own in variable)
                arithmetic.append((node, constants[0]))
            elif kind in _ACTIVATIONS and not (activation or arithmetic):
                activation = kind
            elif kind not in _RESHAPING or arithmetic:
                raise InputError(f"its scores come from a node of the kind {kind}, not from a linear layer")
        raise InputError("its graph has no linear layer")

    @cached_property
    def linear(self) -> Linear:
        kind, settings = self.product.op_type, self._settings
        weight = self._weight.astype(np.float64)
        weight = weight.reshape(len(weight), -1) if kind == "Conv" or settings.get("transB") else weight.T
        weight, bias = weight * settings.get("alpha", 1), np.zeros(len(weight))
        for name in filter(None, self.product.input[2:]):
            bias += settings.get("beta", 1) * self._constant(name).ravel()
        for node, name in self.arithmetic:
            constant = self._constant(name).ravel().astype(np.float64)
            if node.op_type == "Add":
                bias = bias + constant
            else:
                factor = constant if node.op_type == "Mul" else 1 / constant
                weight, bias = weight * factor[:, None], bias * factor
        return Linear(weight, bias)

    def outputs(self, features: Floats, linear: Linear | None = None) -> Floats:
        """What the graph returns for these features, with its own weights or with others."""
        logits = (linear or self.linear)(features)
        return _ACTIVATIONS[self.activation](logits) if self.activation else logits

    def taking(self, head: Linear, layout: Layout) -> Linear:
        """Its weights, such that it decides as a head with a logit for each class does. Other outputs stay."""
        weight, bias = self.linear.weight.copy(), self.linear.bias.copy()
        if len(layout.columns) > 1:
            weight[layout.columns], bias[layout.columns] = head
            return Linear(weight, bias)
        (positive,), boundary = layout.columns, 0.0
        if layout.threshold is not None:
            is_raw = layout.kind == "score" and not self.activation
            boundary = layout.threshold if is_raw else logit(layout.threshold)
        weight[positive], bias[positive] = head.weight[1] - head.weight[0], head.bias[1] - head.bias[0] + boundary
        if not layout.independent or "Softmax" in (self.activation or ""):  # only the difference of the two counts
            weight[positive], bias[positive] = weight[positive] / 2, bias[positive] / 2
            weight[1 - positive], bias[1 - positive] = -weight[positive], -bias[positive]
        return Linear(weight, bias)

    def of_features(self) -> Any:
        """The model that returns what this layer is given, a row for each image."""
        model = deepcopy(self.model)
        model.graph.node.append(_onnx().helper.make_node("Flatten", [self.product.input[0]], [_FEATURES]))
        kind = _onnx().helper.np_dtype_to_tensor_dtype(self._weight.dtype)
        _refill(model.graph.output, [_onnx().helper.make_tensor_value_info(_FEATURES, kind, None)])
        _refill(model.metadata_props, [])
        return _pruned(model)

    def with_weights(self, linear: Linear) -> Any:
        """The whole model, with its inputs and outputs as they were."""
        model, kind, make = deepcopy(self.model), self.product.op_type, _onnx().helper.make_node
        result = (self.arithmetic[-1][0] if self.arithmetic else self.product).output[0]
        stem = f"{result}.{sum(own.name.startswith(result) for own in model.graph.initializer)}"
        features, weight, bias, product = self.product.input[0], f"{stem}.weight", f"{stem}.bias", f"{stem}.product"
        if kind == "Conv":
            matrix = linear.weight.reshape(self._weight.shape)
            nodes = [make(kind, [features, weight, bias], [result], **self._settings)]
        else:
            matrix = linear.weight.T
            nodes = [make("MatMul", [features, weight], [product]), make("Add", [product, bias], [result])]
        for name, values in ((weight, matrix), (bias, linear.bias)):
            model.graph.initializer.append(_onnx().numpy_helper.from_array(values.astype(self._weight.dtype), name))
        replaced = (nodes if result in node.output else [node] for node in self.model.graph.node)
        _refill(model.graph.node, [node for part in replaced for node in part])
        return _pruned(model)

    @cached_property
    def _weight(self) -> Any:
        return self._constant(self.product.input[1])

    @property
    def _settings(self) -> dict[str, Any]:
        return {own.name: _onnx().helper.get_attribute_value(own) for own in self.product.attribute}

    def _constant(self, name: str) -> Any:
        """It may be stored as it is, or be computed from what is stored, as by a transposition."""
        nodes, used = _ancestry(self.model.graph, [name])
        stored = [own for own in self.model.graph.initializer if own.name in used]
        graph = _onnx().helper.make_graph(nodes, "constant", [], [_onnx().ValueInfoProto(name=name)], stored)
        part = _onnx().helper.make_model(graph, opset_imports=self.model.opset_import)
        return np.asarray(require("onnx.reference", extra="onnx").ReferenceEvaluator(part).run(None, {})[0])


def _onnx() -> Any:
    """An audit imports this file, and may lack the extra."""
    return require("onnx", extra="onnx")


def _inputs(node: Any) -> Iterator[str]:
    """With those that its branches read."""
    yield from node.input
    for branch in (own.g for own in node.attribute if own.HasField("g")):
        for inner in branch.node:
            yield from _inputs(inner)


def _variables(graph: Any) -> set[str]:
    """The tensors that depend on the images."""
    variable = {own.name for own in graph.input} - {own.name for own in graph.initializer}
    for node in graph.node:
        if not variable.isdisjoint(_inputs(node)):
            variable.update(filter(None, node.output))
    return variable


def _ancestry(graph: Any, names: Sequence[str]) -> tuple[list[Any], set[str]]:
    """The nodes that these tensors need, in order, and all the tensors that those read."""
    nodes, used = [], set(names)
    for node in reversed(graph.node):
        if not used.isdisjoint(filter(None, node.output)):
            nodes.append(node)
            used.update(_inputs(node))
    return nodes[::-1], used


def _pruned(model: Any) -> Any:
    graph = model.graph
    nodes, used = _ancestry(graph, [own.name for own in graph.output])
    _refill(graph.node, nodes)
    for entries in (graph.initializer, graph.input, graph.value_info):
        for at in reversed(range(len(entries))):
            if entries[at].name not in used:
                del entries[at]
    return model


def _refill(entries: Any, new: Sequence[Any]) -> None:
    copies = list(map(deepcopy, new))
    del entries[:]
    entries.extend(copies)
