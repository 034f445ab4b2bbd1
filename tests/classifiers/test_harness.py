"""What a plug-in is shown, and what it cannot get away with."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from cuvbench import Baseline, Examples, InputError, Method, PartialBaseline, Predictor
from cuvbench.classifiers import METHODS
from cuvbench.classifiers.harness import first_stage, train_classifier
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.record import TrainingRecord
from cuvbench.core.errors import NotApplicableError
from cuvbench.core.runtime import Runtime, running


@pytest.fixture(scope="module")
def train(tinted):
    def train(method, examples=None, **given):
        with running(Runtime(seed=1)):
            terms = TrainingOptions(updates=4, batch_size=8)
            return train_classifier(method, examples or tinted(40), tinted(40, seed=1, bias=0.5), terms, **given)

    return train


@pytest.mark.parametrize(
    ("declared", "groups"), [(None, [2, 2, 2]), ("training", [2, 2, 2]), ("validation", [1, 1, 2]), ("none", [1, 1, 1])]
)
def test_a_method_sees_only_the_groups_that_it_declares(declared, groups, train):
    seen = []

    class Looking(Method):
        def fit(self, train, validation, terms):
            seen.extend(len(part.unique()) for part in (train.groups, train.counterfactual_groups, validation.groups))
            return super().fit(train, validation, terms)

    if declared:
        Looking.group_labels = declared
    assert train(Looking()).record.group_labels == (declared or "training")
    assert seen == groups


def test_without_group_labels_nothing_depends_on_the_groups(tinted):
    def outcome(seed):
        shuffled = torch.randint(2, (40,), generator=torch.Generator().manual_seed(seed))
        parts = [replace(tinted(40, seed=part), groups=shuffled) for part in (0, 1)]
        with running(Runtime()):
            predictor = train_classifier(METHODS["xrm"](), *parts, TrainingOptions(updates=6)).predictor
        return predictor.validation_score, predictor.network.head.weight.tolist()

    assert outcome(0) == outcome(1)


def test_balanced_batches_and_a_source_that_needs_groups_count_as_group_labels():
    pair = METHODS["pair"]
    needed = [pair().labels_needed(), pair().labels_needed(True), pair(balanced=True).labels_needed()]
    assert needed == ["none", "training", "training"]
    assert first_stage(METHODS["ckd"](), "none") == (Baseline(), "none")
    assert first_stage(METHODS["ckd"](), "training") == first_stage(METHODS["dfr"](), "validation")


def test_a_misspelt_declaration_is_refused():
    with pytest.raises(InputError, match='In Odd, write group_labels = "training"'):

        class Odd(Method):
            group_labels = "val"


def longer(method, train, validation, terms):
    terms.updates *= 3
    return Method.fit(method, train, validation, terms)


def repeated(method, *given):
    return [Method.fit(method, *given) for _ in range(3)][-1]


def with_its_own_optimiser(method, train, validation, terms):
    predictor = Method.fit(method, train, validation, terms)
    optimiser = torch.optim.SGD(predictor.network.parameters())
    for _ in range(8):
        optimiser.step()
    return predictor


def wider(method, train, validation, terms):
    return Method.fit(method, train, validation, terms.model_copy(update={"batch_size": 24}))


def on_validation_too(method, train, validation, terms):
    both = {name: torch.cat([vars(train)[name], vars(validation)[name]]) for name in ("images", "labels", "groups")}
    return Method.fit(method, replace(train, **both), validation, terms)


@pytest.mark.parametrize(
    ("cheat", "flag"),
    [
        *((one, "it made 12 updates, where every method gets 4") for one in (longer, repeated, with_its_own_optimiser)),
        (wider, "batches of 24 images, where every method gets 8"),
        (on_validation_too, "it trained on 40 validation images"),
    ],
)
def test_breaking_the_terms_is_flagged_even_in_a_first_model(cheat, flag, train, tmp_path):
    class Cheat(Method):
        fit = cheat

    class Second(Method):
        def starts_from(self):
            return Cheat()

    for method in (Cheat(), Second()):
        train(method).record.save(tmp_path)
        [found] = TrainingRecord.load(tmp_path).flags
        assert flag in found


def test_the_validation_score_is_measured_whatever_the_method_says_or_changes(train):
    class Boasting(Method):
        def infer_groups(self, examples):  # each image of class 0 is a cell, so the mean over cells is nearly 1
            return torch.arange(len(examples)) * (examples.labels == 0)

        def fit(self, train, validation, terms):
            network = super().fit(train, validation, terms).network
            network.head.bias.data[0] = 100
            validation.labels.zero_()
            return Predictor(network, 0.999)

    assert train(Boasting()).predictor.validation_score == 0.5


def test_inferred_groups_choose_among_a_methods_trials_but_not_among_methods(train):
    class Wary(Method):
        def infer_groups(self, examples):
            return torch.arange(len(examples)) * examples.labels

        def fit(self, train, validation, terms):
            predictor = super().fit(train, validation, terms)
            predictor.network.head.bias.data[0] = 100
            return predictor

    trained = train(Wary())
    assert trained.predictor.validation_score < 0.1 and trained.record.plain_score == 0.5


def test_a_first_model_that_is_given_is_not_trained_again(train):
    first = train(Baseline())
    record = train(METHODS["threshold"](), first=first.predictor, first_record=first.record).record
    assert (record.updates, record.first_updates, record.fitted_to_validation, record.flags) == (0, 4, True, ())
    assert train(METHODS["threshold"](), first=first.predictor).predictor.network is first.predictor.network


def test_a_chain_of_first_models_is_refused(train):
    class Third(Method):
        def starts_from(self):
            return METHODS["jtt"]()

    with pytest.raises(InputError, match="no first model of its own"):
        train(Third())


def test_a_partial_baseline_stops_early_and_never_draws_what_it_holds_out(train, tinted):
    drawn = set()

    class Watched(PartialBaseline):
        def loss(self, model, batch):
            drawn.update(batch.rows.tolist())
            return super().loss(model, batch)

    method = Watched(length=0.5, held_out=0.9)
    assert train(method).record.updates == 2
    with running(Runtime(seed=1)):
        assert drawn == set(torch.arange(40)[~method.unseen(tinted(40))].tolist())


def test_what_a_method_lacks_makes_it_not_applicable(train, tinted):
    examples = tinted(40)
    with pytest.raises(NotApplicableError, match="cannot train on frozen features"):
        train(METHODS["cal"](), replace(examples, images=torch.rand(40, 5)))
    ungrouped = replace(examples, groups=-examples.labels)
    with pytest.raises(NotApplicableError, match="one label has none"):
        train(METHODS["group-dro"](), ungrouped)
    assert train(Baseline(), ungrouped).record.updates == 4


def test_the_two_stage_example_keeps_to_the_terms(train, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    record = train(METHODS["my_two_stages:Doubt"]()).record
    assert (record.group_labels, record.first_updates, record.updates, record.flags) == ("none", 1, 4, ())


def test_a_linear_head_on_centred_features_learns_that_a_class_is_rare():
    noise = torch.randn(2000, 32, generator=torch.Generator().manual_seed(0))
    labels = (noise[:, 0] > 1.28).long()  # a tenth, which one feature tells exactly
    examples = Examples(noise, labels, torch.zeros_like(labels))
    with running(Runtime()):
        terms = TrainingOptions(frozen=True, updates=600, checks=1)
        predictor = train_classifier(METHODS["baseline"](), examples, examples, terms).predictor
    assert (predictor.predict(noise) == labels).float().mean() > 0.95
