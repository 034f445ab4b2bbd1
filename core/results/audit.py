"""What an audit found: the types behind `audit.json` and `audit.html`."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from cuvbench.core.errors import InputError, unknown
from cuvbench.core.results.leaderboard import FairnetRow
from cuvbench.core.results.names import short_names
from cuvbench.core.results.pictures import Strip
from cuvbench.core.results.repair import RepairRecord
from cuvbench.core.results.verdict import Verdict
from cuvbench.core.selection import Coded

if TYPE_CHECKING:
    from fairlearn.metrics import MetricFrame

AUDIT_FORMAT = 1

Bound = Literal["max", "min", "max-worse"]
LimitOutcome = Literal["met", "broken", "inconclusive", "undefined"]


class Measurement(BaseModel):
    """A value with its 95% interval. What is undefined is None, with the reason in `note`."""

    model: str
    sensitive: str | None
    """None in an audit without groups."""
    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    noise_floor: float | None = None
    p_value: float | None = None
    note: str | None = None


class Group(BaseModel):
    """One group's rates. The rows that have no group are counted under the group None."""

    model: str
    sensitive: str
    group: str | None
    words: str | None = None
    """Its name in plain words."""
    count: int
    accuracy: float | None = None
    base_rate: float | None = None
    selection_rate: float | None = None
    impact_ratio: float | None = None
    """Its selection rate over the highest group's. Where being selected harms, the lowest group's over its own."""
    true_positive_rate: float | None = None
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None
    precision: float | None = None
    decline_rate: float | None = None
    scoring_rate: float | None = None
    """The share that scores above the median of all audited images."""
    scoring_ratio: float | None = None
    auroc: float | None = None
    average_precision: float | None = None
    calibration_error: float | None = None
    intervals: dict[str, tuple[float, float]] = {}
    holds: str | None = None
    """For a bin or the two sides of a comparison, the values that fell into it."""
    left_out: dict[str, int] = {}
    """How many more of its rows were not audited, by reason."""
    note: str | None = None


class Check(BaseModel):
    """One limit of the gate, on one model and one sensitive column."""

    model: str
    sensitive: str | None
    group: str | None = None
    """For a limit that holds for each group, the one that fares worst."""
    metric: str
    bound: Bound
    """For `max-worse`, the figures say how much worse the model is than the one that it is set against."""
    limit: float
    value: float | None
    low: float | None
    high: float | None
    outcome: LimitOutcome
    passed: bool
    images_needed: int | None = None
    """About how many images in all would settle an inconclusive limit, if the rates stayed as they are."""
    note: str | None = None


class ModelDifference(BaseModel):
    """A model's metric less that of the model that it is set `against`, on the same images."""

    model: str
    against: str
    sensitive: str | None
    group: str | None = None
    """For a rate within one group."""
    metric: str
    difference: float
    low: float
    high: float
    verdict: Literal["better", "worse", "not distinguished"] = "not distinguished"
    """After the correction for all of the audit's comparisons."""


class Slice(BaseModel):
    """Rows on which a model is shown to be less accurate than on others of the same labels."""

    model: str
    where: list[str]
    """Selections that all hold for them."""
    words: str
    phrases: list[str] = []
    """For a slice that --describe found: the phrase that makes it, and the next best. `where` is then empty."""
    count: int
    accuracy: float
    confirmed_accuracy: float
    """On the half of the rows that did not find the slice, where chance cannot have made it look worse."""
    elsewhere: float
    p_value: float
    mistakes: Strip | None = Field(None, exclude=True, repr=False)

    @property
    def images(self) -> str:
        return self.words if self.phrases else f"the images with {self.words}"


class ModelCard(BaseModel):
    name: str
    hash: str
    """SHA-256 of the model, or of its predictions where only those were given."""
    hashed: Literal["model", "predictions"]
    input_rule: str | None = None
    decision_rule: str
    bits: Literal[16, 32] | None = None
    """In which it computed, where --half was given."""
    threshold: float | None = None
    """The one that --target-fpr chose."""
    label: str | None = None
    left_out: dict[str, int] = {}
    """In an audit of several labels, each has rows of its own left out."""
    repair: str | None = None
    """The `cuvbench repair` command for this model, where it can be repaired."""
    received: Strip | None = Field(None, exclude=True)


