"""What a release stored must open, whole, in every later version. Never write these fixtures again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pytest import approx

import cuvbench
from cuvbench.auditing.models.network import Network
from cuvbench.classifiers.embedding import Embedder
from cuvbench.classifiers.record import TrainingRecord
from cuvbench.core.images.cache import hash_images
from cuvbench.core.results.audit import Audit
from cuvbench.core.results.measure import Measure
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.training import Objective, train
from cuvbench.engine.store import Store
from tests.scenes import draw_scenes

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
ADDED = FIXTURES.with_name("format-1-added-in-0.2")
NEW = FIXTURES.with_name("added-in-0.3")
FROZEN = NEW / "frozen-classifier"
pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.mark.parametrize("run", [FIXTURES / "run", NEW / "run"], ids=["format 1", "format 2"])
def test_a_stored_run_gives_its_results_again(run, tmp_path):
    leaderboard = cuvbench.report(run, out=tmp_path)
    stored = pd.read_csv(run / "results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), stored)
    accuracy = stored.query("method == 'baseline' and metric == 'accuracy'").value.mean()
    assert leaderboard.boards[0].classifiers["baseline"].metrics["accuracy"].mean == approx(accuracy)


def test_a_stored_net_effect_is_kept_whole_as_the_mean_over_the_labels(tmp_path):
    classifiers = cuvbench.report(ADDED / "net-effect", out=tmp_path).boards[0].classifiers
    stored = pd.read_csv(ADDED / "net-effect/results.csv")
    renamed = stored.assign(metric=stored.metric.str.replace("cf_effect", "cf_mean_effect"))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), renamed)
    assert classifiers["baseline"].metrics["cf_mean_effect"].values == approx({0: 0.644201, 1: 0.838068}, abs=1e-6)
    page = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "| Mean net effect" in page and "| Net effect" not in page


def test_a_stored_run_pools_with_a_new_one_and_their_net_effects_stay_apart(tmp_path):
    old = ADDED / "net-effect"
    new = cuvbench.run(old / "spec.toml", seeds=[2, 3], out=tmp_path / "new", jobs=1, progress=False)
    (board,) = cuvbench.report([old, new.folder], out=tmp_path / "both").boards
    seeds = {"accuracy": [0, 1, 2, 3], "cf_mean_effect": [0, 1], "cf_effect": [2, 3]}
    assert {name: list(board.classifiers["reweight"].metrics[name].values) for name in seeds} == seeds
    tests = board.classifiers.against_reference("reweight")
    assert {name: list(tests[Measure(name)].difference.values) for name in seeds} == seeds


@pytest.mark.parametrize("stored", [FIXTURES, ADDED], ids=["cuvgan", "flowedit"])
def test_a_stored_generator_makes_the_edits_that_it_made(stored, tmp_path):
    made = cuvbench.edit(stored / "generator", data=FIXTURES / "images", do="length=80", out=tmp_path)
    expected = pd.read_csv(stored / "edits/metadata.csv")
    assert made.light.to_numpy() == approx(expected.light.to_numpy())
    for name in expected.file_name:
        now, then = (np.asarray(Image.open(folder / name), int) for folder in (tmp_path, stored / "edits"))
        assert np.abs(now - then).max() <= 1


def test_a_stored_classifier_gives_the_stored_audit_again_in_that_audits_folder(bars, tmp_path, monkeypatch):
    stored = Audit.model_validate_json((FIXTURES / "audit/audit.json").read_bytes())
    assert json.loads(stored.model_dump_json(exclude_unset=True)) == json.loads(
        (FIXTURES / "audit/audit.json").read_bytes()
    )
    (table, images), out = bars(120, seed=5), shutil.copytree(FIXTURES / "audit", tmp_path / "audit")
    monkeypatch.chdir(FIXTURES)
    result = cuvbench.audit(table, images=images, label="length>50", sensitive="side", model="classifier", out=out)
    assert (result.models[0].hash, result.groups[0].count) == (stored.models[0].hash, stored.groups[0].count)
    for name in ("accuracy", "dp", "eo", "auroc"):
        assert result.metric(name).model_dump() == approx(stored.metric(name).model_dump())
    now, then = (pd.read_csv(folder / "predictions.csv").score for folder in (out, FIXTURES / "audit"))
    assert now.to_numpy() == approx(then.to_numpy(), abs=1e-4)


def test_a_stored_step_is_whole(tmp_path):
    name = json.loads((FIXTURES / "classifier/step.json").read_bytes())["name"]
    shutil.copytree(FIXTURES / "classifier", tmp_path / name)
    assert Store(tmp_path).load(name).status == "done"


def test_training_resumes_from_a_stored_checkpoint(tmp_path):
    """It was stored after 10 of 20 updates. The expected weights are those of a job that was never stopped."""
    drawn = []
    with running(Runtime(checkpoints=shutil.copytree(FIXTURES / "checkpoint", tmp_path / "checkpoint"))):
        line = torch.nn.Linear(3, 1)
        objective = Objective(
            line, lambda x: (line(x) - x.sum(1, keepdim=True)).square().mean(), 0.1, weight_decay=0.01
        )
        train("line", [objective], lambda: drawn.append(1) or (torch.randn(8, 3),), updates=20, mixed_precision=False)
    assert (len(drawn), line.weight[0].tolist()) == (10, approx([0.753786, 0.966797, 0.155836], abs=1e-4))


def test_a_stored_run_of_forecasters_gives_its_results_again(tmp_path):
    leaderboard = cuvbench.report(ADDED / "tracks", out=tmp_path)
    pd.testing.assert_frame_equal(*(pd.read_csv(folder / "results.csv") for folder in (tmp_path, ADDED / "tracks")))
    assert leaderboard.boards[0].of("forecaster")["mlp+zero"].outcomes[0].paths


def test_a_stored_audit_keeps_its_comparisons_and_slices():
    stored = Audit.model_validate_json(text := (ADDED / "audit.json").read_bytes())
    assert json.loads(stored.model_dump_json(exclude_unset=True)) == json.loads(text)
    assert stored.comparisons and stored.slices[0].where == ["camera=old"]


def audit_frozen(bars, out, **options):
    table, images = bars(40, seed=5)
    cuvbench.audit(table, images=images, label="length>50", sensitive="side", model=FROZEN, out=out, **options)
    now, then = map(pd.read_csv, (out / "predictions.csv", NEW / "frozen-predictions.csv"))
    assert now.score.to_numpy() == approx(then.score.to_numpy(), abs=1e-4) and then.score.std() > 0.1


def test_a_stored_frozen_classifier_gives_its_answers_again_and_keeps_its_record(bars, tmp_path):
    audit_frozen(bars, tmp_path)
    assert TrainingRecord.load(FROZEN).model_dump(mode="json") == json.loads((FROZEN / "training.json").read_bytes())


def test_an_audits_stored_cache_answers_in_the_models_place(bars, tmp_path, monkeypatch):
    """Its keys hold the libraries' versions, so it was stored, and is read, as if there were none."""
    monkeypatch.setattr("cuvbench.auditing.models.cache.distributions", lambda name: [])
    monkeypatch.setattr(Network, "answer", lambda *_: pytest.fail("the model was run"))
    audit_frozen(bars, tmp_path / "out", cache=shutil.copytree(NEW / "audit-cache", tmp_path / "cache"), device="cpu")


