"""What the seeds of one or more runs show: the types that a report draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel

from cuvbench.core.metric_registry import FLIPS
from cuvbench.core.results.measure import WEIGHTED, Measure
from cuvbench.core.results.pictures import Strip
from cuvbench.core.results.run import JUDGE, Benchmark, GroupLabels, Outcome, Role, SpecQuestion

POWER = 0.8
MOST_SEEDS = 1000
ACCURACY_SLACK = 0.02
"""How far below the top validation score the chosen method may be."""
TIERS: tuple[GroupLabels | None, ...] = (*get_args(GroupLabels), None)
"""A tier holds the classifiers that use the same group labels. The last is for those of which that is not known."""

Significance = Literal[
    "better",
    "worse",
    "different",
    "not distinguished",
    "within the judge's error",
    "within the test set's noise",
    "untested",
]
DECIDED = ("better", "worse", "different")
Standing = Literal["ranked", "bound", "flagged", "failed", "not applicable"]
Tests = dict[tuple[str, str], dict[Measure, "Comparison"]]
"""By the method and the one that it is tested against, then by measure."""


def is_percent(measure: Measure) -> bool:
    """Whether sentences and charts give it in percent, as they do a classifier's shares."""
    metric = measure.definition
    return measure == WEIGHTED or (metric.scope is not None and metric.unit in ("percent", "points"))


def in_words(measure: Measure, value: float) -> str:
    """A value as it is shown, for a sentence or a chart."""
    return (
        measure.shown.words(value) if is_percent(measure) and measure.shown is not FLIPS else measure.shown.show(value)
    )


def join(items: Iterable[str], word: str = "and") -> str:
    names = list(items)
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


@dataclass(frozen=True)
class Summary:
    """A mean over seeds."""

    values: dict[int, float]
    mean: float
    margin: float | None
    """Half the width of its t-interval. One seed gives none, and so do seeds that agree exactly."""

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def is_constant(self) -> bool:
        """Whether several seeds gave exactly the same value."""
        return len(self.values) > 1 and self.margin is None


@dataclass(frozen=True)
class Comparison:
    """One method less another on one metric, over the seeds that they share."""

    difference: Summary
    verdict: Significance
    p_value: float | None = None
    """After Holm's correction over all the comparisons on this metric."""
    seeds_needed: int | None = None
    """To settle an open comparison, were the difference as measured. None if `MOST_SEEDS` would not do."""


@dataclass(frozen=True)
class Setting:
    """One choice of a classifier's swept options."""

    options: dict[str, Any]
    summaries: dict[str, Summary]
    """On the test set, by metric."""
    chosen: int
    """On how many seeds validation data chose it."""


@dataclass(frozen=True)
class Entry:
    """One method over its seeds."""

    method: str
    base: str | None
    generator: str | None
    standing: Standing
    role: Role | None
    """Of a generator, or of the one that a classifier trained on."""
    outcomes: list[Outcome]
    """The seeds that were scored."""
    summaries: dict[Measure, Summary]
    seconds: float | None
    """The mean time to train it once."""
    generator_seconds: float | None
    """The same for the generator whose images a classifier trained on."""
    remarks: list[str]
    """What failed, was flagged or is undefined, and on which seeds."""
    weights: dict[tuple[str, str], Summary]
    """Of each edge of a generator's causal graph, over the seeds whose graph has it."""
    true_graphs: int | None
    """The number of seeds whose graph has the true structure, where that is known."""

    @property
    def metrics(self) -> dict[str, Summary]:
        """The summaries by their names in `results.csv`."""
        return {measure.name: summary for measure, summary in self.summaries.items()}

    @property
    def group_labels(self) -> GroupLabels | None:
        """The most that a classifier used on any seed."""
        return max((outcome.group_labels for outcome in self.outcomes), key=TIERS.index, default=None)

    def shown(self, measure: Measure) -> Summary:
        """As a leaderboard shows it: consistency becomes flips."""
        own = self.summaries[measure]
        if measure.shown is not FLIPS:
            return own
        return Summary({seed: 1 - value for seed, value in own.values.items()}, 1 - own.mean, own.margin)

    def noise_floor(self, measure: Measure) -> Summary | None:
        return self.summaries.get(measure.part("noise_floor"))


class FairnetRow(BaseModel):
    """A model's row in FairNet's table."""

    model: str
    accuracy: float
    changed_accuracy: float
    gap: float
    rank: int
    changed_rank: int
    rank_change: int
    f_avg: float | None
    f_max: float | None