class DataCard(BaseModel):
    name: str
    hash: str
    """SHA-256 of the table's file, or of a DataFrame's cells."""
    images_hash: str | None = None
    rows: int
    audited: int
    chosen: str
    """Which rows those are, in words."""
    left_out: dict[str, int]
    """How many rows were left out, by reason."""
    label: str | None
    classes: list[str]
    readings: list[str] = []
    """Sentences on which of the table's values count as what."""
    cluster: str | None
    clusters: int | None
    pairs: bool = False
    """Whether each row is a pair of people. `clusters` then counts the people."""
    harmful: bool = False


class Curve(BaseModel):
    """Named lines over one axis: gaps by threshold, outcomes by score, scores along an attribute, or two errors."""

    model: str
    kind: Literal["threshold", "calibration", "sweep", "errors"]
    subject: str
    """The sensitive column, or the attribute that is swept."""
    lines: dict[str, list[tuple[float, float, float, float]]]
    """Points of x, y, and y's interval."""
    ticks: list[str] = []
    marks: dict[str, tuple[float, float]] = {}
    """For the two errors: where each line is at the model's own threshold."""


class DirectionRow(BaseModel):
    """Consistency when one group's images are turned into another's, or with `target` None into any other's."""

    model: str
    sensitive: str
    source: str
    target: str | None
    count: int
    consistency: float
    low: float
    high: float
    score_change: float
    score_change_low: float
    score_change_high: float


class EffectRow(BaseModel):
    """In one label, what showing one group's images as another's does to the answers, beside the real gap."""

    model: str
    sensitive: str
    label: str | None
    source: str
    target: str
    answer: str
    of_scores: bool
    """Whether the figures are of that answer's score, and not of how often it is given."""
    effect: float
    low: float
    high: float
    gap: float | None = None
    """The target's real images less the source's, where both groups have some."""
    gap_low: float | None = None
    gap_high: float | None = None


class Explanation(BaseModel):
    """Among the images of one label, the gap between two groups in one answer, and where in the picture it lies."""

    model: str
    sensitive: str
    label: str | None
    answer: str
    region: str
    higher: str | None = None
    lower: str | None = None
    gap: float | None = None
    """The answer's share in `higher` less that in `lower`, on the real images."""
    gap_shown: bool = False
    inside: float | None = None
    outside: float | None = None
    tone: float | None = None
    interaction: float | None = None
    intervals: dict[str, tuple[float, float]] = {}
    shown: list[str] = []
    """The parts that are more than chance explains, the largest first."""
    together: bool = False
    """Whether the interaction is so large that the parts have no shares."""
    cells: list[list[float]] | None = None
    cells_shown: list[list[bool]] | None = None
    """For a grid, in the place of the parts: how far each cell moves the score, and whether that is beyond chance."""
    count: int = 0
    """How many images were swapped."""
    sentence: str = ""
    note: str | None = None
    """Why there is no split."""
    examples: list[Strip] = Field([], exclude=True, repr=False)
    mean_image: Strip | None = Field(None, exclude=True, repr=False)


class EditQuality(BaseModel):
    """The counterfactuals of one sensitive column: where they came from, and how good they are."""

    sensitive: str
    source: str
    pairs: int = 0
    sample: int | None = None
    """How many images were drawn to be edited, if not all."""
    not_edited: dict[str, dict[str, int]] = {}
    """By group and reason, the images that had no face to edit."""
    quality: dict[str, dict[str, float]] = {}
    """By group, measured on these very images."""
    label_changed: float | None = None
    """The share of them in which the probe reads another label than in the original."""
    error: float | None = None
    """The net effect that they may have on a fair model."""
    withheld: str | None = None
    """Why no counterfactual verdict rests on them."""


