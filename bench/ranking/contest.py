"""Which method of one kind won on one data set, and by which measure."""

from dataclasses import dataclass, replace
from functools import cached_property

from cuvbench.bench.ranking.sampling import is_within_noise
from cuvbench.core.results.leaderboard import Board, Comparison, Entry, Significance, Standings, in_words
from cuvbench.core.results.measure import ACCURACY, WEIGHTED, Measure

_MOST_ERRORS = 4
_OPPOSITE: dict[Significance, Significance] = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Contest:
    board: Board
    kind: str

    @property
    def standings(self) -> Standings:
        return self.board.of(self.kind)

    @property
    def reference(self) -> str:
        return self.standings.reference or ""

    @cached_property
    def measures(self) -> list[Measure]:
        """Those on which a method can win, the most telling first. Accuracy is what a fairer classifier may cost."""
        standings = self.standings
        if self.kind == "generator":
            wanted = standings.leading
        elif self.kind == "classifier":
            wanted = [one for one in standings.headline if one not in (ACCURACY, WEIGHTED)] or standings.headline
        else:
            wanted = standings.overall[:_MOST_ERRORS]
        return [one for one in wanted if self.reference and one in standings[self.reference].summaries]

    @cached_property
    def measure(self) -> Measure:
        """The first on which any method beats the reference, or else the first."""
        return next((one for one in self.measures if self.ahead(one)), self.measures[0])

    @cached_property
    def winner(self) -> str | None:
        """A method that is shown to beat the reference. It is the chosen one, unless another clearly beats that."""
        if not (ahead := self.ahead(self.measure)):
            return None
        if self.kind == "generator":  # these have no validation score, and a measure for each attribute
            anywhere = dict.fromkeys(method for one in self.measures for method in self.ahead(one))
            return max(anywhere, key=lambda name: len(self.where(name, "better")) - len(self.where(name, "worse")))
        best, chosen = ahead[0], self.standings.chosen
        if chosen in ahead and (self.verdict(best, chosen, self.measure) != "better" or self.is_close(best, chosen)):
            return chosen
        return best

    def is_close(self, method: str, other: str) -> bool:
        """Whether other test images might put the two in the other order."""
        return is_within_noise(self.standings[method], self.standings[other], self.measure, self.board.benchmark)

    def order(self, measure: Measure) -> list[str]:
        """The methods that anyone could use, the best test score first."""
        entries = [one for one in self.standings.having([measure]) if one.standing == "ranked" and one.role != "truth"]
        sign = -1 if measure.definition.best == "high" else 1
        return [one.method for one in sorted(entries, key=lambda one: sign * one.summaries[measure].mean)]

    def ahead(self, measure: Measure) -> list[str]:
        return [name for name in self.order(measure) if self.verdict(name, self.reference, measure) == "better"]

    def where(self, method: str, verdict: Significance) -> list[Measure]:
        """The measures on which a method has this verdict against the reference."""
        return [one for one in self.measures if self.verdict(method, self.reference, one) == verdict]

    def test(self, method: str, other: str, measure: Measure) -> Comparison | None:
        """In whichever order the pair was tested. Only the verdict is turned round."""
        for tests in (self.standings.comparisons, self.standings.siblings, self.standings.peers):
            if found := tests.get((method, other), {}).get(measure):
                return found
            if found := tests.get((other, method), {}).get(measure):
                return replace(found, verdict=_OPPOSITE.get(found.verdict, found.verdict))
        return None

    def verdict(self, method: str, other: str, measure: Measure) -> Significance | None:
        return found.verdict if (found := self.test(method, other, measure)) else None

    def ranked(self, method: str) -> Entry | None:
        return next((one for one in self.standings.entries if one.method == method and one.standing == "ranked"), None)

    def mean(self, method: str, measure: Measure) -> float:
        return self.standings[method].shown(measure).mean

    def score(self, method: str, measure: Measure) -> str:
        return in_words(measure, self.mean(method, measure))


def contests(board: Board) -> list[Contest]:
    """Of each kind that has a result. That of the spec's first question comes first."""
    kinds = dict.fromkeys([*(one.kind for one in board.questions[:1]), "classifier", "generator", "forecaster"])
    return [contest for kind in kinds if (contest := Contest(board, kind)).measures]
