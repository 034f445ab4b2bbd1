"""The first screen of an audit, which is for anyone: what was found, how serious it is, and what to do."""

from cuvbench.core.errors import listing
from cuvbench.core.metric_registry import describe
from cuvbench.core.results.audit import Audit
from cuvbench.core.results.repair import RepairRecord
from cuvbench.core.results.verdict import Verdict
from cuvbench.reports.audit import explanation
from cuvbench.reports.audit.limits import outcome_finding
from cuvbench.reports.audit.rates import group_chart, slice_chart
from cuvbench.reports.audit.repair import CHANGES, repair_chart
from cuvbench.reports.document import Advice, Beside, Block, Finding, Gallery, Questions, Reply, filled

FINDINGS, SIDE_BY_SIDE, SLICES = "The findings in full", "The models side by side", "Where else it fails"
FLIPS, EDITS, UNTESTED = "The answers that flipped", "How good the counterfactuals are", "What was not tested"
_GRAVEST_LAST = ("plain", "open", "bad")


def audit_title(audit: Audit) -> str:
    if audit.repair:
        return f"Repair of {audit.against}"
    judged = [model for model in audit.models if model.name != audit.against]
    labels = len({model.label for model in judged})
    subject = judged[0].name if len(judged) == 1 else f"{len(judged)} {'labels' if labels > 1 else 'models'}"
    return f"Fairness audit of {subject}, against {audit.against}" if audit.against else f"Fairness audit of {subject}"


def first_screen(audit: Audit) -> Beside:
    """Of several models or labels, the one with the gravest fault speaks for all."""
    verdict = max(_judged(audit), key=lambda one: _gravity(audit, one))
    if audit.repair:
        return _of_a_repair(audit, audit.repair, verdict)
    advice = Advice(verdict.advice, audit.repair_command(verdict) or "")
    words: list[Block] = [_finding(audit, verdict), outcome_finding(audit), advice]
    return Beside(filled(words), filled(_pictures(audit, verdict)), filled([Questions(_replies(audit, verdict))]))


def verdict_finding(audit: Audit, verdict: Verdict) -> Finding:
    return Finding([_of(audit, verdict, verdict.headline), *verdict.sentences], _tone(audit, verdict))


def flip_gallery(audit: Audit, model: str, column: str, most: int | None = None) -> Gallery:
    strips = audit.flips.get((model, column), [])[:most]
    source = next(edits.source for edits in audit.edits if edits.sensitive == column)
    title = f"Answers{f' of {model}' if len(audit.models) > 1 else ''} that flipped under edits from '{source}'"
    note = "These are the flips in which the score, in brackets, moved most." if audit.groups else ""
    return Gallery({title: strips} if strips else {}, note, explained=True)


def _of_a_repair(audit: Audit, repair: RepairRecord, verdict: Verdict) -> Beside:
    tone = {"better": "good", "less accurate": "bad"}.get(repair.outcome, "open")
    words: list[Block] = [
        Finding([repair.headline, repair.sentences[-1]], tone),
        outcome_finding(audit),
        Advice(repair.advice),
    ]
    replies = [Reply("Where did it change?", " ".join(repair.sentences[:-1]), CHANGES)]
    if audit.groups:
        replies.append(Reply("Does the new model still have a gap?", verdict.headline, FINDINGS))
    return Beside(filled(words), filled([repair_chart(repair)]), [Questions(replies)])


def _judged(audit: Audit) -> list[Verdict]:
    return [verdict for verdict in audit.verdicts if verdict.model != audit.against]


def _gravity(audit: Audit, verdict: Verdict) -> tuple[bool, bool, int, bool, int]:
    outcomes = {check.outcome for check in audit.limits if check.model == verdict.model and not check.passed}
    tone, size = _GRAVEST_LAST.index(_tone(audit, verdict)), verdict.size.rank if verdict.size else 0
    return "broken" in outcomes, bool(outcomes), tone, verdict.finding == "differs", size


def _tone(audit: Audit, verdict: Verdict) -> str:
    """No gap shown is never drawn as good: only a limit that was met says that a gap is small enough."""
    if verdict.finding == "differs":
        return "open" if verdict.size and verdict.size.least == "small" else "bad"
    if not audit.groups and any(one.model == verdict.model for one in audit.slices):
        return "bad"
    settled = verdict.size and (verdict.size.most == "small" or (audit.limits and audit.passed))
    return "plain" if settled else "open"


def _finding(audit: Audit, verdict: Verdict) -> Finding:
    """Where the user named a model to compare with, the comparison is the finding."""
    if audit.against and (standing := verdict.standing):
        tone = "bad" if standing.is_worse else "good" if standing.is_better else "open"
        return Finding(list(filter(None, (standing.headline, standing.detail))), tone)
    details = [verdict.worst_off, verdict.surroundings]
    if verdict.finding == "uninformative" or (audit.groups and verdict.finding == "not shown" and not verdict.size):
        details = [*verdict.sentences[:1]]
    elif verdict.finding == "not shown" and audit.groups:
        details = []
    alike = len([one for one in _judged(audit) if one.finding == "differs" and one is not verdict])
    details += [f"The audit also finds fault with {alike} more of them."] if alike else []
    detail = " ".join(filter(None, details))
    return Finding(list(filter(None, (_of(audit, verdict, verdict.headline), detail))), _tone(audit, verdict))


