"""A small network that sees the world from each walker's own point of view, and draws all its samples at once."""

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from cuvbench.trajectories.forecaster import Forecaster
from cuvbench.trajectories.network import PathNetwork
from cuvbench.trajectories.windows import Crowd, TrackProtocol

_OWN, _SOCIAL = 64, 32
_DEVIATION = 0.6  # of a step: the scale of the network's changes to the last step


class Mlp(Forecaster):
    """A small network over a walker's own steps and nearest neighbours, which predicts changes to the last step."""

    width: PositiveInt = 128
    """The hidden units of each layer."""
    neighbours: int = Field(6, ge=1, le=31)
    """How many of the nearest people it sees."""
    radius: PositiveFloat = 15.0
    """How far away a neighbour may be, in typical steps."""

    def network(self, protocol: TrackProtocol) -> PathNetwork:
        return MlpNetwork(self, protocol)


class MlpNetwork(PathNetwork):
    width = _OWN

    def __init__(self, options: Mlp, protocol: TrackProtocol) -> None:
        super().__init__()
        self.options, self.shape = options, (protocol.samples, protocol.predicted, 2)
        self.history = _layers(2 * (protocol.observed - 1), options.width, _OWN)
        self.neighbour = _layers(4, _SOCIAL, _SOCIAL)
        self.decoder = _layers(_OWN + _SOCIAL, options.width, options.width)
        self.head = nn.Linear(options.width, 2 * protocol.samples * protocol.predicted)

    def encode(self, crowd: Crowd) -> tuple[Tensor, Tensor]:
        ahead, last = _headings(crowd), crowd.history[:, :, -1]
        distances = sum((axis[:, :, None] - axis[:, None]).square() for axis in last.unbind(2))
        others = crowd.together & ~torch.eye(last.shape[1], dtype=torch.bool, device=last.device)
        nearest, who = torch.where(others, distances, torch.inf).topk(self.options.neighbours, 2, largest=False)
        states = torch.stack([last, crowd.steps[:, :, -1]], 2)[
            torch.arange(len(last), device=last.device)[:, None, None], who
        ]
        offsets, steps = (states[..., 0, :] - last[:, :, None]) @ ahead, states[..., 1, :] @ ahead
        neighbours = self.neighbour(torch.cat([3 * offsets / self.options.radius, steps], 3))
        social = (neighbours * (nearest < self.options.radius**2)[..., None]).amax(2)
        return self.history((crowd.steps @ ahead).flatten(2)), social

    def decode(self, own: Tensor, context: Tensor) -> Tensor:
        return self.head(self._hidden(own, context))

    def subtract(self, own: Tensor, counterfactual: Tensor, context: Tensor) -> Tensor:
        return self.head(self._hidden(own, context) - self._hidden(counterfactual, context))

    def paths(self, crowd: Crowd, output: Tensor) -> Tensor:
        # With points as complex numbers, a product turns them back from the walker's own view.
        last_step = torch.view_as_complex(crowd.steps[:, :, -1:])
        turn = torch.view_as_complex(_DEVIATION * _headings(crowd)[:, :, None, :, 0].contiguous())
        steps = torch.addcmul(last_step, torch.view_as_complex(output.unflatten(2, (-1, 2))), turn)
        return crowd.walk(torch.view_as_real(steps).unflatten(2, self.shape[:2]))

    def _hidden(self, own: Tensor, context: Tensor) -> Tensor:
        return self.decoder(torch.cat([own, context], 2))


def _headings(crowd: Crowd) -> Tensor:
    """R×M×2×2: the rotation that turns each person's last step onto the x axis."""
    x, y = crowd.steps[:, :, -1].unbind(2)
    angle = torch.atan2(y, x)
    return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 2).unflatten(2, (2, 2))


def _layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs), nn.ReLU())
