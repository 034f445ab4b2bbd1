import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvbench.bench.ranking.leaderboard import build_leaderboard
from cuvbench.core.results.leaderboard import TIERS
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import Benchmark, Outcome, RunRecord, SpecQuestion

WOBBLE = (-0.001, 0.0, 0.001)
ACCURACY, CONSISTENCY, SCORE = Measure("accuracy"), Measure("cf_consistency"), Measure("score", "validation")
PIXELS = Measure("pixel_mse", edited="eyes")
ROLES = {"oracle": "truth", "identity": "no edit", "msp": "reference"}


def classifier(method, accuracy, consistency, validation=None, wobble=WOBBLE, **fields):
    score, validation_consistency = validation or (accuracy, consistency)
    return [
        Outcome(
            kind="classifier",
            method=method,
            seed=seed,
            generator=method.partition("+")[2] or None,
            metrics={
                ACCURACY: accuracy + noise,
                CONSISTENCY: consistency + noise,
                SCORE: score,
                Measure("cf_consistency", "validation"): validation_consistency,
            },
            **fields,
        )
        for seed, noise in enumerate(wobble)
    ]


def generator(method, error):
    metrics = [{PIXELS: error * (1 + noise)} for noise in WOBBLE]
    return [Outcome(kind="generator", method=method, seed=seed, metrics=one) for seed, one in enumerate(metrics)]


def study(*methods, judge_error=0.0, roles=ROLES, images=0, **fields):
    names = dict.fromkeys(("dataset", "family", "fingerprint", "label", "sensitive", "judge"), "toy")
    outcomes = [outcome for method in methods for outcome in method]
    benchmark = Benchmark(
        **names, groups=[], sizes={"test": images}, judge_error=judge_error, roles=roles, outcomes=outcomes
    )
    (result,) = build_leaderboard([RunRecord(name="toy", benchmarks=[benchmark], **fields)]).studies
    return result


def standings(*methods, **fields):
    return study(*methods, **fields).boards[0].classifiers


BASELINE = classifier("baseline", 0.75, 0.5, wobble=(0, 0, 0))


def test_the_choice_has_the_fewest_validation_flips_near_the_top_score_whatever_the_test_set_says():
    ranked = standings(
        BASELINE,
        classifier("accurate", 0.99, 0.999, validation=(0.89, 0.95)),
        classifier("pair+cuvgan", 0.80, 0.80, validation=(0.875, 0.99), wobble=(0, 0, 0)),
        classifier("stubborn", 0.99, 0.999, validation=(0.86, 0.999)),
    )
    assert [entry.method for entry in ranked.entries] == ["pair+cuvgan", "accurate", "stubborn", "baseline"]
    assert (ranked.chosen, ranked.finalists) == ("pair+cuvgan", ("pair+cuvgan", "accurate"))
    assert ranked.comparisons["pair+cuvgan", "accurate"][ACCURACY].verdict == "worse"


def test_flips_within_the_judges_error_decide_nothing():
    methods = classifier("accurate", 0.89, 0.990), classifier("steady", 0.88, 0.993)
    sharp, blurred = standings(*methods), standings(*methods, judge_error=0.005)
    assert (sharp.chosen, sharp.fronts[CONSISTENCY]) == ("steady", ["accurate", "steady"])
    assert (blurred.chosen, blurred.fronts[CONSISTENCY]) == ("accurate", ["accurate"])


def test_a_flagged_method_is_shown_but_never_ranked():
    result = study(BASELINE, classifier("constant", 0.9, 1.0, flags=["it always says yes"]))
    ranked = result.boards[0].classifiers
    assert (ranked.chosen, ranked.comparisons, ranked.fronts[CONSISTENCY]) == ("baseline", {}, ["baseline"])
    assert ranked["constant"].remarks == ["constant is not ranked: it always says yes."]
    assert "constant is flagged, and so is not ranked." in result.findings


def test_training_on_true_counterfactuals_is_tested_but_never_chosen():
    ranked = standings(BASELINE, classifier("pair+oracle", 0.89, 0.99), classifier("reweight", 0.88, 0.95))
    assert ranked.chosen == "reweight"
    assert ranked.against_reference("pair+oracle")[ACCURACY].verdict == "better"


