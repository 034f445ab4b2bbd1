import numpy as np
import pandas as pd
import pytest

import cuvbench


@pytest.fixture(scope="session")
def predictions():
    """`predictions(A=(0.9, 0.1))` has, for each group, 500 positives and 500 negatives at exactly these rates."""

    def make(each=500, **rates):
        rows = [
            (group, label, int(row < round(rate * each)))
            for group, pair in (rates or {"A": (0.9, 0.1), "B": (0.9, 0.1), "C": (0.2, 0.1)}).items()
            for label, rate in zip((1, 0), pair, strict=True)
            for row in range(each)
        ]
        frame = pd.DataFrame(rows, columns=["group", "label", "pred"])
        frame.insert(0, "file_name", [f"{row}.jpg" for row in np.arange(len(frame))])
        return frame

    return make


@pytest.fixture(scope="session")
def gate():
    """An audit by `group` with a limit of 0.1 on EO."""
    usual = {"label": "label", "prediction": "pred", "sensitive": "group", "max": "eo=0.1"}
    return lambda data, **options: cuvbench.audit(data, **usual | options)
