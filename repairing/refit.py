"""From a model and its data to the best new last layer, written into a copy of the model."""

from dataclasses import dataclass
from pathlib import Path

from cuvbench.auditing.gate import Gate
from cuvbench.auditing.inference.models import load_models
from cuvbench.auditing.inference.trial import check_framing, check_preprocessing
from cuvbench.core.errors import InputError, listing
from cuvbench.core.images.originals import evenly_spaced
from cuvbench.core.results.repair import TriedLayer
from cuvbench.repairing.candidates import train_candidates
from cuvbench.repairing.choice import Validation, choose
from cuvbench.repairing.edits import FeatureEditor, sources_of
from cuvbench.repairing.first_model import FirstModel
from cuvbench.repairing.spec import MOST_EDITED, RepairSpec
from cuvbench.repairing.splits import Splits

_CHECKED_IMAGES, _MOST_STAND_INS = 16, 100


@dataclass(frozen=True)
class Refit:
    first: TriedLayer
    chosen: TriedLayer
    tried: list[TriedLayer]
    choice: str
    notes: list[str]


def refit(spec: RepairSpec, splits: Splits, gate: Gate, file: Path) -> Refit:
    """Write the new model to `file`, in a folder that is scratch space. No test image is looked at."""
    train, validation, notes = splits.train, splits.validation, list[str]()
    sources = sources_of(spec)
    editors = [FeatureEditor.open(name, source, train, spec) for name, source in sources.items()]
    (model,) = load_models({spec.first: spec.model[0][1]}, spec, train.rows).values()
    check_framing([model], train.images, spec)
    sample = train.images.take(evenly_spaced(len(train.images), _CHECKED_IMAGES))
    first = FirstModel.open(model, list(sample.views()), file.parent)
    features = first.features(train.images.views("Embedding the training images"))
    check_preprocessing({model: first.answers(features).classes}, train.images, train.rows.labels.codes)
    held_out = first.features(validation.images.views("Embedding the validation images"))

    edits = {own.name: own.embed(first, spec.sample or MOST_EDITED // len(own.edited), spec.seed) for own in editors}
    stand_ins = None
    notes += [note for own in edits.values() for note in own.notes]
    drawing = next((name for name, source in sources.items() if source.needs_groups), None)
    if drawing and (empty := validation.empty_cells()):
        editor = FeatureEditor.open(drawing, sources[drawing], validation, spec)
        stand_ins = editor.embed(first, min(spec.sample or _MOST_STAND_INS, _MOST_STAND_INS), spec.seed)
        notes.append(f"No validation image is {listing(empty, 3)}, so edits took their place in the choice.")
    if not edits and (empty := train.empty_cells()):
        notes.append(f"No training image is {listing(empty, 3)}, and balancing cannot make up for that.")

    judge = Validation(first, validation, held_out, gate, spec.margin, stand_ins)
    if not (candidates := list(train_candidates(train, features, edits, spec.seed))):
        raise InputError("No method can learn from these training images, since one label has none with a group.")
    layers = [first.taking(one.head) for one in candidates]
    tried = [
        judge.score(one.method, layer).model_copy(update={"options": one.options})
        for one, layer in zip(candidates, layers, strict=True)
    ]
    best, choice = choose(tried, bool(gate.limits))

    teachers = [
        own.editor.source.digest for own in editors if own.name in (candidates[best].source, stand_ins and drawing)
    ]
    origin = {
        "label": train.rows.label.text,
        "classes": train.rows.labels.names,
        "generator": "+".join(dict.fromkeys(filter(None, (model.trained_on.get("generator"), *teachers)))) or None,
        "method": candidates[best].method,
        "repaired": model.hash,
        "cut": None if spec.resize else model.trained_on.get("cut"),
    }
    first.save(layers[best], origin, splits.used, file)
    return Refit(judge.score(spec.first), tried[best], tried, choice, notes)
