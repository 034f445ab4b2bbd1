"""Image classifiers, and the methods that train them."""

from typing import TYPE_CHECKING

from cuvbench.core.registry import Registry

if TYPE_CHECKING:
    from cuvbench.classifiers.method import Method

METHODS: "Registry[Method]" = Registry(
    "method",
    "cuvbench.classifiers.method:Method",
    {
        "baseline": "cuvbench.classifiers.methods.baseline:Baseline",
        "augment": "cuvbench.classifiers.methods.augment:Augmentation",
        "pair": "cuvbench.classifiers.methods.pair:LogitPairing",
        "ckd": "cuvbench.classifiers.methods.ckd:CounterfactualDistillation",
        "cal": "cuvbench.classifiers.methods.cal:CounterfactualAttention",
        "reweight": "cuvbench.classifiers.methods.reweight:Reweighting",
        "group-dro": "cuvbench.classifiers.methods.group_dro:GroupDro",
        "dfr": "cuvbench.classifiers.methods.dfr:FeatureReweighting",
        "adversarial": "cuvbench.classifiers.methods.adversarial:Adversarial",
        "threshold": "cuvbench.classifiers.methods.threshold:Thresholding",
    },
)
