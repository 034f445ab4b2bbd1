"""From the records of runs to a leaderboard."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cuvbench.bench.merging import merge
from cuvbench.bench.statistics.findings import find, find_along
from cuvbench.bench.statistics.standings import gather, rank_classifiers, rank_generators
from cuvbench.core.leaderboard import Board, Leaderboard, Source, Study
from cuvbench.core.results import Benchmark, RunRecord


def build_leaderboard(records: Sequence[RunRecord], sources: Sequence[Source] = ()) -> Leaderboard:
    """Pool what the runs measured on the same data. Different data gets a board of its own."""
    families = defaultdict(list)
    for benchmark in merge(records):
        families[benchmark.family, *sorted(benchmark.swept)].append(_board(benchmark, records))
    name = " + ".join(dict.fromkeys(record.name for record in records))
    return Leaderboard(name, [study for boards in families.values() for study in _studies(boards)], list(sources))


def _board(benchmark: Benchmark, records: Sequence[RunRecord]) -> Board:
    """The first run that measured this data names the references."""
    runs = [run for run in records if any(other.fingerprint == benchmark.fingerprint for other in run.benchmarks)]
    generator_reference = next((run.generator_reference for run in runs if run.generator_reference), None)
    return Board(
        benchmark,
        rank_classifiers(benchmark, runs[0].reference),
        rank_generators(benchmark, generator_reference),
        gather(benchmark, "probe"),
        list(dict.fromkeys(name for run in runs for name in run.quote)),
    )


def _studies(boards: list[Board]) -> Iterator[Study]:
    """Boards of one family form a series along the option with the most values, one for each setting of the others."""
    options = boards[0].benchmark.swept
    along = max(options, key=lambda name: len({str(board.benchmark.swept[name]) for board in boards}), default="")
    settings = defaultdict(list)
    for board in boards:
        others = ", ".join(f"{name}={board.benchmark.swept[name]}" for name in options if name != along)
        settings[others].append(board)
    for others, series in settings.items():
        if not along or len(series) == 1:
            yield from (Study(board.benchmark.dataset, [board], None, find(board)) for board in series)
            continue
        if all(isinstance(board.benchmark.swept[along], int | float) for board in series):
            series.sort(key=lambda board: board.benchmark.swept[along])
        title = series[0].benchmark.family + (f"[{others}]" if others else "")
        yield Study(title, series, along, find_along(along, series))
