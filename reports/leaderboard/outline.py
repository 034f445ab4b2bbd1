"""The whole report of a leaderboard, in order."""

from collections.abc import Iterator
from dataclasses import replace

from cuvbench.core.errors import listing
from cuvbench.core.results.leaderboard import Board, Conclusion, Leaderboard, RunInfo, Study
from cuvbench.core.results.run import NO_JUDGE
from cuvbench.reports.document import Beside, Block, Facts, Grid, Listing, Notes, Panels, Section, filled, section
from cuvbench.reports.leaderboard.cells import legend, score_grid, spell
from cuvbench.reports.leaderboard.classifiers import classifier_section, columns_of, judge_note, plotted
from cuvbench.reports.leaderboard.generators import generator_section, leading_grid
from cuvbench.reports.leaderboard.glossary import glossary_section
from cuvbench.reports.leaderboard.notes import data_notes
from cuvbench.reports.leaderboard.overview import board_overview, overview, words
from cuvbench.reports.leaderboard.paper import paper_section
from cuvbench.reports.leaderboard.quoted import quoted_section, unknown_quotes
from cuvbench.reports.leaderboard.sections import differences, forecaster_section
from cuvbench.reports.leaderboard.series import Series


def outline(leaderboard: Leaderboard) -> list[Block]:
    studies, paper = leaderboard.studies, paper_section(leaderboard.boards)
    if len(studies) == 1:
        return filled([*overview(studies[0]), *_study(studies[0], paper), _sources(leaderboard.sources)])

    def part(title: str, study: Study, blocks: list[Block]) -> Section | None:
        return section(title, *(_prefixed(block, study.title) for block in blocks))

    apart = "These data sets differ, so each has a leaderboard of its own, and no method is ranked across them."
    firsts = [part(study.title, study, overview(study)) for study in studies]
    details = [part(f"{study.title} in detail", study, _study(study)) for study in studies]
    return filled([*firsts, Notes([apart]), paper, *details, _sources(leaderboard.sources)])


def closing(leaderboard: Leaderboard) -> Iterator[Block]:
    """What the terminal shows when a run ends. Its last lines are the page's first."""
    for study in leaderboard.studies:
        yield from (replace(grid, title=f"{grid.title}, on {study.title}") for grid in _summary(study))
        yield Notes(study.conclusion.further)
        for board, conclusion in zip(study.boards, study.settings, strict=False):
            yield Section(_setting(study, board), words(conclusion, board))
        blocks = words(study.conclusion, study.boards[0])
        yield from [Section("In sum", blocks)] if study.option else blocks


def _summary(study: Study) -> list[Grid]:
    """The few tables that sum a study up."""
    if study.option:
        return [series.grid(measure) for series in reversed(_series(study)) for measure in series.shown[:2]]
    board = study.boards[0]
    classifiers, forecasters = board.classifiers, board.forecasters
    grids = [
        (board.generators, leading_grid(board.generators)),
        (classifiers, score_grid("", "Classifiers", classifiers, plotted(classifiers), main=True)),
        (forecasters, score_grid("", "Forecasters", forecasters, forecasters.overall, main=True)),
    ]
    return [replace(grid, note=" ".join([legend(own, grid.rows), *own.remarks])) for own, grid in grids if own.entries]


def _series(study: Study) -> list[Series]:
    kinds = dict.fromkeys(kind for board in study.boards for kind in board.standings if kind != "probe")
    return [Series.of(study, kind) for kind in kinds]


def _study(study: Study, paper: Section | None = None) -> list[Block]:
    """All that follows the first screen."""
    first, conclusion, notes = study.boards[0], study.conclusion, list[str]()
    if study.option:
        parts = [_setting_section(study, *pair) for pair in zip(study.boards, study.settings, strict=True)]
        parts += [series.section(conclusion) for series in _series(study)]
        judged = [board.benchmark for board in study.boards if not board.benchmark.judged_by_truth]
        notes += [note for benchmark in judged if first.classifiers.entries for note in judge_note(benchmark)]
    else:
        charted = conclusion.measures
        elsewhere = ["generator", "forecaster", *([] if first.classifiers.entries else ["classifier"])]
        parts = [
            classifier_section(first, charted),
            generator_section(first, charted),
            forecaster_section(first.forecasters, charted),
            quoted_section(first, elsewhere),
        ]
        notes += unknown_quotes(first)
    parts.append(paper)
    if first.classifiers.entries:
        parts.append(section("What every classifier was given", _terms(study)))
    return filled(
        [_facts(study), Notes(conclusion.further), *data_notes(study, notes), glossary_section(first), *parts]
    )


def _setting(study: Study, board: Board) -> str:
    return f"At {study.option} = {board.benchmark.swept[study.option or '']}"


def _setting_section(study: Study, board: Board, conclusion: Conclusion) -> Section | None:
    standings, title = board.of(conclusion.kind), _setting(study, board)
    measures = columns_of(standings) if conclusion.kind == "classifier" else standings.overall or standings.leading
    blocks = [*board_overview(conclusion, board), Notes(conclusion.further)]
    blocks += filled(differences("differences", standings, measures))
    return section(title, *(_prefixed(block, title) for block in blocks))


def _terms(study: Study) -> Facts:
    """Without the optimiser's settings, where a table gives each method's own."""
    board = study.boards[0]
    own = set() if study.option else {key for one in board.benchmark.outcomes for key in one.training} - {"updates"}
    alike = {key: value for key, value in board.benchmark.protocol.items() if key not in own}
    return Facts({key.replace("_", " ").capitalize(): spell(value) for key, value in alike.items()})


def _facts(study: Study) -> Facts:
    benchmark = study.boards[0].benchmark
    attributes = benchmark.attributes
    facts = {
        "Data": study.title,
        "Label": benchmark.label,
        "Sensitive attributes" if len(attributes) > 1 else "Sensitive attribute": "; ".join(attributes),
        "Images" if benchmark.label else "Examples": spell_sizes(benchmark.sizes),
        "Seeds": listing(sorted({seed for board in study.boards for seed in board.seeds})) or "none",
    }
    if benchmark.judge != NO_JUDGE:
        facts["Judge"] = "true counterfactuals" if benchmark.judged_by_truth else benchmark.judge
    return Facts({name: value for name, value in facts.items() if value})


def _sources(sources: list[RunInfo]) -> Section | None:
    def parts(source: RunInfo) -> list[Block | None]:
        facts = Facts({key.replace("_", " "): spell(value) for key, value in source.environment.items()})
        return [facts, section("spec.toml", Listing(source.spec.strip()), folded=True)]

    has_spec = any(source.spec for source in sources)
    how = ["Save the spec below as spec.toml, then: cuvbench run spec.toml"] if has_spec else []
    if len(sources) == 1:
        return section("Run it again", Notes(how), *parts(sources[0]))
    runs = [section(f"Run {at}: {source.name}", *parts(source)) for at, source in enumerate(sources, 1)]
    return section("Run it again", Notes([*how, "Training times are from each run's own machine."]), *runs)


def _prefixed(block: Block, prefix: str) -> Block:
    """Keep the files of one data set apart from another's."""
    match block:
        case Section():
            return replace(block, blocks=[_prefixed(inner, prefix) for inner in block.blocks])
        case Beside():
            return replace(block, picture=[_prefixed(inner, prefix) for inner in block.picture])
        case Panels():
            return replace(block, plots=[replace(plot, name=f"{prefix}-{plot.name}") for plot in block.plots])
        case Grid():
            return replace(block, name=f"{prefix}-{block.name}")
    return block


def spell_sizes(sizes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {split}" for split, count in sizes.items())
