"""FairNet's measures: the accuracy that a model loses when an attribute that should not matter is changed."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray


def accuracy_drops(factual: NDArray[np.float64], changed: Mapping[str, NDArray[np.float64]]) -> tuple[float, float]:
    """Return `f_avg` and `f_max`, or NaN where no class has both kinds of image.

    `factual` holds each class's accuracy, and `changed` for each attribute the same for each value that it was set to
    (values × classes). NaN stands for no images. The worst value counts, since under a mirror errors would cancel.
    """
    drops = np.stack([factual - np.fmin.reduce(accuracies) for accuracies in changed.values()])
    drops = drops[:, ~np.isnan(drops).all(axis=0)]
    if not drops.size:
        return np.nan, np.nan
    return float(np.nanmean(drops, axis=0).mean()), float(np.nanmax(drops, axis=0).mean())
