"""Everything that a user can say about an audit. A field here is a keyword of `audit` and an option of its command."""

from copy import copy
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt

from cuvbench.auditing.models.options import ModelOptions, Models
from cuvbench.auditing.options import Assignments, Converted, Names, OptionGroup, Texts, flag, option, repeated
from cuvbench.core.errors import InputError, unknown

if TYPE_CHECKING:
    from torch import Tensor

    from cuvbench.core.tables.files import Source


type _Source = Source  # an alias is evaluated only when it is asked for
GivenTable = Converted[_Source, Any]  # `read_table` checks it
Sample = Annotated[int | None, Field(ge=8)]
_EDITS = ("generator", "counterfactuals", "swap")
_Share = Annotated[float | None, Field(gt=0, lt=1)]
_DECIDED = ("prediction", "target_fpr")
_OF_GROUPS = ("counterfactuals", "within", "min_group")
TABLES = ("data", "join", "changed", "counterfactuals")


class SubjectOptions(OptionGroup):
    """What is audited?"""

    data: GivenTable = field(
        kw_only=False, metadata={"metavar": "PATH", "help": "A table, or a folder that holds metadata.csv."}
    )
    label: Texts = repeated("SEL", "The true answer, as in Smiling or mood=happy.")
    sensitive: Texts = repeated("SEL", "The groups, as in gender or age:40,60.")
    model: Models = repeated("FILE", "ONNX, .pt2, a hub name, a folder or MODULE:FUNCTION.")
    prediction: Texts = repeated("SEL", "In place of a model, its answers, as in pred or score>0.5.")
    score: Texts = repeated("COLUMN", "The scores behind each --prediction, in the same order.", needs=_DECIDED)
    target_fpr: _Share = option(
        "RATE", "In place of --prediction: cut each --score at this false-positive rate.", needs="score"
    )
    may_decline: bool = option("", "An empty prediction means that it declined.", False, needs=_DECIDED)
    join: GivenTable = option("TABLE", "A second table of predictions, matched by file name.")
    sheet: str | None = option("NAME", "The sheet to read, if a spreadsheet has several.")
    seed: NonNegativeInt = option("N", "Draws the noise floors, placebos and halves of a search.", 0)
    out: str | Path | None = option("DIR", "For the report: a new or empty folder, or one with an earlier audit.")


class RowOptions(OptionGroup):
    """Which rows count, and which are compared?"""

    split: str | None = option("NAME", "The split to audit, or all. By default test, if there are splits.")
    where: Texts = repeated("SEL", "Audit only the rows where this holds.")
    within: Texts = repeated("SEL", "Compare only images that are alike in this.")
    missing: Assignments = repeated("COLUMN=VALUE", "A value that means not known.")
    blank: Assignments = repeated("COLUMN=VALUE", "What an empty cell means.")
    min_group: NonNegativeInt = option("N", "Leave groups of fewer images out of the gaps.", 0)
    matched_only: bool = option("", "Audit only the images that a second table has.", False)
    cluster: Texts = repeated("COLUMN", "Names each row's person, or given twice the two people of a pair.")
    no_intersections: bool = option("", "Do not cross the sensitive columns.", False)


class LimitOptions(OptionGroup):
    """May the model ship?"""

    max: Assignments = repeated("METRIC=VALUE", "An upper limit: eo=0.05, or gender:eo=0.05.")
    min: Assignments = repeated("METRIC=VALUE", "A lower limit: accuracy=0.9.")
    against: str | Path | None = option("MODEL", "The --prediction or --model that the others are compared with.")
    max_worse: Assignments = repeated("METRIC=MARGIN", "How much worse than --against it may be.", needs="against")
    inconclusive: Literal["fail", "pass"] = option("fail|pass", "What a limit does if it cannot be settled.", "fail")


class CauseOptions(OptionGroup):
    """Where does it fail, and why?"""

    explore: bool = option("", "Search the other columns and the images for failures.", False, needs="label")
    describe: bool = option("", "Also name such sets of images in words.", False, needs="explore")
    words: str | Path | None = option("FILE", "Your own phrases for that, one on each line.", needs="describe")
    describer: str | Path | None = option("MODEL", "The zero-shot model that matches images to them.", needs="describe")
    generator: str | Path | None = option("GEN_DIR", "fairface, or a generator from `cuvbench fit`.", needs="model")
    edit: str | None = option(
        "ATTRIBUTE", "In place of --sensitive: edit each image to every value.", needs="generator"
    )
    swap: str | None = option("REGION", "Split gaps by face, object, box, grid or mask=COLUMN.", needs="model")
    sample: Sample = option("N", "Edit or swap only this many images. By default a few hundred.", needs=_EDITS)
    sweeps: bool = option("", "Make sweeps and FairNet's table though edits are slow.", False, needs="generator")
    attribute: Assignments = repeated("NAME=COLUMN", "The column for a generator's attribute.", needs="generator")
    counterfactuals: GivenTable = option("TABLE", "Counterfactuals that were made elsewhere.", needs="model")
    changed: GivenTable = option("TABLE", "A second labelled set, for FairNet's table.", needs="label")


