"""What the edits of one sensitive column show, in sentences and as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cuvbench.auditing.size import grade
from cuvbench.core.metric_registry import ALPHA, METRICS, Metric
from cuvbench.core.results.audit import EffectRow
from cuvbench.core.results.verdict import Size
from cuvbench.core.selection import Selection
from cuvbench.evaluation.classifier_scores import ClassifierScores
from cuvbench.evaluation.intervals import images_to_settle
from cuvbench.evaluation.metrics.causes import NEGLIGIBLE, Causes, Claim
from cuvbench.evaluation.metrics.consistency import Consistency
from cuvbench.evaluation.metrics.effect import Average, Contrast
from cuvbench.evaluation.predictions import Answers, Predictions

_WITHIN_REACH = 100  # times as many images. Beyond that, the figure would only reflect noise


@dataclass(frozen=True)
class CauseVerdict:
    column: Selection
    label: Selection
    consistency: Consistency
    causes: Causes
    alpha: float
    """The chance of a false alarm that it may spend."""

    @property
    def shown(self) -> bool | None:
        """None where the edits allow no verdict."""
        return None if self._why_untested else self._strongest.shows_cause(self._each_alpha)

    @property
    def size(self) -> Size | None:
        return effect_size(self._strongest.contrast)

    @property
    def sentences(self) -> list[str]:
        """The first is the answer, with its reason."""
        name = self.column.column
        if self._why_untested:
            return [f"No verdict is given on whether '{name}' is the cause: {self._why_untested}."]
        opening = f"'{name}' is {'shown' if self.shown else 'not shown'} to be a cause."
        parts = (opening, self._effect(), self._why_not_shown(), self._reproduced())
        return [" ".join(filter(None, parts)), self._flips()]

    @property
    def _why_untested(self) -> str | None:
        if self.causes.of_answers:
            return self.consistency.pairs.withheld
        return self.consistency.pairs.withheld or self.causes.effect.estimate().note

    @property
    def _each_alpha(self) -> float:
        return self.alpha / (len(self.causes.of_answers) + len(self.causes.of_scores))

    @cached_property
    def _strongest(self) -> Claim:
        """Changed answers speak before changed scores."""
        shifts = [one for one in self.causes.of_scores if one.contrast.value > one.error]
        for candidates in (self.causes.of_answers, shifts):
            if shown := [one for one in candidates if one.shows_cause(self._each_alpha)]:
                return max(shown, key=lambda one: one.contrast.value)
        return max([*self.causes.of_answers, *shifts], key=lambda one: one.contrast.least.low(ALPHA) - one.error)

    def _effect(self) -> str:
        groups = list(map(self.column.spell, self.consistency.pairs.groups))
        return describe_contrast(self._strongest.contrast, self.consistency.predictions, groups, self.label)

    def _why_not_shown(self) -> str | None:
        (contrast, error, gap), alpha = self._strongest, self._each_alpha
        if self.shown or contrast.value <= NEGLIGIBLE:
            return None
        reasons = []
        if contrast.least.value < contrast.value:
            reasons.append("The model declined some of the edits, which leaves their effect open.")
        if not self._strongest.exceeds_error(alpha):
            reasons.append(
                f"That is not surely more than the {_amount(contrast, error)} that the edits' flaws may cause."
            )
        if gap and contrast.least.low(ALPHA) > NEGLIGIBLE and not self._strongest.is_confirmed():
            if gap.high(ALPHA) < contrast.value:
                disagreement = "The edits and the real images disagree, as those show no such gap"
                return " ".join([*reasons, f"{disagreement}: theirs is {_gap(contrast, gap)}."])
            reasons.append(f"The real images do not confirm it: their gap is {_gap(contrast, gap)}.")
        edited = self.consistency.edited_images
        needed = images_to_settle(lambda scale: self._strongest.shows_cause(alpha, scale), edited)
        if needed and needed <= _WITHIN_REACH * edited:
            reasons.append(f"At these rates, about {needed:,} edited images in place of {edited:,} would show it.")
        return " ".join(reasons)

    def _reproduced(self) -> str | None:
        """How much of the real gap the edits account for: of the gap behind a cause, or else of the largest."""
        candidates = [self._strongest] if self.shown else self.causes.of_answers
        gaps = [(one.gap, one.contrast) for one in candidates if one.gap]
        if self.shown and not gaps:
            return "Only one of the two groups has such images, so there is no real gap to compare that with."
        clear = [(gap, contrast) for gap, contrast in gaps if self.shown or _unsigned(gap).low(self._each_alpha) > 0]
        if not clear:
            return None
        gap, contrast = max(clear, key=lambda pair: abs(pair[0].value))
        share = max(contrast.value / gap.value, 0)
        part = "all" if share >= 1 else f"{share:z.0%}"
        images = _images(contrast, self.consistency.predictions, self.label)
        size = _gap_metric(contrast).words(abs(gap.value))
        sentence = f"Among the real {images} the gap is {size}, and the edits reproduce {part} of it."
        if share < 0.5:
            sentence += " The rest may come from something that they leave alone."
        return sentence

    def _flips(self) -> str:
        def flipped(answers: Answers) -> str:
            return METRICS["accuracy"].figure(1 - (self.consistency.survival(answers).value or 0))

        pairs = self.consistency.pairs
        sentence = f"The edits flip the answer for {flipped(pairs.after)} of the images"
        if pairs.placebo:
            sentence += f", and edits as large that change no attribute do so for {flipped(pairs.placebo)}"
        return f"{sentence}."


def cause_headline(attribute: str, size: Size | None) -> str:
    if size is None:
        return f"The model's scores change with {attribute}."
    return f"The model's answers change with {attribute}, which has {size.name('effect')} on them."


def effect_size(contrast: Contrast) -> Size | None:
    """A shift in scores has no grade, since it changes no known share of the answers."""
    return None if contrast.answer is None else grade(*contrast.interval)


def describe_contrast(contrast: Contrast, predictions: Predictions, groups: Sequence[str], label: Selection) -> str:
    value, low, high = (_amount(contrast, figure) for figure in (contrast.value, *contrast.interval))
    answer = label.spell(predictions.name_of(contrast.answer))
    change = f"a net {value} of the answers turn to '{answer}'"
    if contrast.answer is None:
        change = f"the score for '{answer}' rises by a net {value}"
    shown = f"shown as '{groups[contrast.target]}' in place of '{groups[contrast.source]}'"
    return f"When {_images(contrast, predictions, label)} are {shown}, {change} ({low} to {high})."


def _images(contrast: Contrast, predictions: Predictions, label: Selection) -> str:
    return f"images labelled '{label.spell(predictions.names[contrast.label])}'" if predictions.labelled else "images"


def _unsigned(mean: Average) -> Average:
    return mean._replace(value=abs(mean.value))


def _amount(contrast: Contrast, value: float) -> str:
    return METRICS["cf_score_change" if contrast.answer is None else "cf_effect"].figure(value)


def _gap_metric(contrast: Contrast) -> Metric:
    return METRICS["cf_score_change" if contrast.answer is None else "eo"]


def _gap(contrast: Contrast, gap: Average) -> str:
    metric = _gap_metric(contrast)
    low, high = map(metric.figure, gap.interval)
    return f"{metric.words(gap.value)} ({low} to {high})"


def effect_rows(model: str, scores: ClassifierScores, label: Selection) -> Iterator[EffectRow]:
    """The figures behind those sentences."""
    for name, consistency in scores.consistency.items():
        if not consistency.pairs.withheld:
            yield from claim_rows(model, name, Causes(consistency.effect, scores.groups[name]), label)


def claim_rows(model: str, name: str, causes: Causes, label: Selection) -> Iterator[EffectRow]:
    predictions, groups = causes.effect.predictions, causes.effect.pairs.groups
    for contrast, _, gap in (*causes.of_answers, *causes.of_scores):
        row = EffectRow(
            model=model,
            sensitive=name,
            label=label.spell(predictions.names[contrast.label]) if predictions.labelled else None,
            source=groups[contrast.source],
            target=groups[contrast.target],
            answer=label.spell(predictions.name_of(contrast.answer)),
            of_scores=contrast.answer is None,
            effect=contrast.value,
            low=contrast.interval[0],
            high=contrast.interval[1],
        )
        if gap:
            row.gap, (row.gap_low, row.gap_high) = gap.value, gap.interval
        yield row
