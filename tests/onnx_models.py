"""Small ONNX models, written by hand, whose features are each channel's largest value and its mean."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

node = helper.make_node
ENDINGS = {
    "gemm": [node("Gemm", ["features", "weight", "bias"], ["logits"], transB=1)],
    "scaled gemm": [node("Gemm", ["features", "half", "bias"], ["logits"], transB=1, alpha=2.0)],
    "matmul": [
        node("Transpose", ["weight"], ["turned"]),
        node("MatMul", ["features", "turned"], ["product"]),
        node("Add", ["bias", "product"], ["logits"]),
    ],
    "temperature": [
        node("Gemm", ["features", "half"], ["product"], transB=1),
        node("Mul", ["product", "two"], ["scaled"]),
        node("Add", ["scaled", "bias"], ["logits"]),
    ],
    "conv": [node("Conv", ["pooled", "kernel", "bias"], ["maps"]), node("Flatten", ["maps"], ["logits"])],
}
BY_THE_GROUND = [[0, 0, 0, 0, 9, -9], [0, 0, 0, 0, -9, 9]]
"""On the drawn scenes, it says 'light' where the ground is blue."""


def pooling_model(path, weight=BY_THE_GROUND, bias=0, ending="gemm", activation="Identity", **metadata):
    weight = np.array(weight, np.float32)
    stored = {
        "weight": weight,
        "half": weight / 2,
        "kernel": weight[..., None, None],
        "bias": np.zeros(len(weight), np.float32) + np.float32(bias),
        "two": np.array(2, np.float32),
    }
    nodes = [
        node("GlobalMaxPool", ["pixels"], ["largest"]),
        node("GlobalAveragePool", ["pixels"], ["mean"]),
        node("Concat", ["largest", "mean"], ["pooled"], axis=1),
        node("Flatten", ["pooled"], ["features"]),
        *ENDINGS[ending],
        node(activation, ["logits"], ["scores"]),
    ]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["n", 3, "h", "w"])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["n", len(weight)])
    weights = [numpy_helper.from_array(values, name) for name, values in stored.items()]
    graph = helper.make_graph(nodes, "pooling", [pixels], [scores], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"mean": "0"} | metadata)
    save(model, path)
    return path
