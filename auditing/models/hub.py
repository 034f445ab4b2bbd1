"""timm and transformers models, each with its own preprocessing."""

from pathlib import Path
from typing import Any

from cuvbench.auditing.models.inputs import stated_shape
from cuvbench.auditing.models.modules import TorchModel
from cuvbench.auditing.models.options import ModelOptions
from cuvbench.core.errors import InputError, listing, require
from cuvbench.core.hub import CONFIG, Preprocessing, is_timm, load_processor, load_timm, load_transformers, read_config
from cuvbench.core.runtime import choose_device

_KINDS = {"multi_label_classification": "multi-label", "regression": "score"}  # as the library's pipeline reads them


class TimmModel(TorchModel):
    has_graph = True

    @staticmethod
    def accepts(source: Any) -> bool:
        if isinstance(source, Path):
            return (source / CONFIG).is_file() and is_timm(read_config(source))
        return hasattr(source, "pretrained_cfg")

    def load(self, source: Any, options: ModelOptions) -> None:
        module = load_timm(source).to(choose_device(options.device)) if isinstance(source, Path) else source
        super().load(module, options)
        data = require("timm.data", extra="hub")
        config = data.resolve_model_data_config(module)
        self.preprocess = Preprocessing("timm", config)
        levels = {"mean": config["mean"], "std": config["std"]}
        self.stated = {**stated_shape(*config["input_size"]), **levels, "resize": "crop", "output_kind": "logit"}
        self.class_names = tuple(getattr(module, "pretrained_cfg", {}).get("label_names") or ())
        if not self.class_names and (subset := data.infer_imagenet_subset(module)):
            self.class_names = tuple(data.ImageNetInfo(subset).label_descriptions(detailed=False))


class TransformersModel(TorchModel):
    has_graph = True

    @staticmethod
    def accepts(source: Any) -> bool:
        if isinstance(source, Path):
            return (source / CONFIG).is_file()
        return getattr(source, "main_input_name", None) == "pixel_values"

    def load(self, source: Any, options: ModelOptions) -> None:
        if isinstance(source, Path):
            self._load_folder(source, options)
        elif options.preprocess or options.mean:
            super().load(source, options)
        else:
            raise InputError(
                "a transformers module does not hold its preprocessing. Give the model's folder or hub name instead, "
                "or say what it needs with `preprocess`, or with `input_size`, `mean` and `std`"
            )

    def _load_folder(self, folder: Path, options: ModelOptions) -> None:
        self.preprocess, stated = load_processor(folder)
        module, missing = load_transformers(folder)
        if missing:
            raise InputError(f"it is not a trained image classifier: it has no weights for {listing(missing, 3)}")
        super().load(module.to(choose_device(options.device)), options)
        if stated.pop("bgr"):
            stated["channel_order"] = "bgr"
        kind = _KINDS.get(module.config.problem_type, "logit")
        self.stated = {**stated_shape(*stated.pop("shape")), **stated, "output_kind": kind}
        self.class_names = tuple(module.config.id2label[index] for index in range(module.config.num_labels))
