"""The blocks that a report is made of. Each is plain data, which HTML, Markdown, LaTeX and the terminal all draw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from cuvbench.core.results.pictures import Strip

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 8
_SHORTEST_AXIS = 0.25
_AXIS_ENDS = (0.0001, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 0.5)


class Bar(NamedTuple):
    """A value between 0 and 1 drawn with its interval, and perhaps with what a fair model would score."""

    value: float
    low: float
    high: float
    floor: float | None = None


@dataclass(frozen=True)
class Cell:
    text: str = "–"
    detail: str = ""
    """Smaller, beneath or after the text."""
    value: float | None = None
    """What it is sorted by."""
    tone: str = ""
    """`good`, `bad` or `open`."""
    mark: str = ""
    """Says what the tone says, without colour."""
    bar: Bar | None = None
    runs_on: bool = False
    """Whether the detail continues the text, as a margin does, and so needs no brackets."""
    bold: bool = False

    @property
    def line(self) -> str:
        detail = f"({self.detail})" if self.detail and not self.runs_on else self.detail
        return " ".join(filter(None, (self.mark, self.text, detail)))


@dataclass(frozen=True)
class Column:
    title: str
    detail: str = ""
    best: str | None = None
    text: bool = False

    @property
    def heading(self) -> str:
        return self.title + {"high": "\N{NO-BREAK SPACE}↑", "low": "\N{NO-BREAK SPACE}↓"}.get(self.best or "", "")


@dataclass(frozen=True)
class Row:
    title: Cell
    cells: list[Cell]
    band: str = ""
    """A heading that it shares with its neighbours. Sorting keeps a row within its band."""


@dataclass(frozen=True)
class Grid:
    """A table. `name` is that of its file."""

    name: str
    title: str
    columns: list[Column]
    rows: list[Row]
    footer: list[Row] = field(default_factory=list)
    """Rows that give the scale, and are not sorted with the others."""
    note: str = ""
    corner: str = "Method"
    spanned: bool = False
    """Whether LaTeX sets a detail that neighbouring columns share once, above them."""

    @property
    def bands(self) -> list[tuple[str, list[Row]]]:
        return [(band, list(rows)) for band, rows in groupby(self.rows, lambda row: row.band)]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each detail of the columns, with the number of neighbours that share it."""
        return [(detail, len(list(own))) for detail, own in groupby(self.columns, lambda column: column.detail)]

    def upright(self, corner: str) -> "Grid":
        """Turned on its side, if it would be too wide for a page."""
        rows = self.rows + self.footer
        if len(self.columns) <= max(_MOST_COLUMNS, len(rows)):
            return self
        columns = [Column(row.title.text, row.title.detail) for row in rows]
        turned = [
            Row(Cell(column.heading, column.detail), [row.cells[at] for row in rows])
            for at, column in enumerate(self.columns)
        ]
        return replace(self, columns=columns, rows=turned, footer=[], corner=corner)


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when its file is out of date."""

    name: str
    caption: str
    draw: "partial[Figure]"


@dataclass(frozen=True)
class Panels:
    plots: list[Plot]
    note: str = ""


@dataclass(frozen=True)
class Gallery:
    shelves: dict[str, list[Strip]]
    note: str = ""
    folded: dict[str, list[Strip]] = field(default_factory=dict)
    """Further shelves, shown when asked for."""
    explained: bool = False
    """Whether its few strips are the point, and so are drawn large, above the note and with their titles whole."""


class Rate(NamedTuple):
    name: str
    figure: str
    interval: str
    bar: Bar
    faint: bool = False
    """Whether it is only there to be compared with."""
    series: str = ""
    """Tells it from the other bars of its name."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.series})" if self.series else self.name


@dataclass(frozen=True)
class RateChart:
    """Bars with their intervals, under the title of each rate."""

    panels: dict[str, list[Rate]]
    note: str = ""

    @property
    def legend(self) -> dict[str, bool]:
        """Each series, and whether it is faint."""
        return {rate.series: rate.faint for rates in self.panels.values() for rate in rates if rate.series}

    def axis(self, rates: list[Rate]) -> float:
        """Where a panel's axis ends. The panels share one, unless that would make a panel's bars too short to see."""
        own = max(rate.bar.high for rate in rates)
        highest = max(rate.bar.high for panel in self.panels.values() for rate in panel)
        return next((end for end in _AXIS_ENDS if (highest if 10 * own > highest else own) <= end), 1)


