"""What a paper needs: methods among their like, one table across data sets, and curves along sweeps."""

from pytest import approx

from cuvbench.api.report import read_leaderboard
from cuvbench.core.results.measure import GROUP_SCORE, SCORE, Measure
from cuvbench.core.results.run import Trial
from cuvbench.reports.document import Grid, Panels, find_all
from cuvbench.reports.figures.style import style
from cuvbench.reports.leaderboard.outline import outline
from cuvbench.reports.pages import render

# group labels, accuracy, gap
METHODS = {
    "group-dro": ("training", 0.90, 0.02),
    "reweight": ("training", 0.85, 0.02),
    "baseline": ("validation", 0.75, 0.50),
    "lff": ("none", 0.80, 0.30),
    "xrm": ("none", 0.95, 0.02),
}
WORDS = {"bird=waterbird": {"0": "landbird", "1": "waterbird"}, "place": {"dark": "land", "light": "water"}}


def birds(runs, name="birds", methods=METHODS):
    outcomes = []
    for method, (labels, accuracy, gap) in methods.items():
        for seed in range(3):
            outcome = runs.classifier(method, seed, accuracy, gap, 0, group_labels=labels)
            outcome.metrics = {key: value for key, value in outcome.metrics.items() if key.metric != "cf_consistency"}
            outcome.metrics[Measure("accuracy", group="dark", of_class="1")] = accuracy - gap / 2
            outcome.metrics[Measure("accuracy", group="light", of_class="1")] = accuracy
            if labels == "none":  # by the classes alone, the worse one looks better
                outcome.metrics |= {GROUP_SCORE: outcome.metrics[SCORE], SCORE: 1.79 - accuracy}
            outcomes.append(outcome)
    named = {"dataset": name, "family": name, "fingerprint": name, "label": "bird=waterbird", "sensitive": "place"}
    return runs.benchmark({}, {}, more=outcomes, words=WORDS, judge="none", **named)


def read(runs, *benchmarks, **fields):
    folder = runs.save(*benchmarks, references={"classifier": "baseline"}, **fields)
    leaderboard = read_leaderboard([folder], no_images=True)
    return leaderboard, {grid.name: grid for grid in find_all(outline(leaderboard), Grid)}


def bands(grid):
    return {band: [row.title.text for row in rows] for band, rows in grid.bands}


def test_methods_are_chosen_and_tested_among_those_with_the_same_group_labels(runs):
    leaderboard, grids = read(runs, birds(runs), quote=["waterbirds"])
    assert bands(grids["classifiers"]) == {
        "No group labels": ["lff", "xrm"],
        "Group labels in validation only": ["baseline"],
        "Group labels in training": ["group-dro", "reweight"],
    }
    standings = leaderboard.boards[0].classifiers
    assert standings.chosen == "xrm"
    verdicts = {pair: tests[Measure("worst_group_accuracy")].verdict for pair, tests in standings.peers.items()}
    assert verdicts == {("xrm", "lff"): "better", ("reweight", "group-dro"): "worse"}
    findings = " ".join(leaderboard.studies[0].findings)
    assert "With no group labels, lff validates best and trails the best, xrm, by" in findings
    assert "With group labels in training, group-dro beats the next best, reweight, by" in findings
    assert bands(grids["quoted-waterbirds"])["Group labels in validation only"][-3:] == ["AFR", "DPE", "baseline"]


def test_one_table_has_every_data_set_in_percent_with_the_best_of_each_tier_in_bold(runs):
    faces = birds(runs, "faces", {"reweight": ("training", 0.6, 0.2), "baseline": ("validation", 0.5, 0.2)})
    leaderboard, grids = read(runs, birds(runs), faces)
    table = render("table.tex", grid=grids["paper"], label="paper")
    cells = {line.split()[0]: line.split(" & ")[1:] for line in table.splitlines() if " & " in line}
    bold = {method: ["textbf" in cell for cell in cells[method]] for method in METHODS}
    assert [method for method in METHODS if bold[method][0]] == ["group-dro", "xrm"]
    assert [method for method in METHODS if bold[method][3]] == ["reweight"]
    worst = leaderboard.boards[0].classifiers["xrm"].metrics["worst_group_accuracy"].mean
    assert cells["xrm"][0].startswith(rf"\textbf{{{100 * worst:.1f}}}")
    assert cells["xrm"][3] == "--"
    assert r"& \multicolumn{3}{c}{birds} & \multicolumn{3}{c}{faces} \\" in table
    assert r"\cmidrule(lr){2-4} \cmidrule(lr){5-7}" in table
    assert "the classes are landbird and waterbird, and the groups are land and water" in table
    assert "most often waterbird (land)" in table


def test_a_reference_that_had_to_change_is_named(runs):
    benchmark = birds(runs)
    assert "had to change" not in " ".join(read(runs, benchmark)[0].studies[0].findings)
    next(one for one in benchmark.outcomes if one.method == "baseline").flags = ["it gives one answer"]
    findings = read(runs, benchmark)[0].studies[0].findings
    assert "The reference had to change: baseline is flagged, so group-dro takes its place." in findings


def test_a_sweep_is_drawn_in_the_order_of_its_values_through_the_means_of_the_seeds(runs):
    benchmark = birds(runs)
    for outcome in (one for one in benchmark.outcomes if one.method == "reweight"):
        outcome.training = {"optimizer": "sgd", "learning_rate": 0.1 if outcome.seed else 1e-5, "updates": 1200}
        outcome.trials = [
            Trial(options={"rate": rate}, metrics={"accuracy": 1 / rate, "eo": outcome.seed / rate}, chosen=rate == 2)
            for rate in (10, 2, 4)
        ]
    leaderboard, grids = read(runs, benchmark)
    [plot] = [one for part in find_all(outline(leaderboard), Panels) for one in part.plots if "sweep" in one.name]
    with style():
        [axes] = plot.draw().axes
    assert axes.lines[0].get_xydata().ravel() == approx([0.5, 0.5, 0.25, 0.25, 0.1, 0.1])
    assert [line.get_markerfacecolor() == "white" for line in axes.lines[1:]] == [False, True, True]
    assert [cell.text for cell in grids["training"].rows[0].cells] == ["sgd", "1e-05 or 0.1", "1,200"]


def test_validation_accuracy_is_hidden_where_a_run_does_not_say_who_was_fitted_to_it(runs):
    benchmark = runs.benchmark(generators={})
    for outcome in benchmark.outcomes:
        outcome.metrics[Measure("accuracy", "validation")] = 1.0
    assert "Accuracy" not in [column.title for column in read(runs, benchmark)[1]["validation"].columns]
