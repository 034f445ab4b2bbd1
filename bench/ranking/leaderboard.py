"""From the records of runs to a leaderboard. Only what was measured alike is pooled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cuvbench.bench.ranking.findings import conclude
from cuvbench.bench.ranking.standings import rank
from cuvbench.bench.ranking.trends import conclude_along
from cuvbench.core.errors import InputError, listing
from cuvbench.core.results.leaderboard import Board, Leaderboard, RunInfo, Study
from cuvbench.core.results.run import Benchmark, Outcome, RunRecord

_UNSTATED = {"optimizer": "adamw", "momentum": 0.9, "schedule": "cosine", "crop": 1.0, "hidden": 0, "lead": 0.0}
"""The terms on which every run trained before a spec could set them."""


def build_leaderboard(records: Sequence[RunRecord], sources: Sequence[RunInfo] = ()) -> Leaderboard:
    """Pool what the runs measured on the same data. Different data gets a board of its own."""
    families = defaultdict(list)
    for benchmark in merge(records):
        families[benchmark.family, *sorted(benchmark.swept)].append(_board(benchmark, records))
    name = " + ".join(dict.fromkeys(record.name for record in records))
    return Leaderboard(name, [study for boards in families.values() for study in _studies(boards)], list(sources))


def _board(benchmark: Benchmark, records: Sequence[RunRecord]) -> Board:
    """The first run that measured this data names the references."""
    runs = [run for run in records if any(other.fingerprint == benchmark.fingerprint for other in run.benchmarks)]
    references = {kind: method for run in reversed(runs) for kind, method in run.references.items()}
    candidate = next(filter(None, (run.candidate for run in runs)), None)
    kinds: list[str] = sorted({outcome.kind for outcome in benchmark.outcomes})
    questions = list({repr(question): question for run in runs for question in run.questions}.values())
    asked = {kind: [pair for one in questions if one.kind == kind for pair in one.pairs] for kind in kinds}
    standings = {kind: rank(benchmark, kind, references, candidate, asked[kind]) for kind in kinds}
    return Board(benchmark, standings, list(dict.fromkeys(name for run in runs for name in run.quote)), questions)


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
            yield from (Study(board.benchmark.dataset, [board], None, conclude(board)) for board in series)
            continue
        if all(isinstance(board.benchmark.swept[along], int | float) for board in series):
            series.sort(key=lambda board: board.benchmark.swept[along])
        title = series[0].benchmark.family + (f"[{others}]" if others else "")
        yield Study(
            title, series, along, conclude_along(along, series), [conclude(one, advise=False) for one in series]
        )


def merge(records: Sequence[RunRecord]) -> list[Benchmark]:
    """Return one benchmark for each data set, with the outcomes of every run that measured it."""
    parts: dict[str, list[Benchmark]] = {}
    named: dict[str, Benchmark] = {}
    for benchmark in (benchmark for record in records for benchmark in record.benchmarks):
        _check_same_data(named.setdefault(benchmark.dataset, benchmark), benchmark)
        parts.setdefault(benchmark.fingerprint, []).append(benchmark)
    return [_pool(benchmarks) for benchmarks in parts.values()]


def _check_same_data(first: Benchmark, second: Benchmark) -> None:
    if first.fingerprint != second.fingerprint:
        stated = {"label", "sensitive", "judge", "sizes"}
        cause = _contrast(first.model_dump(include=stated), second.model_dump(include=stated))
        raise InputError(
            f"The runs measured different data under the name {first.dataset} "
            f"({cause or 'its images, its options or its judge differ'}), so they cannot be ranked together. "
            "Report them separately, or run them again with the same data, label and sensitive attribute."
        )


def _pool(benchmarks: list[Benchmark]) -> Benchmark:
    trained = [part for part in benchmarks if any(outcome.kind == "classifier" for outcome in part.outcomes)]
    for part in trained[1:]:
        if cause := _contrast(_UNSTATED | trained[0].protocol, _UNSTATED | part.protocol):
            raise InputError(
                f"The runs trained classifiers on {part.dataset} on unequal terms ({cause}), so they cannot be "
                "ranked together. Report them separately, or run one again on the other's terms."
            )
    outcomes, renamed = _tell_variants_apart([outcome for part in benchmarks for outcome in part.outcomes])
    outcomes, repeated = _once_each(outcomes)
    notes = [note for part in benchmarks for note in part.notes] + renamed + repeated
    pooled = {
        "outcomes": outcomes,
        "notes": list(dict.fromkeys(notes)),
        "protocol": (trained or benchmarks)[0].protocol,
        "roles": {name: role for part in benchmarks for name, role in part.roles.items()},
        "judge_error": max(part.judge_error for part in benchmarks),
    }
    return next((part for part in benchmarks if part.swept), benchmarks[0]).model_copy(update=pooled)


def _tell_variants_apart(outcomes: list[Outcome]) -> tuple[list[Outcome], list[str]]:
    """The first options seen keep a method's name. Others get a row of their own, named for what differs."""
    first: dict[tuple[str, str], dict[str, Any]] = {}
    named, notes = [], []
    for outcome in outcomes:
        options = outcome.options
        if changed := _differing(first.setdefault((outcome.kind, outcome.method), options), options):
            variant = f"{outcome.method}[{', '.join(f'{key}={options.get(key)}' for key in changed)}]"
            notes.append(f"The runs gave {outcome.method} different options, so {variant} is shown apart from it.")
            outcome = outcome.model_copy(update={"method": variant})
        named.append(outcome)
    return named, notes


def _once_each(outcomes: list[Outcome]) -> tuple[list[Outcome], list[str]]:
    """A seed run twice is no new evidence: keep the first that finished."""
    kept: dict[tuple[str, str, int], Outcome] = {}
    disagree = []
    for outcome in outcomes:
        key = (outcome.kind, outcome.method, outcome.seed)
        earlier = kept.setdefault(key, outcome)
        if outcome.status == "done" and earlier.status != "done":
            kept[key] = outcome
        elif outcome.status == "done" and earlier.metrics != outcome.metrics:
            disagree.append(outcome.method)
    note = f"Some seeds of {listing(dict.fromkeys(disagree))} were run twice, with different results. The first counts."
    return list(kept.values()), [note] if disagree else []


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """An option that one run does not know, and that the other has switched off, is no difference."""
    keys = [key for key in sorted({*first, *second}) if first.get(key) != second.get(key)]
    return [key for key in keys if not (first.get(key, False) is second.get(key, False) is False)]


def _contrast(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    return "; ".join(
        f"{key} is {first.get(key)} in one and {second.get(key)} in another" for key in _differing(first, second)
    )