def test_stored_features_are_found_again_by_the_backbone_and_the_pixels(bars, tmp_path, monkeypatch):
    shutil.copytree(NEW / "features-v1", tmp_path / "features-v1")
    monkeypatch.setenv("CUVBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr("cuvbench.classifiers.embedding.half_precision", lambda device: None)
    architecture = cuvbench.load_classifier(FROZEN).network.architecture.model_copy(update={"frozen_width": None})
    embedder, (_, images) = Embedder(architecture, FROZEN / "backbone.safetensors"), bars(100, seed=7)
    found = embedder.cache.find(hashes := hash_images(images.numpy()))
    assert np.stack([found[one] for one in hashes.tolist()]) == approx(embedder.embed(images), abs=1e-4)


def test_a_stored_repair_opens_whole_and_its_model_answers_again_on_the_same_images(tmp_path):
    stored = Audit.model_validate_json(text := (NEW / "repair/audit.json").read_bytes())
    assert json.loads(stored.model_dump_json(exclude_unset=True)) == json.loads(text) and stored.repair.tried
    table, images = draw_scenes(240, skew=0.7)
    cuvbench.audit(
        table, images=images, label="light", sensitive="ground", model=NEW / "repair/model.onnx", out=tmp_path
    )
    now, then = map(pd.read_csv, (tmp_path / "predictions.csv", NEW / "repair/predictions.csv"))
    assert now.score.to_numpy() == approx(then.score_repaired.to_numpy(), abs=1e-4)
