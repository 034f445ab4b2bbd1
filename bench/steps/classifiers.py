"""Training a classifier."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cuvbench.bench.data import DataSource
from cuvbench.bench.steps.counterfactuals import DrawCounterfactuals
from cuvbench.bench.steps.features import DataFeatures, EditFeatures, examples_of, inputs_of
from cuvbench.classifiers.backbones import SMALL_CNNS
from cuvbench.classifiers.cut import Cut
from cuvbench.classifiers.harness import train_classifier
from cuvbench.classifiers.method import Method
from cuvbench.classifiers.options import TrainingOptions
from cuvbench.classifiers.predictor import ORIGIN, Predictor, load_classifier
from cuvbench.classifiers.record import GroupLabels, TrainingRecord
from cuvbench.core.images.fingerprints import Fingerprints
from cuvbench.engine.reads import unwatched
from cuvbench.engine.step import Folders, Step


@dataclass(frozen=True, eq=False, kw_only=True)
class FitClassifier(Step):
    """Its folder is a model that `cuvbench audit` takes."""

    source: DataSource
    method: Method
    options: TrainingOptions
    group_labels: GroupLabels
    first: "FitClassifier | None" = None
    """The model that the method starts from."""
    start: str | None = None
    """A hash of the weights of a folder or hub name, where the options name one."""
    counterfactuals: DrawCounterfactuals | EditFeatures | None
    features: DataFeatures | None = None
    """Where the backbone is frozen, these take the images' place."""

    @property
    def cost(self) -> float:
        if self.features:
            return 1
        return 15 if self.options.backbone in SMALL_CNNS else 300

    @property
    def memory(self) -> int:
        return 0 if self.features else self.source.nbytes

    def run(self, out: Path, folders: Folders) -> None:
        data = self.source.open()
        features = self.features.open(folders) if self.features else None
        train, validation = (examples_of(data, split, features) for split in ("train", "validation"))
        edits = self.counterfactuals.open(folders) if self.counterfactuals else None
        if edits:
            train = replace(
                train,
                counterfactuals=inputs_of(edits)[0],
                counterfactual_labels=edits.labels,
                counterfactual_groups=edits.groups,
            )
        trained = train_classifier(
            self.method,
            train,
            validation,
            self.options,
            group_labels=self.group_labels,
            first=self.first.open(folders) if self.first else None,
            first_record=TrainingRecord.load(folders(self.first)) if self.first else None,
        )
        if self.features:
            self.features.complete(trained.predictor.network, out, folders)
        else:
            Fingerprints.of(train.images, validation.images).save(out)
        trained.predictor.save(out)
        trained.record.save(out)
        origin = {"label": data.label.text, "classes": data.labels.names, "generator": edits and edits.generator}
        with unwatched():  # the source's digest stands for the files
            cut = Cut.of(data.loaded.files)
        (out / ORIGIN).write_text(json.dumps(origin | {"cut": cut and asdict(cut)}))

    def open(self, folders: Folders) -> Predictor:
        """With a frozen backbone it takes features alone."""
        return load_classifier(folders(self), trust=True, head_only=True)
