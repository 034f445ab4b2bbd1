"""What a metric's name says: its title, which way is better, and how its values are spelled."""

import re
from dataclasses import dataclass, replace
from typing import Literal

CONSISTENCY = "cf_consistency"
GAPS = ("dp", "eo", "equalized_odds")
RATES = ("accuracy", "selection_rate", "true_positive_rate", "false_positive_rate")
_CONTEXT = ("noise_floor", "low", "high", "validation", "count", *RATES)
_BREAKDOWN = re.compile("/(?=(?:in|to|on) )")


@dataclass(frozen=True)
class Metric:
    title: str
    best: Literal["high", "low"] | None = None
    meaning: str = ""
    share: bool = False
    """Whether it lies within ±1 and is read to fixed decimals. Errors span magnitudes, and keep three digits."""
    family: str = ""
    subject: str = ""
    """What follows the family in its name: the `eyes` of `pixel_mse/eyes`."""

    @property
    def topic(self) -> str:
        """The subject in words."""
        return _BREAKDOWN.sub(" ", self.subject)

    @property
    def label(self) -> str:
        return f"{self.title} ({self.topic})" if self.subject else self.title

    @property
    def is_context(self) -> bool:
        """Whether it helps to read other metrics, and is not itself compared between methods."""
        return bool(self.subject) and self.family in _CONTEXT

    @property
    def is_breakdown(self) -> bool:
        """Whether it is a generator's metric in one group, to one requested value, or on one other attribute."""
        return bool(_BREAKDOWN.search(self.subject))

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


FAMILIES = {
    "accuracy": Metric("Accuracy", "high", share=True),
    "worst_group_accuracy": Metric("Worst group", "high", "accuracy in the worst label × group cell", True),
    "dp": Metric("DP", "low", "the largest gap between groups in selection rate", True),
    "eo": Metric("EO", "low", "the largest gap between groups in true-positive rate", True),
    "equalized_odds": Metric("Equalized odds", "low", "the larger of the true- and false-positive gaps", True),
    CONSISTENCY: Metric(
        "Consistency", "high", "the share of predictions that do not flip when the sensitive attribute changes", True
    ),
    "f_avg": Metric("F avg", "low", "the mean drop in accuracy when another attribute changes", True),
    "f_max": Metric("F max", "low", "the drop under the attribute that hurts most", True),
    "selection_rate": Metric("Selection rate", share=True),
    "true_positive_rate": Metric("True-positive rate", share=True),
    "false_positive_rate": Metric("False-positive rate", share=True),
    "validation": Metric("Validation", share=True),
    "attribute_mse": Metric(
        "Attribute error", "low", "the MSE between the true counterfactual's attributes and the probe's readings"
    ),
    "measured_mae": Metric(
        "Measured error", "low", "under a/b, the mean absolute error of b, measured on the image after do(a)"
    ),
    "effectiveness": Metric(
        "Effectiveness error", "low", "the mean distance of the probe's reading from the requested value, in its units"
    ),
    "success": Metric("Success", "high", "the share of the requested change that the probe sees; 1 is perfect", True),
    "pixel_mse": Metric("Pixel error", "low", "the MSE against the true counterfactual image, with pixels in [0, 1]"),
    "side_effects": Metric(
        "Side effects", "low", "how far attributes that should stay moved, as a share of their range or of images"
    ),
    "reversibility": Metric("Reversibility error", "low", "the pixel MSE after editing there and back"),
    "placebo": Metric("Placebo", "low", "how far attributes move under an edit of equal size that should move none"),
    "composition": Metric("Composition error", "low", "the pixel MSE of an edit that asks for no change"),
    "reconstruction": Metric("Reconstruction error", "low", "the pixel MSE of the generator's own drawing of an image"),
    "realism": Metric(
        "Realism distance", "low", "a Fréchet distance between the probe's features of edited and real images"
    ),
    "mse": Metric("MSE", "low"),
}
"""In the order in which they are shown."""


def describe(name: str) -> Metric:
    """A metric of a user's own is titled by its name, and neither way counts as better."""
    family, _, subject = name.partition("/")
    return replace(FAMILIES.get(family, Metric(family)), family=family, subject=subject)


def position(name: str) -> int:
    """A sort key that puts metrics in the order of their families, and unknown ones last."""
    family = name.partition("/")[0]
    return list(FAMILIES).index(family) if family in FAMILIES else len(FAMILIES)
