"""The classifiers of one data set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import CONSISTENCY
from cuvbench.core.results.leaderboard import ACCURACY_SLACK, Board, Entry, Standings
from cuvbench.core.results.measure import GROUP_SCORE, SCORE, Measure
from cuvbench.core.results.run import NO_JUDGE, Benchmark
from cuvbench.reports.document import Cell, Column, Gallery, Grid, Notes, Panels, Plot, Row, Section, section
from cuvbench.reports.fairnet import FAIRNET, fairnet_grid
from cuvbench.reports.figures.settings import measured_gaps, settings_plot
from cuvbench.reports.figures.trade_offs import trade_off_plot
from cuvbench.reports.leaderboard.cells import LEVEL, band, score_grid, spell
from cuvbench.reports.leaderboard.groups import attribute_section, group_section, noise_section
from cuvbench.reports.leaderboard.quoted import quoted_section
from cuvbench.reports.leaderboard.sections import MOST_PLOTS, differences, seed_panels

MOST_SHELVES = 6
VALIDATION = "Scores on validation data"
_FURTHER = "Balanced accuracy and AUROC"
_OPTIMISERS = "Each method's optimiser and updates"
_OF_CLASSES = (Measure("balanced_accuracy"), Measure("auroc"))
_TRAINING = {
    "optimizer": "Optimiser",
    "schedule": "Schedule",
    "learning_rate": "Learning rate",
    "weight_decay": "Weight decay",
    "momentum": "Momentum",
    "updates": "Updates",
    "first_updates": "First model's updates",
}


def classifier_section(board: Board, charted: Sequence[Measure]) -> Section | None:
    """`charted` are the measures that the first screen has drawn."""
    standings = board.classifiers
    if not standings.entries:
        return None
    flips = "Test images beside their counterfactuals, where the prediction moved most, with each prediction."
    attention = "Test images, dimmed where the method does not look."
    further, swept = [measure for measure in _OF_CLASSES if measure in standings.measures], _setting_panels(standings)
    return section(
        "Classifiers",
        _leaderboard_grid(standings),
        Notes(standings.remarks),
        Notes(judge_note(board.benchmark) if Measure(CONSISTENCY) in standings.measures else []),
        attribute_section(board),
        *differences("differences", standings, columns_of(standings)),
        section(_FURTHER, score_grid("further", _FURTHER, standings, further), folded=True),
        noise_section(standings),
        group_section(board),
        section(FAIRNET, fairnet_grid(standings.fairnet), folded=True),
        section(VALIDATION, _validation_grid(standings), folded=True),
        section(_OPTIMISERS, _training_grid(standings), folded=True),
        quoted_section(board, ("classifier",)),
        section("Each seed", seed_panels(standings, plotted(standings), charted)),
        section("Accuracy against fairness", _trade_off_panels(standings)),
        section("Accuracy against the gap, along each sweep", swept, folded=len(swept.plots) > MOST_PLOTS),
        section("Worst flips", _gallery(standings, "flips", flips)),
        section("Attention maps", _gallery(standings, "attention", attention)),
    )


def plotted(standings: Standings) -> list[Measure]:
    measures = dict.fromkeys([*standings.headline, Measure("dp")])
    return [measure for measure in measures if measure in standings.measures][:MOST_PLOTS]


def columns_of(standings: Standings) -> list[Measure]:
    """Those that the findings cite come first, where a phone shows them."""
    others = [measure for measure in standings.overall if measure not in _OF_CLASSES]
    return list(dict.fromkeys([*standings.headline, *others]))


def _leaderboard_grid(standings: Standings) -> Grid:
    grid = score_grid("classifiers", "Classifiers", standings, columns_of(standings), main=True)
    floors = [_floor_cell(standings, measure) for measure in columns_of(standings)]
    if any(cell.text for cell in floors):
        return replace(grid, footer=[Row(Cell("Noise floor", "a fair model's gap"), [*floors, Cell("")])])
    return grid


def judge_note(benchmark: Benchmark) -> list[str]:
    if benchmark.judged_by_truth:
        return ["Flips are judged by the true counterfactuals."]
    note = f"Flips are judged by {benchmark.judge}, whose images no classifier trained on."
    if benchmark.judge_error:
        note += f" Differences in flips or net effect below its error of {benchmark.judge_error:.3g} are not ranked."
    return [] if benchmark.judge == NO_JUDGE else [note]


def _floor_cell(standings: Standings, measure: Measure) -> Cell:
    """The floor depends on a model's own rates, so the ranked methods span a range."""
    ranked = [entry for entry in standings.entries if entry.standing == "ranked"]
    if not (floors := [floor.mean for entry in ranked if (floor := entry.noise_floor(measure))]):
        return Cell("")
    low, high = measure.shown.show(min(floors)), measure.shown.show(max(floors))
    return Cell(low, "" if high == low else f"to {high}", min(floors))