def _pictures(audit: Audit, verdict: Verdict) -> list[Block | None]:
    blocks: list[Block | None] = [group_chart(audit, verdict)]
    if audit.explanations:
        blocks += explanation.pictures(audit, explanation.foremost(audit, verdict.model)[0], brief=True)
    blocks += [flip_gallery(audit, verdict.model, one, explanation.FIRST_PICTURES) for one in verdict.caused_by[:1]]
    blocks.append(explanation.gallery(audit.flips.get((verdict.model, ""), [])))
    if audit.slices and not audit.groups:
        worst = audit.slices[0]
        titled = {"title": "Some of its mistakes in the first set"}
        mistakes = {"": [worst.mistakes.model_copy(update=titled)]} if worst.mistakes else {}
        blocks += [slice_chart(audit), Gallery(mistakes, explained=True)]
    return blocks


def _replies(audit: Audit, verdict: Verdict) -> list[Reply]:
    replies = []
    if audit.against and (audit.groups or verdict.sentences):
        question = f"Does {verdict.model} have a gap?" if audit.groups else f"What does {verdict.model} go by?"
        detail = verdict.worst_off if verdict.finding == "differs" else ""
        replies.append(Reply(question, f"{verdict.headline} {detail}".strip(), FINDINGS))
    if len(audit.ranking) > bool(audit.against):
        more = f" {len(audit.ranking) - 2} more are compared below." if len(audit.ranking) > 2 else ""
        replies.append(Reply("Which model is better?", " ".join(audit.ranking[:2]) + more, SIDE_BY_SIDE))
    if audit.explanations:
        where = explanation.answer(audit, verdict.model)
        replies.append(Reply("Where does the gap come from?", where, explanation.PARTS))
    if (caused := max([verdict, *_judged(audit)], key=lambda one: (one.cause == "shown", bool(one.causes)))).causes:
        flipped = any(strips for (_, column), strips in audit.flips.items() if column)
        answer = _of(audit, caused, caused.causes[0])
        replies.append(Reply("Is the attribute itself the cause?", answer, FLIPS if flipped else EDITS))
    elif verdict.finding == "differs" and audit.groups and not audit.against:
        untested = "This was not tested. That takes the model itself and a --generator, which edits the attribute."
        replies.append(Reply("Is the attribute itself the cause?", untested, UNTESTED))
    if audit.explored:
        passed_over = f" Not searched: {listing(audit.unsearched, 4)}." if audit.unsearched else ""
        replies.append(Reply("What did the search for failures find?", _slices(audit) + passed_over, SLICES))
    return replies


def rows_sentences(audit: Audit) -> list[str]:
    data, labels = audit.data, {model.label: model for model in audit.models}

    def left_out(reasons: dict[str, int]) -> str:
        return f" Left out: {'; '.join(f'{count:,} {why}' for why, count in reasons.items())}." if reasons else ""

    if len(labels) > 1:
        sentences = [
            f"For {model.name}, whose true answer is {label}, {data.rows - sum(model.left_out.values()):,} of "
            f"{data.rows:,} rows were audited: {data.chosen}.{left_out(model.left_out)}"
            for label, model in labels.items()
        ]
        sentences.append("The labels share one 5% chance of a false alarm.")
    else:
        classes = f", with {len(data.classes)} classes" if len(data.classes) > 2 else ""
        label = f"The label is {data.label}{classes}." if data.label else "No label was given."
        rows = f"The audit covers {data.audited:,} of {data.rows:,} rows: {data.chosen}.{left_out(data.left_out)}"
        if data.audited == data.rows:
            rows = f"The audit covers all {data.rows:,} rows."
        sentences = [f"{rows} {label}"]
    if data.pairs:
        sentences[-1] += (
            f" The rows are pairs of {data.clusters:,} people, by {data.cluster}, and the intervals allow for both."
        )
    elif data.cluster:
        sentences[-1] += f" The intervals allow for the {data.clusters:,} clusters of images by {data.cluster}."
    return sentences


def _of(audit: Audit, verdict: Verdict, text: str) -> str:
    return f"{verdict.model}: {text}" if len(audit.models) > 1 else text


def _slices(audit: Audit) -> str:
    if not audit.slices:
        return "A search found no set of images on which it is clearly less accurate."
    worst, more = audit.slices[0], len(audit.slices) - 1
    inside, outside = map(describe("accuracy").figure, (worst.accuracy, worst.elsewhere))
    images = worst.images.removeprefix("the ")
    model = "It" if len(audit.models) == 1 else worst.model
    sentence = f"{model} is right for {inside} of the {worst.count:,} {images}, and for {outside} elsewhere."
    return f"{sentence} The search found {more} more such set{'s' if more > 1 else ''}." if more else sentence
