import json
import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
import torch
from fairlearn.metrics import demographic_parity_difference
from pytest import approx

import cuvbench
from cuvbench.core.images import write_png
from cuvbench.core.results.measure import Measure

EXAMPLES = Path(__file__).parents[3] / "examples"
TINY = {
    "dataset": "faces-biased",
    "seeds": 2,
    "generators": ["cuvgan"],
    "classifiers": ["baseline", "augment+cuvgan", "augment+oracle"],
    "options": {
        "faces-biased": {"size": 16, "train": 800, "validation": 200, "test": 400},
        "generators": {"updates": 300, "flow_updates": 30, "width": 8},
        "probe": {"updates": 200},
        "baseline": {"epochs": 15},
    },
}


def values(run, metric):
    return run.results.query("metric == @metric").groupby("method").value.mean()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return cuvbench.run(TINY, out=tmp_path_factory.mktemp("tiny"), jobs=2, progress=False)


def test_a_run_writes_what_it_promises(tiny):
    assert tiny.failures == []
    assert list(tiny.results) == ["dataset", "kind", "method", "seed", "metric", "value"]
    for name in ("report.html", "report.md", "spec.toml", "environment.json", "figures/*.pdf", "tables/*.tex"):
        assert list(tiny.folder.glob(name)), name
    assert tomllib.loads((tiny.folder / "spec.toml").read_text())["label"] == "smiling>0.5"
    assert "| baseline | Cross-entropy on the training images" in (tiny.folder / "report.md").read_text("utf-8")


def test_counterfactuals_remove_the_shortcut_and_the_bounds_hold(tiny):
    flips, pixel = 1 - values(tiny, "cf_consistency"), values(tiny, "pixel_mse/color")
    assert flips["augment+oracle"] < flips.baseline / 2
    assert pixel.oracle == 0 < pixel.cuvgan < pixel.identity / 2


def test_the_two_bounds_are_not_ranked_and_true_counterfactuals_are_never_chosen(tiny):
    board = tiny.leaderboard.boards[0]
    assert {entry.method for entry in board.generators.entries if entry.standing == "bound"} == {"oracle", "identity"}
    assert board.benchmark.judged_by_truth and board.classifiers["augment+oracle"].role == "truth"
    assert set(pd.read_csv(tiny.folder / "models.csv").query("kind == 'generator'").method) == {"cuvgan"}


def test_the_metrics_are_those_of_the_stored_predictions(tiny):
    tables = [pd.read_csv(path) for path in tiny.folder.glob("steps/*/predictions.csv")]
    gaps = [demographic_parity_difference(one.label, one.prediction, sensitive_features=one.group) for one in tables]
    assert sorted(gaps) == approx(sorted(tiny.results.query("metric == 'dp'").value))


@pytest.mark.usefixtures("without_figures")
def test_a_seed_gives_the_same_results_with_any_jobs_and_another_seed_others(tiny, tmp_path):
    alone = cuvbench.run(TINY, seeds=[1], out=tmp_path, jobs=1, progress=False).results.query("kind != 'probe'")
    first, second = (tiny.results.query(f"seed == {seed} and kind != 'probe'") for seed in (0, 1))
    assert alone.to_numpy().tolist() == second.to_numpy().tolist()
    assert list(first.value) != list(second.value)


def test_one_more_method_reuses_the_rest_and_a_failure_loses_nothing(tiny, tmp_path, cli):
    out = shutil.copytree(tiny.folder, tmp_path / "run")
    (out / "unstable.py").write_text(
        "from cuvbench import Method\n\n\nclass Nan(Method):\n"
        "    def loss(self, model, batch):\n        return super().loss(model, batch) * float('nan')\n"
    )
    spec = (out / "spec.toml").read_text().replace('"baseline",', '"baseline", "unstable:Nan",')
    (out / "more.toml").write_text(spec)
    status, printed = cli("run", out / "more.toml", "--out", out, "--jobs", 1)
    assert status == 3 and "unstable:Nan, seed 0" in printed and "NaN" in printed
    assert (out / "results.csv").read_bytes() == (tiny.folder / "results.csv").read_bytes()
    environment = json.loads((out / "environment.json").read_text())
    assert environment["steps"] - environment["steps_reused"] == 4


