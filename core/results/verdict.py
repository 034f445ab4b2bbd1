"""What an audit concludes about one model."""

from typing import Literal

from pydantic import BaseModel, Field

Conclusion = Literal["differs", "not shown", "uninformative"]
Grade = Literal["small", "moderate", "large"]
GRADES: tuple[Grade, ...] = ("small", "moderate", "large")


class Size(BaseModel):
    """The grades of the two ends of an interval."""

    least: Grade
    most: Grade

    @property
    def rank(self) -> int:
        return GRADES.index(self.least)

    @property
    def is_uncertain(self) -> bool:
        return (self.least, self.most) == ("small", "large")

    def name(self, noun: str) -> str:
        """As in "a large gap"."""
        if self.is_uncertain:
            return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun} of uncertain size"
        return f"a {self.least} {noun}" if self.least == self.most else f"a {self.least} to {self.most} {noun}"


class RatesByGroup(BaseModel):
    """One rate in each group of one column, for a chart."""

    sensitive: str
    title: str
    rates: dict[str, tuple[float, float, float]]
    """By the group's name in words: the rate and its 95% interval, the highest first."""
    cited: list[str] = []
    """The groups that the verdict names for this rate."""


class Standing(BaseModel):
    """How a model fares against the one that it is compared with."""

    against: str
    outcome: Literal["better", "mostly better", "mixed", "mostly worse", "worse", "not distinguished"]
    headline: str
    detail: str = ""

    @property
    def is_worse(self) -> bool:
        return self.outcome in ("worse", "mostly worse")

    @property
    def is_better(self) -> bool:
        return self.outcome in ("better", "mostly better")


class Verdict(BaseModel):
    model: str
    finding: Conclusion
    cause: Literal["shown", "not shown", "not tested"] = "not tested"
    """Whether counterfactuals show that its answers change with a sensitive attribute."""
    headline: str
    size: Size | None = None
    """Of the gap or the effect in the headline. Where none is shown, of the largest that could have been missed."""
    advice: str = ""
    sentences: list[str]
    worst_off: str = ""
    """Says which group is worst off, or that none can be singled out."""
    causes: list[str] = []
    """A sentence for each sensitive column that counterfactuals tested, with any shown cause first."""
    caused_by: list[str] = []
    surroundings: str | None = None
    """Says whether it goes by the surroundings, where swaps tested that without groups."""
    standing: Standing | None = None
    rates: list[RatesByGroup] = Field([], exclude=True, repr=False)
    """Those behind the headline come first."""