def _validation_grid(standings: Standings) -> Grid:
    measures = [measure for measure in standings.measures if measure.split == "validation"]
    if SCORE in measures and any(entry.outcomes and not entry.group_labels for entry in standings.entries):
        # Such runs did not record which methods were fitted to the validation images, which would flatter them.
        measures = [measure for measure in measures if measure.metric not in ("accuracy", "eo")]
    grid = score_grid("validation", VALIDATION, standings, measures)
    if any(outcome.chosen for entry in standings.entries for outcome in entry.outcomes):
        grid.columns.append(Column("Options chosen", "seed by seed", text=True))
        for row, entry in zip(grid.rows, standings.having(measures), strict=True):
            row.cells.append(_chosen_cell(entry))
    judged = Measure(CONSISTENCY) in standings.measures
    rule = f"has the fewest flips among those within {ACCURACY_SLACK} of" if judged else "has"
    first = "One method was named beforehand. The next" if standings.named else "The chosen method"
    notes = [
        f"{first} {rule} the top score, and needs no true counterfactuals. Every table lists the methods in this "
        "order, which the test set has no part in."
    ]
    if GROUP_SCORE in measures:
        notes.append(
            "Methods without group labels are scored and ordered by the classes alone. Their score with groups serves "
            "only to choose one method of all."
        )
    if fitted := [
        entry.method for entry in standings.entries if any(one.fitted_to_validation for one in entry.outcomes)
    ]:
        notes.append(
            f"Fitted to the validation images: {listing(fitted)}. Such a method's score is cross-validated, and its "
            "accuracy on those images is not shown."
        )
    return replace(grid, note=" ".join(notes))


def _training_grid(standings: Standings) -> Grid:
    entries = [entry for entry in standings.by_tier if any(outcome.training for outcome in entry.outcomes)]
    keys = [
        key
        for key in _TRAINING
        if any(one.training.get(key) is not None for entry in entries for one in entry.outcomes)
    ]

    def cell(entry: Entry, key: str) -> Cell:
        values = list(dict.fromkeys(one.training[key] for one in entry.outcomes if key in one.training))
        if not values:
            return Cell()
        text = " or ".join(f"{value:,}" if isinstance(value, int) else spell(value) for value in sorted(values))
        return Cell(text, value=None if isinstance(values[0], str) else max(values))

    rows = [Row(Cell(entry.method), [cell(entry, key) for key in keys], band(standings, entry)) for entry in entries]
    note = (
        "The settings that validation data chose, with every value where the seeds differ. Updates are as they were "
        "counted. A method with none of its own only refits its first model, whose settings these are."
    )
    columns = [Column(_TRAINING[key], text=key in ("optimizer", "schedule")) for key in keys]
    return Grid("training", _OPTIMISERS, columns, rows, note=note)


def _setting_panels(standings: Standings) -> Panels:
    plots = [
        Plot(
            f"sweep-{entry.method}",
            f"Accuracy against each gap for {entry.method}",
            partial(settings_plot, entry.method, settings),
        )
        for entry in standings.by_tier
        if measured_gaps(settings := standings.settings.get(entry.method, [])) and settings
    ]
    note = (
        f"Each mark is one setting's mean over the seeds on the test set, with its {LEVEL} intervals. Up and to the "
        "left is better. Filled marks are the settings that validation data chose on some seed."
    )
    return Panels(plots, note)


def _chosen_cell(entry: Entry) -> Cell:
    """A restart is the same options with other first weights."""
    choices = [outcome.chosen for outcome in entry.outcomes]
    keys = [key for key in dict.fromkeys(key for one in choices for key in one) if key != "restart"]
    return Cell("; ".join(f"{key} = {', '.join(spell(one.get(key)) for one in choices)}" for key in keys) or "–")


def _trade_off_panels(standings: Standings) -> Panels:
    plots = [
        Plot(f"pareto-{gap.name}", f"Accuracy against {gap.label}", partial(trade_off_plot, standings, gap))
        for gap, front in standings.fronts.items()
        if front and standings.comparisons
    ]
    note = "Up and to the left is better. The line joins the Pareto front of the means (in bold), which is no test."
    if any(entry.role == "truth" for entry in standings.entries):
        note += " Hollow marks trained on true counterfactuals, and take no part in it."
    return Panels(plots, note)


def _gallery(standings: Standings, kind: str, note: str) -> Gallery:
    """Of many methods, those that the findings name are shown first."""
    shelves = standings.pictures(kind)
    named = {standings.reference, standings.chosen, *(standings.finalists or ())} & shelves.keys()
    if len(shelves) <= MOST_SHELVES or not named:
        return Gallery(shelves, note)
    rest = {method: shelves.pop(method) for method in list(shelves) if method not in named}
    return Gallery(shelves, note, rest)
