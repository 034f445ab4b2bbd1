"""A forecaster of your own. Beside this file, a spec names it as a built-in one is named:

dataset = "tracks-biased"
forecasters = ["constant-velocity", "my_forecaster:Loner", "my_forecaster:Loner+zero"]
"""

from torch import Tensor, nn

from cuvbench import Crowd, Forecaster, PathNetwork, TrackProtocol


class Network(PathNetwork):
    def __init__(self, protocol: TrackProtocol, width: int) -> None:
        super().__init__()
        self.width, self.shape = width, (protocol.samples, protocol.predicted, 2)
        self.encoder = nn.Sequential(nn.Linear(2 * (protocol.observed - 1), width), nn.ReLU())
        self.decoder = nn.Linear(width, 2 * protocol.samples * protocol.predicted)

    def encode(self, crowd: Crowd) -> tuple[Tensor, None]:
        return self.encoder(crowd.steps.flatten(2)), None  # a person's own history, and no context

    def decode(self, own: Tensor, context: None) -> Tensor:
        return self.decoder(own).unflatten(2, self.shape)  # the steps of each sample


class Loner(Forecaster):
    """Forecast from a person's own steps, and ignore everyone else."""

    width: int = 64

    def network(self, protocol: TrackProtocol) -> PathNetwork:
        return Network(protocol, self.width)
