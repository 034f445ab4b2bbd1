"""Draw the README's picture from the Face Research Lab London Set: `python -m benchmarks.picture LONDON_TABLE`.

The table has `file_name`, `smiling` and `gender`. Each panel shows one person, so no two people are joined.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import cuvbench
from cuvbench.core.images import ImageFiles
from cuvbench.core.images.originals import Images
from cuvbench.core.tables import Table, read_table
from cuvbench.evaluation.regions import open_region
from cuvbench.reports.figures.style import INK, MUTED, style

OUT = Path(__file__).parents[1] / "docs" / "london.jpg"
FOUND, EXPLAINED, REPAIRED = "030_neutral.jpg", "001_smiling.jpg", "137_smiling.jpg"
_VEIL = 235


def photograph(table: Table, name: str) -> Table:
    return table.take(table.text("file_name").str.endswith(name).to_numpy())


def with_edit(photo: Table, **do: str | float) -> list[np.ndarray]:
    with TemporaryDirectory() as out:
        edited = cuvbench.edit("fairface", data=photo, do=do, out=out, progress=False)
        files = (ImageFiles.of(photo).paths[0], Path(out, edited.file_name[0]))
        return [np.array(Image.open(file).convert("RGB")) for file in files]


def parts(photo: Table) -> list[np.ndarray]:
    """The face, and all but the face."""
    rows = np.arange(1)
    region = open_region("face", photo, Images(ImageFiles.of(photo), rows))
    region.locate(rows)
    piece = next(region.pieces(rows))
    pixels, inside = piece.image.permute(1, 2, 0).numpy(), region.opacity(piece).numpy()[..., None]
    return [(shown * pixels + (1 - shown) * _VEIL).astype(np.uint8) for shown in (inside, 1 - inside)]


def main(table: Table) -> None:
    panels = {
        ("Find", "Would the answer change?"): zip(
            with_edit(photograph(table, FOUND), gender="male"), ("original", "edited: a man"), strict=True
        ),
        ("Explain", "Which part does it go by?"): zip(
            parts(photograph(table, EXPLAINED)), ("the face", "the rest"), strict=True
        ),
        ("Repair", "Learn to answer both alike."): zip(
            with_edit(photograph(table, REPAIRED), gender="female"), ("original", "edited: a woman"), strict=True
        ),
    }
    with style():
        figure = Figure((9, 2.3), layout="constrained")
        for panel, ((job, question), pictures) in zip(
            figure.subfigures(1, 3, wspace=0.08), panels.items(), strict=True
        ):
            panel.suptitle(f"{job}\n{question}", color=INK, fontsize=12, fontweight="bold")
            for axes, (pixels, caption) in zip(panel.subplots(1, 2), pictures, strict=True):
                axes.imshow(pixels)
                axes.set_axis_off()
                axes.text(
                    0.5, -0.04, caption, color=MUTED, fontsize=10, ha="center", va="top", transform=axes.transAxes
                )
        figure.savefig(OUT, dpi=140, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    main(read_table(sys.argv[1]))
