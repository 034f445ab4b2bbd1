"""The options of a generator that learns a causal model of the attributes."""

from cuvbench.core.causal import CausalModel
from cuvbench.core.causal.learning import Mechanisms, learn_causal_model
from cuvbench.core.options import Options
from cuvbench.core.runtime import current
from cuvbench.core.samples import Samples


class CausalOptions(Options):
    graph: str | None = None
    """The causal graph, as in `a->b, b<->c`. By default it is searched for."""
    mechanisms: Mechanisms = "linear"
    """Whether an attribute is a weighted sum of its causes, or a curve of them."""

    def _search(self, train: Samples) -> CausalModel:
        return learn_causal_model(
            train.attributes,
            train.schema,
            graph=self.graph,
            weights=train.weights,
            mechanisms=self.mechanisms,
            seed=current().seed,
        )
