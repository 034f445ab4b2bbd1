"""Black boxes whose shortcuts are known, on scenes whose inside and outside are known."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pytest import approx

import cuvbench
from tests.scenes import BOX, SIDE, draw_scenes, read_scene, save_scenes

TABLE, IMAGES = draw_scenes(160)


def fair(image):
    return bool(read_scene(image)[0])


def by_ground(image):
    light, _, blue = read_scene(image)
    return bool(light and blue)


def by_tinge(image):
    light, tinged, _ = read_scene(image)
    return bool(light and not tinged)


def by_both(image):
    return by_ground(image) and by_tinge(image)


def wrong_on_green(image):
    light, _, blue = read_scene(image)
    return bool(light == blue)


def shy(image):
    """Declines what has been swapped across the groups."""
    _, tinged, blue = read_scene(image)
    return None if tinged == blue else by_ground(image)


def by_corner(image):
    """Goes by the ground in the top left cell of a grid."""
    _, green, blue = np.asarray(image)[:6, :6].mean(axis=(0, 1))
    return bool(blue > green)


def audit(*models, table=TABLE, images=IMAGES, **options):
    options = {"label": "light", "sensitive": "ground", "swap": f"box={BOX}"} | options
    return cuvbench.audit(table, images=images, model=list(map(cuvbench.BlackBox, models)), **options)


def row(result, model, label="light"):
    (found,) = [one for one in result.explanations if (one.model, one.label) == (model.__name__, label)]
    return found


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    out = tmp_path_factory.mktemp("planted")
    return audit(fair, by_ground, by_tinge, by_both, wrong_on_green, shy, out=out), out


def test_each_gap_is_put_where_it_was_planted(planted):
    outside, inside = row(planted[0], by_ground), row(planted[0], by_tinge)
    assert (outside.higher, outside.lower, outside.gap) == ("blue", "green", 1)
    assert (outside.inside, outside.outside, outside.shown) == (approx(0), approx(1), ["outside"])
    assert (inside.inside, inside.outside, inside.shown) == (approx(1), approx(0), ["inside"])
    assert "100.0 points outside the box (100% of the gap)" in outside.sentence
    assert not row(planted[0], fair).shown
    assert not row(planted[0], by_ground, "not light").gap_shown


def test_a_gap_that_needs_both_has_no_shares(planted):
    both = row(planted[0], by_both)
    assert both.interaction == approx(1)
    assert "both together" in both.sentence
    assert "%" not in both.sentence


def test_a_model_that_declines_the_mixed_composites_gets_no_split(planted):
    found = row(planted[0], shy)
    assert (found.gap, found.inside, found.outside) == (1, None, None)
    assert "declined 50%" in found.note


def test_the_labels_are_not_averaged_and_the_page_says_that_they_differ(tmp_path):
    result = audit(wrong_on_green, out=tmp_path, no_images=True)
    assert [(one.higher, one.outside) for one in result.explanations] == [("green", approx(1)), ("blue", approx(1))]
    assert "The labels point different ways" in (tmp_path / "audit.md").read_text()
    assert "data:image/png" not in (tmp_path / "audit.html").read_text()


def test_the_stored_rows_have_the_promised_fields(planted):
    stored = json.loads((planted[1] / "audit.json").read_text())["explanations"]
    promised = "model sensitive label higher lower region gap inside outside tone interaction intervals"
    assert len(stored) == 12
    assert all(one.keys() >= set(promised.split()) for one in stored)


def test_a_model_that_knows_the_originals_by_heart_gets_no_split():
    def memory(image):
        pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)
        return bool((pixels == IMAGES).flatten(1).all(1).any()) and by_ground(image)

    found = row(audit(memory), memory)
    assert (found.gap, found.inside) == (1, None)
    assert "may have cut what the model needs" in found.note


def test_a_gap_that_lies_in_the_images_that_cannot_be_swapped_is_not_explained_away():
    lacking = (TABLE.ground == "green") & (TABLE.index % 4 == 1)
    images = IMAGES.clone()
    images[torch.tensor(lacking.to_numpy()), 0, 0, 0] = 55

    def marked(image):
        return fair(image) and image.getpixel((0, 0))[0] != 55

    table = TABLE.copy()
    table.loc[lacking, BOX.split(",")] = [0, 0, SIDE, SIDE]
    result = audit(marked, table=table, images=images)
    assert row(result, marked).gap > 0.3
    assert row(result, marked).inside is None
    assert f"almost no surroundings ({lacking.sum()} of 80 in 'green')" in " ".join(result.notes)


def test_within_strata_a_gap_that_only_the_strata_make_is_gone():
    team = np.where((TABLE.ground == "blue") == (TABLE.index // 2 % 4 > 0), "a", "b")
    table = TABLE.assign(team=team)
    assert row(audit(by_ground, table=table, sensitive="team"), by_ground).shown == ["outside"]
    within = row(audit(by_ground, table=table, sensitive="team", within="ground"), by_ground)
    assert (within.sensitive, within.gap, within.outside) == ("team within ground", approx(0), approx(0))


def test_of_many_groups_and_classes_each_label_has_its_own_largest_gap():
    def three(image):
        light, _, blue = read_scene(image)
        small = (np.asarray(image)[..., 0] > 100).sum() < 100
        return "small" if small else "light" if light and blue else "dark"

    table, images = draw_scenes(300)
    small = table.index // 2 % 3 == 0
    for at in np.flatnonzero(small):
        images[at, :, table.top[at], table.left[at] : table.right[at]] = 0
    kind = np.where(small, "small", np.where(table.light, "light", "dark"))
    site = np.where(table.ground == "blue", "sea", np.where(table.index // 2 % 2, "wood", "park"))
    result = audit(three, table=table.assign(kind=kind, site=site), images=images, label="kind", sensitive="site")
    found = {one.label: one for one in result.explanations}
    assert (found["light"].answer, found["light"].higher, found["light"].outside) == ("light", "sea", approx(1))
    assert (found["dark"].gap, found["small"].gap) == (0, 0)


def test_too_few_people_are_said_to_be_too_few():
    result = audit(by_ground, table=TABLE.assign(person=TABLE.index % 7))
    assert "at least 10 people" in row(result, by_ground).note
    assert row(result, by_ground).inside is None


def test_a_grid_colours_the_cell_that_the_model_reads_and_no_other(tmp_path):
    result = audit(by_corner, fair, swap="grid", sample=80, out=tmp_path)
    found, expected = row(result, by_corner), np.zeros((5, 5))
    expected[0, 0] = 1
    assert np.array(found.cells) == approx(expected)
    assert found.cells_shown == expected.astype(bool).tolist()
    assert not np.any(row(result, fair).cells_shown)
    assert (tmp_path / "audit.html").read_text().partition("<details")[2].count('class="more"') == 2


def test_without_groups_it_says_whether_the_model_goes_by_the_surroundings(tmp_path):
    def nervous(image):
        return bool(np.asarray(image).sum() % 2)

    result = audit(fair, by_ground, nervous, sensitive=None, max="background_flips=0.1", out=tmp_path)
    flips = [result.metric("background_flips", model=one.name).value for one in result.models]
    assert flips == [0, approx(0.5, abs=0.15), None]
    assert [one.outcome for one in result.limits] == ["met", "broken", "undefined"]
    assert [one.finding for one in result.verdicts] == ["not shown", "differs", "uninformative"]
    assert not result.explanations
    assert "The model goes by the surroundings" in (tmp_path / "audit.md").read_text()


def test_masks_serve_as_boxes_do_and_images_without_one_withhold_a_pass(tmp_path):
    table = TABLE.assign(outline=[f"mask-{at}.png" if at % 8 else None for at in TABLE.index])
    folder = save_scenes(tmp_path / "data", table, IMAGES)
    for name, image in zip(table.outline.dropna(), IMAGES[table.outline.notna().to_numpy().copy()], strict=True):
        Image.fromarray((image[0] > 100).byte().numpy()).save(folder / name)  # as 0 and 1
    options = {
        "label": "light",
        "swap": "mask=outline",
        "model": cuvbench.BlackBox(fair),
        "max": "background_flips=0.1",
    }
    (limit,) = cuvbench.audit(folder, **options).limits
    assert (limit.value, limit.outcome) == (0, "inconclusive")
    assert "could not be swapped" in limit.note
    assert cuvbench.audit(folder, matched_only=True, **options).passed
    result = cuvbench.audit(
        folder, label="light", sensitive="ground", swap="mask=outline", model=cuvbench.BlackBox(by_ground)
    )
    assert row(result, by_ground).outside == approx(1)
    assert "20 of 160 images were passed over because there is no mask" in " ".join(result.notes)


def test_a_mask_of_the_surroundings_is_not_taken_for_one_of_the_object(tmp_path):
    folder = save_scenes(tmp_path / "data", TABLE[:40].assign(outline="mask.png"), IMAGES[:40])
    Image.fromarray(np.pad(np.zeros((20, 20), np.uint8), 5, constant_values=255)).save(folder / "mask.png")
    result = cuvbench.audit(folder, label="light", swap="mask=outline", model=cuvbench.BlackBox(by_ground))
    assert result.metric("background_flips").value is None
    assert "may mark the surroundings" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"swap": "fase"}, "Did you mean 'face'"),
        ({"swap": "mask"}, "mask=mask_file"),
        ({"swap": "box"}, "needs a box in each image"),
        ({"swap": "face=big"}, "takes nothing after its name"),
        ({"swap": "grid", "sensitive": None}, "Give --sensitive"),
        ({"sensitive": None, "max": "eo=0.1"}, "Give --sensitive"),
        ({"sensitive": None, "within": "left"}, "--within needs --sensitive"),
        ({"swap": None, "generator": "swap"}, "as in --swap face"),
    ],
)
def test_what_cannot_be_swapped_is_refused(options, message):
    with pytest.raises(cuvbench.InputError, match=message):
        audit(fair, **options)


def test_the_tutorial_finds_its_shortcut(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "shortcut.py", run_name="__main__")
    options = {"label": "fruit=lemon", "model": cuvbench.BlackBox(example["classify"]), "sample": 200}
    result = cuvbench.audit("fruit", sensitive="cloth", swap="box", box_columns="x0,y0,x1,y1", **options)
    assert [one.shown for one in result.explanations] == [["outside"], ["outside"]]
