"""Any run can be reported, whatever it lacks."""

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from cuvbench.api.report import read_leaderboard
from cuvbench.bench.ranking.leaderboard import build_leaderboard
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import Benchmark, Outcome, RunRecord
from cuvbench.reports.document import Grid, find_all
from cuvbench.reports.leaderboard.outline import closing, outline
from cuvbench.reports.pages import render
from cuvbench.reports.terminal import print_blocks

MEASURES = [
    *map(Measure, ("accuracy", "eo", "cf_consistency", "own", "realism")),
    *(Measure("eo", statistic=statistic) for statistic in ("noise_floor", "low")),
    *(Measure(metric, edited="a") for metric in ("pixel_mse", "success")),
    Measure("success", edited="a", to="b"),
    Measure("score", "validation"),
    Measure("accuracy", group="a"),
    Measure("eo", sensitive="a"),
]

outcomes = st.builds(
    Outcome,
    kind=st.sampled_from(["classifier", "generator", "probe", "forecaster"]),
    method=st.sampled_from(["baseline", "msp", "oracle", "_mine"]),
    seed=st.integers(0, 2),
    status=st.sampled_from(["done", "done", "done", "failed", "not applicable"]),
    metrics=st.dictionaries(st.sampled_from(MEASURES), st.sampled_from([0, 1e-9, 0.5, 0.51, 1, -0.1]), min_size=4),
    flags=st.sampled_from([[], [], ["constant"]]),
    generator=st.sampled_from([None, "msp", "oracle"]),
)


def benchmark(bias, found):
    names = dict.fromkeys(("family", "label", "sensitive", "judge"), "toy")
    swept = {"dataset": f"toy[bias={bias}]", "fingerprint": str(bias), "swept": {"bias": bias}}
    roles = {"oracle": "truth", "msp": "reference"}
    return Benchmark(**names, **swept, roles=roles, groups=["a"], sizes={}, outcomes=found)


@given(st.lists(st.lists(outcomes, max_size=16), min_size=1, max_size=2))
def test_every_method_is_named_and_every_table_is_square(points):
    benchmarks = [benchmark(bias, found) for bias, found in enumerate(points)]
    leaderboard = build_leaderboard([RunRecord(name="toy", benchmarks=benchmarks, quote=["cuv-gan"])])
    blocks = outline(leaderboard)
    page = render("report.html", title="toy", kind="", blocks=blocks, picture=lambda plot: b"")
    print_blocks(closing(leaderboard), Console(quiet=True))
    assert all(outcome.method in page for found in points for outcome in found if outcome.kind != "probe")
    assert all(
        len(row.cells) == len(grid.columns) for grid in find_all(blocks, Grid) for row in grid.rows + grid.footer
    )


def test_a_named_candidate_meets_the_rival_that_tests_best_and_generators_are_compared_by_classifiers(runs):
    scores = {"baseline": (0.75, 0.5, 0.4), "dfr": (0.8, 0.5, 0.1), "reweight": (0.7, 0.2, 0.2)}
    scores |= {"pair+cuvgan": (0.78, 0.1, 0.1), "pair+msp": (0.9, 0.02, 0.02)}
    benchmark = runs.benchmark(scores)
    folder = runs.save(benchmark, candidate="pair+cuvgan")
    text = " ".join(read_leaderboard([folder], no_images=True).studies[0].findings)
    assert "pair+cuvgan was named beforehand, and trails the best, pair+msp" in text
    assert "needs no generator, pair+cuvgan is better than reweight" in text
    assert "pair+cuvgan is worse than pair+msp on flips" in text