def test_a_repeated_run_starts_no_worker_and_finds_the_same(tiny, monkeypatch):
    monkeypatch.delattr("cuvbench.engine.pool.Worker")
    again = cuvbench.run(TINY, out=tiny.folder)
    assert again.leaderboard.studies[0].findings == tiny.leaderboard.studies[0].findings


def test_the_examples_run_together(tmp_path):
    run = cuvbench.run(EXAMPLES / "own.toml", seeds=1, out=tmp_path, jobs=1, progress=False)
    assert run.failures == []
    assert values(run, "pixel_mse/brightness").linear < values(run, "pixel_mse/brightness").identity
    assert values(run, "accuracy").min() > 0.85
    assert all(len(path.read_text().splitlines()) < 50 for path in EXAMPLES.glob("*.py"))


@pytest.fixture
def own(bars, tmp_path):
    """A user's folder, and edits of it made elsewhere: one table for training, and one of the test images."""
    table, images = bars(260)
    table = table.assign(
        file_name=[f"{row}.png" for row in range(260)], split=["train"] * 160 + ["validation", "test"] * 50
    )
    flipped = table.assign(
        side=table.side.map({"left": "right", "right": "left"}), file_name="flipped-" + table.file_name
    )
    for name, image in zip(
        [*table.file_name, *flipped.file_name], torch.cat([images, bars.draw(flipped)]), strict=True
    ):
        write_png(image, tmp_path / name)
    table.to_csv(tmp_path / "metadata.csv", index=False)
    edits = flipped[["file_name"]].assign(source_file_name=table.file_name, attribute="side", value=flipped.side)
    edits[table.split == "train"].to_csv(tmp_path / "train.csv", index=False)
    edits[table.split == "test"].to_csv(tmp_path / "test.csv", index=False)
    tables = {
        name: {"like": "imported", "path": str(tmp_path / f"{part}.csv")}
        for name, part in (("a", "train"), ("b", "test"))
    }
    return {
        "dataset": str(tmp_path),
        "label": "length>50",
        "sensitive": "side",
        "seeds": 1,
        "judge": "b",
        "options": tables,
    }


@pytest.mark.usefixtures("without_figures")
def test_a_classifier_of_one_box_is_not_given_the_whole_images(own, tmp_path):
    table = pd.read_csv(tmp_path / "metadata.csv")
    table.assign(x0=0, y0=2, x1=14, y1=12).to_csv(tmp_path / "metadata.csv", index=False)
    options = {"classifiers": {"updates": 40}, "folder": {"box_columns": "x0,y0,x1,y1"}}
    spec = own | {"classifiers": ["baseline"], "judge": "none", "options": options}
    run = cuvbench.run(spec, out=tmp_path / "out", jobs=1, progress=False)
    question = {"label": own["label"], "sensitive": "side"}
    for model in (run.classifier(), cuvbench.export(run.folder, out=tmp_path / "model.onnx")):
        with pytest.raises(cuvbench.InputError, match="trained on the box 0,2,14,12"):
            cuvbench.audit(tmp_path, model=model, **question)
    with pytest.raises(cuvbench.InputError, match="trained on the box"):
        cuvbench.repair(tmp_path, model=model, out=tmp_path / "repaired", **question)
    cropped = cuvbench.audit(tmp_path, model=model, box_columns="x0,y0,x1,y1", crop=True, **question)
    assert cropped.metric("accuracy").value == run.results.query("metric == 'accuracy'").value.item()
    assert cuvbench.audit(tmp_path, model=model, resize="stretch", **question).data.audited > 0


@pytest.mark.usefixtures("without_figures")
def test_counterfactuals_made_elsewhere_train_and_judge_and_a_sweep_is_chosen_on_validation(own, tmp_path):
    own["options"] |= {"classifiers": {"updates": 80, "learning_rate": [1e-9, 3e-3]}, "probe": {"updates": 150}}
    run = cuvbench.run(own | {"classifiers": ["augment+a"]}, out=tmp_path / "out", jobs=1, progress=False)
    teacher, _, judge, _, outcome = (benchmark := run.leaderboard.boards[0].benchmark).outcomes
    success = Measure("success", edited="side")
    assert teacher.metrics[success] == judge.metrics[success] == 1 and Measure("realism") in teacher.metrics
    assert 0 < benchmark.judge_error < 0.25 and outcome.metrics[Measure("cf_effect")] < 0.15
    assert outcome.chosen == {"learning_rate": 3e-3}
    assert outcome.metrics[Measure("cf_consistency")] > 0.85 and outcome.metrics[Measure("accuracy")] > 0.85


