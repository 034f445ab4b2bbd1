"""Each method does what it claims, on data where the group is a shortcut to the label."""

import math
from dataclasses import replace

import pytest
import torch
from fairlearn.postprocessing import ThresholdOptimizer
from pytest import approx
from sklearn.linear_model import LogisticRegression
from torch import nn

from cuvbench.classifiers import METHODS
from cuvbench.classifiers.examples import Batch
from cuvbench.classifiers.feed import Feed
from cuvbench.classifiers.methods import adversarial, cal
from cuvbench.classifiers.methods.group_dro import CellWeights
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.core.errors import InputError, NotApplicableError

SETTLED = {"updates": 500, "learning_rate": 0.003}  # what a game of two players takes


@pytest.fixture(scope="module")
def unbiased(tinted):
    return tinted(3000, seed=2, bias=0.5)


@pytest.fixture(scope="module")
def baseline(fit):
    return fit(METHODS["baseline"]())


def flips(predictor, examples):
    before, after = predictor.predict(examples.images), predictor.predict(examples.counterfactuals[:, 0])
    return float((before != after).float().mean())


def accuracy(predictor, examples):
    return float((predictor.predict(examples.images, examples.groups) == examples.labels).float().mean())


def batch_of(images, labels, groups=None, twins=None, twin_labels=None):
    return Batch(*(torch.tensor(part or []) for part in (images, labels, groups, twins, twin_labels, groups)))


def test_the_baseline_takes_the_shortcut(baseline, unbiased):
    assert flips(baseline, unbiased) > 0.6
    assert accuracy(baseline, unbiased) < 0.65


@pytest.mark.parametrize("name", ["augment", "pair", "ckd", "reweight", "group-dro", "dfr", "adversarial", "lisa"])
def test_a_debiasing_method_gives_the_shortcut_up(name, fit, unbiased):
    predictor = fit(METHODS[name](), **(SETTLED if name == "adversarial" else {}))
    assert flips(predictor, unbiased) < (0.02 if name in ("pair", "ckd") else 0.2)
    assert accuracy(predictor, unbiased) > 0.76  # the best possible is Φ(0.5 / 0.6) = 0.80


def test_balanced_batches_alone_remove_the_shortcut(fit, unbiased):
    assert flips(fit(METHODS["baseline"](balanced=True)), unbiased) < 0.2


def test_augment_learns_from_each_counterfactuals_own_label():
    batch = batch_of([[0, math.log(3)]], [1], twins=[[0, math.log(3)]], twin_labels=[0])
    assert METHODS["augment"]().loss(nn.Identity(), batch) == pytest.approx(-math.log(0.75 * 0.25) / 2)


def test_pair_ties_only_the_pairs_whose_label_stays():
    batch = batch_of([[1.0, 0], [5, 0]], [0, 0], twins=[[3.0, 0], [0, 5]], twin_labels=[0, 1])
    tied, free = (METHODS["pair"](strength=strength).loss(nn.Identity(), batch) for strength in (3, 0))
    assert tied - free == pytest.approx(3 * (2**2 / 4))


def test_ckd_brings_both_images_to_the_mean_of_the_teachers_features(fit, baseline, unbiased):
    student = fit(METHODS["ckd"](pairing=0, strength=10))
    images, twins = unbiased.images, unbiased.counterfactuals[:, 0]
    target = (baseline.features(images) + baseline.features(twins)) / 2  # the teacher is this seed's baseline
    teachers_distance = (baseline.features(images) - target).square().mean()
    for view in (images, twins):
        assert (student.features(view) - target).square().mean() < teachers_distance / 10


def test_cal_learns_attention_that_beats_random_attention(fit, tinted):
    data = tinted(500, bias=0.5, noise=0.1, size=16)
    predictor = fit(METHODS["cal"](), data, data)
    network = predictor.network
    features, attention = network.maps(data.images / 255)
    at_random = network.head(network.pool(features, 2 * torch.rand_like(attention)))
    effect = network.head(network.pool(features, attention)) - at_random
    assert (effect.argmax(1) == data.labels).float().mean() > 0.95
    heat = predictor.attention(data.images)
    assert heat.shape == (500, 16, 16)
    assert (heat.min(), heat.max()) == (0, 1)
    assert heat[:, :8, :8].mean() > heat[:, 8:, 8:].mean()  # where the label is drawn


def test_only_cal_has_attention(baseline, unbiased):
    assert baseline.attention(unbiased.images) is None


def test_reweight_gives_each_cell_an_equal_share_of_the_loss(tinted):
    examples = replace(tinted(4), labels=torch.tensor([0, 0, 0, 1]), groups=torch.tensor([0, 0, 0, 1]))
    batch = batch_of([[0, math.log(3)]] * 4, [0, 0, 0, 1], [0, 0, 0, 1])
    method = METHODS["reweight"]()
    method.prepare(None, examples)
    assert method.loss(nn.Identity(), batch) == pytest.approx(-(math.log(0.25) + math.log(0.75)) / 2)