class Part(NamedTuple):
    name: str
    title: str
    value: float
    figure: str
    interval: str
    shown: bool
    """Whether it is more than chance explains."""


@dataclass(frozen=True)
class SplitBar:
    """A whole and its parts on one axis. Negative parts run to the left of zero."""

    parts: list[Part]
    whole: float
    caption: str
    note: str = ""

    def place(self, value: float) -> float:
        """How far along the axis it lies, from 0 to 1. A small whole does not fill the axis."""
        low = sum(min(part.value, 0) for part in self.parts)
        high = max(sum(max(part.value, 0) for part in self.parts), self.whole, _SHORTEST_AXIS)
        return round((value - low) / (high - low), 4)

    def spans(self) -> Iterator[tuple[Part, float, float]]:
        """Each part with its start and its width."""
        ends = {True: 0.0, False: 0.0}
        for part in self.parts:
            start = ends[part.value < 0]
            ends[part.value < 0] += part.value
            left, right = sorted(map(self.place, (start, start + part.value)))
            yield part, left, round(right - left, 4)


@dataclass(frozen=True)
class HeatMap:
    """Values over a picture, of which only those that are `shown` are coloured."""

    values: list[list[float]]
    shown: list[list[bool]]
    png: bytes | None
    caption: str

    @property
    def largest(self) -> float:
        return max(abs(value) for row in self.values for value in row)


@dataclass(frozen=True)
class Notes:
    lines: list[str]


@dataclass(frozen=True)
class Facts:
    pairs: dict[str, str]


@dataclass(frozen=True)
class Finding:
    sentences: list[str]
    tone: str = ""
    """`good`, `bad`, `open`, `plain`, or `even` where the first sentence is not the main one."""
    minor: bool = False
    """Whether it is one paragraph beneath the main finding."""


@dataclass(frozen=True)
class Advice:
    text: str
    command: str = ""


class Reply(NamedTuple):
    question: str
    answer: str
    more: str = ""
    """The title of the section that has the rest."""


@dataclass(frozen=True)
class Questions:
    replies: list[Reply]


@dataclass(frozen=True)
class Listing:
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list["Block"]
    folded: bool = False
    """Whether a page shows its title alone until it is asked for."""


@dataclass(frozen=True)
class Beside:
    """On a wide page the picture stands beside the words and what follows them. On a narrow one it parts the two."""

    words: list["Block"]
    picture: list["Block"]
    more: list["Block"] = field(default_factory=list)

    @property
    def blocks(self) -> list["Block"]:
        return [*self.words, *self.picture, *self.more]


Drawing = Panels | Gallery | RateChart | SplitBar | HeatMap
Block = Section | Beside | Drawing | Grid | Notes | Facts | Finding | Advice | Questions | Listing


def section(title: str, *blocks: Block | None, folded: bool = False) -> Section | None:
    """A section of the blocks that have something to show, or None if none has."""
    return Section(title, shown, folded) if (shown := filled(blocks)) else None


def filled(blocks: Iterable[Block | None]) -> list[Block]:
    def has_content(block: Block) -> bool:
        match block:
            case Grid(columns=columns, rows=rows):
                return bool(columns and rows)
            case (
                Panels(content)
                | Gallery(content)
                | RateChart(content)
                | Advice(content)
                | Notes(content)
                | Facts(content)
                | Listing(content)
                | Questions(content)
            ):
                return bool(content)
        return True

    return [block for block in blocks if block and has_content(block)]


def find_all[Kind](blocks: Iterable[Block], kind: type[Kind]) -> Iterator[Kind]:
    for block in blocks:
        if isinstance(block, kind):
            yield block
        elif isinstance(block, Section | Beside):
            yield from find_all(block.blocks, kind)
