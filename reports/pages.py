"""Templates, each filled so that users' text stays text in its language: HTML, Markdown or LaTeX."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from cuvbench.core.folders import replacing
from cuvbench.reports.document import Block, Plot, filled

TEMPLATES = Path(__file__).with_name("templates")

_LONGEST_WORD = 16
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after `\\`, these would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "≈": r"$\approx$", "†": r"$\dagger$"}
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≤": r"$\le$", "▲": r"$\bigtriangleup$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$", "▼": r"$\bigtriangledown$"}
)


def escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)


def escape_markdown(text: str) -> str:
    """Escape inline markup, GitHub's bare links, and whatever would open a block at the start of a line."""
    inline = re.sub(
        r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split())
    )
    return re.sub(r"^(\d*)([-+.)])(?= |-|$)", r"\1\\\2", inline)


def embed(png: bytes | Path) -> str:
    """A PNG as the `src` of an image, so that a page needs no other file."""
    return "data:image/png;base64," + b64encode(png if isinstance(png, bytes) else png.read_bytes()).decode()


def breakable(name: str) -> Markup:
    """A long name may wrap after its signs, so that no word of it has to break."""
    long = max(map(len, name.split()), default=0) > _LONGEST_WORD
    return Markup("<wbr>").join(re.split(r"(?<=[+_/])(?=\w)", name) if long else [name])


def whole_options(text: str) -> Markup:
    """A line never breaks at the hyphens of an option."""
    parts = enumerate(re.split(r"(--[a-z-]+)", text))
    return Markup().join(
        Markup('<span class="option">{}</span>').format(part) if at % 2 else part for at, part in parts
    )


def _escaping(escape: Callable[[str], str]) -> Environment:
    """The environment for a language other than HTML. As there, only `| safe` lets markup through."""
    return _HTML.overlay(
        autoescape=False, finalize=lambda value: value if isinstance(value, Markup) else escape(str(value))
    )


_HTML = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_HTML.filters |= {"embed": embed, "breakable": breakable, "whole_options": whole_options}
_HTML.tests["a"] = lambda value, kind: type(value).__name__ == kind
_LANGUAGES = {".html": _HTML, ".md": _escaping(escape_markdown), ".tex": _escaping(escape_latex)}


def render(template: str, /, **context: Any) -> str:
    return _LANGUAGES[Path(template).suffix].get_template(template).render(context)


def write_page(path: Path, template: str, /, **context: Any) -> Path:
    """Fill a template and write it, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(render(template, **context), encoding="utf-8")
    return path


def write_document(path: Path, title: str, kind: str, blocks: Iterable[Block | None]) -> Path:
    """Write blocks as one HTML page, with their plots drawn into it."""

    def picture(plot: Plot) -> bytes:
        from cuvbench.reports.figures.style import style, to_png  # matplotlib loads slower than most audits run

        with style():
            return to_png(plot.draw())

    return write_page(path, "report.html", title=title, kind=kind, blocks=filled(blocks), picture=picture)