def test_group_dro_shifts_its_weight_to_the_worst_cell_and_none_to_an_empty_one():
    weights = CellWeights(torch.tensor([[9, 1], [0, 5]]))
    batch, losses = batch_of([], [0, 0, 0, 1], [0, 0, 1, 1]), torch.tensor([0.0, 2, 3, 2])  # cell means 1, 3 and 2
    assert weights(losses, batch, step_size=0) == pytest.approx(2)
    assert weights(losses, batch, step_size=math.log(2)) == pytest.approx((2 * 1 + 8 * 3 + 4 * 2) / 14)
    assert weights(losses, batch, step_size=50) == pytest.approx(3)


def test_the_adversary_descends_the_loss_that_the_features_ascend(tinted, baseline):
    data, model = tinted(64), baseline.network
    batch, method = Feed(data, TrainingOptions())(), METHODS["adversarial"](projection=False)
    adversary = method.prepare(model, data)
    layers = [model.backbone.hidden[0].weight, adversary[0].weight]

    def gradients(strength):
        method.strength = strength
        return torch.autograd.grad(method.loss(model, batch), layers)

    features = nn.functional.layer_norm(model.features(batch.images), [64])
    guessing = nn.functional.cross_entropy(adversary(features)[range(64), batch.labels], batch.groups)
    to_features, to_adversary = torch.autograd.grad(guessing, layers)
    torch.testing.assert_close(gradients(2.0), (gradients(0.0)[0] - 2 * to_features, to_adversary))


def test_dfr_changes_the_baselines_last_layer_and_nothing_else(fit, baseline):
    network = fit(METHODS["dfr"]()).network
    torch.testing.assert_close(network.backbone.state_dict(), baseline.network.backbone.state_dict(), rtol=0, atol=0)
    assert not torch.equal(network.head.weight, baseline.network.head.weight)


def test_dfr_reports_no_score_that_it_got_by_memorising_the_validation_set(fit, tinted):
    validation = tinted(40, bias=0.5, noise=1000)
    predictor = fit(METHODS["dfr"](regularisation=1e-4), tinted(100), validation, updates=1)
    assert accuracy(predictor, validation) > 0.9  # each subset leaves a few out
    assert predictor.validation_score < 0.75


def test_threshold_equalises_true_positive_rates_and_needs_a_known_group(fit, baseline, unbiased):
    def gap(predictor):
        predictions, cells = predictor.predict(unbiased.images, unbiased.groups).float(), unbiased.cells
        return abs(predictions[cells == 3].mean() - predictions[cells == 2].mean())

    predictor = fit(METHODS["threshold"]())
    assert gap(predictor) < 0.15 < 0.6 < gap(baseline)
    for groups in (None, unbiased.groups + 1, unbiased.groups - 1):
        with pytest.raises(InputError, match="each group"):
            predictor.predict(unbiased.images, groups)


@pytest.mark.parametrize("constraint", ["equalized_odds", "demographic_parity"])
def test_the_stored_thresholds_decide_as_fairlearn_does(constraint):
    torch.manual_seed(0)
    labels, groups = torch.randint(2, (300,)), torch.randint(3, (300,))
    inputs = (labels * (1 + groups) + groups + 2 * torch.randn(300)).double()[:, None].numpy()
    model = LogisticRegression().fit(inputs, labels)
    scores = torch.from_numpy(model.predict_proba(inputs)[:, 1])
    theirs = ThresholdOptimizer(estimator=model, constraints=constraint, objective="balanced_accuracy_score")
    theirs.fit(inputs, labels.numpy(), sensitive_features=groups.numpy())
    ours = METHODS["threshold"](constraint=constraint).thresholds(scores, labels, groups)
    draws = ours.decide(scores.repeat(2000), groups.repeat(2000))
    expected = theirs._pmf_predict(inputs, sensitive_features=groups.numpy())[:, 1]
    assert draws.view(2000, -1).double().mean(0).numpy() == pytest.approx(expected, abs=0.05)
    assert torch.equal(draws, ours.decide(scores.repeat(2000), groups.repeat(2000)))  # so a pair shares its draw


def test_threshold_does_not_apply_to_three_classes(fit, tinted):
    with pytest.raises(NotApplicableError, match="has 3"):
        fit(METHODS["threshold"](), tinted(50, classes=3))


def test_an_attention_crop_shows_the_part_that_its_map_marks():
    images, maps = torch.linspace(0, 1, 41).expand(1, 1, 41, 41), torch.zeros(1, 1, 41, 41)
    maps[..., 10:20, 28:33] = 1
    assert cal._cropped(images, maps)[0, 0, 0, [0, -1]].tolist() == approx([0.6, 0.9])


def test_the_projection_takes_out_of_a_gradient_what_points_along_the_adversarys():
    layer = torch.nn.Linear(2, 1, bias=False)
    own, other = layer(torch.tensor([3.0, 4.0]))[0], layer(torch.tensor([-2.0, 0.0]))[0]
    (own - adversarial._shared_part(own, other, layer)).backward()
    assert layer.weight.grad.tolist() == [approx([0, 4])]
