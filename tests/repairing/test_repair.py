import json
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from pytest import approx

import cuvbench
from cuvbench.core.errors import InputError
from cuvbench.core.results.repair import TriedLayer
from cuvbench.core.tables import read_table
from cuvbench.evaluation.sources.base import Edits, EditSource
from cuvbench.evaluation.sources.surroundings import Surroundings
from cuvbench.repairing.choice import choose
from cuvbench.repairing.spec import RepairSpec
from cuvbench.repairing.splits import Splits
from tests.onnx_models import pooling_model
from tests.scenes import BOX, draw_scenes, save_scenes

TABLE, IMAGES = draw_scenes(240, skew=0.7)
QUESTION = {"label": "light", "sensitive": "ground"}
BY_THE_SQUARE = {"weight": [[0, 0, 0, 0, 0, 0], [0, 20, 0, 0, 0, 0]], "bias": [0, -15]}


@pytest.fixture
def first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pooling_model(Path("first.onnx"))


def repair(model, table=TABLE, images=IMAGES, **options):
    return cuvbench.repair(
        table, images=images, model=model, **{"out": "out", "no_images": True, **QUESTION, **options}
    )


def skewed_then_balanced():
    """The ground gives the label away in all but the test images."""
    (skewed, first), (balanced, second) = draw_scenes(120, seed=1, skew=1), draw_scenes(80, seed=2)
    table = pd.concat([skewed.assign(split="train"), balanced.assign(split="test")], ignore_index=True)
    return table, torch.cat([first, second])


def test_an_audit_gives_the_command_that_repairs_its_model_and_later_audits_leave_out_what_that_used(first, cli):
    save_scenes(Path("my photos"), TABLE, IMAGES)
    before = first.read_bytes()
    question = ["--data", "my photos", "--label", "light", "--sensitive", "ground", "--min", "accuracy=0.85"]
    assert cli("audit", *question, "--model", first, "--out", "audit")[0] == 1
    command = json.loads(Path("audit/audit.json").read_bytes())["models"][0]["repair"]
    status, printed = cli(*shlex.split(command)[1:])
    assert status == 0 and "model.onnx" in printed and first.read_bytes() == before

    audited = pd.read_csv("repaired/predictions.csv")
    rows = audited.file_name.str.removesuffix(".png").astype(int).tolist()
    (logits,) = onnxruntime.InferenceSession("repaired/model.onnx").run(None, {"pixels": (IMAGES[rows] / 255).numpy()})
    assert len(rows) == 72 and (logits.argmax(1) == audited.prediction_repaired).all()
    assert (audited.prediction_repaired == audited.light).all()
    record = json.loads(Path("repaired/audit.json").read_bytes())["repair"]
    assert (record["outcome"], record["worst"]["before"], record["worst"]["after"]) == ("better", 0, 1)
    assert record["accuracy"]["before"] == approx(0.7, abs=0.02) and sum(one["count"] for one in record["cells"]) == 72

    later = cuvbench.audit("my photos", model="repaired/model.onnx", no_images=True, **QUESTION)
    assert "--data DATA" in later.models[0].repair and later.models[0].repair.endswith("--out repaired-again")
    assert (later.data.audited, later.data.left_out) == (72, {"used in training": 168})


def test_a_model_that_gains_nothing_is_not_written_and_outdates_the_one_before(first):
    assert repair(first).passed
    earlier = Path("out/model.onnx").read_bytes()
    result = repair(pooling_model(Path("perfect.onnx"), **BY_THE_SQUARE))
    assert (result.passed, result.repair.outcome) == (False, "not shown")
    assert not Path("out/model.onnx").exists() and Path("out/model.onnx.outdated").read_bytes() == earlier


def test_a_repair_never_replaces_the_model_that_it_is_given(first, cli):
    save_scenes(Path("photos"), TABLE, IMAGES)
    repair(first)
    earlier = Path("out/model.onnx").read_bytes()
    status, printed = cli("repair", "--data", "photos", "--label", "light", "--model", "out/model.onnx", "--out", "out")
    assert status == 2 and "is an input" in printed and Path("out/model.onnx").read_bytes() == earlier


def test_a_gain_that_costs_more_accuracy_than_the_margin_is_turned_down(first):
    """Nothing but the ground says anything of the label, so helping the rare cells costs the common ones."""
    rng = np.random.default_rng(0)
    light = np.arange(1500) % 2
    blue = np.where(rng.random(1500) < 0.85, light, 1 - light)
    pixels = rng.uniform(0, 0.4, (1500, 3, 1, 1))
    pixels[np.arange(1500), 1 + blue] += 0.6
    table, images = pd.DataFrame({"light": light, "ground": blue}), torch.from_numpy(pixels).float()
    assert repair(first, table, images).repair.outcome == "less accurate" and not Path("out/model.onnx").exists()
    assert repair(first, table, images, margin=0.6).repair.outcome == "uninformative"
    images[:, 0] += 0.15 * torch.tensor(light)[:, None, None]
    assert repair(first, table, images, margin=0.6).repair.outcome == "better" and Path("out/model.onnx").exists()


def test_a_better_model_that_breaks_a_limit_is_written_and_does_not_pass(first):
    result = repair(first, max={"selection_rate": 0.1})
    assert (result.repair.outcome, result.passed, Path("out/model.onnx").exists()) == ("better", False, True)