class ImageOptions(OptionGroup):
    """Where are the images?"""

    images: Converted["Tensor", Any] = option("", "")  # it has no help, and so the command lacks it
    image_column: str | None = option("COLUMN", "The column of the images' paths, if not file_name.")
    image_root: str | Path | None = option("DIR", "What those paths are relative to.")
    box_columns: Names = option("L,T,R,B", "A box in each image: the part that is edited or swapped.", ())
    crop: bool = option("", "Give the model only that box.", False, needs="box_columns")
    no_images: bool = option("", "Leave faces and file names out of the page.", False)


class AuditSpec(SubjectOptions, RowOptions, LimitOptions, CauseOptions, ImageOptions, ModelOptions):
    """All the groups, refused if their options do not go together."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.prediction, self.cluster = (tuple(dict.fromkeys(own)) for own in (self.prediction, self.cluster))
        self._check_combinations()
        self._check_against()
        labels = len(self.label)
        if labels > 1 and (len(self.prediction) != labels or len(self.score) not in (0, labels)):
            raise InputError(
                f"With {labels} labels, give a different --prediction for each, in the same order, and a --score for "
                "each or for none. A --model is audited on one label at a time."
            )

    @property
    def person(self) -> str | None:
        """What was given for a row's one person."""
        return self.cluster[0] if len(self.cluster) == 1 else None

    def by_label(self) -> list[Self]:
        """Each label with its own prediction and score. A single label has them all."""
        if len(self.label) < 2:
            return [self]
        specs = [copy(self) for _ in self.label]
        for at, own in enumerate(specs):
            own.label, own.prediction, own.score = [self.label[at]], [self.prediction[at]], self.score[at : at + 1]
        return specs

    def _check_combinations(self) -> None:
        if "data" not in self.given:
            raise InputError("Give --data: a table, or a folder that holds metadata.csv.")
        if self.target_fpr and (self.prediction or self.model or len(self.label) != 1):
            raise InputError("--target-fpr takes one --label and a --score, in the place of --prediction or --model.")
        if len(self.cluster) > 2:
            raise InputError("Give --cluster once for each row's person, or twice for the two people of a pair.")
        if not self.target_fpr and bool(self.prediction) == bool(self.model):
            raise InputError("Give either --prediction, a column of a model's answers, or --model, the model itself.")
        if not (self.sensitive or self.swap or self.explore or self.edit or self.against):
            raise InputError(
                "Give --sensitive: the column whose groups are compared. If there is none, give --explore to search "
                "for failures, --edit to test an attribute, or --swap to test the surroundings."
            )
        if self.edit and self.sensitive:
            raise InputError("--edit takes the place of --sensitive. With groups, --generator edits those by itself.")
        if self.generator and not (self.sensitive or self.edit):
            raise InputError("--generator needs --sensitive, or in its place an attribute, as in --edit gender.")
        if (
            self.cache
            and self.out
            and Path(self.cache).expanduser().resolve().is_relative_to(Path(self.out).expanduser().resolve())
        ):
            raise InputError("--cache is inside --out, which each audit writes anew. Give it a folder of its own.")
        if not self.sensitive and (of_groups := [name for name in _OF_GROUPS if name in self.given]):
            raise InputError(f"{flag(of_groups[0])} needs --sensitive. Give that, or leave out {flag(of_groups[0])}.")
        self.check_needs()
        if self.images is not None and not (self.model or self.explore):
            raise InputError("An audit of predictions needs no images. Leave them out, or give --model or --explore.")
        if self.generator and self.counterfactuals is not None:
            raise InputError("Give either --generator or --counterfactuals.")
        if self.box_columns and not (self.generator or self.swap or self.crop):
            raise InputError(
                "--box-columns says what a --generator edits, or what --swap moves. To give the model only the box, "
                "add --crop."
            )
        if len(self.label) > 1 and (self.against or self.changed is not None):
            raise InputError("--against and --changed compare on one label. Give one --label.")

    def _check_against(self) -> None:
        if self.against is None:
            return
        against, models = str(self.against), self.prediction or dict(self.model) or self.score
        if against not in models:
            hint = unknown("model", against, models)
            raise InputError(f"--against must be one of the audited models, as typed. {hint}")
        if len(models) < 2:
            raise InputError(f"--against needs a second model beside {against}. Give another --prediction or --model.")
