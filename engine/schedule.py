"""Which steps have ended and how, and so which can start."""

from dataclasses import replace

from cuvbench.engine.display import Display
from cuvbench.engine.graph import Node, StepGraph
from cuvbench.engine.store import StepResult, Store


class Schedule:
    """Begins with what is stored. A step that fails or does not apply takes with it the steps that read it."""

    def __init__(self, graph: StepGraph, store: Store, display: Display) -> None:
        self.graph, self.display = graph, display
        self.results = {node.name: result for node in graph if (result := store.load(node.name))}
        self._origins: dict[str, Node] = {}
        self._inherit()

    def open(self) -> list[Node]:
        """The steps that have not ended, inputs first."""
        return [node for node in self.graph if node.name not in self.results]

    def ready(self) -> list[Node]:
        return [node for node in self.open() if all(name in self.results for name in node.inputs)]

    def record(self, node: Node, result: StepResult) -> None:
        self.results[node.name] = result
        self.display.end(node, result)
        if result.status != "done":
            for skipped in self._inherit():
                self.display.skip(skipped)

    def _inherit(self) -> list[Node]:
        skipped = []
        for node in self.open():
            ended = {self.results[name].status: name for name in reversed(node.inputs) if name in self.results}
            if cause := ended.get("not applicable") or ended.get("failed"):
                origin = self._origins[node.name] = self._origins.get(cause, self.graph.nodes[cause])
                result = self.results[origin.name]
                if result.status == "failed" and not result.bad_input:
                    result = replace(result, reason=f"It needs '{origin.step.title}', which failed: {result.reason}")
                self.results[node.name] = result
                skipped.append(node)
        return skipped
