"""What a reader gets."""

import re
import shutil
from html import escape, unescape

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console
from typer.testing import CliRunner

import cuvbench
from cuvbench.cli import app
from cuvbench.core.attributes import Attribute
from cuvbench.core.errors import InputError
from cuvbench.core.metric_registry import describe
from cuvbench.core.results.measure import Measure
from cuvbench.core.results.run import Benchmark, GeneratorCard, Outcome
from cuvbench.core.tables import read_table
from cuvbench.reports.generator import write_generator_page
from cuvbench.reports.leaderboard.outline import closing
from cuvbench.reports.pages import escape_latex, escape_markdown
from cuvbench.reports.terminal import print_blocks

MARKUP = r"=<b>a|b</b> $\x{$ [/red] 5%&"
LONE = {"baseline": (0.75, 0.5, 0.47)}


@pytest.fixture(scope="module")
def full(shared_runs):
    runs = shared_runs
    more = [runs.classifier(MARKUP, seed, 0.8, 0.1, 0.1, chosen={"strength": 3}) for seed in range(3)]
    for outcome in more:
        outcome.metrics[Measure("calibration")] = 0.123
        outcome.undefined[Measure("f_avg")] = "no other attribute"
    more += [
        runs.classifier("constant", 0, 0.5, 0, 0, flags=["it predicts one class"]),
        Outcome(kind="classifier", method="broken", seed=0, status="failed", reason="the loss became NaN"),
        Outcome(kind="classifier", method="threshold", seed=0, status="not applicable", reason="a cell is empty"),
    ]
    folder = runs.save(runs.benchmark(more=more, notes=["Two images were on both sides."]), quote=["cuv-gan"])
    return cuvbench.report(folder, out=runs.folder / "out"), runs.folder / "out"


def words(path):
    html = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        html = MarkdownIt().enable("table").render(html)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


@pytest.mark.parametrize("file", ["report.html", "report.md"])
def test_both_pages_tell_everything_that_happened(full, file):
    leaderboard, out = full
    text = words(out / file)
    for expected in (
        *leaderboard.studies[0].findings,
        f"{MARKUP} has no F avg: no other attribute.",
        "constant is not ranked: it predicts one class.",
        "broken failed: the loss became NaN.",
        "threshold is not applicable: a cell is empty.",
        "Two images were on both sides.",
        "judged by the true counterfactuals",
        "calibration",
        "strength = 3, 3, 3",
        "9.00e−7",
        "cuvgan has the true causal graph on 3 of 3 seeds.",
        "race → color race → eyes smiling → eyes True structure",
        "0.9647 ± 0.0032",
        "Noise floor",
        'dataset = "faces-biased"',
    ):
        assert expected in text


def test_every_figure_of_the_markdown_exists_as_png_and_pdf(full):
    _, out = full
    linked = re.findall(r"\]\((figures/.*\.png)\)", (out / "report.md").read_text(encoding="utf-8"))
    assert {"figures/seeds-eo.png", "figures/pareto-eo.png", "figures/sweep-color.png"} <= set(linked)
    assert all((out / file).read_bytes().startswith(b"\x89PNG") for file in linked)
    assert all((out / file).with_suffix(".pdf").read_bytes().startswith(b"%PDF") for file in linked)
    assert not any(b"Type3" in path.read_bytes() for path in out.glob("figures/*.pdf"))  # publishers refuse those


def test_latex_rows_are_whole_and_hold_no_bare_symbol(full):
    for path in (full[1] / "tables").glob("*.tex"):
        text = re.sub(r"\\[&{}]", "", path.read_text(encoding="utf-8"))
        assert all(sign.isascii() or sign.isalpha() for sign in text)
        columns = len(re.search(r"\\begin\{tabular\}\{(\w+)\}", text)[1])
        text = re.sub(r"\\multicolumn\{(\d+)\}", lambda span: "&" * (int(span[1]) - 1), text)
        assert {line.count("&") + 1 for line in text.splitlines() if line.endswith(r"\\")} == {columns}
        assert text.count("{") == text.count("}")


def test_the_tidy_tables_agree_with_the_results_and_hold_no_formula(full):
    _, out = full
    keys = ["kind", "method", "metric"]
    means = pd.read_csv(out / "results.csv").groupby(keys)["value"].mean()
    summary = pd.read_csv(out / "tables/summary.csv").set_index(keys)["mean"]
    assert summary.to_dict() == pytest.approx(means.to_dict())
    for file in ("results.csv", "tables/summary.csv", "tables/comparisons.csv"):
        assert not pd.read_csv(out / file)["method"].str.startswith("=").any()
        assert MARKUP in set(read_table(out / file).text("method"))


def test_the_terminal_shows_names_as_typed(full):
    console = Console(width=200, record=True)
    print_blocks(closing(full[0]), console)
    text = console.export_text()
    assert all(part in text for part in (MARKUP, "pair+cuvgan (chosen)", "broken failed", "identity"))


def test_a_swept_option_gives_curves_in_its_order(runs):
    def point(bias):
        return runs.benchmark(generators={}, dataset=f"faces[bias={bias}]", swept={"bias": bias}, fingerprint=str(bias))

    folder = runs.save(point(1.0), point(0.5), point(0.9))
    (study,) = cuvbench.report(folder, out=folder).studies
    assert "are shown to beat baseline at every bias" in study.findings[2]
    assert "Accuracy at each bias Method 0.5 0.9 1.0" in words(folder / "report.html")
    assert {path.name.partition("-")[0] for path in (folder / "figures").iterdir()} == {"curve", "at"}


