"""What attributes are set to when a classifier is tested."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuvbench.core.attributes import Attribute


def opposites(values: NDArray[np.float64], attribute: Attribute, cuts: Sequence[float]) -> list[NDArray[np.float64]]:
    """The interventions on a sensitive attribute, each with one value an image.

    A category becomes each other category. A number is mirrored about its threshold, within the observed range;
    among several bins, it goes to the same place in each other bin.
    """
    if not attribute.continuous or not cuts:
        count = round(attribute.high - attribute.low) + 1
        return [attribute.low + (values - attribute.low + step) % count for step in range(1, count)]
    if len(cuts) == 1:
        return [np.clip(2 * cuts[0] - values, attribute.low, attribute.high)]
    edges = np.clip([attribute.low, *cuts, attribute.high], attribute.low, attribute.high)
    bins, count = np.digitize(values, cuts), len(cuts) + 1
    within = np.clip((values - edges[bins]) / np.maximum(np.diff(edges)[bins], 1e-12), 0, 1 - 1e-6)
    return [np.interp((bins + step) % count + within, np.arange(count + 1), edges) for step in range(1, count)]


def extremes(values: NDArray[np.float64], attribute: Attribute) -> list[float]:
    """What FairNet's accuracy drops set an attribute to: each category, or the 10th and 90th percentiles."""
    return list(
        map(float, np.quantile(values, [0.1, 0.9]) if attribute.continuous else range(len(attribute.categories)))
    )


def sweep(attribute: Attribute, steps: int = 7) -> list[float]:
    """Values from one end of an attribute's range to the other, or its categories."""
    count = steps if attribute.continuous else len(attribute.categories)
    return list(map(float, np.linspace(attribute.low, attribute.high, count)))


def uniform(attribute: Attribute, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Random values over an attribute's range, or random categories."""
    if attribute.continuous:
        return rng.uniform(attribute.low, attribute.high, count)
    return rng.integers(len(attribute.categories), size=count).astype(float)
