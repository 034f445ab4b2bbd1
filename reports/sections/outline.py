"""The whole report of a leaderboard, in order."""

from dataclasses import replace

from cuvbench.core.errors import listing
from cuvbench.core.leaderboard import ORACLE, Leaderboard, Source, Study
from cuvbench.reports.document import Block, Facts, Finding, Grid, Listing, Notes, Panels, Section, filled, section
from cuvbench.reports.sections.classifiers import classifier_section, judge_note
from cuvbench.reports.sections.generators import generator_section
from cuvbench.reports.sections.quoted import quoted_section
from cuvbench.reports.sections.series import Series, series_section


def outline(leaderboard: Leaderboard) -> list[Block]:
    studies = leaderboard.studies
    if len(studies) == 1:
        return filled([*_study(studies[0]), _sources(leaderboard.sources)])
    apart = Notes(
        ["These data sets differ, so each has a leaderboard of its own, and no method is ranked across them."]
    )
    parts = [section(study.title, *(_prefixed(block, study.title) for block in _study(study))) for study in studies]
    return filled([apart, *parts, _sources(leaderboard.sources)])


def series_of(study: Study, kind: str) -> Series:
    return [(board.benchmark.swept[study.option or ""], getattr(board, kind)) for board in study.boards]


def _study(study: Study) -> list[Block]:
    first = study.boards[0]
    notes = [note for board in study.boards for note in board.benchmark.notes]
    if study.option:
        parts = [
            series_section(kind.title(), study.option, series_of(study, kind)) for kind in ("classifiers", "generators")
        ]
        judged = [board.benchmark for board in study.boards if board.benchmark.judge != ORACLE]
        notes += [note for benchmark in judged if first.classifiers.entries for note in judge_note(benchmark)]
    else:
        parts = [classifier_section(first), generator_section(first), quoted_section(first)]
    terms = Facts({key.replace("_", " ").capitalize(): spell(value) for key, value in first.benchmark.terms.items()})
    return filled(
        [
            Finding(study.findings),
            _facts(study),
            Notes(list(dict.fromkeys(notes))),
            *parts,
            section("What every classifier was given", terms) if first.classifiers.entries else None,
        ]
    )


def _facts(study: Study) -> Facts:
    benchmark = study.boards[0].benchmark
    return Facts(
        {
            "Data": study.title,
            "Label": benchmark.label,
            "Sensitive attribute": benchmark.sensitive,
            "Images": spell_sizes(benchmark.sizes),
            "Seeds": listing(sorted({seed for board in study.boards for seed in board.seeds})) or "none",
            "Judge": "true counterfactuals" if benchmark.judge == ORACLE else benchmark.judge,
        }
    )


def _sources(sources: list[Source]) -> Section | None:
    def parts(source: Source) -> list[Block | None]:
        facts = Facts({key.replace("_", " "): spell(value) for key, value in source.environment.items()})
        return [facts, section("spec.toml", Listing(source.spec.strip()), folded=True)]

    how = ["Save the spec below as spec.toml, then: cuvbench run spec.toml"] * any(source.spec for source in sources)
    if len(sources) == 1:
        return section("Run it again", Notes(how), *parts(sources[0]))
    runs = [section(f"Run {at}: {source.name}", *parts(source)) for at, source in enumerate(sources, 1)]
    return section("Run it again", Notes([*how, "Training times are from each run's own machine."]), *runs)


def _prefixed(block: Block, prefix: str) -> Block:
    """Keep the files of one data set apart from another's."""
    match block:
        case Section():
            return replace(block, blocks=[_prefixed(inner, prefix) for inner in block.blocks])
        case Panels():
            return replace(block, plots=[replace(plot, name=f"{prefix}-{plot.name}") for plot in block.plots])
        case Grid():
            return replace(block, name=f"{prefix}-{block.name}")
    return block


def spell(value: object) -> str:
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def spell_sizes(sizes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {split}" for split, count in sizes.items())