class Rows(BaseModel):
    """One model's audited rows as codes, kept in memory alone."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    labels: Any
    predictions: Any
    groups: dict[str, Coded]
    clusters: Any = None


class Audit(BaseModel):
    """`audit.json`."""

    format: int = AUDIT_FORMAT
    version: str
    created: str
    passed: bool = False
    """Whether every limit was passed. True where there are none."""
    verdicts: list[Verdict] = []
    limits: list[Check] = []
    data: DataCard
    models: list[ModelCard]
    metrics: list[Measurement] = []
    groups: list[Group] = []
    against: str | None = None
    """The model that the user set the others against. Limits do not apply to it."""
    comparisons: list[ModelDifference] = []
    ranking: list[str] = []
    """For each model that is compared, whether it is the better one."""
    repair: RepairRecord | None = None
    """Where `cuvbench repair` made one of the models."""
    explored: bool = False
    slices: list[Slice] = []
    unsearched: list[str] = []
    """What the search for slices passed over. The notes say why."""
    not_tested: list[str]
    notes: list[str]
    edits: list[EditQuality] = []
    directions: list[DirectionRow] = []
    effects: list[EffectRow] = []
    explanations: list[Explanation] = []
    changes: list[str] = []
    """What was changed in the images behind `standings`."""
    standings: list[FairnetRow] = []
    curves: list[Curve] = Field([], repr=False)
    flips: dict[tuple[str, str], list[Strip]] = Field({}, exclude=True, repr=False)
    """The worst flips, by model and sensitive column. Those by the surroundings have an empty text for a column."""
    examples: dict[str, dict[str, list[Strip]]] = Field({}, exclude=True, repr=False)
    """Edits to judge the generator by, for each sensitive column, under their headings."""
    rows: dict[str, Rows] = Field({}, exclude=True, repr=False)

    def metric(self, name: str, *, model: str | None = None, sensitive: str | None = None) -> Measurement:
        """Look one metric up. `model` and `sensitive` default to the first."""
        found = [entry for entry in self.metrics if model in (None, entry.model)]
        found = [entry for entry in found if sensitive in (None, entry.sensitive) and entry.metric == name]
        if not found:
            raise InputError(f"This audit has no metric '{name}' for that model and sensitive column.")
        return found[0]

    def spell(self, model: str, sensitive: str | None, group: str | None) -> str:
        """A group's name in plain words."""
        found = (one.words for one in self.groups if (one.model, one.sensitive, one.group) == (model, sensitive, group))
        return next(found, None) or group or ""

    @property
    def short_names(self) -> dict[str, str]:
        """What a reader calls each model. A column of predictions keeps its name, whatever signs it holds."""
        names = {model.name: model.name for model in self.models}
        return names | short_names(model.name for model in self.models if model.input_rule)

    def repair_command(self, verdict: Verdict) -> str | None:
        """For a model that is at fault and can be repaired."""
        command = next(model.repair for model in self.models if model.name == verdict.model)
        return command if verdict.finding == "differs" else None

    def by_column(self, model: str) -> dict[str | None, list[Measurement]]:
        """One model's metrics, by sensitive column."""
        found: dict[str | None, list[Measurement]] = {}
        for entry in self.metrics:
            if entry.model == model:
                found.setdefault(entry.sensitive, []).append(entry)
        return found

    def to_metric_frame(self, *, model: str | None = None, sensitive: str | None = None) -> "MetricFrame":
        """The rows that have a group, as a fairlearn `MetricFrame`. `model` and `sensitive` default to the first."""
        from fairlearn import metrics
        from sklearn.metrics import accuracy_score

        if not self.rows:
            raise InputError("audit.json keeps no rows. Call this on the result of cuvbench.audit().")
        rows: Rows = _pick("model", model, self.rows)
        if not rows.groups:
            raise InputError("This audit has no groups. Give sensitive.")
        codes, names = _pick("sensitive column", sensitive, rows.groups)
        kept = (codes >= 0) & (rows.predictions >= 0)
        rates = ("selection_rate", "true_positive_rate", "false_positive_rate") if len(self.data.classes) == 2 else ()
        chosen = {"count": metrics.count, "accuracy": accuracy_score, **{r: getattr(metrics, r) for r in rates}}
        return metrics.MetricFrame(
            metrics={name: chosen[name] for name in chosen if self.data.label or name in ("count", "selection_rate")},
            y_true=rows.labels[kept],
            y_pred=rows.predictions[kept],
            sensitive_features={sensitive or next(iter(rows.groups)): np.array(names)[codes[kept]]},
        )


def _pick(kind: str, name: str | None, choices: dict[str, Any]) -> Any:
    if name is not None and name not in choices:
        raise unknown(kind, name, choices)
    return choices[name or next(iter(choices))]
