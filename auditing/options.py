"""What a user can say about the rows of an audit."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class RowOptions:
    """The options of `cuvbench audit` of these names."""

    label: str | None
    sensitive: Sequence[str]
    predictions: Sequence[str] = ()
    split: str | None = None
    where: Sequence[str] = ()
    within: Sequence[str] = ()
    cluster: str | None = None
    intersections: bool = True
    min_group: int = 0
    matched_only: bool = False
    may_decline: bool = False
    image_column: str | None = None
    box_columns: Sequence[str] = ()
