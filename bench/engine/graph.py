"""The steps that were asked for and all that they read, each under the name of its folder."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pickle import PicklingError

import cloudpickle

from cuvbench.bench.engine.hashing import Description
from cuvbench.bench.engine.sources import Sources
from cuvbench.bench.engine.step import Step
from cuvbench.core.errors import InputError


@dataclass(frozen=True)
class Node:
    name: str
    step: Step
    inputs: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.name.rpartition("-")[0]


class Graph:
    """Iterates over distinct steps, inputs first."""

    def __init__(self, steps: Iterable[Step], device: str) -> None:
        self.device = device
        self.sources = Sources()
        self.nodes: dict[str, Node] = {}
        self._names: dict[Step, str] = {}
        self._inputs: dict[Step, list[Step]] = {}
        for step in steps:
            self.name(step)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def name(self, step: Step) -> str:
        if step not in self._names:
            try:
                description = Description(step, self.sources, self.name)
            except (TypeError, PicklingError) as error:
                raise _unsendable(step, error) from error
            kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", type(step).__name__).lower().removesuffix("-step")
            name = self._names[step] = f"{kind}-{description.digest(self.device)[:16]}"
            self._inputs[step] = description.inputs
            inputs = tuple(dict.fromkeys(self._names[source] for source in description.inputs))
            self.nodes.setdefault(name, Node(name, step, inputs))
        return self._names[step]

    def chains(self, seconds: Callable[[Node], float]) -> dict[str, float]:
        """For each step, the seconds from its start to the end of the longest chain that waits for it."""
        chains = dict.fromkeys(self.nodes, 0.0)
        for node in reversed(self.nodes.values()):
            chains[node.name] += seconds(node)
            for name in node.inputs:
                chains[name] = max(chains[name], chains[node.name])
        return chains

    def pack(self, node: Node) -> bytes:
        """A step and the names of all steps behind it, for a worker. Each step gets its own copy of its options."""
        names, waiting = {}, [node.step]
        while waiting:
            if (step := waiting.pop()) not in names:
                names[step] = self._names[step]
                waiting += self._inputs[step]
        try:
            return cloudpickle.dumps((node.step, names))
        except (TypeError, PicklingError) as error:
            raise _unsendable(node.step, error) from error


def _unsendable(step: Step, error: Exception) -> InputError:
    return InputError(
        f"'{step.title}' cannot be sent to a worker process: {error}. "
        "Open files and connections inside its methods, or move its class to a module of its own."
    )
