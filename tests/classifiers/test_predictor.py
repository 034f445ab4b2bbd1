import json
import sys

import pytest
import torch

from cuvbench.classifiers import METHODS
from cuvbench.classifiers.predictor import CARD, WEIGHTS, Predictor, load_classifier
from cuvbench.core.errors import InputError

OWN_NETWORK = """
from cuvbench import Method
from cuvbench.classifiers.network import Classifier

class Inverted(Classifier):
    def features(self, images):
        return super().features(1 - images)

class Inverting(Method):
    def network(self, architecture, pretrained):
        return Inverted(architecture, pretrained=pretrained)
"""


@pytest.fixture(scope="module")
def predictor(fit, tinted):
    return fit(METHODS["baseline"](), tinted(200, bias=0.5, noise=0.1), updates=30)


def test_images_of_another_size_are_brought_to_the_trained_one(predictor, tinted):
    larger = tinted(50, bias=0.5, noise=0.1, size=24)
    assert torch.equal(predictor.predict(larger.images), larger.labels)


def test_loading_leaves_the_random_state_alone(predictor, tmp_path):
    predictor.save(tmp_path)
    before = torch.get_rng_state()
    load_classifier(tmp_path)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (CARD, "{", "Cannot load"),
        (CARD, "[]", "Cannot load"),
        (CARD, '{"format": 9}', "format 9"),
        (WEIGHTS, "", "load"),
    ],
)
def test_a_damaged_or_newer_folder_is_bad_input(predictor, tmp_path, file, content, message):
    predictor.save(tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(InputError, match=message):
        load_classifier(tmp_path)


def test_a_users_network_is_imported_only_on_trust(fit, tinted, tmp_path, monkeypatch):
    (tmp_path / "own_network.py").write_text(OWN_NETWORK)
    monkeypatch.syspath_prepend(tmp_path)
    trained, images = fit(METHODS["own_network:Inverting"](), updates=2), tinted(5).images
    trained.save(tmp_path)
    del sys.modules["own_network"]
    assert json.loads((tmp_path / CARD).read_text())["architecture"]["image_shape"] == [3, 8, 8]
    with pytest.raises(InputError, match="own_network:Inverted"):
        load_classifier(tmp_path)
    assert "own_network" not in sys.modules
    assert torch.equal(load_classifier(tmp_path, trust=True).probabilities(images), trained.probabilities(images))


def test_a_network_that_could_not_be_loaded_again_is_refused():
    with pytest.raises(InputError, match="is a Classifier"):
        Predictor(torch.nn.Linear(2, 2), 1.0)
