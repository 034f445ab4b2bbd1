"""A tiny model of images and texts, and what is kept of it and of other models."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx

import cuvbench
from cuvbench.auditing.models import precision
from cuvbench.auditing.models.text_image import TextImageModel
from cuvbench.auditing.phrases import read_phrases
from cuvbench.core.images import to_picture
from cuvbench.evaluation.described_slices import find_described
from cuvbench.evaluation.predictions import Predictions
from cuvbench.repairing import candidates
from tests.scenes import BOX, draw_scenes, read_scene

transformers = pytest.importorskip("transformers")
TABLE, IMAGES = draw_scenes(48)
PROMPTS = {"0": "a dark square", "1": "a light square"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("tiny")
    words = ["?", "a", "dark", "light", "square", "blue", "green", "ground"]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    options = {"pad_token": "?", "model_input_names": ["input_ids"]}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **options).save_pretrained(folder)
    torch.manual_seed(1)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.SiglipConfig(
        text_config=small | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0},
        vision_config=small | {"image_size": 16, "patch_size": 8},
    )
    model = transformers.SiglipModel(config)
    model.logit_scale.data.fill_(2.5)
    model.save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def audit(model, **options):
    options = {"label": "light", "sensitive": "ground", "prompt": PROMPTS, "no_images": True} | options
    return cuvbench.audit(TABLE, images=IMAGES, model=model, **options)


def scores(model, out, **options):
    result = audit(model, out=out, **options)
    return pd.read_csv(out / "predictions.csv").score.to_numpy(), result


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("cuvbench.auditing.result._curves", lambda *_: [])


def test_its_scores_are_those_of_the_librarys_pipeline(folder, tmp_path):
    pipeline = transformers.pipeline("zero-shot-image-classification", str(folder))
    answers = pipeline(list(map(to_picture, IMAGES)), candidate_labels=list(PROMPTS.values()), hypothesis_template="{}")
    logits = torch.tensor(
        [[next(one["score"] for one in own if one["label"] == text) for text in PROMPTS.values()] for own in answers]
    )
    expected = logits.double().logit().softmax(1)[:, 1].numpy()
    assert expected.std() > 0.01
    assert scores(folder, tmp_path)[0] == approx(expected, abs=1e-3)


def test_the_order_of_the_prompts_changes_nothing_and_several_are_averaged(folder, tmp_path):
    one = scores(folder, tmp_path)[0]
    assert scores(folder, tmp_path, prompt=["1=a light square", "0=a dark square", "0=a dark square"])[0] == approx(one)
    assert scores(folder, tmp_path, prompt=PROMPTS | {"0": ["a dark square", "a blue ground"]})[0] != approx(
        one, abs=1e-3
    )


def test_without_a_label_the_classes_are_the_users(folder, tmp_path):
    own = {"label": None, "prompt": {"bright": PROMPTS["1"], "dim": PROMPTS["0"]}}
    named, _ = scores(folder, tmp_path / "own", **own, positive_class="bright", harmful=True)
    assert named == approx(scores(folder, tmp_path / "labelled")[0])
    assert set(pd.read_csv(tmp_path / "own" / "predictions.csv").prediction) <= {"bright", "dim"}
    with pytest.raises(cuvbench.InputError, match="which of bright and dim harms"):
        audit(folder, **own, harmful=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": None}, 'Add --prompt "0=TEXT"'),
        ({"prompt": {"0": "a", "light": "b"}}, "the label's classes are 0, 1"),
        ({"prompt": "a light square"}, "Write a class and its text"),
        ({"prompt": "1=a", "label": None}, "two classes or more"),
    ],
)
def test_prompts_that_do_not_fit_are_refused(folder, options, message):
    with pytest.raises(cuvbench.InputError, match=message):
        audit(folder, **options)


def test_it_works_with_swaps_and_against_another_model(folder):
    models = {"tiny": folder, "old": cuvbench.BlackBox(lambda image: bool(read_scene(image)[0]))}
    result = audit(models, against="old", swap=f"box={BOX}", max_worse="accuracy=0.01")
    assert result.limits[0].outcome == "broken"
    assert {one.model for one in result.explanations} == {"tiny", "old"}


def test_with_a_cache_another_prompt_embeds_no_image_and_nothing_names_a_file(folder, tmp_path, monkeypatch):
    other = PROMPTS | {"0": "a blue ground"}
    expected = scores(folder, tmp_path / "out", prompt=other)[0]
    audit(folder, cache=tmp_path / "cache")
    monkeypatch.setattr(TextImageModel, "_embed_images", None)
    assert scores(folder, tmp_path / "out", prompt=other, cache=tmp_path / "cache")[0] == approx(expected)
    (file,) = (tmp_path / "cache").iterdir()
    assert b"square" not in file.read_bytes()
    for changed in ({"mean": 0.2, "input_size": 16}, {"half": True}):
        monkeypatch.setattr(precision, "half_precision", lambda device: torch.bfloat16)
        with pytest.raises(cuvbench.InputError, match="NoneType"):
            audit(folder, cache=tmp_path / "cache", **changed)


def test_in_16_bits_the_scores_are_close_and_the_page_says_so(folder, tmp_path, monkeypatch):
    full = scores(folder, tmp_path)[0]
    for kind, said in ((torch.bfloat16, "computed in 16 bits"), (None, "did not compute in 16 bits")):
        monkeypatch.setattr(precision, "half_precision", lambda device, kind=kind: kind)
        half = scores(folder, tmp_path, half=True)[0]
        assert half == approx(full, abs=0.1)
        assert (half == approx(full, abs=1e-6)) == (kind is None)
        assert said in (tmp_path / "audit.html").read_text()


def test_an_interrupted_black_box_is_asked_only_what_it_has_not_answered(tmp_path):
    asked = []

    def service(image):
        asked.append(image)
        if len(asked) == 40:
            raise KeyboardInterrupt
        return None if len(asked) == 3 else bool(read_scene(image)[0])

    options = {"prompt": None, "cache": tmp_path / "cache"}
    with pytest.raises(KeyboardInterrupt):
        audit(cuvbench.BlackBox(service, version="1"), **options)
    assert audit(cuvbench.BlackBox(service, version="1"), **options).metric("decline_rate").value == 1 / 48
    assert len(asked) == 40 + 16
    audit(cuvbench.BlackBox(service, version="2"), **options)
    assert "were not kept" in audit(cuvbench.BlackBox(service), **options).data.readings[0]
    assert len(asked) == 40 + 16 + 2 * 48


def test_a_mistyped_option_is_refused_after_one_batch():
    asked = []

    def network(batch):
        asked.append(len(batch))
        return torch.randn(len(batch), 2)

    with pytest.raises(cuvbench.InputError, match="none of its classes"):
        audit(network, prompt=None, positive_class="smling", batch_size=8)
    assert asked == [8]


def test_a_slice_is_named_by_the_phrase_that_holds_the_errors_and_no_reading_is_stored(folder, tmp_path, monkeypatch):
    table, images = draw_scenes(200)
    table = table.assign(said=table.light.where(table.ground == "blue", 0)).drop(columns="ground")
    (tmp_path / "words.txt").write_text("\ufeffblue\r\n\r\n  green \nlight\n", encoding="utf-8")
    directions = {"blue": [0, 0, 1], "green": [0, 1, 0], "light": [1, 0, 0]}
    monkeypatch.setattr(
        TextImageModel, "_embed_texts", lambda _, texts: np.array([directions[one.split()[-1][:-1]] for one in texts])
    )
    monkeypatch.setattr(TextImageModel, "_embed_images", lambda _, batch: torch.stack(batch).mean((2, 3)).numpy())
    options = {"explore": True, "describe": True, "describer": folder, "words": tmp_path / "words.txt"}
    result = cuvbench.audit(table, images=images, label="light", prediction="said", out=tmp_path / "out", **options)
    (found,) = [one for one in result.slices if one.phrases]
    assert found.words == "the images labelled 'light' most like the phrase “green”"
    assert found.accuracy < 0.1
    assert found.mistakes
    assert "green" not in (tmp_path / "out" / "measured.csv").read_text()


def test_errors_that_go_with_no_phrase_are_seldom_named():
    random, named = np.random.default_rng(0), 0
    labels = np.arange(400) % 2
    for seed in range(60):
        wrong = random.random(400) < 0.1 + 0.2 * labels
        predictions = Predictions(labels, labels ^ wrong, ("0", "1"))
        named += bool(find_described(predictions, random.normal(size=(400, 30)) + labels[:, None], 0.05, seed))
    assert named <= 4


def test_the_built_in_phrases_name_no_protected_trait():
    words = set(" ".join(read_phrases(None)).lower().split())
    assert not words & {"skin", "asian", "hijab", "turban", "wheelchair", "bald", "fat", "thin", "attractive", "sick"}


def test_a_repair_of_it_is_a_file_that_needs_no_prompts(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "_BALANCING", [("reweight", {}, 0.0)])
    table, images = draw_scenes(160)
    question = {"images": images, "label": "light", "sensitive": "ground", "no_images": True}
    result = cuvbench.repair(table, model=folder, prompt=PROMPTS, out=tmp_path, **question)
    later = cuvbench.audit(table, model=tmp_path / "model.onnx", **question)
    assert later.metric("accuracy").value == result.repair.accuracy.after > result.repair.accuracy.before + 0.2