def test_a_poor_judge_is_no_failure_and_costs_the_consistency_and_nothing_else(own, tmp_path):
    brief = {"cvae": {"updates": 1}, "probe": {"updates": 50}, "classifiers": {"updates": 80}}
    spec = own | {"classifiers": ["baseline"], "judge": "cvae", "judge_error": 0.01, "options": brief}
    run = cuvbench.run(spec, out=tmp_path / "out", jobs=1, progress=False)
    assert not run.failures and "judge was found poor" in (run.folder / "report.md").read_text(encoding="utf-8")
    outcome = run.leaderboard.boards[0].benchmark.outcomes[-1]
    assert outcome.metrics[Measure("accuracy")] > 0.85
    assert {Measure("cf_consistency"), Measure("f_avg")} <= outcome.undefined.keys() - outcome.metrics.keys()


def test_edits_of_test_images_are_refused_for_training_and_no_teacher_judges(own, tmp_path):
    with pytest.raises(cuvbench.InputError, match="50 edits of test images"):
        cuvbench.run(own | {"classifiers": ["pair+b"], "judge": "a"}, out=tmp_path / "out")
    with pytest.raises(cuvbench.InputError, match="cannot be the judge"):
        cuvbench.run(own | {"classifiers": ["pair+b", "pair+a"]}, out=tmp_path / "out")


FACES = 'dataset = "faces"\nclassifiers = ["baseline"]\n'
OWN = 'dataset = "."\nclassifiers = ["baseline"]\nsensitive = "side"\n'


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ('dataset = "face"\nclassifiers = ["baseline"]', "Did you mean 'faces'"),
        ('dataset = "no/where"\nclassifiers = ["baseline"]', "does not exist"),
        ('dataset = "faces"\nclassifiers = ["augment+cuvgann"]', "Did you mean 'cuvgan'"),
        ('dataset = "faces"\nclassifiers = ["augment"]', "Name a generator"),
        ('dataset = "faces"\ngenerators = ["cuvgan"]\ngraph = "eyes->color, color->eyes"', "cycle"),
        (FACES + "seed = 3", "Did you mean 'seeds'"),
        (FACES + "seeds = [1, 1]", "twice"),
        (FACES + "[options.baseline]\nepoch = 3", "Did you mean 'epochs'"),
        (FACES + "[options.baselin]\nepochs = 3", "Did you mean 'baseline'"),
        (FACES + "[options.faces]\nsize = 2", "size = 2"),
        (FACES + "[options", "not TOML"),
        (
            'dataset = "faces"\nclassifiers = ["dfr"]\n[options.dfr]\nepochs = 3',
            "every classifier gets the same epochs",
        ),
        ('dataset = "celeba"\nclassifiers = ["baseline"]', "--data"),
        (OWN, "needs a label"),
        (OWN + 'label = "lenght>50"', "Did you mean 'length'"),
        (OWN + 'label = "length>500"', "does not divide"),
        (OWN + 'label = "length>50"\njudge = "oracle"', "only a simulation"),
    ],
)
def test_a_bad_spec_gets_one_message_and_nothing_is_written(spec, message, own, cli, tmp_path):
    (tmp_path / "spec.toml").write_text(spec)
    status, printed = cli("run", tmp_path / "spec.toml", "--out", tmp_path / "out")
    assert (status, printed.count("\n")) == (2, 1) and message in printed
    assert not (tmp_path / "out").exists()


