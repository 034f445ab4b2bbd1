import runpy
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cuvbench.auditing.models.loading import load_model
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.classifiers.network import Architecture, Classifier
from cuvbench.core.errors import InputError
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.repairing.first_model import FirstModel
from cuvbench.repairing.last_layer import LastLayer, Linear
from tests.onnx_models import ENDINGS, pooling_model

IMAGES = torch.randint(256, (40, 3, 2, 2), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
PIXELS = (IMAGES / 255).numpy()
FEATURES = np.concatenate([PIXELS.max((2, 3)), PIXELS.mean((2, 3))], axis=1)
NO_IMAGES = Fingerprints((3, 2, 2), np.zeros(1, np.uint64))


def run(model, pixels=PIXELS):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: pixels})[0]


def random_linear(seed, outputs, features=FEATURES):
    """Centred, so that it gives every answer."""
    weight = np.random.default_rng(seed).normal(0, 1, (outputs, features.shape[1])) / features.std(0).clip(1e-3)
    return Linear(weight, -weight @ features.mean(0))


def refitted(model, tmp_path, images=IMAGES):
    """A model, refitted with a random head and loaded again, with the answers that this head gives."""
    first = FirstModel.open(model, list(images[:8]), tmp_path)
    features = first.features(images)
    head = random_linear(1, len(model.label_classes), features)
    first.save(first.taking(head), {}, NO_IMAGES, tmp_path / "new.onnx")
    return tmp_path / "new.onnx", head(features).argmax(1)


@given(st.sampled_from(list(ENDINGS)), st.integers(1, 4), st.integers(0, 99))
def test_a_layer_is_read_and_replaced_however_the_graph_spells_it(tmp_path_factory, ending, outputs, seed):
    old, new = random_linear(seed, outputs), random_linear(seed + 1, outputs)
    model = onnx.load(pooling_model(tmp_path_factory.getbasetemp() / "any.onnx", *old, ending))
    layer = LastLayer.find(model, None)
    assert layer.linear.weight == approx(old.weight, abs=1e-4) and layer.linear.bias == approx(old.bias, abs=1e-4)
    assert run(layer.of_features()) == approx(FEATURES, abs=1e-6)
    once = layer.with_weights(new)
    twice = LastLayer.find(once, None).with_weights(old)
    onnx.checker.check_model(twice, full_check=True)
    assert run(once) == approx(new(FEATURES), abs=1e-3) and run(twice) == approx(run(model), abs=1e-3)
    assert (once.graph.input, once.graph.output) == (model.graph.input, model.graph.output)


@pytest.mark.parametrize(
    ("outputs", "activation", "options", "classes"),
    [
        (2, "Softmax", {}, ("0", "1")),
        (2, "Identity", {"positive_class": 0, "threshold": 0.8}, ("0", "1")),
        (2, "LogSoftmax", {"classes": "yes,no"}, ("no", "yes")),
        (1, "Identity", {}, ("0", "1")),
        (1, "Sigmoid", {"output_kind": "probability", "threshold": 0.2}, ("0", "1")),
        (1, "Identity", {"output_kind": "score", "threshold": 3}, ("0", "1")),
        (3, "Identity", {"classes": "c,a,b"}, ("a", "b", "c")),
        (4, "Sigmoid", {"output_kind": "multi-label-probability", "positive_class": 2}, ("0", "1")),
    ],
)
def test_the_new_file_decides_as_the_head_does_when_it_is_read_as_the_first(
    tmp_path, outputs, activation, options, classes
):
    path = pooling_model(tmp_path / "first.onnx", *random_linear(0, outputs), activation=activation)
    new, expected = refitted(load_model(path, ModelOptions(**options), classes), tmp_path)
    remembered = ModelOptions(positive_class=options.get("positive_class"))  # the file holds the other options
    assert load_model(new, remembered, classes).predict(IMAGES).classes.tolist() == expected.tolist()
    assert len(set(expected)) == len(classes)
    if outputs == 4:
        others = [0, 1, 3]
        assert run(onnx.load(new))[:, others] == approx(run(onnx.load(path))[:, others], abs=1e-5)


def test_an_audit_can_import_it_without_the_onnx_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "LastLayer" in runpy.run_path(sys.modules[LastLayer.__module__].__file__)


def tiny_timm(folder):
    timm = pytest.importorskip("timm")
    framing = {"input_size": (3, 16, 16), "crop_pct": 0.7, "interpolation": "bicubic"}
    layers = {"depth": 1, "embed_dim": 8, "num_heads": 1, "img_size": 16, "patch_size": 8}
    model = timm.create_model("test_vit", num_classes=2, pretrained_cfg_overlay=framing, **layers)
    timm.models.save_for_hf(model, folder, model_args=layers, safe_serialization=True)
    return folder


def tiny_transformers(folder):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.ViTConfig(**sizes, image_size=16, patch_size=8, id2label={0: "yes", 1: "no"})
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=0.7).save_pretrained(folder)
    return folder


def run_classifier(_):
    return Classifier(Architecture(backbone="small-cnn", image_shape=(1, 8, 8), class_count=2, hidden=8))


@pytest.mark.parametrize("make", [tiny_timm, tiny_transformers, run_classifier])
def test_another_format_becomes_a_file_that_is_fed_as_it_was(tmp_path, make):
    torch.manual_seed(0)
    photos = torch.randint(256, (24, 3, 30, 21), dtype=torch.uint8)
    first = load_model(make(tmp_path / "first"), classes=("no", "yes"))
    new, expected = refitted(first, tmp_path, photos)
    model = load_model(new, classes=("no", "yes"))
    assert model.preparation(photos[0]).equal(first.preparation(photos[0])) and model.class_names == first.class_names
    assert model.predict(photos).classes.tolist() == expected.tolist() and len(set(expected)) == 2


@pytest.mark.parametrize(
    ("outputs", "activation", "options", "message"),
    [
        (2, "Relu", {}, "a node of the kind Relu"),
        (5, "Identity", {"positive_class": 1, "output_kind": "logit"}, "its 5 classes exclude each other"),
    ],
)
def test_a_graph_whose_last_layer_cannot_be_refitted_is_refused(tmp_path, outputs, activation, options, message):
    path = pooling_model(tmp_path / "first.onnx", *random_linear(0, outputs), activation=activation)
    with pytest.raises(InputError, match=message):
        refitted(load_model(path, ModelOptions(**options), ("0", "1")), tmp_path)
