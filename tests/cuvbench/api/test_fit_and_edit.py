import json
import re
import shutil
import sys
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from PIL import Image
from pytest import approx

import cuvbench
from cuvbench.core.images import resize, write_png
from cuvbench.engine import process
from cuvbench.generators.cuvgan.recipes import CuvGan

BRIEF = {"updates": 500, "flow_updates": 100, "width": 8}


def pixels(path):
    return np.asarray(Image.open(path)).astype(float)


@pytest.fixture(scope="module")
def generator(bars, tmp_path_factory):
    (table, images), out = bars(3000), tmp_path_factory.mktemp("fit") / "generator"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cuvbench.bench.fitting._WORTH_A_WORKER", 0)  # the other fits train their probe themselves
        cuvbench.fit(table, images=images, attributes="length,light,side", options=BRIEF, probe_updates=300, out=out)
    return out


@pytest.fixture
def photos(bars, tmp_path):
    """Three files that a careless editor would write to one name, or outside its folder."""
    table, images = bars(3, seed=1)
    names, sizes = ["a.png", "a.bmp", "../a.png"], [(12, 16), (36, 48), (24, 32)]
    (tmp_path / "photos").mkdir()
    for name, image, size in zip(names, images, sizes, strict=True):
        Image.fromarray(resize(image, size)[0].numpy()).save(tmp_path / "photos" / name)
    table.assign(file_name=names, note="=1+1").to_csv(tmp_path / "photos/metadata.csv", index=False)
    return tmp_path / "photos"


def test_fit_finds_the_graph_in_the_attributes_own_units_and_says_how_good_it_is(generator):
    graph, card = (json.loads((generator / name).read_text()) for name in ("scm.json", "generator.json"))
    assert graph["edges"] == [{"cause": "length", "effect": "light", "weight": approx(0.004, abs=4e-4)}]
    assert graph["latents"] == []
    assert card["metrics"]["success/length"] == approx(1, abs=0.3) and card["metrics"]["composition"] == 0
    assert card["sizes"]["train"] + card["sizes"]["validation"] == 3000
    assert card["verdict"][0] in (generator / "report.html").read_text()


def test_edit_keeps_order_and_sizes_and_gives_each_input_a_file_inside_out(generator, photos, bars, cli, tmp_path):
    out = tmp_path / "deep/out"
    assert cli("edit", generator, "--data", photos, "--do", "Length=90", "--out", out)[0] == 0
    before, after = pd.read_csv(photos / "metadata.csv"), pd.read_csv(out / "metadata.csv")
    assert list(after.source_file_name) == list(before.file_name) and after.file_name.nunique() == 3
    assert after.light.to_numpy() == approx(before.light + 0.004 * (90 - before.length), abs=0.03)
    assert not after.note[0].startswith("=")
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    errors = []
    for row, truth in zip(after.itertuples(), bars.draw(after), strict=True):
        edited, original = pixels(out / row.file_name), pixels(photos / row.source_file_name)
        assert edited.shape == original.shape
        true = resize(truth, edited.shape)[0].numpy()
        errors.append([np.square(image - true).mean() for image in (edited, original)])
    assert np.divide(*np.sum(errors, axis=0)) < 0.4


def test_a_box_is_edited_and_pasted_back(generator, bars, tmp_path):
    table, images = bars(1)
    scene = torch.full((1, 30, 30), 99, dtype=torch.uint8)
    scene[:, 5:17, 8:24] = images[0]
    write_png(scene, tmp_path / "scene.png")
    table = table.assign(file_name=str(tmp_path / "scene.png"), left=8, top=5, right=24, bottom=17)
    made = cuvbench.edit(
        generator, data=table, do={"light": 0.95}, box_columns="left,top,right,bottom", out=tmp_path / "out"
    )
    change = pixels(tmp_path / "out" / made.file_name[0]) - scene[0].numpy()
    assert change[5:17, 8:24].sum() > 0 and np.abs(change).sum() == np.abs(change[5:17, 8:24]).sum()


def test_an_extrapolation_is_flagged(generator, photos, tmp_path):
    with pytest.warns(UserWarning, match="length=130 is an extrapolation"):
        made = cuvbench.edit(generator, data=photos, do={"length": 130, "side": "left"}, out=tmp_path / "out")
    assert list(made.extrapolated) == ["length"] * 3 and list(made.side) == ["left"] * 3
    back = cuvbench.edit(generator, data=tmp_path / "out", do={"length": 50}, out=tmp_path / "back")
    assert list(back.length) == [50] * 3


