"""The notes on a study's data, each said once."""

from collections import defaultdict

from cuvbench.core.results.leaderboard import Study, join
from cuvbench.core.results.run import Benchmark
from cuvbench.reports.document import Block, Notes, filled, section


def data_notes(study: Study, more: list[str]) -> list[Block]:
    """Notes that open with the same words are folded under those words, and so is a list that follows its count."""
    places = defaultdict(list)
    for benchmark in (board.benchmark for board in study.boards):
        for note in dict.fromkeys(benchmark.notes):
            places[_with_groups_in_words(note, benchmark)].append(str(benchmark.swept.get(study.option or "")))
    openings = defaultdict(list)
    for note, values in places.items():
        where = "" if len(values) == len(study.boards) else f" (at {study.option} = {join(values)})"
        opening, _, rest = note.partition(": ")
        openings[opening].append((f"{note.removesuffix('.')}{where}.", rest and f"{rest.removesuffix('.')}{where}."))
    plain, folded = list[str](), {}
    for opening, own in openings.items():
        if all(rest for _, rest in own) and (own[1:] or opening.endswith(")")):
            folded[opening] = Notes([rest for _, rest in own])
        else:
            plain += [whole for whole, _ in own]
    notes = Notes(list(dict.fromkeys([*plain, *more])))
    return filled([notes, *(section(opening, rest, folded=True) for opening, rest in folded.items())])


def _with_groups_in_words(note: str, benchmark: Benchmark) -> str:
    for group in benchmark.groups:
        note = note.replace(f" in '{group}'", f" in '{benchmark.spell(benchmark.sensitive, group)}'")
    return note
