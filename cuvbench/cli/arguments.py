"""The options that several commands share, and those that a command takes from a spec."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from cuvbench.auditing.options import flag

Data = Annotated[Path, typer.Option(metavar="PATH", help="A table, or a folder that holds metadata.csv.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda|mps", help="auto uses a CUDA GPU, if any. mps is untried.")]
ImageColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of image paths.")]
ImageRoot = Annotated[Path | None, typer.Option(metavar="DIR", help="What those paths are relative to.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read, if a spreadsheet has several.")]
NoImages = Annotated[bool, typer.Option("--no-images", help="Leave faces out of the report.")]
BoxColumns = Annotated[
    str | None, typer.Option(metavar="A,B,C,D", help="The columns of a box in each image, which alone is used.")
]


def with_options_of(spec: type, *required: str) -> Callable[[Any], Any]:
    """Give a command an option for each field of a spec's groups. It gets the values as typed, for the spec to read."""

    def decorate(command: Any) -> Any:
        command.__signature__ = Signature([own for group in spec.__bases__ for own in _parameters(group, required)])
        return command

    return decorate


def _parameters(group: Any, required: tuple[str, ...]) -> Iterator[Parameter]:
    for own in fields(group):
        if not (about := own.metadata)["help"]:
            continue
        option = typer.Option(
            flag(own.name), metavar=about["metavar"], help=about["help"], rich_help_panel=group.__doc__
        )
        kind: Any = list[str] if about.get("repeated") else str
        if own.type is bool:
            kind = bool
        default = Parameter.empty if own.name in required else own.default or None
        yield Parameter(own.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
