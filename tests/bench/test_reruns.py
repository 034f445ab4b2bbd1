"""Which steps of a real plan an edit of cuvbench's own code runs again."""

import sys
from pathlib import Path

import pytest

from cuvbench.bench.plan import plan_run
from cuvbench.bench.spec import read_spec
from cuvbench.classifiers import METHODS
from cuvbench.core.runtime import Runtime, running
from cuvbench.engine.graph import StepGraph
from cuvbench.engine.hashing import StepHash

BRIEF = {
    "dataset": "faces-biased",
    "seeds": 1,
    "options": {
        "faces-biased": {"size": 16, "train": 400, "validation": 200, "test": 100, "bias": 0.5},
        "classifiers": {"updates": 2},
        "probe": {"updates": 2},
    },
}
TRACKS = {"dataset": "tracks-biased", "seeds": 1, "forecasters": ["mlp"]}


def scores(spec):
    return [entry.score for plan in plan_run(*read_spec(spec), None) for entry in plan.entries]


def every_method(generator):
    return [f"{name}+{generator}" if METHODS[name].uses_counterfactuals else name for name in METHODS]


@pytest.fixture(scope="module")
def steps():
    return scores(BRIEF | {"generators": ["cuvgan", "msp"], "classifiers": every_method("msp")}) + scores(TRACKS)


def rerun(steps, file, addition=b"\nprint('edited')\n"):
    """The steps that get another folder once each file whose path ends in `file` has this added."""
    before, read = StepGraph(steps, "cpu"), Path.read_bytes

    def edited(path):
        return read(path) + addition if path.as_posix().endswith(file) else read(path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "read_bytes", edited)
        after = StepGraph(steps, "cpu")
    return [node.step for node in before if node.name not in after.nodes]


def kinds(steps):
    return {type(step).__name__ for step in steps}


def test_a_comment_or_a_docstring_in_every_file_reruns_nothing(steps):
    assert rerun(steps, ".py", b'\n# A comment.\n"""A docstring."""\n') == []


@pytest.mark.parametrize("file", ["reports/pages.py", "auditing/gate.py", "bench/ranking/leaderboard.py"])
def test_code_that_no_step_runs_reruns_nothing(steps, file):
    assert rerun(steps, file) == []


def test_the_forecasters_metrics_rerun_only_forecasters(steps):
    assert kinds(rerun(steps, "trajectories/metrics.py")) == {"FitForecaster", "ScoreForecaster"}


@pytest.mark.parametrize("method", list(METHODS))
def test_a_methods_file_reruns_that_method_and_those_that_build_on_it(steps, method):
    two_stages = ["jtt", "afr", "xrm", "dfr", "ckd", "threshold"]
    building = {"augment": ["pair"], "baseline": two_stages, "group-dro": ["xrm"], "subsample": ["dfr"]}
    methods = {method, *building.get(method, [])}
    titles = [step.title for step in rerun(steps, f"methods/{method.replace('-', '_')}.py")]
    titles = [title for title in titles if not title.startswith("the first model of ")]
    found = sorted(title.removesuffix(", seed 0").removesuffix("+msp") for title in titles)
    assert found == sorted([*methods, *(f"scoring {name}" for name in methods)])


def test_a_generators_file_reruns_it_and_the_methods_that_train_on_its_images(steps):
    titles = {step.title for step in rerun(steps, "generators/msp.py")}
    assert {"msp, seed 0", "pair+msp, seed 0"} <= titles
    assert not {"baseline, seed 0", "cuvgan, seed 0", "probe"} & titles


@pytest.mark.parametrize("file", ["core/training/loop.py", "core/runtime.py", "engine/worker.py", "core/__init__.py"])
def test_shared_code_reruns_every_step(steps, file):
    assert len(rerun(steps, file)) == len(StepGraph(steps, "cpu").nodes)


def test_one_more_line_in_a_registry_reruns_nothing_but_a_statement_beside_it_does(steps):
    assert rerun(steps, "classifiers/__init__.py", b'\nMORE = Registry("more", "", {})\n') == []
    assert "FitClassifier" in kinds(rerun(steps, "classifiers/__init__.py"))


@pytest.mark.parametrize(
    ("imports", "base", "uses_pair"),
    [
        ("from cuvbench import Method", "Method", False),
        ("import cuvbench", "cuvbench.Method", False),
        ("import cuvbench as bench", "bench.Method", True),
        ("import cuvbench", "getattr(cuvbench, 'Method')", True),
        ("import importlib", "importlib.import_module('cuv' + 'bench').Method", True),
        ("from cuvbench.classifiers import METHODS", "METHODS['baseline']", True),
    ],
)
def test_a_users_method_depends_on_all_that_it_can_reach(imports, base, uses_pair, tmp_path, monkeypatch):
    (tmp_path / f"{tmp_path.name}.py").write_text(f"{imports}\nclass Mine({base}): pass")
    monkeypatch.syspath_prepend(tmp_path)
    steps = scores(BRIEF | {"classifiers": [f"{tmp_path.name}:Mine"]})
    for file in (f"{tmp_path.name}.py", "classifiers/feed.py"):
        assert kinds(rerun(steps, file)) == {"FitClassifier", "ScoreClassifier"}
    assert bool(rerun(steps, "methods/pair.py")) == uses_pair


def test_every_module_that_a_step_really_runs_is_in_its_hash_or_an_inputs(tmp_path):
    graph = StepGraph(scores(BRIEF | {"classifiers": every_method("oracle")}), "cpu")
    hashed = {node.name: StepHash(node.step, "cpu", graph.sources, graph.name).code for node in graph}
    called = set()

    def note(frame, event, argument):
        called.add(frame.f_globals.get("__name__", ""))

    for node in graph:
        called.clear()
        (tmp_path / node.name).mkdir()
        with running(Runtime()):
            sys.settrace(note)
            try:
                node.step.run(tmp_path / node.name, lambda step: tmp_path / graph.name(step))
            finally:
                sys.settrace(None)
        covered = {module for name in (node.name, *node.inputs) for module in hashed[name]}
        assert type(node.step).__module__ in called
        called.discard(StepGraph.__module__)  # which names the folders here
        assert {module for module in called if module.startswith("cuvbench.")} <= covered, node.step.title
