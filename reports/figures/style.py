"""The look of every plot. Draw and save inside `with style():`, which leaves the caller's settings alone."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.rcsetup
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import Normal
from matplotlib.text import Text

INK, MUTED, RULE, WASH = "#1c2430", "#5b6675", "#dde2e8", "#eceff3"
BLUE, FAINT = "#0072b2", "#98a2b0"
PALETTE = (BLUE, "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
"""Okabe and Ito's colours, which the colour-blind can tell apart."""
MARKERS = "osD^vPX<>p*h"
WIDTH = 5.2
"""Inches: half a page on screen, a whole one on a phone."""
NARROW = 4.2
"""The width of a chart whose letters must be legible on a phone."""

_SETTINGS = {
    "axes.axisbelow": True,
    "axes.edgecolor": RULE,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # spares matplotlib a search for the title's place
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "font.size": 9,
    "grid.color": WASH,
    "legend.frameon": False,
    "savefig.dpi": 180,
    "text.color": INK,
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    **{f"{tick}.labelcolor": INK for tick in ("xtick", "ytick")},
    **{f"{tick}.{rank}.size": 0 for tick in ("xtick", "ytick") for rank in ("major", "minor")},
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables spell such names in full
        yield


def canvas(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    """A figure of one panel, in inches, that needs neither pyplot nor a display."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots()


def shorten(name: str, most: int = 30) -> str:
    """A name on one line that leaves room for the plot. Both ends stay, since either may tell it from others."""
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def to_png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def to_pdf(figure: Figure) -> bytes:
    """Letters become outlines. Publishers refuse Type 3 fonts, and embedding others takes most of a report's time."""
    for text in figure.findobj(Text):
        text.set_path_effects([Normal()])
    buffer = BytesIO()
    figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()
