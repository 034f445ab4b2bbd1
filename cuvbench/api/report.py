"""`cuvbench.report`: one leaderboard from any number of runs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cuvbench.bench.ranking.leaderboard import build_leaderboard
from cuvbench.bench.stored import RESULTS, load_run, load_source, locate_pictures, write_results
from cuvbench.core.errors import InputError
from cuvbench.core.folders import claim_out
from cuvbench.core.results.leaderboard import Leaderboard
from cuvbench.reports.leaderboard.files import write_report


def report(runs: str | Path | Iterable[str | Path], *, out: str | Path) -> Leaderboard:
    """Merge runs, from other machines too, and write their leaderboard to `out`.

    Runs on the same data are pooled: more seeds, more methods, or both. Different data is never ranked together.
    Where `out` is the one run given, its pages are written again in place.
    """
    named = [runs] if isinstance(runs, str | Path) else runs
    folders = list({folder.resolve(): folder for folder in (Path(run).expanduser() for run in named)}.values())
    out = Path(out).expanduser()
    if not folders:
        raise InputError("Name at least one run's folder.")
    leaderboard = _read(folders)
    if [folder.resolve() for folder in folders] != [out.resolve()]:
        claim_out(out, "report")
        write_results((board.benchmark for board in leaderboard.boards), out / RESULTS)
    write_report(leaderboard, out)
    return leaderboard


def write_reports(run_folders: Sequence[Path], out: Path) -> Leaderboard:
    """Write `report.html`, `report.md`, `figures/` and `tables/` into a folder that the caller has claimed."""
    leaderboard = _read(run_folders)
    write_report(leaderboard, out)
    return leaderboard


def _read(folders: Sequence[Path]) -> Leaderboard:
    records = [locate_pictures(load_run(folder), folder) for folder in folders]
    sources = [load_source(folder, record.name) for folder, record in zip(folders, records, strict=True)]
    return build_leaderboard(records, sources)
