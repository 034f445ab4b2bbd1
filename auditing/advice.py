"""What to do about each model, given all that the audit found.

A verdict comes with the advice that its finding alone calls for, or with none where the model needs mending.
"""

from cuvbench.core.metric_registry import METRICS
from cuvbench.core.results.audit import Audit, Check, Slice
from cuvbench.core.results.verdict import Verdict

_WITH_A_LABEL = "Audit it with --label, to learn whether its errors differ too."


def conclude(audit: Audit) -> None:
    """Give each verdict its advice. This comes last, since it draws on the limits, the slices and the repair."""
    for verdict in audit.verdicts:
        if audit.repair:
            verdict.advice = audit.repair.advice
            continue
        slices = [one for one in audit.slices if one.model == verdict.model]
        if audit.explored and not audit.groups and verdict.finding == "not shown" and verdict.model != audit.against:
            _lead_with_the_search(verdict, slices)
        if slices and verdict.finding == "not shown":
            verdict.advice = "Look at the images on which it fails, and add more like them to its training set."
        checks = [check for check in audit.limits if check.model == verdict.model]
        if verdict.finding != "uninformative":
            advice = _by_limits(audit, verdict, checks, bool(slices)) if checks else _by_finding(audit, verdict)
            repair = "You can try to mend the model with cuvbench repair." if audit.repair_command(verdict) else ""
            verdict.advice = f"{advice.strip()} {repair}".strip()


def _lead_with_the_search(verdict: Verdict, slices: list[Slice]) -> None:
    if slices:
        inside, outside = map(METRICS["accuracy"].figure, (slices[0].accuracy, slices[0].elsewhere))
        verdict.headline = (
            f"The model fails on {slices[0].images}: it is right for {inside} of them, and for {outside} of the others."
        )
    elif not verdict.sentences:
        verdict.headline = "A search found no set of images on which the model is clearly less accurate."


def _by_limits(audit: Audit, verdict: Verdict, checks: list[Check], has_slices: bool) -> str:
    failed = [check for check in checks if not check.passed]
    other = audit.against and audit.short_names[audit.against]
    if any(check.outcome == "broken" for check in failed):
        if other:
            return f"Keep {other}, since this model breaks a limit."
        return f"Do not release this model, since it breaks a limit. {_remedy(audit, verdict)}"
    if failed and all(check.images_needed and not check.note for check in failed):
        needed = max(check.images_needed or 0 for check in failed)
        return f"Do not release it yet. Audit about {needed:,} images in all, which would settle the limits."
    if failed:
        return "Do not release it yet. Remove what keeps the limits from being settled, and audit again."
    if verdict.standing and verdict.standing.is_worse and other:
        return f"It is within the limits, but keep {other} unless you have another reason to replace it."
    if verdict.finding == "differs" and not (verdict.size and verdict.size.most == "small"):
        return "The limits let this finding pass, so check that they are as strict as your use needs."
    if has_slices:
        return "The limits are no bar to a release, but look first at the images on which it fails."
    if audit.groups and verdict.finding == "not shown" and not verdict.size:
        return f"The limits are no bar to a release, but the audit leaves a doubt. {verdict.advice}"
    if any(check.outcome != "met" for check in checks):
        return "Audit more images when you can, since a limit passed without being settled."
    return "The limits are no bar to a release. Audit again when the model or its images change."


def _by_finding(audit: Audit, verdict: Verdict) -> str:
    standing = verdict.standing if audit.against else None
    if standing and standing.is_worse:
        return f"Keep {audit.short_names[standing.against]}, unless you have another reason to replace it."
    if verdict.advice:
        return verdict.advice
    if audit.groups and not (audit.data.label or verdict.caused_by):
        return f"Find out whether this difference is justified before you rely on the model. {_WITH_A_LABEL}"
    is_large = verdict.size and verdict.size.least == "large"
    decision = "Do not rely on this model as it is." if is_large else "Mend this before the model is released."
    return f"{decision} {_remedy(audit, verdict)}"


def _remedy(audit: Audit, verdict: Verdict) -> str:
    if verdict.finding != "differs":
        return "Improve it, and audit it again on new images."
    if audit.repair_command(verdict):
        return ""
    if verdict.caused_by:
        return "Retrain it with counterfactuals, which teach it to ignore that attribute."
    parts = [one.shown[0] for one in audit.explanations if one.model == verdict.model and one.gap_shown and one.shown]
    if verdict.surroundings or set(parts) == {"outside"}:
        return "Retrain it on images whose surroundings say nothing of the label."
    if not audit.data.label:
        return _WITH_A_LABEL
    return "Retrain it with equal weight for each group in each label."