def test_an_unreadable_image_a_missing_gpu_and_a_foreign_folder_are_refused(own, cli, tmp_path, monkeypatch):
    (tmp_path / "spec.toml").write_text(OWN + 'label = "length>50"')
    (tmp_path / "7.png").write_text("not an image")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for arguments, message in (
        ([tmp_path / "spec.toml", "--out", tmp_path / "out"], "7.png"),
        (["--device", "cuda", "--out", tmp_path / "out"], "no GPU"),
        (["--out", tmp_path], "files that cuvbench did not write"),
    ):
        status, printed = cli("run", *arguments)
        assert status == 2 and message in printed and not (tmp_path / "out").exists()


def test_a_run_in_an_earlier_ones_folder_keeps_the_users_files_and_can_leave_faces_out(tiny, tmp_path, cli):
    out = shutil.copytree(tiny.folder, tmp_path / "run")
    (out / "pictures/mine.png").write_text("mine")
    (out / "spec.toml").write_text(spec := "# my remark\n" + (out / "spec.toml").read_text())
    assert cli("report", out, "--out", tmp_path / "report", "--no-images")[0] == 0
    assert cli("run", out / "spec.toml", "--out", out, "--no-images")[0] == 0
    assert [path.name for path in (out / "pictures").iterdir()] == ["mine.png"]
    assert (out / "spec.toml").read_text() == spec
    assert 'class="strip"' in tiny.report.read_text(encoding="utf-8") and list(tiny.folder.glob("figures/sweep*"))
    for folder in (out, tmp_path / "report"):
        assert 'class="strip"' not in (folder / "report.html").read_text(encoding="utf-8")
        assert not list(folder.glob("figures/sweep*"))


@pytest.mark.usefixtures("without_figures")
def test_an_audit_of_a_runs_classifier_or_its_export_agrees_and_leaves_out_what_it_trained_on(own, tmp_path):
    table = pd.read_csv(tmp_path / "metadata.csv").drop(columns="split")
    table.to_csv(tmp_path / "metadata.csv", index=False)
    own |= {
        "options": {"classifiers": {"updates": 40}},
        "judge": "none",
        "classifiers": ["baseline"],
        "dataset": "mine",
    }
    run = cuvbench.run(
        own, data=table.assign(file_name=f"{tmp_path}/" + table.file_name), out=tmp_path / "out", progress=False
    )
    assert not re.search(
        "flips|judge|consisten", (run.folder / "report.md").read_text(encoding="utf-8").partition("## Run it")[0], re.I
    )
    exported = cuvbench.export(run.folder, out=tmp_path / "model.onnx")
    for model in (run.classifier(), exported):
        result = cuvbench.audit(tmp_path, label="length>50", sensitive="side", model=model)
        assert result.data.audited == run.leaderboard.boards[0].benchmark.sizes["test"]
        assert [result.metric(name).value for name in ("accuracy", "eo")] == approx(
            [values(run, name).baseline for name in ("accuracy", "eo")]
        )
    assert str(EXAMPLES.parent).encode() not in exported.read_bytes()
    assert cuvbench.load_classifier(run.classifier("baseline", 0)).network.architecture.image_shape == (1, 12, 16)
    (tmp_path / "mine.onnx").write_text("mine")
    for options, message in (
        ({"out": tmp_path / "mine.onnx"}, "did not write it"),
        ({"out": exported, "method": "pair"}, "Unknown classifier"),
    ):
        with pytest.raises(cuvbench.InputError, match=message):
            cuvbench.export(run.folder, **options)


def test_a_judge_that_crashes_costs_only_the_metrics_that_need_it(own, tmp_path):
    (tmp_path / "crashing.py").write_text(
        "from cuvbench.generators.identity import Identity\nclass Judge(Identity):\n    def fit(self, *_): 1 / 0\n"
    )
    spec = own | {
        "classifiers": ["baseline"],
        "judge": "crashing:Judge",
        "options": {"probe": {"updates": 1}, "classifiers": {"updates": 80}},
    }
    (tmp_path / "spec.toml").write_text(tomli_w.dumps(spec))
    run = cuvbench.run(tmp_path / "spec.toml", out=tmp_path / "out", jobs=1, progress=False)
    outcome = run.leaderboard.boards[0].benchmark.outcomes[-1]
    assert "division by zero" in run.failures[0] and outcome.metrics[Measure("accuracy")] > 0.85
    assert outcome.undefined.keys() == {Measure("cf_consistency"), Measure("cf_effect")} and run.classifier().is_dir()
