"""How much of a requested change a reader of attributes sees in the edited images."""

import numpy as np
from numpy.typing import NDArray

from cuvbench.core.attributes import Attribute

type _Values = NDArray[np.float64]


def share_made(attribute: Attribute, factual: _Values, requested: _Values, before: _Values, after: _Values) -> float:
    """0 for no edit, 1 for a perfect one, and NaN if the readings `before` and `after` cannot tell.

    For categories it is the share of images read as the requested one, of those not read so before.
    """
    if not attribute.continuous:
        arrived = (after == requested)[before != requested]
        return float(arrived.mean()) if arrived.size else np.nan
    # A reader understates a quantity that the image shows with noise, in edited and real images alike.
    gain = _slope(factual - factual.mean(), before - before.mean())
    return _slope(requested - factual, after - before) / gain if gain else np.nan


def _slope(x: _Values, y: _Values) -> float:
    return float(x @ y / (x @ x)) if x.any() else np.nan