def test_only_what_changed_is_redrawn_and_only_our_stale_files_go(runs):
    def draw(**values):
        metrics = {Measure(name): value for name, value in values.items()}
        outcome = Outcome(kind="classifier", method="baseline", seed=0, metrics=metrics)
        folder = runs.save(runs.benchmark({}, {}, more=[outcome]))
        cuvbench.report(folder, out=folder)
        return {path.name: path.stat().st_ino for path in (folder / "figures").glob("*.png")}

    first = draw(accuracy=0.9, eo=0.1)
    assert draw(accuracy=0.9, eo=0.1) == first
    (runs.folder / "demo/figures/mine.png").touch()
    last = draw(accuracy=0.8)
    assert last.keys() == {"seeds-accuracy.png", "mine.png"}
    assert last["seeds-accuracy.png"] != first["seeds-accuracy.png"]


def test_the_command_reports_generators_alone_without_pictures_beside_a_run_that_failed(runs, tmp_path):
    bare = runs.save(runs.benchmark({}, {"msp": 0.004}, seeds=[0]), quote=["celeba", "morphomnist"])
    shutil.rmtree(bare / "pictures")
    failed = Outcome(kind="classifier", method="baseline", seed=0, status="failed", reason="no memory")
    lost = runs.save(runs.benchmark({}, {}, more=[failed], dataset="x", family="x", fingerprint="x"), name="lost")
    result = CliRunner().invoke(app, ["report", str(bare), str(lost), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.exception
    text = words(tmp_path / "out/report.html")
    assert all(
        part in text for part in ("no method is ranked across them", "no memory", "With msp, the", "HVAE quoted")
    )


def test_a_table_too_wide_for_a_page_is_turned_with_each_value_in_its_place(runs):
    def edit(method, scale):
        metrics = {Measure("side_effects", edited="a", on=f"b{at}"): scale * at for at in range(1, 10)}
        return Outcome(kind="generator", method=method, seed=0, metrics=metrics)

    folder = runs.save(runs.benchmark({}, {}, more=[edit("msp", 0.1), edit("identity", 0)]))
    cuvbench.report(folder, out=folder)
    assert "Edit msp identity not ranked a on b1 ↓ 0.100 0 a on b2 ↓ 0.200 0" in words(folder / "report.html")


def test_another_task_brings_its_own_methods_and_metrics(runs):
    overall, hotel = Measure("ade"), Measure("ade", scene="hotel")
    outcomes = [
        Outcome(kind="forecaster", method=method, seed=seed, metrics={overall: ade + seed * ade / 99, hotel: ade})
        for method, ade in (("mlp", 0.2), ("straight", 0.5))
        for seed in range(3)
    ]
    tracks = Benchmark(dataset="tracks", family="tracks", fingerprint="t", sizes={"test": 9}, outcomes=outcomes)
    folder = runs.save(tracks, references={"forecaster": "straight"})
    (study,) = cuvbench.report(folder, out=folder).studies
    assert study.findings[0] == "mlp lowers the average path error (ADE) from straight's 0.505 to 0.202."
    assert all(part in words(folder / "report.html") for part in ("Forecasters", "ADE ↓", "hotel"))
    assert "Judge" not in words(folder / "report.html") and (folder / "figures/seeds-ade.pdf").exists()
    assert set(pd.read_csv(folder / "tables/comparisons.csv").kind) == {"forecaster"}


def test_a_folder_of_other_files_is_left_alone(runs, tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="did not write"):
        cuvbench.report(runs.save(runs.benchmark(LONE)), out=tmp_path)


def test_a_generators_page_opens_with_its_failure(runs):
    folder = runs.save()
    card = GeneratorCard(
        version="0.1.0",
        digest="abc",
        method="cuvgan",
        options={"latents": 12},
        seed=0,
        attributes={"color": Attribute(low=0, high=1), MARKUP: Attribute(low=0, high=1, categories=("no", "yes"))},
        shape=(3, 32, 32),
        sizes={"train": 900},
        seconds=61,
        metrics={"effectiveness/color": 0.0123, f"success/{MARKUP}": 0.5},
        measures=[Measure("effectiveness", edited="color"), Measure("success", edited=MARKUP)],
        verdict=["Half of the edits succeed."],
        failure="its edits change nothing",
        graph=runs.graph(),
        sweeps=[[runs.picture("color")]],
    )
    page = write_generator_page(card, folder)
    assert all(part in words(page) for part in ("must not be used: its edits change nothing", MARKUP, "0.0123"))
    assert page.read_text(encoding="utf-8").count("<img") == 3


@given(st.text("ab1 .-+_*`[]()<>|#!&;~\\:/=", min_size=1).map(lambda text: " ".join(text.split())).filter(bool))
def test_markdown_shows_any_text_as_it_is(text):
    assert MarkdownIt().enable("strikethrough").render(escape_markdown(text)) == f"<p>{escape(text)}</p>\n"


def test_latex_obeys_no_command_in_a_name():
    assert escape_latex(r"\input{a_b} 5%") == r"\textbackslash{}input\{a\_b\} 5\%"


@pytest.mark.parametrize(
    ("metric", "value", "shown"),
    [("eo", 0.0002, "0.0002"), ("eo", 0.00001, "0.00001"), ("cf_consistency", 0.9998, "0.9998"), ("eo", 0, "0.000")],
)
def test_rounding_never_makes_a_score_look_perfect(metric, value, shown):
    assert describe(metric).show(value) == shown
