"""The forecast that any other has to beat (Schöller et al., 2020)."""

from torch import Tensor

from cuvbench.trajectories.forecaster import Forecaster
from cuvbench.trajectories.network import PathNetwork
from cuvbench.trajectories.windows import Crowd, TrackProtocol


class RepeatedStep(PathNetwork):
    width = 2

    def __init__(self, predicted: int) -> None:
        super().__init__()
        self.predicted = predicted

    def encode(self, crowd: Crowd) -> tuple[Tensor, None]:
        return crowd.steps[:, :, -1], None

    def decode(self, own: Tensor, context: None) -> Tensor:
        return own[:, :, None, None].expand(-1, -1, 1, self.predicted, 2)


class ConstantVelocity(Forecaster):
    """Everyone repeats their last step. It makes one guess, and learns nothing."""

    learns = False

    def network(self, protocol: TrackProtocol) -> PathNetwork:
        return RepeatedStep(protocol.predicted)
