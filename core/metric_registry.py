"""The registry of metrics: each one's title, which way is better, and its formula in words.

A new metric gets a line in `METRICS`. Its arithmetic is in `evaluation/metrics`, or with the task that brings it.
"""

from dataclasses import dataclass
from math import ceil, inf, log10
from typing import Literal

ALPHA = 0.05
"""The chance of a false alarm that every interval and test allows."""
CONSISTENCY, EFFECT = "cf_consistency", "cf_effect"
MEAN_EFFECT = "cf_mean_effect"
BACKGROUND_FLIPS = "background_flips"
RATES = ("accuracy", "selection_rate", "true_positive_rate", "false_positive_rate")
ERROR_RATIOS = {"fpr_ratio": "false_positive_rate", "fnr_ratio": "true_positive_rate"}
"""Each with the rate whose errors it compares."""
_RARE, _EXACT = 0.000995, 1e-9
Scope = Literal["overall", "groups", "pairs", "swaps"]


@dataclass(frozen=True)
class Metric:
    title: str
    best: Literal["high", "low"] | None = None
    formula: str = ""
    """In words."""
    short: str = ""
    """A shorter title, for the heading of a column."""
    scope: Scope | None = None
    """What a classifier's metric is measured on: all images, a column's groups, counterfactual pairs, or swaps."""
    rates: tuple[str, ...] = ()
    """The rates that a gap compares between groups."""
    share: bool = True
    """Whether it is read to fixed decimals, as a share is. Errors span magnitudes, and keep three digits."""
    unit: Literal["percent", "points", "number", "times"] = "percent"
    """How an audit spells it: as a share, as a difference of shares, as it is, or as a ratio of at least 1."""

    @property
    def heading(self) -> str:
        return self.short or self.title

    @property
    def phrase(self) -> str:
        """The title within a sentence, without its abbreviation."""
        words = self.title.removesuffix(f" ({self.short})")
        return words if words[:2].isupper() else words[0].lower() + words[1:]

    def show(self, value: float, digits: int = 3) -> str:
        if self.share:
            # More decimals where rounding would make it look perfect.
            places = next((count for count in range(digits, 8) if round(value, count) not in (0, 1)), digits)
            text = f"{value:z.{places}f}"
        elif value == 0 or abs(value) >= 10 ** (digits - 1):
            text = f"{value:,.0f}"
        else:
            text = f"{value:#.{digits}g}".replace("e-0", "e-").removesuffix(".")
        return text.replace("-", "−")

    def figure(self, value: float, *, change: bool = False) -> str:
        """For a reader who is no statistician. A `change` is the difference between two values, with its sign."""
        if self.unit == "times":
            return "unbounded" if value == inf else f"{value:,.{1 if value < 100 else 0}f}"
        if self.unit == "percent" and _EXACT < value < _RARE and not change:
            base = 10_000 if value >= 1e-5 else 10 ** (3 * ceil(-log10(value) / 3))
            return f"{value * base:.2g} in {base:,}"
        scale, digits = (1, 3) if self.unit == "number" else (100, 1)
        # Next to none or all, two digits of the distance are kept, so that two rare errors can be told apart.
        if self.unit != "number" and _EXACT < (near := scale * min(abs(value), abs(1 - value))) < 0.095:
            digits = len(f"{float(f'{near:.2g}'):.12f}".rstrip("0")) - len("0.")
        shown = round(scale * float(value), digits)
        text = f"{shown:{'+' if change and shown else 'z'}.{digits}f}"
        if self.unit == "number" and not change and _EXACT < value < 1 - _EXACT:
            text = {0.0: "<0.001", 1.0: ">0.999"}.get(shown, text)
        text = text.replace("-", "−")
        return f"{text}%" if self.unit == "percent" and not change else text

    def words(self, value: float, *, change: bool = False) -> str:
        """The figure with its unit."""
        figure = self.figure(value, change=change)
        if self.unit == "times" and value != inf:
            return f"{figure} times"
        return f"{figure} points" if self.unit == "points" or (change and self.unit == "percent") else figure


