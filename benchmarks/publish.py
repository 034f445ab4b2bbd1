"""Rebuild the published pages and figures from the results under docs/results.

    python -m benchmarks.publish [RUN_DIR...]

Runs that are named are first copied there, without their steps and pictures. Each full page is written to
runs/published, and the marked blocks of the README and of docs/results.md are filled in again.
"""

import re
import shutil
import sys
from pathlib import Path

import cuvbench
from cuvbench.bench.stored import ENVIRONMENT, RECORD, RESULTS, SPEC, load_run
from cuvbench.core.results.leaderboard import Study
from cuvbench.reports.document import Notes
from cuvbench.reports.leaderboard.outline import summary
from cuvbench.reports.leaderboard.quoted import quoted_section
from cuvbench.reports.pages import render

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "docs" / "results"
_FINDINGS = {"tables": slice(None), "finding": slice(1), "duel": slice(2)}
_BLOCK = re.compile(r"(<!-- (tables|finding|duel): ([\w-]+) -->).*?(<!-- end -->)", re.S)


def markdown(study: Study, part: str) -> str:
    blocks: list[object] = [Notes(study.findings[_FINDINGS[part]])]
    if part == "tables":
        blocks += summary(study)
        quoted = quoted_section(study.boards[0])
        blocks += quoted.blocks if quoted else []
    return render("report.md", title="", blocks=blocks).partition("\n")[2].strip()


def main(runs: list[Path]) -> None:
    for run in runs:
        (folder := PUBLISHED / load_run(run).name).mkdir(parents=True, exist_ok=True)
        for name in (RECORD, RESULTS, SPEC, ENVIRONMENT):
            shutil.copyfile(run / name, folder / name)
    studies = {
        folder.name: cuvbench.report(folder, out=ROOT / "runs" / "published" / folder.name).studies[0]
        for folder in sorted(PUBLISHED.iterdir())
    }
    for page in (ROOT / "README.md", ROOT / "docs" / "results.md"):
        text = page.read_text(encoding="utf-8")
        filled = _BLOCK.sub(lambda block: f"{block[1]}\n{markdown(studies[block[3]], block[2])}\n{block[4]}", text)
        page.write_text(filled, encoding="utf-8")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
