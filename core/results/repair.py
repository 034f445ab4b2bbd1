"""What a repair tried, and whether the new model is better: the field `repair` of its `audit.json`."""

from typing import Any, Literal

from pydantic import BaseModel

RepairOutcome = Literal["better", "not shown", "less accurate", "uninformative"]


class TriedLayer(BaseModel):
    """One last layer, as it did on the validation images."""

    method: str
    options: dict[str, Any] = {}
    accuracy: float
    worst: float
    """The accuracy in its worst cell."""
    meets_limits: bool = False
    too_costly: bool = False
    """Whether its accuracy is shown to be more than the margin below the first model's."""


class BeforeAndAfter(BaseModel):
    """A share of the test images under the first model and under the new one, with the change's 95% interval."""

    before: float
    after: float
    low: float
    high: float


class CellChange(BaseModel):
    """The accuracy on the test images of one label in one group. Without groups, a label is a cell."""

    sensitive: str | None
    group: str | None
    label: str
    count: int
    before: float
    after: float
    intervals: list[tuple[float, float]] = []
    """Of `before` and of `after`."""


class RepairRecord(BaseModel):
    outcome: RepairOutcome
    """Only a model that is `better` is written."""
    headline: str
    sentences: list[str]
    advice: str
    worst: BeforeAndAfter
    accuracy: BeforeAndAfter
    margin: float
    cells: list[CellChange]
    first: TriedLayer
    chosen: TriedLayer
    tried: list[TriedLayer]
    choice: str
    """Why that one was chosen, in words."""
    sizes: dict[str, int]
    """The images in each split."""
