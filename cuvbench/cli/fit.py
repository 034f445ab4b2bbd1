"""`cuvbench fit`."""

from pathlib import Path
from typing import Annotated

import typer

from cuvbench.cli.arguments import BoxColumns, Data, Device, ImageColumn, ImageRoot, NoImages, Sheet


def command(
    data: Data,
    attributes: Annotated[str, typer.Option(metavar="A,B,C", help="The columns that it learns to edit.")],
    out: Annotated[Path, typer.Option(metavar="GEN_DIR", help="Where it is stored.")],
    graph: Annotated[str | None, typer.Option(help='As in "a->b, b<->c". By default it is searched for.')] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="A generator of `cuvbench list`.")] = "cuvgan",
    seed: int = 0,
    balance: Annotated[
        list[str] | None, typer.Option(metavar="SEL", help="Draw the cells of these equally often. Repeat it.")
    ] = None,
    option: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="One of the method's options.")] = None,
    probe_updates: Annotated[
        int | None, typer.Option(metavar="N", help="The training of the probe that checks it.")
    ] = None,
    size: Annotated[int | None, typer.Option(metavar="PIXELS", help="The longer side that it works at.")] = None,
    faces: Annotated[bool, typer.Option("--faces", help="Find and align the face in each photograph.")] = False,
    cluster: Annotated[str | None, typer.Option(metavar="COLUMN", help="Keeps a person's images in one split.")] = None,
    sheet: Sheet = None,
    image_column: ImageColumn = None,
    image_root: ImageRoot = None,
    box_columns: BoxColumns = None,
    no_images: NoImages = False,
    device: Device = "auto",
) -> None:
    """Fit a counterfactual generator to your images, and say how good it is."""
    from cuvbench.api.fit import fit

    card = fit(
        data,
        attributes=attributes,
        out=out,
        graph=graph,
        method=method,
        seed=seed,
        balance=balance or (),
        options=option,
        probe_updates=probe_updates,
        size=size,
        faces=faces,
        cluster=cluster,
        sheet=sheet,
        image_column=image_column,
        image_root=image_root,
        box_columns=box_columns,
        no_images=no_images,
        device=device,
    )
    graphed = [f"Graph: {str(card.graph.graph) or 'no edges'}", *card.graph.notes] if card.graph else []
    checked = f"On {card.sizes['validation']:,} images that it did not train on:"
    typer.echo("\n".join([*card.notes, *graphed, checked, *(f"  {line}" for line in card.verdict), *card.fitness]))
    typer.echo(f"Report: {out / 'report.html'}")
