"""The judge's own error: its flip rates against the true ones, where those are known."""

from cuvbench.bench.components import Components
from cuvbench.bench.datasets.faces import BiasedFaces
from cuvbench.bench.plan import Plan
from cuvbench.bench.spec import Spec
from cuvbench.core.results.run import Outcome
from cuvbench.engine import Execution, Step

_PUPILS = ["baseline", "reweight", "pair+oracle"]  # from very inconsistent to all but perfect


class Calibration:
    """The judge's recipe, fitted to `faces-biased` and set to judge classifiers whose true consistency is known."""

    def __init__(self, judged: Plan) -> None:
        self.judged, self.pairs = judged, list[tuple[Step, Step]]()
        if not any(entry.method == "judge" for entry in judged.entries) or judged.spec.judge_error is not None:
            return
        sweep = judged.components.generator(judged.judge)
        options = sweep.first.model_dump(exclude={"graph"}, exclude_defaults=True)
        tables = {"judge": {"like": sweep.base, **options}, "probe": judged.components.probe().model_dump()}
        spec = Spec(dataset="faces-biased", seeds=1, classifiers=_PUPILS, options=tables)
        plan = Plan(Components(spec, judged.components.folder), BiasedFaces(test=4000), spec.dataset, {})
        self.pairs = [
            (plan.classifier(name, 0, "judge").score, plan.classifier(name, 0, "oracle").score) for name in _PUPILS
        ]

    @property
    def steps(self) -> list[Step]:
        return [step for pair in self.pairs for step in pair]

    def error(self, execution: Execution) -> float | None:
        """The largest difference, or None where there is none to measure or it could not be measured."""
        folders = [execution[step].folder for step in self.steps if execution[step].status == "done"]
        found = [Outcome.load(folder).metrics.get("cf_consistency") for folder in folders if folder]
        values = [value for value in found if value is not None]
        if not values or len(values) < len(self.steps):
            return None
        return max(abs(judged - true) for judged, true in zip(values[::2], values[1::2], strict=True))
