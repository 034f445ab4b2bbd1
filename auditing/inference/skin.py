"""`--sensitive skin_tone:…` for a table that has no such column: it is measured on the photographs."""

import numpy as np

from cuvbench.auditing.inference.images import Images, Location
from cuvbench.core.faces.alignment import WIDE, Face
from cuvbench.core.faces.finding import find_face
from cuvbench.core.faces.framing import describe_reasons
from cuvbench.core.faces.skin import CAVEAT, SKIN_TONE, skin_tone
from cuvbench.core.progress import progress_bars
from cuvbench.core.runtime import Runtime, running
from cuvbench.core.tables.table import Table
from cuvbench.evaluation.tally import Floats, Integers
from cuvbench.generators.fairface.attributes import SHAPE


def with_measured_skin_tone(table: Table, rows: Integers, location: Location) -> tuple[Table, list[str]]:
    """Add the column for these rows, and return what a reader must know of it. It is empty where there is no face."""
    angles = np.full(len(table), np.nan)
    with progress_bars(True) as progress, running(Runtime(progress=progress)):
        angles[rows], reasons = measure_skin_tone(location.images(table.take(rows), rows))
    return table.with_column(SKIN_TONE, angles), [CAVEAT, *describe_reasons(reasons, {})]


def measure_skin_tone(images: Images) -> tuple[Floats, list[str]]:
    """Each image's angle, or NaN and the reason why it has none."""
    angles, reasons = np.full(len(images), np.nan), []
    for row, (photo, box) in enumerate(images.wholes("Measuring skin")):
        if isinstance(face := find_face(photo, WIDE, box), Face):
            angles[row] = skin_tone(face.crop(photo, SHAPE[1:])[None])[0]
        reasons.append(face if isinstance(face, str) else "")
    return angles.round(1), reasons
