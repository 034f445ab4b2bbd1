"""The words that the findings share."""

from collections.abc import Sequence

from cuvbench.bench.ranking.contest import Contest
from cuvbench.core.metric_registry import CONSISTENCY, EFFECT, describe
from cuvbench.core.results.leaderboard import Significance, in_words, is_percent, join
from cuvbench.core.results.measure import Measure

METHOD = {"classifier": "method", "generator": "generator", "forecaster": "forecaster"}
_SHORT = {
    CONSISTENCY: "flips",
    EFFECT: "net effect",
    "eo": "the true-positive gap",
    "placebo": "placebo edits",
    "weighted_accuracy": "images mixed as in training",
}
_FULL = {
    CONSISTENCY: "the share of answers that flip",
    EFFECT: "the attribute's net effect on the answers",
    "worst_group_accuracy": "the worst group's accuracy",
    "eo": "the gap in true-positive rate",
    "ade": "the average path error (ADE)",
    "fde": "the final position's error (FDE)",
    "joint_ade": "the joint path error (joint ADE)",
    "joint_fde": "the joint final error (joint FDE)",
}
_RELATIONS: dict[Significance, tuple[str, str]] = {
    "better": ("is better than {}", "are better than {}"),
    "worse": ("is worse than {}", "are worse than {}"),
    "different": ("differs from {}", "differ from {}"),
    "not distinguished": ("is not distinguished from {}", "are not distinguished from {}"),
    "within the judge's error": ("is within the judge's error of {}", "are within the judge's error of {}"),
    "within the test set's noise": ("is within the test set's noise of {}", "are within the test set's noise of {}"),
    "untested": ("is untested against {}", "are untested against {}"),
}


def name(measure: Measure) -> str:
    """A generator's measure goes by its attribute."""
    if measure.edited and measure.read:
        return f"{measure.read} after an edit of {measure.edited}"
    return measure.subject or _SHORT.get(measure.metric, measure.definition.phrase)


def full_name(measure: Measure) -> str:
    text = _FULL.get(measure.metric, f"the {measure.definition.phrase}")
    return f"{text} on {name(measure)}" if measure.subject else text


def plural(measures: Sequence[Measure]) -> str:
    return "attributes" if all(measure.edited and not measure.read for measure in measures) else "measures"


def improvement(measure: Measure) -> tuple[str, str]:
    """The verb for making it better, and the side on which a better value lies."""
    return ("raise", "above") if measure.shown.best == "high" else ("lower", "below")


def relation(verdict: Significance, other: str, methods: int = 1) -> str:
    return _RELATIONS[verdict][methods > 1].format(other)


def figures(contest: Contest, methods: Sequence[str], others: Sequence[str], measure: Measure) -> str:
    """As in `0.404 to 0.406 against 0.446`."""
    means = [contest.mean(method, measure) for method in methods]
    if len(means) > 2:
        own = " to ".join(dict.fromkeys(in_words(measure, end) for end in (min(means), max(means))))
    else:
        own = join(in_words(measure, mean) for mean in means)
    return f"{own} against {join(contest.score(other, measure) for other in others)}"


def margin(contest: Contest, method: str, other: str, measure: Measure) -> str:
    size = abs(contest.mean(method, measure) - contest.mean(other, measure))
    return describe("eo").words(size) if is_percent(measure) else measure.shown.show(size)
