"""The findings of an audit without groups, in sentences."""

from cuvbench.auditing.cause import cause_headline
from cuvbench.auditing.evidence import Subject, UngroupedTest
from cuvbench.auditing.verdict import CHECK_THE_READING
from cuvbench.core.metric_registry import BACKGROUND_FLIPS, EFFECT
from cuvbench.core.results.verdict import Verdict
from cuvbench.evaluation.classifier_scores import why_uninformative


def verdict_without_groups(subject: Subject) -> Verdict:
    flips, edits = subject.ungrouped.get(BACKGROUND_FLIPS), subject.ungrouped.get(EFFECT)
    tests = sorted(subject.ungrouped.values(), key=lambda one: (not one.shown, -one.size.rank if one.size else 0))
    verdict = Verdict(
        model=subject.name,
        finding="not shown",
        headline=" ".join(map(_headline, tests)) or "No groups were given, so no gap was tested.",
        advice="To learn whether it treats groups differently, name them with --sensitive.",
        sentences=[one.sentence for one in tests],
        surroundings=flips.sentence if flips else None,
    )
    if edits:
        verdict.causes = [edits.sentence]
        if edits.estimate.value is not None:
            verdict.cause = "shown" if edits.shown else "not shown"
        if edits.shown and edits.attribute:
            verdict.caused_by = [edits.attribute]
    if tests and tests[0].shown:
        verdict.finding, verdict.size, verdict.advice = "differs", tests[0].size, ""
    elif uninformative := why_uninformative(subject.predictions):
        verdict.finding, verdict.headline = "uninformative", "Nothing can be said of what this model goes by."
        verdict.advice = CHECK_THE_READING
        verdict.sentences.insert(0, f"Steady answers say nothing in its favour, since {uninformative}.")
    return verdict


def _headline(test: UngroupedTest) -> str:
    subject = test.attribute or "the surroundings"
    if test.estimate.value is None:
        return f"Whether the model goes by {subject} could not be tested."
    if not test.shown:
        return f"The model is not shown to go by {subject}."
    if test.attribute or not test.size:
        return cause_headline(subject, test.size)
    return f"The model goes by the surroundings, which have {test.size.name('effect')} on its answers."
