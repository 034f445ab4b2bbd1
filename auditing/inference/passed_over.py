"""One note on the images that could not be edited or swapped, however many reasons there were."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from cuvbench.core.errors import listing
from cuvbench.core.faces.framing import describe_reasons
from cuvbench.evaluation.tally import Mask


def note_passed_over(reasons: Sequence[str] | NDArray[np.object_], groups: Mapping[str, Mask]) -> list[str]:
    """`reasons` has an empty text for each image that was used."""
    counts, passed = Counter(filter(None, reasons)), np.array(reasons, object) != ""
    if len(counts) < 2:
        return describe_reasons(reasons, groups)
    each = listing((f"{passed[rows].sum():,} of {rows.sum():,} in '{group}'" for group, rows in groups.items()), 8)
    why = "; ".join(f"{count:,} because {reason}" for reason, count in counts.most_common())
    return [f"{passed.sum():,} of {len(reasons):,} images were passed over{f' ({each})' if each else ''}: {why}."]
