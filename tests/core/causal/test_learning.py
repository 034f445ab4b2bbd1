import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

from cuvbench.core.attributes import Attribute
from cuvbench.core.causal import CausalModel, parse_graph
from cuvbench.core.causal.learning import learn_causal_model
from cuvbench.core.errors import InputError

N = 7000


def learn(values, categories=None, **options):
    names = {name: tuple(map(str, range(count))) for name, count in (categories or {}).items()}
    schema = {name: Attribute(low=0, high=1, categories=names.get(name, ())) for name in values}
    return CausalModel.model_validate_json(learn_causal_model(values, schema, **options).model_dump_json())


def faces(rng, n=N):
    race, smiling, skin, eyes = rng.random((4, n))
    return race, {"smiling": smiling, "color": 0.4 * race + 0.6 * skin, "eyes": 0.2 * race + 0.3 * smiling + eyes / 2}


@pytest.fixture
def rng():
    return np.random.default_rng(100)


def test_finds_the_graph_of_the_faces_and_edits_their_latent(rng):
    race, values = faces(rng)
    model = learn(values)
    assert model.causes("eyes") == approx({"smiling": 0.3, "latent_1": 0.2}, abs=0.05)
    assert model.causes("color") == approx({"latent_1": 0.4}, abs=0.05)
    assert (len(model.edges), model.notes) == (3, [])
    target = rng.random(N)
    after = model.counterfactual(values, {"latent_1": target})
    errors = [after[name] - values[name] - w * (target - race) for name, w in zip(values, (0, 0.4, 0.2), strict=True)]
    assert np.mean(np.square(errors)) < 0.0035


def test_the_same_seed_gives_the_same_model(rng):
    _, values = faces(rng, 500)
    assert learn(values, seed=3) == learn(values, seed=3)


@pytest.mark.parametrize("noise", ["uniform", "laplace", "exponential"])
def test_finds_a_chain_and_a_fork_in_any_units(rng, noise):
    a, b, c, d, e = getattr(rng, noise)(size=(5, N))
    b = b - 0.5 * a
    model = learn({"d": d + 0.4 * b, "c": 1e3 * (c + 0.3 * b) + 1e6, "b": b, "a": a / 100, "e": e})
    found = {(edge.cause, edge.effect): edge.weight for edge in model.edges}
    assert found == approx({("a", "b"): -50, ("b", "c"): 300, ("b", "d"): 0.4}, rel=0.1)


def test_a_confounder_behind_the_cause_does_not_bias_its_weight(rng):
    latent, a, b, c = rng.random((4, N))
    a = a + latent
    b = b + a
    values = {"a": a, "b": b, "c": c + 0.5 * b - 1.5 * latent}  # least squares of c on b gives 0
    model = learn(values, graph="a->b, b->c, a<->c")
    assert model.causes("c") == approx({"b": 0.5, "latent_1": 1.5}, rel=0.1)
    assert model.causes("a") == approx({"latent_1": -1}, rel=0.1)


def test_weights_undo_selection(rng):
    a, b = rng.random((2, 2 * N))
    chance = np.where((a > 0.5) == (b > 0.5), 0.95, 0.05)
    kept = rng.random(2 * N) < chance
    assert learn({"a": a[kept], "b": b[kept]}, weights=1 / chance[kept]).edges == []


def test_gaussian_noise_gives_no_direction_and_says_so(rng):
    a, b = rng.normal(size=(2, 2000))
    model = learn({"a": a, "b": b + a})
    assert str(model.graph) == "a<->b"
    assert "cannot tell" in model.notes[0]


def test_constant_missing_and_stray_values_do_not_hide_an_edge(rng):
    a, b = rng.random((2, N))
    b += a
    a[:2] = 9999, np.nan
    model = learn({"a": a, "b": b, "c": np.full(N, 0.1)})
    assert str(model.graph) == "a->b"
    assert "1 far outlying value(s) of 'a'" in model.notes[0]


def test_limits_of_the_search(rng):
    many = {f"x{i}": rng.random(50) for i in range(11)}
    with pytest.raises(InputError, match="at most 10 continuous attributes, and there are 11"):
        learn(many)
    assert learn(many, graph="none").edges == []
    assert "No graph was searched for" in learn({"a": many["x0"], "b": many["x0"] + many["x1"]}).notes[0]


def test_a_given_graph_replaces_the_search(rng):
    _, values = faces(rng, 500)
    graph = "eyes->smiling, color<->eyes, color<->smiling"
    assert learn(values, graph=graph).graph == parse_graph(graph, values)


@pytest.mark.parametrize("graph", ["thickness->intensity", None])
def test_a_sigmoid_mechanism_keeps_its_noise_and_bounds(rng, graph):
    def intensity(thickness):
        return 64 + 191 * expit(2 * thickness - 5 + noise)

    thickness, noise = 0.5 + rng.gamma(10, 0.2, N), rng.normal(0, 0.5, N)
    values, target = {"thickness": thickness, "intensity": intensity(thickness)}, rng.permutation(thickness)
    after = learn(values, graph=graph, mechanisms="nonlinear").counterfactual(values, {"thickness": target})
    assert np.abs(after["intensity"] - intensity(target)).mean() < 0.6
    assert 63 < after["intensity"].min() < after["intensity"].max() < 256
    assert "linear" in learn(values, graph=graph).notes[-1]


def test_a_curve_whose_noise_grows(rng):
    x, noise = rng.uniform(-1, 1, (2, N))
    values = {"x": x, "y": x**2 + np.exp(x) * noise / 4}
    after = learn(values, graph="x->y", mechanisms="nonlinear").counterfactual(values, {"x": -x})
    assert np.abs(after["y"] - x**2 - np.exp(-x) * noise / 4).mean() < 0.02


def test_each_category_of_a_cause_has_its_own_effect(rng):
    kind, shifts = rng.integers(3, size=N), np.array([0, 2, -1])
    values = {"kind": kind.astype(float), "size": shifts[kind] + rng.random(N)}
    assert learn(values, {"kind": 3}).edges == []
    model = learn(values, {"kind": 3}, graph="kind->size")
    assert model.counterfactual(values, {"kind": 1})["size"] == approx(values["size"] + 2 - shifts[kind], abs=0.03)
    assert model.causes("size") == approx({"kind": 3}, abs=0.03)


def test_a_two_valued_effect_takes_its_likeliest_code(rng):
    age, noise = rng.random(N), rng.logistic(size=N)
    values = {"age": age, "grey": 1.0 * (10 * age - 5 + noise > 0)}
    after = learn(values, {"grey": 2}, graph="age->grey").counterfactual(values, {"age": 1 - age})
    assert set(after["grey"]) == {0, 1}
    assert np.mean(after["grey"] == (5 - 10 * age + noise > 0)) > 0.85


def test_a_latent_leaves_categories_valid(rng):
    latent, a, b, c = rng.random((4, 1000))
    values = {"a": 1.0 * (a + latent > 1), "b": b + latent, "c": np.floor(1.5 * (c + latent))}
    model = learn(values, {"a": 2, "c": 3}, graph="a<->b, b<->c")
    after = model.counterfactual(values, {"latent_1": 1, "latent_2": 1})
    assert set(after["a"]) <= {0, 1}
    assert after["b"].mean() > values["b"].mean()
    assert after["c"] == approx(values["c"])
