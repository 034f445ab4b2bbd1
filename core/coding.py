"""Attributes as the vectors that networks read and write."""

from collections.abc import Collection

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cuvbench.core.attributes import Attribute, Schema, Values


class Coding:
    """Scales each attribute to [−1, 1]. One with more than two categories gets a coordinate for each."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.names = [name for name, attribute in schema.items() for _ in range(_width(attribute))]
        self.size = len(self.names)
        self.categorical = self.mask([name for name, attribute in schema.items() if not attribute.continuous])

    def mask(self, names: Collection[str]) -> Tensor:
        """Which coordinates belong to the named attributes."""
        return torch.tensor([name in names for name in self.names])

    def encode(self, values: Values) -> Tensor:
        columns = [
            np.eye(_width(attribute))[values[name].astype(int)]
            if _width(attribute) > 1
            else (values[name][:, None] - attribute.low) / (attribute.high - attribute.low)
            for name, attribute in self.schema.items()
        ]
        return torch.from_numpy(2 * np.hstack(columns) - 1).float()

    def decode(self, vectors: Tensor) -> dict[str, NDArray[np.float64]]:
        values = {}
        for name, attribute in self.schema.items():
            part = (vectors[:, self.mask([name])].double().numpy() + 1) / 2
            if attribute.continuous:
                values[name] = attribute.low + part[:, 0] * (attribute.high - attribute.low)
            else:
                values[name] = (part.argmax(1) if _width(attribute) > 1 else part[:, 0] > 0.5).astype(float)
        return values


def _width(attribute: Attribute) -> int:
    return len(attribute.categories) if len(attribute.categories) > 2 else 1
