from dataclasses import replace

import pytest
import torch
from pytest import approx

from cuvbench.core.columns import read_attributes
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.samples import Samples
from cuvbench.core.tables import read_table
from cuvbench.evaluation.generator_scores import pixel_mse
from cuvbench.generators.flowedit.generator import FlowEdit


@pytest.fixture(scope="module")
def fitted(bars):
    table, images = bars(1000, (1, 8, 8))
    samples = Samples(images, *read_attributes(read_table(table), table.columns))
    generator = FlowEdit(updates=400, widths=(16, 16, 32), graph="length->light")
    with running(Runtime(seed=0)):
        generator.fit(samples[50:], samples[:50])
    return generator, table[:50], samples[:50]


@pytest.mark.parametrize("hold", [[], ["light"]])
def test_an_edit_follows_the_causal_model_towards_the_true_counterfactual(fitted, bars, hold):
    generator, table, samples = fitted
    light = table.light + (not hold) * 0.004 * (70 - table.length)
    edited = generator.intervene(samples, {"length": 70}, hold)
    truth = bars.draw(table.assign(length=70, light=light), (1, 8, 8))
    assert edited.attributes["light"] == approx(light.to_numpy(), abs=0.03)
    assert pixel_mse(edited.images, truth) < 0.3 * pixel_mse(samples.images, truth)


def test_what_is_saved_edits_alike_at_any_size_and_reads_what_is_not_given(fitted, bars, tmp_path):
    generator, _, samples = fitted
    generator.save(tmp_path)
    (reloaded := FlowEdit(**generator.model_dump())).load(tmp_path)
    larger = replace(samples, images=bars.draw(fitted[1], (3, 20, 14)), attributes={})
    edited = generator.intervene(larger, {"side": 1})
    assert edited.shape == larger.shape and torch.equal(reloaded.intervene(larger, {"side": 1}).images, edited.images)
    kept = (edited.images == larger.images).flatten(1).all(1)
    assert kept.tolist() == (samples.attributes["side"] == 1).tolist()


def test_a_guidance_that_falls_short_is_raised_and_stored_and_one_that_suffices_is_kept(fitted, bars, tmp_path):
    generator, table, samples = fitted
    assert generator._sizes.boosts["length"] == 1
    generator.save(tmp_path)
    truth = bars.draw(table.assign(length=70), (1, 8, 8))

    def error():
        (weak := FlowEdit(guidance=0.25)).load(tmp_path)
        edited = weak.intervene(samples, {"length": 70}, ["light"])
        return weak, pixel_mse(edited.images, truth) / pixel_mse(samples.images, truth)

    weak, before = error()
    weak._boost("length", samples)
    weak.save(tmp_path)
    assert error()[1] < 0.3 < before
