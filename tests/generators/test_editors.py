from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from cuvbench.core.columns import read_attributes
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.samples import Samples
from cuvbench.core.tables import read_table
from cuvbench.evaluation.generator_scores import pixel_mse
from cuvbench.generators import GENERATORS
from cuvbench.generators.cuvgan.nice import Nice
from cuvbench.generators.networks import Decoder, Encoder
from cuvbench.generators.outlines import stir

EDITORS = [name for name in GENERATORS if name not in ("identity", "fairface", "flowedit")]


def samples_of(table, images):
    return Samples(images, *read_attributes(read_table(table), table.columns))


def fitted(name, samples, updates, **options):
    flow = {"flow_updates": updates // 4} if name.startswith("cuvgan") else {}
    generator = GENERATORS[name](updates=updates, width=8, **flow, **options)
    with running(Runtime(seed=0)):
        generator.fit(samples[100:], samples[:100])
    return generator


@pytest.mark.parametrize(("name", "follows"), [("cuvgan", True), ("msp", False), ("msp-scm", True), ("cvae", True)])
def test_an_edit_is_close_to_the_true_counterfactual(name, follows, bars):
    table, images = bars(1500)
    samples, table = samples_of(table, images), table[:100]
    generator = fitted(name, samples, 500, **({"graph": "length->light"} if follows else {}))
    for hold, light in (([], table.light + follows * 0.004 * (70 - table.length)), (["light"], table.light)):
        edited = generator.intervene(samples[:100], {"length": 70}, hold)
        truth = bars.draw(table.assign(length=70, light=light))
        assert edited.attributes["light"] == approx(light.to_numpy(), abs=0.03)
        assert pixel_mse(edited.images, truth) < 0.3 * pixel_mse(images[:100], truth)
    unlabelled = generator.intervene(replace(samples[:100], attributes={}), {})
    assert torch.equal(unlabelled.images, images[:100])
    assert np.abs(unlabelled.attributes["length"] - table.length).mean() < 6
    assert (unlabelled.attributes["side"] == samples.attributes["side"][:100]).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in EDITORS),
        ("cuvgan", {"flow": "joint"}),
        ("cuvgan", {"anchored": False, "detailed": True}),
    ],
)
def test_what_is_saved_edits_alike_and_at_any_size(name, options, bars, tmp_path):
    table, images = bars(150, (3, 9, 13))
    generator = fitted(name, samples_of(table, images), 20, **options)
    generator.save(tmp_path)
    (reloaded := GENERATORS[name](**generator.model_dump())).load(tmp_path)
    larger, do = samples_of(*bars(20, (1, 30, 21))), {"light": 0.9, "side": 1}
    edited = generator.intervene(larger, do)
    assert (edited.images.shape, edited.images.dtype) == (larger.images.shape, torch.uint8)
    assert torch.equal(reloaded.intervene(larger, do).images, edited.images)
    assert not torch.equal(edited.images, larger.images)


def test_no_weight_on_stillness_can_undo_an_edit(bars):
    table, images = bars(1500)
    samples = samples_of(table, images)
    generator = fitted("cuvgan", samples, 800, graph="none", stillness=1e5)
    edited, truth = generator.intervene(samples[:100], {"light": 0.9}), bars.draw(table[:100].assign(light=0.9))
    assert pixel_mse(edited.images, truth) < 0.3 * pixel_mse(images[:100], truth)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [*EDITORS, "flowedit"])
def test_a_generator_fits_and_edits_on_a_gpu(name, bars):
    samples, generator = samples_of(*bars(200)), GENERATORS[name](updates=40)
    with running(Runtime(torch.device("cuda"), notify=pytest.fail)):  # every stage is captured
        generator.fit(samples, samples)
        edited = generator.intervene(samples, {"side": 1, "length": 5})
    assert edited.images.is_cpu and not torch.equal(edited.images, samples.images)


@settings(max_examples=15)
@given(st.sampled_from([1, 3]), st.integers(2, 70), st.integers(2, 70))
def test_the_networks_take_any_shape(channels, height, width):
    shape = (channels, height, width)
    assert Decoder(shape, 4, 5, modulated=True)(Encoder(shape, 4, 5)(torch.rand(2, *shape))).shape == (2, *shape)


@given(st.integers(2, 9), st.integers(0, 3))
def test_nice_is_a_bijection_whose_volume_changes_by_its_scale_alone(size, context):
    torch.manual_seed(size)
    flow, latent, seen = Nice(size, context).double(), torch.randn(1, size).double(), torch.randn(1, context).double()
    for parameter in flow.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    assert torch.allclose(flow(flow.inverse(latent, seen), seen), latent)
    jacobian = torch.autograd.functional.jacobian(lambda z: flow.inverse(z, seen), latent).view(size, size)
    assert jacobian.slogdet().logabsdet.item() == approx(flow.log_scale.sum().item())


def test_moving_an_edge_stirs_more_than_changing_its_contrast_by_as_much():
    image, moved, dimmed = (torch.zeros(1, 1, 16, 16) for _ in range(3))
    image[..., :8], moved[..., :10], dimmed[..., :8] = 1, 1, 0.75
    assert (moved - image).abs().sum() == (dimmed - image).abs().sum()
    assert stir(image, moved) > 2 * stir(image, dimmed) > 0
