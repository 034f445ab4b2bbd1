"""The files of a leaderboard's report."""

import json
import re
import shutil
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

import pandas as pd

from cuvbench.core.folders import is_free
from cuvbench.core.results.leaderboard import Leaderboard, Summary
from cuvbench.core.tables import write_table
from cuvbench.reports.document import Grid, Panels, Plot, find_all
from cuvbench.reports.figures.style import style, to_pdf, to_png
from cuvbench.reports.leaderboard.outline import outline
from cuvbench.reports.pages import write_page

MANIFEST = ".report.json"
"""Each figure, with a digest of what it was drawn from."""
PAGES = ("report.html", "report.md", "figures", "tables", MANIFEST)


def write_report(leaderboard: Leaderboard, out: Path, last: Path) -> None:
    """Write the `PAGES` into an empty folder. A figure that has not changed is copied from the `last` report."""
    blocks = outline(leaderboard)
    plots = [plot for panels in find_all(blocks, Panels) for plot in panels.plots]
    grids = list(find_all(blocks, Grid))
    for folder in ("figures", "tables"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    has_manifest = (last / MANIFEST).is_file() and is_free(last, MANIFEST)
    earlier = json.loads((last / MANIFEST).read_bytes()) if has_manifest else {}
    written, figures = dict[str, str](), {}
    sources = [*sorted((Path(__file__).parents[1] / "figures").glob("*.py")), Path(__file__).with_name("cells.py")]
    code = b"".join(path.read_bytes() for path in sources)
    for plot, stem in zip(plots, _stems(plot.name for plot in plots), strict=True):
        files = [f"figures/{stem}.png", f"figures/{stem}.pdf"]
        digest = sha256(code + repr(plot.draw.args).encode()).hexdigest()
        if all(earlier.get(file) == digest and (last / file).is_file() and is_free(last, file) for file in files):
            for file in files:
                shutil.copyfile(last / file, out / file)
        else:
            _draw(plot, out / files[0], out / files[1])
        written |= dict.fromkeys(files, digest)
        figures[id(plot)] = files[0]
    for grid, stem in zip(grids, _stems(grid.name for grid in grids), strict=True):
        write_page(out / f"tables/{stem}.tex", "table.tex", grid=grid, label=stem.replace("_", "-"))
    _write_tidy_tables(leaderboard, out / "tables")

    context = {"title": leaderboard.name, "kind": "leaderboard", "blocks": blocks}
    write_page(out / "report.html", "report.html", picture=lambda plot: out / figures[id(plot)], **context)
    write_page(out / "report.md", "report.md", picture=lambda plot: figures[id(plot)], **context)
    (out / MANIFEST).write_text(json.dumps(written))


def _stems(names: Iterable[str]) -> list[str]:
    """File names that are safe on any system, and that differ even where the names differ only in unsafe signs."""
    stems: list[str] = []
    for name in names:
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[-120:].strip("-")
        while stem in stems:
            stem += f"-{len(stems)}"
        stems.append(stem)
    return stems


def _draw(plot: Plot, png: Path, pdf: Path) -> None:
    with style():
        figure = plot.draw()
        png.write_bytes(to_png(figure))
        figure.set_layout_engine("none")  # it is laid out by now
        pdf.write_bytes(to_pdf(figure))


def _write_tidy_tables(leaderboard: Leaderboard, folder: Path) -> None:
    """Every mean and every test at full precision, one to a row."""

    def spread(summary: Summary) -> tuple[float | None, ...]:
        return (len(summary.values), summary.mean, *(summary.interval or (None, None)))

    means, tests = [], []
    for board in leaderboard.boards:
        for kind, standings in board.standings.items():
            place = (board.benchmark.dataset, kind)
            for entry in standings.entries:
                means += [(*place, entry.method, entry.standing, name, *spread(s)) for name, s in entry.metrics.items()]
            tests += [
                (*place, *pair, measure.name, *spread(test.difference), test.p_value, test.verdict, test.seeds_needed)
                for pair, by_measure in (standings.peers | standings.tests).items()
                for measure, test in by_measure.items()
            ]
    first = ["dataset", "kind", "method"]
    columns = [*first, "standing", "metric", "seeds", "mean", "low", "high"]
    write_table(pd.DataFrame(means, columns=columns), folder / "summary.csv")
    columns = [*first, "against", "metric", "seeds", "difference", "low", "high", "p_value", "verdict", "seeds_needed"]
    write_table(pd.DataFrame(tests, columns=columns).astype({"seeds_needed": "Int64"}), folder / "comparisons.csv")