class _Flips(Metric):
    def show(self, value: float, digits: int = 3) -> str:
        return f"{value:z.{2 if abs(value) < 0.01 else 1}%}".replace("-", "−")


def _gap(title: str, short: str, formula: str, *rates: str) -> Metric:
    return Metric(title, "low", formula, short, "groups", rates, unit="points")


def _error(title: str, formula: str = "") -> Metric:
    return Metric(title, "low", formula, share=False)


METRICS = {
    "accuracy": Metric("Accuracy", "high", scope="overall"),
    "weighted_accuracy": Metric(
        "Weighted accuracy",
        "high",
        "the accuracy, with each label × group cell weighted by its share of the training set",
        "Weighted",
    ),
    "balanced_accuracy": Metric("Balanced accuracy", "high", "the mean of the classes' accuracies", scope="overall"),
    "worst_class_accuracy": Metric("Worst-class accuracy", "high", "accuracy in the worst class", "Worst class"),
    "auroc": Metric("AUROC", "high", "the chance that a positive outscores a negative", scope="overall", unit="number"),
    "average_precision": Metric(
        "Average precision", "high", "precision, averaged over positives", scope="overall", unit="number"
    ),
    "calibration_error": Metric(
        "Calibration error",
        "low",
        "the mean distance between score and share of positives",
        scope="overall",
        unit="number",
    ),
    "decline_rate": Metric(
        "Share declined", "low", "the share of images for which the model gives no answer", scope="overall"
    ),
    "worst_group_accuracy": Metric(
        "Worst-group accuracy", "high", "accuracy in the worst label × group cell", "Worst group", "groups"
    ),
    "accuracy_gap": _gap("Accuracy gap", "", "the largest gap between groups in accuracy", "accuracy"),
    "dp": _gap("Selection-rate gap (DP)", "DP", "the largest gap between groups in selection rate", "selection_rate"),
    "label_gap": Metric(
        "The labels' own gap",
        None,
        "the DP of a model that is always right",
        scope="groups",
        rates=("base_rate",),
        unit="points",
    ),
    "selection_rate_ratio": Metric(
        "Selection-rate ratio",
        "high",
        "the lowest group's selection rate over the highest",
        scope="groups",
        unit="number",
    ),
    "eo": _gap(
        "True-positive gap (EO)", "EO", "the largest gap between groups in true-positive rate", "true_positive_rate"
    ),
    "fpr_gap": _gap(
        "False-positive gap", "", "the largest gap between groups in false-positive rate", "false_positive_rate"
    ),
    "equalized_odds": _gap(
        "Equalized odds gap",
        "Equalized odds",
        "the larger of the true- and false-positive gaps",
        "true_positive_rate",
        "false_positive_rate",
    ),
    "fpr_ratio": Metric(
        "False-positive ratio",
        "low",
        "the highest group's false-positive rate over the lowest",
        scope="groups",
        unit="times",
    ),
    "fnr_ratio": Metric(
        "False-negative ratio",
        "low",
        "the highest group's false-negative rate over the lowest",
        scope="groups",
        unit="times",
    ),
    "precision_gap": _gap("Precision gap", "", "the largest gap between groups in precision", "precision"),
    "auroc_gap": Metric("AUROC gap", "low", "the largest gap between groups in AUROC", scope="groups", unit="number"),
    "decline_gap": _gap("Gap in declining", "", "the largest gap between groups in the share declined", "decline_rate"),
    CONSISTENCY: Metric(
        "Counterfactual consistency",
        "high",
        "the share of images whose prediction survives every change of the sensitive attribute",
        "Consistency",
        "pairs",
    ),
    EFFECT: Metric(
        "Net effect of the attribute",
        "low",
        "the share of answers that an edit of the attribute turns one way, less the share that it turns the other, "
        "in the label where that is largest",
        "Net effect",
        "pairs",
    ),
    MEAN_EFFECT: Metric(
        "Net effect, averaged over the labels",
        "low",
        "what cuvbench 0.2 stored as the net effect, in which opposite effects in two labels cancel",
        "Mean net effect",
    ),
    "placebo_consistency": Metric(
        "Placebo consistency", "high", "the same, under edits as large that change no attribute", scope="pairs"
    ),
    "cf_score_change": Metric(
        "Mean size of the change in score",
        "low",
        "how far the score moves with the sensitive attribute",
        scope="pairs",
        unit="number",
    ),
    BACKGROUND_FLIPS: Metric(
        "Background flips",
        "low",
        "the share of answers that another image's surroundings change, less the share that the image's own "
        "surroundings change, in the label where that is largest",
        scope="swaps",
        unit="points",
    ),
    "f_avg": Metric(
        "Mean accuracy drop", "low", "the mean drop in accuracy when another attribute changes", "F avg", "overall"
    ),
    "f_max": Metric("Largest accuracy drop", "low", "the drop under the attribute that hurts most", "F max", "overall"),
    "base_rate": Metric("Labelled positive"),
    "selection_rate": Metric("Selection rate"),
    "true_positive_rate": Metric("True-positive rate", "high"),
    "false_positive_rate": Metric("False-positive rate", "low"),
    "false_negative_rate": Metric("False-negative rate", "low"),
    "precision": Metric("Precision", "high", "the share of its positive answers that are right"),
    "impact_ratio": Metric("Impact ratio", formula="a group's selection rate over the highest group's", unit="number"),
    "scoring_rate": Metric("Scoring rate", formula="the share of a group that scores above the median of all images"),
    "scoring_ratio": Metric("Impact ratio of scores", formula="a scoring rate over the highest", unit="number"),
    "score": Metric("Score"),
    "group_score": Metric("Score with groups"),
    "attribute_mse": _error(
        "Attribute error", "the MSE between the true counterfactual's attributes and the probe's readings"
    ),
    "measured_mae": _error(
        "Measured error", "under a/b, the mean absolute error of b, measured on the image after do(a)"
    ),
    "effectiveness": _error(
        "Effectiveness error", "the mean distance of the probe's reading from the requested value, in its units"
    ),
    "success": Metric("Success", "high", "the share of the requested change that the probe sees; 1 is perfect"),
    "pixel_mse": _error("Pixel error", "the MSE against the true counterfactual image, with pixels in [0, 1]"),
    "side_effects": _error(
        "Side effects", "how far attributes that should stay moved, as a share of their range or of images"
    ),
    "reversibility": _error("Reversibility error", "the pixel MSE after editing there and back"),
    "placebo": _error("Placebo", "how far attributes move under an edit of equal size that should move none"),
    "composition": _error("Composition error", "the pixel MSE of an edit that asks for no change"),
    "reconstruction": _error("Reconstruction error", "the pixel MSE of the generator's own drawing of an image"),
    "realism": _error("Realism distance", "a Fréchet distance between the probe's features of edited and real images"),
    "mse": _error("MSE"),
    "ade": Metric("ADE", "low", "the mean distance from the true path, for each person's best sample"),
    "fde": Metric("FDE", "low", "the distance at the last frame, for each person's best sample"),
    "joint_ade": Metric("Joint ADE", "low", "the mean distance, for the one sample that is best for a whole window"),
    "joint_fde": Metric("Joint FDE", "low", "the final distance, for the one sample that is best for a whole window"),
}
"""In the order in which they are shown."""

GAPS = ("dp", "eo", "equalized_odds")
"""The gaps that a leaderboard shows."""
FLIPS = _Flips("Flips", "low", "the share of images whose prediction changes with the sensitive attribute")
"""How a leaderboard shows consistency: as the rest."""


def describe(name: str) -> Metric:
    """A metric that is not listed is titled by its name, and neither way counts as better."""
    return METRICS.get(name) or Metric(name, share=False)


def position(name: str) -> int:
    """A sort key that puts metrics in the order of the list, and unknown ones last."""
    return list(METRICS).index(name) if name in METRICS else len(METRICS)