def test_a_failed_seed_is_named_and_left_out():
    shaky = classifier("shaky", 0.9, 0.9)[:2]
    shaky.append(Outcome(kind="classifier", method="shaky", seed=2, status="failed", reason="NaN loss"))
    entry = standings(BASELINE, shaky)["shaky"]
    assert (list(entry.metrics["accuracy"].values), entry.remarks) == ([0, 1], ["shaky failed (seed 2): NaN loss."])


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=7))
def test_the_front_is_what_nothing_dominates(points):
    methods = [classifier(str(at), a / 8, c / 8, wobble=(0,)) for at, (a, c) in enumerate(points)]
    grid = np.array(points)
    free = {str(at) for at, point in enumerate(grid) if not ((grid >= point).all(1) & (grid > point).any(1)).any()}
    assert set(standings(*methods).fronts[CONSISTENCY]) == free


def test_the_advice_names_what_the_winner_costs():
    assert study(BASELINE, classifier("reweight", 0.7, 0.95, validation=(0.8, 0.95))).findings == [
        "reweight lowers the share of answers that flip from baseline's 50.0% to 5.0%.",
        "Use reweight in place of baseline if you can accept that it does worse on accuracy (70.0% against 75.0%).",
    ]


def test_an_open_finding_says_how_many_seeds_it_needs():
    close = classifier("reweight", 0.752, 0.502, wobble=(-0.002, 0, 0.002))  # a lead of one standard deviation
    found = study(BASELINE, close).conclusion
    assert found.headline == "No method is shown to lower the share of answers that flip below baseline's 50.0%."
    assert found.advice == "Keep baseline for now, and run about 10 seeds to settle whether reweight is better."


def test_the_test_set_overrules_validation_only_by_a_clear_lead_and_the_advice_then_says_so():
    def found(consistency):
        chosen = classifier("chosen", 0.9, 0.9, validation=(0.9, 0.99), wobble=(-0.002, 0, 0.002))
        other = classifier("other", 0.9, consistency, validation=(0.9, 0.9))
        return study(BASELINE, chosen, other, images=1000).conclusion

    near, far = found(0.91), found(0.99)  # 1,000 images leave each about 2 points of noise
    assert (near.winner, far.winner) == ("chosen", "other")
    assert near.sentences[0].endswith("and trails the best, other, by 1.0 points on this test set.")
    assert near.advice.startswith("Use chosen") and far.advice.endswith("since it was picked by its test score.")


@pytest.mark.parametrize(("images", "verdict"), [(500, "within the test set's noise"), (50_000, "better")])
def test_a_method_that_is_the_same_on_every_seed_must_also_beat_the_test_sets_noise(images, verdict):
    steady, shaky = (
        classifier("steady", 0.77, 0.5, wobble=(0, 0, 0)),
        classifier("shaky", 0.77, 0.5, wobble=WOBBLE[::-1]),
    )
    ranked = standings(classifier("baseline", 0.75, 0.5), steady, shaky, images=images)
    assert [ranked.against_reference(name)[ACCURACY].verdict for name in ("steady", "shaky")] == [verdict, "better"]


def test_a_lead_that_a_small_test_set_could_give_by_chance_is_only_to_be_tried():
    methods = classifier("baseline", 0.75, 0.5), classifier("reweight", 0.75, 0.55, wobble=WOBBLE[::-1])
    assert "too small to rule out chance" in study(*methods, images=200).conclusion.advice
    assert study(*methods, images=20_000).conclusion.advice == "Use reweight in place of baseline."


def test_a_pair_that_is_asked_for_is_tested_once_and_answered_in_its_own_order():
    pairs = [("baseline", "a"), ("b", "a"), ("a", "b"), ("a", "gone")]
    asked = [SpecQuestion(text=str(pair), kind="classifier", pairs=[pair]) for pair in pairs]
    methods = classifier("a", 0.8, 0.9), classifier("b", 0.8, 0.8, wobble=WOBBLE[::-1])
    result = study(BASELINE, *methods, questions=asked)
    assert [answer.text for answer in result.conclusion.answers] == [
        "baseline is worse than a on flips (50.0% against 10.0%).",
        "b is worse than a on flips (20.0% against 10.0%).",
        "a is better than b on flips (10.0% against 20.0%).",
        "a cannot be compared with gone, since one of them has no ranked result.",
    ]
    ranked = result.boards[0].classifiers
    assert [*ranked.tests, *ranked.peers] == [("b", "a"), ("a", "baseline"), ("b", "baseline")]


@given(st.lists(st.tuples(*[st.integers(1, 7)] * 3, st.sampled_from(TIERS[:3]), st.booleans()), min_size=1, max_size=6))
def test_the_summary_has_five_sentences_at_most_and_names_the_best_method(points):
    methods = [
        classifier(
            f"m{at}", 0.8, test / 8, (score / 8, own / 8), group_labels=tier, flags=["odd"] * (flagged and at > 0)
        )
        for at, (test, score, own, tier, flagged) in enumerate(points)
    ]
    asked = [SpecQuestion(text=text, kind="classifier", pairs=[("m0", "baseline")]) for text in "ab"]
    baseline = classifier("baseline", 0.8, 0.1, wobble=(0.001, -0.002, 0), group_labels="validation")
    summary = study(baseline, *methods, questions=asked).conclusion.summary
    scores = {own[0].method: own[1].metrics[CONSISTENCY] for own in methods if not own[0].flags}
    assert len(summary) <= 5
    assert any(name in " ".join(summary) for name in scores if scores[name] == max(scores.values()))