@dataclass(frozen=True)
class Standings:
    """The methods of one kind on one data set."""

    entries: list[Entry]
    """In the order in which validation prefers them; those that are not ranked come last."""
    measures: list[Measure]
    reference: str | None = None
    replaced: str | None = None
    """The method that was to be the reference, where it could not be."""
    comparisons: Tests = field(default_factory=dict)
    chosen: str | None = None
    """The classifier that validation prefers, of those that need no true counterfactuals."""
    finalists: tuple[str, str] | None = None
    """Validation's choices with and without a generator."""
    named: bool = False
    """Whether `chosen` was named beforehand. It then meets the method without a generator that tests best."""
    siblings: Tests = field(default_factory=dict)
    """Of a method against itself with the reference generator, or without its intervention, and of pairs asked for."""
    headline: list[Measure] = field(default_factory=list)
    """The metrics that the findings cite."""
    fronts: dict[Measure, list[str]] = field(default_factory=dict)
    """By fairness metric, the methods on its Pareto front with accuracy, the most accurate first."""
    fairnet: list[FairnetRow] = field(default_factory=list)
    tiers: dict[GroupLabels, list[str]] = field(default_factory=dict)
    """The ranked classifiers of each tier, in the order that validation prefers with that tier's labels alone."""
    leaders: dict[GroupLabels, str] = field(default_factory=dict)
    """The first of each tier that needs no true counterfactuals, where it has a rival."""
    peers: Tests = field(default_factory=dict)
    """Of a method against the leader of its tier, or against the chosen one where there are no tiers."""
    settings: dict[str, list[Setting]] = field(default_factory=dict)
    """Of each classifier whose options were swept."""
    hardest: Measure | None = None
    """The accuracy in the cell that is the worst for most of the ranked classifiers."""

    def __getitem__(self, method: str) -> Entry:
        return {entry.method: entry for entry in self.entries}[method]

    @property
    def by_tier(self) -> list[Entry]:
        """The entries as tables list them: tier by tier, each with its ranked methods first."""
        ranked = [self[method] for methods in self.tiers.values() for method in methods]
        others = [entry for entry in self.entries if all(entry is not one for one in ranked)]
        return sorted(ranked + others, key=lambda entry: TIERS.index(entry.group_labels))

    @property
    def compared(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.is_compared]

    @property
    def leading(self) -> list[Measure]:
        """Those of the most telling metric that was measured."""
        return [measure for measure in self.compared if measure.metric == self.compared[0].metric]

    @property
    def overall(self) -> list[Measure]:
        """Those that are compared, and are no breakdown by attribute or by scene."""
        return [measure for measure in self.compared if not measure.subject]

    @property
    def remarks(self) -> list[str]:
        """What holds for several methods is said once."""
        alike: dict[str, list[str]] = {}
        for entry in self.entries:
            for remark in entry.remarks:
                alike.setdefault(remark.removeprefix(entry.method), []).append(entry.method)
        return [f"{'Each of ' if methods[1:] else ''}{join(methods)}{rest}" for rest, methods in alike.items()]

    @property
    def tests(self) -> Tests:
        return self.siblings | self.comparisons

    def having(self, measures: Sequence[Measure]) -> list[Entry]:
        """The entries that have a value on any of these."""
        return [entry for entry in self.by_tier if any(measure in entry.summaries for measure in measures)]

    def measured(self, measure: Measure) -> list[Entry]:
        """The entries whose value on a measure can be trusted."""
        return [entry for entry in self.having([measure]) if entry.standing != "flagged"]

    def pictures(self, kind: str) -> dict[str, list[Strip]]:
        """By method, those of the first seed that has any."""
        found = {}
        for entry in self.entries:
            if rows := next((one.pictures[kind] for one in entry.outcomes if one.pictures.get(kind)), None):
                found[entry.method] = [row.load() for row in rows]
        return found

    def against_reference(self, method: str) -> dict[Measure, Comparison]:
        return self.comparisons.get((method, self.reference or ""), {})


@dataclass(frozen=True)
class Board:
    """Everything that was measured on one data set."""

    benchmark: Benchmark
    standings: dict[str, Standings]
    """By kind of method."""
    quote: list[str]
    questions: list[SpecQuestion]

    def of(self, kind: str) -> Standings:
        return self.standings.get(kind, Standings([], []))

    @property
    def classifiers(self) -> Standings:
        return self.of("classifier")

    @property
    def generators(self) -> Standings:
        return self.of("generator")

    @property
    def forecasters(self) -> Standings:
        return self.of("forecaster")

    @property
    def seeds(self) -> list[int]:
        return sorted({one.seed for one in self.benchmark.outcomes if one.kind != "probe" and one.method != JUDGE})


class Answer(NamedTuple):
    question: str
    text: str


@dataclass(frozen=True)
class Conclusion:
    """What a data set, or a series of them, shows. Each text is one sentence."""

    headline: str
    sentences: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    advice: str = ""
    further: list[str] = field(default_factory=list)
    """Findings for which the first screen has no room."""
    kind: str = ""
    """The kind of method that the headline is about."""
    measures: list[Measure] = field(default_factory=list)
    """Those that the headline is about."""
    winner: str | None = None

    @property
    def summary(self) -> list[str]:
        return list(filter(None, (self.headline, *self.sentences, *(one.text for one in self.answers), self.advice)))


@dataclass(frozen=True)
class Study:
    """One data set, or a series of them that differ in one option."""

    title: str
    boards: list[Board]
    option: str | None
    conclusion: Conclusion
    settings: list[Conclusion] = field(default_factory=list)
    """In a series, one for each board."""

    @property
    def findings(self) -> list[str]:
        """In plain sentences, the main one first."""
        return [*self.conclusion.summary, *self.conclusion.further]


@dataclass(frozen=True)
class RunInfo:
    """What is needed to repeat one of the runs."""

    name: str
    spec: str
    environment: dict[str, Any]


@dataclass(frozen=True)
class Leaderboard:
    """The results of one or more runs, with a board for each data set.

    >>> [board] = cuvbench.report("docs/results/morphomnist", out="leaderboard").boards
    >>> board.generators["identity"].standing
    'bound'
    """

    name: str
    studies: list[Study]
    sources: list[RunInfo]

    @property
    def boards(self) -> list[Board]:
        return [board for study in self.studies for board in study.boards]
