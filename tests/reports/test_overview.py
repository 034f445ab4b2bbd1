"""A leaderboard's first screen, on published runs and made-up ones."""

from itertools import combinations, pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from rich.console import Console

from cuvbench.api.report import read_leaderboard
from cuvbench.core.results.measure import Measure
from cuvbench.reports.document import Beside, Panels, find_all
from cuvbench.reports.figures.labels import spread
from cuvbench.reports.figures.style import style
from cuvbench.reports.leaderboard.outline import closing, outline
from cuvbench.reports.pages import escape_markdown, render
from cuvbench.reports.terminal import print_blocks

PUBLISHED = Path(__file__).parents[2] / "docs/results"


def read(folder):
    leaderboard = read_leaderboard([folder], no_images=True)
    blocks = outline(leaderboard)
    return leaderboard, blocks, render("report.md", title="", blocks=blocks, picture=lambda plot: "")


def series(runs, *points):
    def point(bias, scores):
        named = {"dataset": f"faces[bias={bias}]", "swept": {"bias": bias}, "fingerprint": str(bias)}
        return runs.benchmark(scores, {}, **named)

    return [point(bias, scores) for bias, scores in enumerate(points)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("celeba-biased", ["pair+cuvgan is not distinguished from pair+msp", "(82.5%, but it is not ranked at 1.0)"]),
        ("eth-ucy", ["Does counterfactual subtraction help?", "subtracts that forecast", "zeros in +zero"]),
    ],
)
def test_the_terminal_and_the_page_open_with_the_same_answer(name, expected):
    leaderboard, blocks, page = read(PUBLISHED / name)
    console, (study,) = Console(width=500, record=True), leaderboard.studies
    print_blocks(closing(leaderboard), console)
    terminal, first = console.export_text(), render("report.md", title="", blocks=blocks[:1], picture=lambda plot: "")
    for text in (*expected, *study.conclusion.summary):
        assert text in terminal and escape_markdown(text) in first
    assert all(len(own.summary) <= 5 for own in (study.conclusion, *study.settings))
    charts = [[plot for part in own.picture for plot in part.plots] for own in find_all(blocks, Beside)]
    assert [len(own) for own in charts] == [1] * (1 + len(study.settings))
    assert "'-1'" not in page and page.count("had no counterfactual") <= 1


def test_a_method_that_wins_at_one_setting_and_loses_at_another_is_not_advised(runs):
    low = {"baseline": (0.8, 0.1, 0.1), "mine": (0.8, 0.3, 0.3)}
    high = {"baseline": (0.8, 0.5, 0.5), "mine": (0.8, 0.3, 0.3)}
    (study,) = read(runs.save(*series(runs, low, high)))[0].studies
    assert study.conclusion.headline.endswith("at bias = 1.") and not any(own.advice for own in study.settings)
    assert study.conclusion.advice == "No method wins at every bias, so go by the setting nearest to yours."


def test_what_holds_for_many_methods_is_said_once(runs):
    benchmark = runs.benchmark(generators={})
    for outcome in benchmark.outcomes:
        outcome.undefined[Measure("f_avg")] = "no other attribute"
    assert read(runs.save(benchmark))[2].count("no other attribute") == 1


def test_twenty_lines_that_end_close_together_are_each_named_without_overlap(runs):
    scores = {f"method-{at}": (0.8, 0.1, 0.1 + at / 1000) for at in range(20)}
    [plot] = next(find_all(read(runs.save(*series(runs, scores, scores)))[1], Panels)).plots
    with style():
        figure = plot.draw()
        figure.draw_without_rendering()
        boxes = {text.get_text(): Text.get_window_extent(text) for text in figure.axes[0].texts}
    assert boxes.keys() == scores.keys() and not figure.legends
    assert not any(one.overlaps(other) for one, other in combinations(boxes.values(), 2))
    assert all(box.x1 <= figure.bbox.x1 + 1 for box in boxes.values())


@given(st.lists(st.floats(-0.2, 1.2), min_size=1, max_size=15))
def test_names_keep_their_order_their_distance_and_their_bounds(heights):
    placed = spread(sorted(heights), 0.05)
    assert all(upper - lower > 0.0499 for lower, upper in pairwise(placed))
    assert placed[0] >= 0 and placed[-1] < 1.0001
