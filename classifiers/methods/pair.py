"""Counterfactual logit pairing (Garg et al., 2019)."""

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from cuvbench.classifiers.examples import Batch
from cuvbench.classifiers.methods.augment import Augmentation
from cuvbench.classifiers.network import Classifier


class LogitPairing(Augmentation):
    """Augmentation, plus a penalty on any difference between the logits of an image and of its counterfactual."""

    strength: NonNegativeFloat = 30.0
    """The weight of the penalty. The default suits edits that are nearly exact, and 1 suits photographs."""

    def loss(self, model: Classifier, batch: Batch) -> Tensor:
        logits = model(batch.all_images).float()
        return cross_entropy(logits, batch.all_labels) + self.strength * batch.distance(*logits.chunk(2))