def test_one_seed_claims_nothing():
    findings = " ".join(study(BASELINE[:1], classifier("reweight", 0.9, 0.95)[:1]).findings)
    assert "better" not in findings
    assert "One seed cannot show" in findings


def test_an_edit_that_overshoots_is_not_the_better_one():
    success, miss = Measure("success", edited="age"), Measure("effectiveness", edited="age")

    def edit(method, effect):
        metrics = [{success: effect * (1 + noise), miss: effect - 1 + noise} for noise in WOBBLE]
        return [Outcome(kind="generator", method=method, seed=seed, metrics=one) for seed, one in enumerate(metrics)]

    tests = study(edit("msp", 1.01), edit("wild", 1.5)).boards[0].generators.against_reference("wild")
    assert tests[success].verdict == "different"


def test_variants_of_a_generator_are_tested_against_the_named_one_and_bounds_are_not():
    errors = {"oracle": 0, "a": 2, "b": 3, "full": 1, "c": 0.5, "d": 1, "identity": 9}
    result = study(*(generator(name, error) for name, error in errors.items()), references={"generator": "full"})
    assert result.findings == [
        "c beats full in pixel error on eyes (0.500 against 1.00).",
        "a and b are worse than full on at least one attribute, "
        "and the largest loss is b's on eyes (3.00 against 1.00).",
        "Use c in place of full.",
    ]


def test_a_generators_role_and_not_its_name_makes_it_the_reference_or_a_bound():
    methods = [generator(name, error) for name, error in {"oracle": 3, "msp": 2, "rival": 1, "exact": 0}.items()]
    generators = study(*methods, roles={"rival": "reference", "exact": "truth"}).boards[0].generators
    assert list(generators.comparisons) == [("oracle", "rival"), ("msp", "rival")]
    assert generators["exact"].standing == "bound"


def test_the_finding_says_when_validation_data_could_not_reveal_a_shortcut():
    def summary(**fields):
        baseline = classifier("baseline", 0.5, 0.1, (1.0, 0.1), **fields)
        return " ".join(study(baseline, classifier("pair+g", 0.9, 0.99)).conclusion.summary)

    assert "no positives" in summary(undefined={Measure("eo", "validation"): "'dark' has no positives"})
    assert "no positives" not in summary() and "baseline was chosen on validation data" in summary()


def test_a_generator_that_fails_by_its_scores_keeps_them():
    shaky, dead = generator("shaky", 0.01), generator("dead", 0.04)
    shaky[0].metrics = {PIXELS: 0.04}
    for outcome in (shaky[0], *dead):
        outcome.status = "failed"
    standings = study(generator("msp", 0.02), shaky, dead).boards[0].generators
    means = [standings[name].metrics["pixel_mse/eyes"].mean for name in ("shaky", "dead")]
    assert np.allclose(means, [0.02, 0.04], atol=1e-4)
    assert standings["dead"].standing == "failed" and ("dead", "msp") not in standings.comparisons


def test_interventions_are_summed_up_against_their_own_base():
    def forecaster(method, ade, fde):
        noises = len(method) * np.array(WOBBLE)
        errors = [{Measure("ade"): ade + noise, Measure("fde"): fde + noise, SCORE: -ade} for noise in noises]
        named = {"kind": "forecaster", "method": method, "base": method.rpartition("+")[0] or None}
        return [Outcome(**named, seed=seed, metrics=own) for seed, own in enumerate(errors)]

    errors = {"a": (1, 2), "a+zero": (1, 2), "a+random": (1, 2), "b": (3, 6), "b+zero": (2, 6), "b+random": (4, 7)}
    [answer] = study(*(forecaster(method, *own) for method, own in errors.items())).conclusion.answers
    assert answer.text.split("; ") == [
        "a+zero and a+random are not distinguished from a on ADE (1.000 and 1.000 against 1.000) and FDE (2.000 and "
        "2.000 against 2.000)",
        "b+zero is better than b on ADE (2.000 against 3.000), and no difference is shown on the rest",
        "b+random is worse than b on ADE (4.000 against 3.000) and FDE (7.000 against 6.000).",
    ]
