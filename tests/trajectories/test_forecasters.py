import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from pytest import approx

import cuvbench
from cuvbench.bench.plan import plan_run
from cuvbench.bench.spec import read_spec
from cuvbench.core.errors import InputError
from cuvbench.core.runtime import Runtime, running
from cuvbench.trajectories import FORECASTERS
from cuvbench.trajectories.drawn import BiasedTracks
from cuvbench.trajectories.forecaster import measure
from cuvbench.trajectories.metrics import best_errors
from cuvbench.trajectories.windows import Crowd, Truth, Windows

DATA = BiasedTracks(train=100, validation=10, test=30, bias=1, samples=2, observed=5, predicted=6)
TRAIN, VALIDATION, _ = (Windows.cut(split, DATA) for split in DATA.folds(0)["unbiased"])
LEARNING = [name for name in FORECASTERS if FORECASTERS[name].learns]


def test_a_window_shares_one_best_sample_and_each_error_has_its_own():
    # Two samples of two frames, on a line, where the truth is 0. The third person is a neighbour, the fourth is alone.
    misses = torch.tensor([[[0, 2], [3, 1]], [[4, 4], [1, 1]], [[0, 0], [99, 99]], [[1, 3], [4, 2]]]).float()
    paths = torch.stack([misses, 0 * misses], -1)[None]
    crowd = Crowd(torch.zeros(1, 4, 2, 2), torch.ones(1, 4, 2), torch.tensor([[0, 0, 0, 1]]))
    truth = Truth(torch.zeros(1, 4, 2, 2), torch.tensor([[True, True, False, True]]))
    expected = torch.tensor([[1.0, 1, 2, 1], [1, 1, 1, 1], [2, 2, 2, 2]])
    torch.testing.assert_close(best_errors(paths, crowd, truth)[truth.scored], expected)


def test_constant_velocity_misses_a_walker_who_stops_by_a_step_more_each_frame():
    history = torch.arange(5.0)[:, None] * torch.tensor([0.3, 0.4])
    crowd = Crowd(history[None, None], torch.ones(1, 1, 5), torch.zeros(1, 1))
    windows = Windows(crowd, Truth(history[-1].expand(1, 1, 6, 2), torch.ones(1, 1, dtype=bool)), None)
    errors = measure(FORECASTERS["constant-velocity"]().build(DATA, None), windows)
    assert (errors["ade"], errors["fde"]) == approx((0.5 * 3.5, 0.5 * 6))


@pytest.mark.parametrize("name", LEARNING)
def test_with_subtraction_it_learns_and_sees_its_own_window_alone(name):
    forecaster = FORECASTERS[name](updates=120, batch_size=64, checks=1, augment=name == "mlp", learning_rate=0.01)
    with running(Runtime()):
        model = forecaster.build(DATA, "zero")
        model.unit.fill_(0.4)
        before = measure(model, VALIDATION)["fde"]
        forecaster.fit(model, TRAIN, VALIDATION)
        assert measure(model, VALIDATION)["fde"] < 0.7 * before
    crowd = VALIDATION.crowd
    own = crowd.window == crowd.window[:, :1]
    moved = crowd._replace(history=torch.where(own[..., None, None], crowd.history, torch.randn_like(crowd.history)))
    forecasts = []
    for given in (crowd, moved):
        with running(Runtime()):
            forecasts.append(model(given)[own])
    torch.testing.assert_close(*forecasts)


def test_the_mean_intervention_is_the_mean_encoding_of_its_base():
    forecaster = FORECASTERS["mlp"](updates=1, checks=1)
    base, model = forecaster.build(DATA, None), forecaster.build(DATA, "mean")
    forecaster.fit(model, TRAIN, VALIDATION, base)
    expected = base.network.encode(TRAIN.crowd)[0][TRAIN.truth.scored].mean(0)
    torch.testing.assert_close(model.intervention(torch.zeros(1, 1, 64))[0, 0], expected.detach())


def test_a_run_on_ones_own_tracks_tests_each_intervention_against_its_base(tmp_path, monkeypatch):
    (tmp_path / "tracks").mkdir()
    for scene, (recording,) in zip(
        ("=hall", "gate"), DATA.model_copy(update={"validation": 60}).folds(0)["unbiased"], strict=False
    ):
        columns = [recording.frames, recording.people, *(100 * recording.positions.T)]  # in centimetres
        pd.DataFrame(columns).T.to_csv(tmp_path / "tracks" / f"{scene}.txt", sep=" ", header=False, index=False)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    names = ["constant-velocity", "mlp+mean", "my_forecaster:Loner+generated"]
    options = {"tracks": {"observed": 5, "predicted": 6}, "forecasters": {"updates": 40, "batch_size": 64}}
    spec = {"dataset": str(tmp_path / "tracks"), "seeds": 2, "forecasters": names, "options": options}
    run = cuvbench.run(spec, out=tmp_path / "run", jobs=1, progress=False)
    assert run.failures == [] and set(run.results.kind) == {"forecaster"}
    means = run.results.pivot_table("value", "method", "metric")
    assert means.ade.tolist() == approx(((means["ade/=hall"] + means["ade/gate"]) / 2).tolist())
    assert 1 < means.ade["mlp"] < means.ade["constant-velocity"] / 2 and (means.ade <= means.joint_ade).all()
    tests = pd.read_csv(run.folder / "tables/comparisons.csv").query("metric == 'ade'")
    assert ["mlp+mean", "mlp"] in tests[["method", "against"]].to_numpy().tolist()
    assert any(re.search(r"mlp\+mean is [a-z ]+ mlp on", text) for text in run.leaderboard.studies[0].findings)
    assert (run.folder / "figures/paths-mlp.pdf").is_file()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"forecasters": ["constant-velocity+zero"]}, "learns nothing"),
        ({"forecasters": ["mlp+zeros"]}, "Did you mean 'zero'"),
        ({"forecasters": ["mlp"], "classifiers": ["baseline"]}, "classifiers goes with images"),
        ({"classifiers": ["baseline"]}, "holds tracks, not images"),
        ({"forecasters": ["mlp"], "dataset": "eth-ucy"}, "needs --data"),
        ({"forecasters": ["mlp"], "options": {"tracks-biased": {"least_people": 9}}}, "train data has no 20 frames"),
    ],
)
def test_a_wrong_spec_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        plan_run(*read_spec({"dataset": "tracks-biased", **spec}), None)