@pytest.mark.parametrize(
    ("do", "message"),
    [("lenght=1", "Did you mean 'length'"), ("side=up", "one of left, right"), ("side", "NAME=VALUE")],
)
def test_a_bad_intervention_is_refused_by_name(do, message, generator, photos, cli, tmp_path):
    status, printed = cli("edit", generator, "--data", photos, "--do", do, "--out", tmp_path / "out")
    assert status == 2 and message in printed and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--attributes", "length,light", "--graph", "length->light, light->length"], "cycle"),
        (["--attributes", "length,light", "--graph", "length->width"], "'width'"),
        (["--attributes", "length,width"], "'width'"),
        (["--attributes", "length", "--option", "update=3"], "Did you mean 'updates'"),
        (["--attributes", "length,light", "--method", "msp", "--graph", "length->light"], "no causal model"),
    ],
)
def test_a_bad_fit_is_refused_by_name(arguments, message, photos, cli, tmp_path):
    status, printed = cli("fit", "--data", photos, *arguments, "--out", tmp_path / "out")
    assert status == 2 and message in printed and not (tmp_path / "out").exists()


def test_a_failed_generator_is_not_handed_on_and_replaces_no_good_one(generator, bars, photos, tmp_path):
    (table, images), kept = bars(300), shutil.copytree(generator, tmp_path / "kept")
    untrained = {
        "images": images,
        "attributes": "length",
        "options": {"updates": 1, "flow_updates": 1},
        "probe_updates": 50,
    }
    for out in (tmp_path / "new", kept):
        with pytest.raises(cuvbench.TrainingError, match="collapsed"):
            cuvbench.fit(table, out=out, **untrained)
    assert not (tmp_path / "new/weights.safetensors").exists()
    with pytest.raises(cuvbench.InputError, match="failed when it was fitted"):
        cuvbench.edit(tmp_path / "new", data=photos, do={"length": 1}, out=tmp_path / "out")
    assert (kept / "weights.safetensors").read_bytes() == (generator / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("error", [cuvbench.TrainingError, KeyboardInterrupt])
def test_a_fit_that_ends_early_leaves_no_worker_running(error, bars, tmp_path, monkeypatch):
    started, start = SimpleQueue(), process.Popen

    def watched(*command, **options):
        started.put(worker := start(*command, **options))
        return worker

    def fail(*_):
        workers.append(started.get(timeout=120))
        raise error

    monkeypatch.setattr(process, "Popen", watched)
    monkeypatch.setattr(CuvGan, "fit", fail)
    monkeypatch.setattr("cuvbench.bench.fitting.cores", lambda: 2)
    (table, images), workers = bars(200), []
    with pytest.raises(error):
        cuvbench.fit(table, images=images, attributes="length", probe_updates=10**9, out=tmp_path / "out")
    assert not psutil.pid_exists(workers[0].pid)


def test_no_images_leaves_every_picture_out_of_the_folder_and_the_page(generator, bars, cli, tmp_path):
    table, images = bars(200)
    for row, image in enumerate(images):
        write_png(image, tmp_path / f"{row}.png")
    table.assign(file_name=[f"{row}.png" for row in range(200)]).to_csv(tmp_path / "metadata.csv", index=False)
    out = shutil.copytree(generator, tmp_path / "out")
    assert list(out.rglob("*.png")) and (out / "report.html").read_text().count("data:image/png") > 1
    options = "--attributes side --method msp --option updates=80 --option width=8 --probe-updates 40 --no-images"
    assert cli("fit", "--data", tmp_path / "metadata.csv", *options.split(), "--out", out)[0] == 0
    assert not list(out.rglob("*.png"))
    assert (out / "report.html").read_text().count("data:image/png") == 1  # the causal graph


def test_an_audit_with_a_generator_leaves_out_what_it_trained_on(generator, bars):
    table, images = bars(3000)
    options = {"label": "length>50", "sensitive": "side", "model": lambda batch: batch.mean((1, 2, 3)) - 0.5}
    result = cuvbench.audit(table, images=images, generator=generator, no_images=True, **options)
    assert result.data.audited == json.loads((generator / "generator.json").read_text())["sizes"]["validation"]


def test_a_generator_in_the_working_folder_is_found_and_later_needs_trust(bars, photos, cli, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[3] / "examples/my_generator.py", tmp_path / "local_generator.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if entry])
    table, images = bars(600)
    method = "local_generator:" + re.search(r"class (\w+)", (tmp_path / "local_generator.py").read_text())[1]
    cuvbench.fit(table, images=images, attributes="length,light", method=method, probe_updates=150, out="own")
    del sys.modules["local_generator"]
    options = {"data": table[:2], "images": images[:2], "do": {"length": 50}, "out": "edits"}
    with pytest.raises(cuvbench.InputError, match="--trust"):
        cuvbench.edit("own", **options)
    assert "local_generator" not in sys.modules
    assert len(cuvbench.edit("own", trust=True, **options)) == 2
