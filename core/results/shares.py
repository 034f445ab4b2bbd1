"""Shares that a reader will compare, spelled in one unit."""

from collections.abc import Callable, Iterable

from cuvbench.core.metric_registry import METRICS


def common_unit(shares: Iterable[float]) -> Callable[[float], str]:
    """A rare share is spelled as so many in 10,000, and then so are the others if they are under 1%.

    >>> list(map(common_unit([0.0017, 0.00026]), [0.0017, 0.00026]))
    ['17 in 10,000', '2.6 in 10,000']
    """
    shares = list(shares)
    if max(shares) < 0.01 and any(1e-5 <= share < 0.001 for share in shares):
        return lambda share: f"{float(f'{10_000 * share:.2g}'):g} in 10,000"
    return METRICS["accuracy"].figure