def test_swaps_repair_without_groups_and_take_no_test_image_as_a_donor(first, monkeypatch):
    table, images = skewed_then_balanced()
    photos, lent, surround = save_scenes(Path("photos"), table, images), [], Surroundings.surround

    def watched(self, rows, views, donors):
        lent.extend(self.region.images.name(row) for row in donors)
        return surround(self, rows, views, donors)

    monkeypatch.setattr(Surroundings, "surround", watched)
    result = repair(first, photos, None, sensitive=None, swap="box", box_columns=BOX)
    assert result.repair.outcome == "better" and result.repair.worst.after > 0.9
    assert len(lent) == 96 and max(int(name.removesuffix(".png")) for name in lent) < 120
    if result.repair.chosen.method.endswith("+swap"):
        judged = cuvbench.audit(photos, label="light", model="out/model.onnx", swap="box", box_columns=BOX)
        assert judged.metric("background_flips").value is None


class Repaint(EditSource):
    """Gives a scene the other ground, or its square the other shade."""

    _opened: str
    digest = property(lambda self: self._opened)  # a generator's is known only once its weights are read

    def open(self, photographs, renaming=None):
        self._opened = "repaint"
        return super().open(photographs, renaming)

    def edit(self, request):
        edited = [photo.clone() for photo in request.photos]
        for photo, value in zip(edited, request.plan.values, strict=True):
            square = photo[0] > 100
            if request.plan.attribute == "light":
                photo[:, square] = 230 if value else 150
            else:
                photo[1:, ~square] = photo[[2, 1]][:, ~square]
        return Edits(edited)


def test_a_generator_fills_an_empty_cell_and_never_judges_its_pupil(first, monkeypatch):
    for module in ("repairing.edits", "auditing.inference.gather"):
        monkeypatch.setattr(f"cuvbench.{module}.load_source", lambda *_, **__: (Repaint(), "repaint"))
    table, images = skewed_then_balanced()
    result = repair(first, table, images, generator="repaint")
    assert {one.method for one in result.repair.tried} == {"augment+repaint", "pair+repaint"}
    assert result.repair.outcome == "better" and result.repair.worst.after == 1 and not result.edits
    assert any("edits took their place" in note for note in result.notes)
    judged = cuvbench.audit(table, images=images, model="out/model.onnx", generator="repaint", **QUESTION)
    assert "trained on this generator" in judged.metric("cf_effect").note


def splits_of(table, images, model, **options):
    spec = RepairSpec(table, images=images, model=model, out="out", **QUESTION, **options)
    return Splits.draw(read_table(table), spec).table.frame


def test_no_person_and_no_copy_of_a_picture_is_in_two_splits(first):
    table, images = TABLE.assign(person=np.arange(240) // 4), IMAGES.clone()
    images[200:] = images[:40]
    drawn = splits_of(table, images, first)
    assert drawn.groupby("person").split.nunique().max() == 1
    assert drawn.split[200:].tolist() == drawn.split[:40].tolist() and 60 <= (drawn.split == "test").sum() <= 84


def test_rows_without_a_label_reach_the_audit_in_their_share(first):
    drawn = splits_of(TABLE.assign(light=TABLE.light.where(TABLE.index < 200)), IMAGES, first)
    assert (drawn.split[200:] == "test").sum() == approx(12, abs=1)


def test_images_that_the_first_model_learned_from_never_test_the_next(first):
    repair(first)
    unseen = splits_of(TABLE, IMAGES, first).split == "test"
    assert unseen[splits_of(TABLE, IMAGES, "out/model.onnx", seed=1).split != "train"].all()
    table = TABLE.assign(split=np.where(unseen | (TABLE.index < 20), "test", "train"))
    drawn = splits_of(table, IMAGES, "out/model.onnx").split
    assert ((drawn == "test") == unseen).all() and (drawn == "validation").any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": torch.nn.Flatten()}, "Cannot repair Flatten: its last layer cannot be reached"),
        ({"max": "cf_effect=0.1"}, "no edits may judge"),
        ({"max": "nowhere:eo=0.1"}, "nowhere"),
        ({"generator": "fairface", "sensitive": None}, "--generator needs --sensitive"),
        ({"where": "light=1"}, "every class"),
        ({"table": draw_scenes(240, skew=1)[0]}, "No test image is 'not light' in the group 'blue'"),
    ],
)
def test_what_cannot_be_repaired_is_refused_with_the_reason(first, options, message):
    with pytest.raises(InputError, match=message):
        repair(**{"model": first, **options})
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("layers", "best"),
    [
        ([(0.9, 0.5, False, False), (0.8, 0.7, False, False)], 1),
        ([(0.9, 0.5, True, False), (0.8, 0.7, True, False), (0.95, 0.8, False, False)], 0),
        ([(0.9, 0.5, False, False), (0.7, 0.7, True, True)], 0),
        ([(0.8, 0.5, False, True), (0.7, 0.7, False, True)], 1),
    ],
)
def test_the_most_accurate_within_the_limits_is_chosen_or_else_the_best_worst_cell(layers, best):
    names = ("accuracy", "worst", "meets_limits", "too_costly")
    assert choose([TriedLayer(method="", **dict(zip(names, own, strict=True))) for own in layers], True)[0] == best
