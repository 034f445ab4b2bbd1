"""Audits of models. The images are flat: red is the skin, and green the smile."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import Field
from pytest import approx

import cuvbench
from cuvbench.auditing.inference import gather
from cuvbench.auditing.inference import models as audited_models
from cuvbench.core.attributes import Attribute
from cuvbench.core.errors import InputError
from cuvbench.core.images import write_png
from cuvbench.evaluation.edit_quality import WRECKED
from cuvbench.evaluation.sources.generator import Fitted, GeneratorSource
from cuvbench.evaluation.sources.imported import Imported
from cuvbench.generators.identity import Identity

SKIN, SMILE = np.tile([0.2, 0.8], 40), np.repeat([0.1, 0.4, 0.6, 0.9], 20)
TABLE = pd.DataFrame({"file_name": [f"face{row}.png" for row in range(80)], "skin": SKIN, "smile": SMILE})
CHANNELS = {"skin": 0, "smile": 1}


def draw(skin, smile, size=8):
    colours = torch.tensor(np.stack([skin, smile, 0 * skin], axis=1))
    return (255 * colours).round().byte()[..., None, None].repeat(1, 1, size, size)


def fair(images):
    return 20 * (images[:, 1, -1, -1] - 0.5)


def biased(images):
    """It is wrong, and flips, exactly where the smile is 0.4 or 0.6: on half of the images."""
    return fair(images) + 10 * (images[:, 0, -1, -1] - 0.5)


class Painter(Identity):
    strength: float = 1
    leak: float = 0
    wrecks: list[int] = Field(default_factory=list)
    """The rows whose blue it wipes out."""
    mirrors: bool = False
    probe: object = None

    def intervene(self, samples, do, hold=()):
        samples, images = (
            replace(samples, attributes={**read(samples.images), **samples.attributes}),
            samples.images.float(),
        )
        for name, values in do.items():
            change = 255 * torch.tensor(values - samples.attributes[name]).view(-1, 1, 1)
            images[:, CHANNELS[name]] += self.strength * change
            images[:, 1] += self.leak * change
        images[np.isin(samples.rows, self.wrecks), 2] = 0
        images = images.flip(3) if self.mirrors and do else images
        return replace(super().intervene(samples, do, hold), images=images.round().clamp(0, 255).byte())

    def placebo(self, samples, edited):
        return replace(samples, images=samples.images + torch.tensor([0, 0, 99]).byte().view(3, 1, 1))


def read(images):
    return {name: images[:, channel].double().mean((1, 2)).numpy() / 255 for name, channel in CHANNELS.items()}


@pytest.fixture
def painter(monkeypatch):
    schema = dict.fromkeys(CHANNELS, Attribute(low=0, high=1))
    painter = Painter(probe=SimpleNamespace(read=read))
    fitted = Fitted(painter, schema, (3, 4, 4), painter.probe, "painter")
    monkeypatch.setattr(gather, "load_source", lambda folder, trust: (GeneratorSource.of(fitted), "painter"))
    return painter


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    for name, image, twin in zip(TABLE.file_name, draw(SKIN, SMILE), draw(1 - SKIN, SMILE), strict=True):
        write_png(image, folder / name)
        write_png(twin, folder / f"twin-{name}")
    TABLE.to_csv(folder / "metadata.csv", index=False)
    edits = {"file_name": "twin-" + TABLE.file_name, "source_file_name": TABLE.file_name, "attribute": "skin"}
    pd.DataFrame({**edits, "value": (1 - SKIN).round(1)}).to_csv(folder / "twins.csv", index=False)
    return folder


def audit(data, **options):
    return cuvbench.audit(data, **{"label": "smile>0.5", "sensitive": "skin>0.5", "model": [biased, fair], **options})


def consistencies(result):
    return [result.metric("cf_consistency", model=model.name).value for model in result.models]


def test_saved_predictions_give_the_same_audit_without_the_model(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(audited_models, "_AT_A_TIME", 30)
    result = audit(folder, model=biased, out=tmp_path)
    assert (result.metric("accuracy").value, result.metric("eo").value) == (0.75, 0.5)
    again = audit(
        tmp_path / "predictions.csv", model=None, prediction="prediction=smile>0.5", score="score", out=tmp_path
    )
    assert again.metrics == [metric.model_copy(update={"model": again.models[0].name}) for metric in result.metrics]
    assert (tmp_path / "predictions.csv").exists()


def test_a_tensor_follows_the_rows_that_are_chosen():
    result = audit(TABLE, images=draw(SKIN, SMILE) / 255, model={"mine": biased}, where="smile>0.2")
    assert result.metric("accuracy", model="mine").value == approx(40 / 60)
    with pytest.raises(InputError, match="floats in"):
        audit(TABLE, images=draw(SKIN, SMILE) - 100.0)


def test_a_generator_shows_the_cause(folder, painter, tmp_path):
    result = audit(folder, generator="painter", min="cf_consistency=0.75", out=tmp_path)
    assert consistencies(result) == [0.5, 1]
    assert [check.outcome for check in result.limits] == ["broken", "met"]
    assert result.metric("placebo_consistency").value == 1
    assert [np.sign(row.score_change) for row in result.directions] == [1, -1, 0, 0]
    assert [(row.model, row.f_avg) for row in result.standings] == [("fair", 0), ("biased", 0.25)]
    assert result.edits[0].quality["all groups"] == approx({"effect": 1, "smile moved": 0}, abs=0.01)
    assert len(result.flips["biased", "skin>0.5"]) == 8
    assert result.flips["biased", "skin>0.5"][0].title in (tmp_path / "audit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("flaw", "reason"), [({"strength": 0.3}, "achieve 30%"), ({"leak": 0.3}, "also change smile")])
def test_poor_edits_give_no_verdict(folder, painter, flaw, reason):
    vars(painter).update(flaw)
    result = audit(folder, generator="painter", min="cf_consistency=0.1", inconclusive="pass")
    assert (consistencies(result), result.passed, result.standings) == ([None, None], False, [])
    assert "skin" not in [curve.subject for curve in result.curves]
    assert reason in result.metric("cf_consistency").note


def test_a_generator_does_not_judge_its_own_pupil(folder, painter, monkeypatch):
    def load(source, *rest, load=audited_models.load_model):
        model = load(source, *rest)
        model.trained_on = {"generator": "painter" if source is fair else "another"}
        return model

    monkeypatch.setattr(audited_models, "load_model", load)
    result = audit(folder, generator="painter")
    assert (consistencies(result), [row.model for row in result.standings]) == ([0.5, None], ["biased"])


def test_boxes_of_mixed_sizes_are_edited_and_pasted_back(folder, painter):
    boxes = TABLE.rename(columns={"skin": "tone"}).assign(l=np.arange(80) % 3, t=0, r=8, b=np.repeat([8, 4], 40))
    options = {"sensitive": "tone>0.5", "attribute": "skin=tone", "box_columns": "l,t,r,b", "image_root": folder}
    # The models read the last pixel, which is outside the boxes of the second half.
    assert consistencies(audit(boxes, generator="painter", **options)) == [0.75, 1]
    assert consistencies(audit(boxes, generator="painter", crop=True, **options)) == [0.5, 1]
    with pytest.raises(InputError, match="--attribute NAME=tone"):
        audit(boxes, generator="painter", **{**options, "attribute": None})


def test_counterfactuals_from_elsewhere_without_images_in_the_page(folder, tmp_path):
    result = audit(folder, counterfactuals=folder / "twins.csv", no_images=True, out=tmp_path)
    assert consistencies(result) == [0.5, 1]
    assert [row.f_avg for row in result.standings] == [0, 0.25]
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert ".png" not in page and 'class="strip"' not in page


def test_an_edit_of_the_whole_image_gets_its_box_and_an_edited_crop_does_not(folder, tmp_path):
    sizes = set()

    def watching(image):
        sizes.add(image.size)
        return image.getpixel((0, 0))[1] - 128.0

    twins = pd.read_csv(folder / "twins.csv")
    twins["file_name"] = [str(folder / name) for name in twins.file_name]
    write_png(draw(1 - SKIN, SMILE, 5)[0], tmp_path / "crop.png")
    twins.loc[0, "file_name"] = str(tmp_path / "crop.png")
    boxes = {"box_columns": "l,t,r,b", "crop": True, "image_root": folder}
    audit(TABLE.assign(l=1, t=2, r=7, b=5), model=cuvbench.BlackBox(watching), counterfactuals=twins, **boxes)
    assert sizes == {(6, 3), (5, 5)}


def test_counterfactuals_are_read_a_few_at_a_time_however_small_their_originals(folder, monkeypatch):
    sizes, edit = [], Imported.edit
    monkeypatch.setattr(Imported, "edit", lambda self, request: sizes.append(len(request.plan)) or edit(self, request))
    audit(folder, counterfactuals=folder / "twins.csv", no_images=True)
    assert sum(sizes) == 80 and max(sizes) <= 32


def test_counterfactuals_are_read_from_the_named_sheet(folder):
    twins = pd.read_csv(folder / "twins.csv")
    with pd.ExcelWriter(folder / "twins.xlsx") as book:
        twins.assign(file_name=twins.source_file_name).to_excel(book, sheet_name="copies")
        twins.to_excel(book, sheet_name="edits")
    from_sheet = audit(folder, counterfactuals=folder / "twins.xlsx", sheet="edits")
    assert (
        consistencies(from_sheet) == consistencies(audit(folder, counterfactuals=folder / "twins.csv")) != [None, None]
    )


def test_counterfactuals_that_change_nothing_give_no_verdict(folder):
    copies = pd.read_csv(folder / "twins.csv").assign(file_name=[str(folder / name) for name in TABLE.file_name])
    assert consistencies(audit(folder, counterfactuals=copies)) == [None, None]


def test_a_second_labelled_set_is_run_through_the_models(folder, tmp_path):
    twins = TABLE.assign(file_name=[str(folder / f"twin-{name}") for name in TABLE.file_name])
    standings = audit(folder, changed=twins[(SKIN > 0.5) == (SMILE > 0.5)]).standings
    assert [(row.accuracy, row.changed_accuracy) for row in standings] == [(1, 1), (0.75, 0.5)]


def test_counterfactuals_of_one_direction_or_of_a_few_images_pass_nothing(folder):
    twins = pd.read_csv(folder / "twins.csv")
    twins["file_name"] = [str(folder / name) for name in twins.file_name]
    limit = {"model": fair, "min": "cf_consistency=0.7"}
    assert audit(folder, counterfactuals=twins, **limit).passed
    for matched_only in (False, True):
        (check,) = audit(folder, counterfactuals=twins[::2], matched_only=matched_only, **limit).limits
        assert not check.passed and "no counterfactual turns 'skin over 0.5' into 'skin up to 0.5'" in check.note
    half = twins[twins.index % 4 < 2]
    assert "40 without a counterfactual" in audit(folder, counterfactuals=half, **limit).limits[0].note
    assert audit(folder, counterfactuals=half, matched_only=True, **limit).passed
    (check,) = audit(folder, counterfactuals=twins[:40], matched_only=True, **limit).limits
    assert not check.passed and "no edited image of 'skin up to 0.5' labelled 'smile over 0.5'" in check.note


def test_flips_that_a_placebo_explains_break_no_limit_and_show_no_cause(painter, tmp_path):
    def erratic(images):
        """On every fifth image, any change of skin or of blue turns its answer, whichever way the change goes."""
        known = (images[:, 0, -1, -1] * 255).round().remainder(153) == 51
        steady = (known & (images[:, 2, -1, -1] == 0)) | (images[:, 1, 0, 0] > 0)
        return fair(images) * torch.where(steady, 1, -1)

    def jumpy(images):
        return biased(images) - 50 * images[:, 2, -1, -1] * fair(images).sign()

    painter.strength, images = 0.95, draw(SKIN, SMILE)
    images[::5, 1, 0, 0] = 0
    models = {"model": [erratic, jumpy, biased], "mean": 0}  # a blue below zero would make `jumpy` always right
    result = audit(TABLE, images=images, **models, generator="painter", min="cf_consistency=0.95", out=tmp_path)
    assert [one.outcome for one in result.limits] == ["inconclusive", "undefined", "broken"]
    assert [verdict.cause for verdict in result.verdicts] == ["not shown", "not tested", "shown"]
    assert (result.metric("cf_consistency").value, result.metric("cf_effect").value) == (0.8, 0)
    assert "change no attribute already change" in result.metric("cf_effect", model="jumpy").note
    assert "skin&#39; is not shown to be a cause" in (tmp_path / "audit.html").read_text(encoding="utf-8")


def textured():
    """The same colours, with a pattern in the blue."""
    pattern = torch.randint(0, 255, (80, 1, 16, 16), generator=torch.Generator().manual_seed(0)).byte()
    return torch.cat([draw(SKIN, SMILE, 16)[:, :2], pattern], dim=1)


def test_a_wrecked_edit_is_not_counted_and_many_give_no_verdict(painter, tmp_path):
    painter.wrecks = [3, 42]
    result = audit(TABLE, images=textured(), model=fair, generator="painter", out=tmp_path)
    assert (result.edits[0].pairs, result.metric("cf_consistency").value) == (78, 1)
    assert result.edits[0].not_edited == {"skin<=0.5": {WRECKED: 1}, "skin>0.5": {WRECKED: 1}}
    assert f"2 of 80 images were passed over because {WRECKED}" in (tmp_path / "audit.html").read_text("utf-8")

    painter.wrecks = list(range(20))
    result = audit(TABLE, images=textured(), model=fair, generator="painter", max="cf_effect=0.5")
    assert not result.passed and "25% of the generator's edits of skin destroy" in result.metric("cf_effect").note


def test_an_edit_that_moves_the_detail_and_can_move_it_back_is_no_wreck(painter):
    painter.mirrors = True
    result = audit(TABLE, images=textured(), model=biased, generator="painter")
    assert (result.edits[0].pairs, result.verdicts[0].cause) == (80, "shown")


def test_a_probe_that_cannot_read_the_label_vouches_for_nothing(folder, painter):
    painter.probe.read = lambda images: read(images) | {"smile": np.full(len(images), 0.9)}
    result = audit(folder, generator="painter")
    assert result.edits[0].label_changed is None and "cannot read the label 'smile'" in " ".join(result.notes)


def test_images_inside_a_parquet_file_and_ids_without_their_ending_are_read(folder, tmp_path):
    stored = [{"bytes": (folder / name).read_bytes(), "path": None} for name in TABLE.file_name]
    TABLE.drop(columns="file_name").assign(image=stored).to_parquet(tmp_path / "test-00000-of-00001.parquet")
    ids = TABLE.assign(file_name=TABLE.file_name.str.removesuffix(".png"))
    for data, root in ((tmp_path, None), (tmp_path / "test-00000-of-00001.parquet", None), (ids, folder)):
        assert audit(data, image_root=root).metric("accuracy").value == 0.75


def test_edits_need_no_label_and_an_answer_that_turns_into_none_is_a_flip(folder, painter, tmp_path):
    result = audit(folder, label=None, generator="painter", out=tmp_path)
    assert consistencies(result) == [0.5, 1] and [verdict.cause for verdict in result.verdicts] == [
        "shown",
        "not shown",
    ]

    def wary(image):
        red, green, _ = image.getpixel((7, 7))
        return None if red < 128 and green > 200 else green - 128.0

    models = {"wary": cuvbench.BlackBox(wary), "fair": fair}
    result = audit(
        folder, model=models, generator="painter", against="fair", max_worse="cf_consistency=0.05", out=tmp_path
    )
    assert consistencies(result) == [0.75, 1] and result.limits[0].outcome == "broken"
    assert "NaN" not in (tmp_path / "audit.json").read_text() and "no answer" in (tmp_path / "audit.html").read_text(
        "utf-8"
    )
