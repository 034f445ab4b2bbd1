"""Everything that a user can say about a repair. Most of it means what it means in an audit."""

from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from cuvbench.auditing.models.options import ModelOptions, Models
from cuvbench.auditing.options import Assignments, OptionGroup, Texts, option, repeated
from cuvbench.auditing.spec import AuditSpec, GivenTable, ImageOptions, Sample
from cuvbench.core.errors import InputError

KIND, MODEL = "repair", "model.onnx"
REPAIRED = "repaired"
"""The new model's name in its audit."""
MOST_EDITED = 1000
_OF_TRAINING = ("generator", "swap", "attribute", "sample", "margin", "model", "out")


def _as_in_audits(name: str, help: str | None = None) -> Any:
    own = AuditSpec.__dataclass_fields__[name]
    about = {**own.metadata, "help": help or own.metadata["help"]}
    return field(default=own.default, kw_only=own.kw_only, metadata=about)


class RepairSubject(OptionGroup):
    """What is repaired?"""

    data: GivenTable = _as_in_audits("data")
    label: Texts = _as_in_audits("label", "The true answer, as in Smiling or mood=happy.")
    sensitive: Texts = _as_in_audits("sensitive")
    model: Models = option("MODEL", "An ONNX file, a hub name, or the folder of a model or of a run's classifier.", ())
    sheet: str | None = _as_in_audits("sheet")
    seed: NonNegativeInt = _as_in_audits("seed", "Draws the splits and the training batches.")
    out: str | Path | None = _as_in_audits(
        "out", "For model.onnx and the report: a new folder, or an earlier repair's."
    )


class RepairRows(OptionGroup):
    """Which rows count?"""

    where: Texts = _as_in_audits("where", "Use only the rows where this holds. May be repeated.")
    missing: Assignments = _as_in_audits("missing")
    blank: Assignments = _as_in_audits("blank")
    min_group: NonNegativeInt = _as_in_audits("min_group")
    cluster: Texts = _as_in_audits("cluster", "Names each row's person, whose images stay in one split.")
    no_intersections: bool = _as_in_audits("no_intersections")


class RepairLimits(OptionGroup):
    """What must the new model achieve?"""

    max: Assignments = _as_in_audits("max")
    min: Assignments = _as_in_audits("min")
    margin: Annotated[float, Field(ge=0, le=1)] = option("SHARE", "How much accuracy the repair may cost.", 0.02)


class RepairEdits(OptionGroup):
    """May it train on edited images?"""

    generator: str | Path | None = option("GEN_DIR", "fairface, or a generator from `cuvbench fit`.", needs="sensitive")
    swap: str | None = option("REGION", "Give new surroundings to each face, object, box or mask=COLUMN.")
    attribute: Assignments = repeated("NAME=COLUMN", "The column for a generator's attribute.", needs="generator")
    sample: Sample = option(
        "N", f"Edit only this many images. By default up to {MOST_EDITED:,}.", needs=("generator", "swap")
    )


class RepairSpec(RepairSubject, RepairRows, RepairLimits, RepairEdits, ImageOptions, ModelOptions):
    """All the groups, refused if their options do not go together."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.label) != 1 or len(self.model) != 1:
            raise InputError("A repair takes one --model, and the one --label that it should predict.")
        if self.out is None:
            raise InputError("Give --out: the folder for the new model and its report.")
        if self.box_columns and not (self.generator or self.swap or self.crop):
            raise InputError("--box-columns needs --generator, --swap or --crop. Give one, or leave it out.")
        self.check_needs()

    @property
    def first(self) -> str:
        """The name of the model that is repaired."""
        name = self.model[0][0]
        return f"{name} (before)" if name == REPAIRED else name

    def of_audit(self, split: str, repaired: Path = Path(), **changes: Any) -> AuditSpec:
        """The audit of the new model against the first. It gets no edits, which would be grading their own pupil."""
        shared = {name: value for name, value in self.given.items() if name not in _OF_TRAINING}
        if not self.crop:
            shared.pop("box_columns", None)
        models = {self.first: self.model[0][1], REPAIRED: repaired}
        return AuditSpec(**{**shared, **changes}, split=split, model=models, against=self.first)


SHARED_WITH_AUDITS = [own.name for own in fields(RepairSpec) if own.name in AuditSpec.__dataclass_fields__]
