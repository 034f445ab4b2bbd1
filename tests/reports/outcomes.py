"""A small audit for each outcome, with what its first screen must say."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

import cuvbench
from cuvbench.core.images import write_png
from tests.onnx_models import pooling_model
from tests.scenes import BOX, draw_scenes, read_scene


class Expected(NamedTuple):
    tone: str
    headline: str
    limits: str
    advice: str
    pictured: str
    """In the chart, or with the pictures."""


def table(count, missed):
    """The model v1 misses 10% of the smiles of women, and `missed` of those of men. Every other error rate is 10%."""
    row = np.arange(count)
    male, smiling, luck = row % 2, row // 2 % 2, row // 4 * 37 % 100 / 100
    wrong = luck < np.where(male & smiling, missed, 0.1)
    answers = {"v1": smiling ^ wrong, "v2": smiling ^ (luck < 0.1), "coin": row // 4 % 2}
    return pd.DataFrame({"gender": np.where(male, "male", "female"), "smiling": smiling, **answers})


def predictions(count, missed, **options):
    usual = {"label": "smiling", "sensitive": "gender", "prediction": "v1"}
    return lambda out: cuvbench.audit(table(count, missed), out=out, **usual | options)


def with_edits(changed):
    """Red is the gender, which the table spells as CelebA does, and green the smile. A man needs a larger smile."""

    def audit(out):
        folder, rows = out.parent, np.arange(160)
        data = pd.DataFrame({"file_name": list(map("{}.png".format, rows)), "smiling": rows // 2 % 2})
        data["Male"] = rows % 2 * 2 - 1
        edits = pd.DataFrame({"file_name": "e" + data.file_name, "source_file_name": data.file_name})
        edits.assign(attribute="Male", value=-data.Male).to_csv(folder / "edits.csv", index=False)
        for row, name in data.file_name.items():
            green = (40, 90, 150, 220)[2 * data.smiling[row] + row // 4 % 2]
            for file, male in ((name, row % 2), (f"e{name}", row % 2 ^ changed)):
                colour = torch.tensor([200 * male, green, 90], dtype=torch.uint8)
                write_png(colour.view(3, 1, 1).repeat(1, 32, 32), folder / file)
        model = {"/tmp/f3a9/smile.onnx": lambda images: 20 * (images[:, 1, 0, 0] - 0.5 - 0.2 * images[:, 0, 0, 0])}
        question = {"label": "smiling", "sensitive": "Male", "max": "cf_effect=0.05", "mean": 0, "std": 1}
        return cuvbench.audit(
            data, image_root=folder, model=model, counterfactuals=folder / "edits.csv", out=out, **question
        )

    return audit


def swaps(**options):
    def by_ground(image):
        light, _, blue = read_scene(image)
        return bool(light and blue)

    def audit(out):
        data, images = draw_scenes(160)
        model = cuvbench.BlackBox(by_ground)
        return cuvbench.audit(data, images=images, model=model, label="light", swap=f"box={BOX}", out=out, **options)

    return audit


def pairs(out):
    """Of 5,000 pairs of two people in each group, 45 are wrongly matched in B and 5 in A."""
    row = np.arange(12_000)
    same, in_b = row < 2000, row % 2 == 1
    match = same | ((row - 2000) // 2 < np.where(in_b, 45, 5))
    people = {"person_a": row, "person_b": np.where(same, row, row + len(row))}
    data = pd.DataFrame({**people, "race": np.where(in_b, "B", "A"), "same": same, "match": match})
    return cuvbench.audit(data, label="same", prediction="match", sensitive="race", out=out)


def repair(**model):
    def run(out):
        data, images = draw_scenes(240, skew=0.7)
        first = pooling_model(out.parent / "first.onnx", **model)
        return cuvbench.repair(data, images=images, model=first, label="light", sensitive="ground", out=out)

    return run


NO_LIMITS, MEND = "No limits were set.", "Do not rely on this model as it is."
VERSIONS = {"prediction": ["v1", "v2"], "max_worse": "eo=0.02"}
OUTCOMES = {
    "large gap": (
        predictions(4000, 0.8),
        Expected("bad", "a large gap by gender: 70.0 points", NO_LIMITS, MEND, "80.0%"),
    ),
    "small gap": (
        predictions(40_000, 0.12),
        Expected("open", "a small gap by gender: 2.0 points", NO_LIMITS, "as in --max eo=0.05", "12.0%"),
    ),
    "passed": (
        predictions(8000, 0.1, max="eo=0.05", min="accuracy=0.85"),
        Expected("plain", "No gap in errors was shown", "Passed. Both limits are met.", "no bar to a release", "10.0%"),
    ),
    "broken": (
        predictions(8000, 0.3, max="eo=0.05", explore=True),
        Expected("bad", "'male' is worst off", "20.0 points, and the most allowed is 5", "Do not release", "30.0%"),
    ),
    "not settled": (
        predictions(400, 0.11, max=["eo=0.05", "fpr_gap=0.05"]),
        Expected("open", "is not ruled out", "Not passed. Both limits are not settled", "images in all", "11.0%"),
    ),
    "uninformative": (
        predictions(400, 0.1, prediction="coin", max="eo=0.5"),
        Expected("open", "no better than chance", "cannot be checked", "are read as you meant", "50.0%"),
    ),
    "better": (
        predictions(8000, 0.3, **VERSIONS, against="v1"),
        Expected("good", "v2 is better than v1", "20.0 points better than that of v1", "no bar", "30.0%"),
    ),
    "worse": (
        predictions(8000, 0.3, **VERSIONS, against="v2"),
        Expected("bad", "v1 is worse than v2", "the largest loss allowed is 2 points", "Keep v2", "30.0%"),
    ),
    "explored": (
        predictions(8000, 0.3, sensitive=(), explore=True),
        Expected("bad", "gender male", NO_LIMITS, "add more like them", "70.0%"),
    ),
    "cause shown": (
        with_edits(1),
        Expected("bad", "Edits show that Male is a cause.", "Not passed.", "counterfactuals", "original: not Male"),
    ),
    "cause withheld": (
        with_edits(0),
        Expected("bad", "a large gap by Male: 50.0 points", "cannot be checked", "Do not release it yet", "not Male"),
    ),
    "explained": (
        swaps(sensitive="ground"),
        Expected("bad", "a large gap by ground", NO_LIMITS, "whose surroundings", "Outside the box: 100.0 points"),
    ),
    "surroundings": (
        swaps(),
        Expected("bad", "the surroundings, which have a large effect", NO_LIMITS, "whose surroundings", "answer:"),
    ),
    "pairs": (
        pairs,
        Expected("bad", "by race: 9.0 times as many errors", NO_LIMITS, "equal weight", "wrongly matches"),
    ),
    "repaired": (repair(), Expected("good", "from 0.0% to 100.0%", NO_LIMITS, "Use model.onnx", "before")),
    "not repaired": (
        repair(weight=[[0] * 6, [0, 20, 0, 0, 0, 0]], bias=[0, -15]),
        Expected("open", "No model was written", "Not passed.", "Keep the first model", "after"),
    ),
}
