import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from benchmarks.studies.swaps.coverage import Setting, coverage
from cuvbench.core.errors import InputError
from cuvbench.core.images.originals import Images
from cuvbench.core.tables import read_table
from cuvbench.core.threads import side_by_side
from cuvbench.evaluation.regions import open_region
from cuvbench.evaluation.regions.covering import cover
from cuvbench.evaluation.regions.donors import match
from cuvbench.evaluation.regions.face import MINOR, labelled_minors
from cuvbench.evaluation.swap_plan import draw_like_all, plan_between
from tests.scenes import draw_scenes

seeds = st.integers(0, 2**16)


def region(name, images, **columns):
    table = read_table(pd.DataFrame({"number": range(len(images)), **columns}))
    return open_region(name, table, Images(images, np.arange(len(images))))


@given(seeds, st.integers(6, 70), st.integers(6, 70), st.sampled_from([1, 3]))
def test_covering_reads_nothing_of_the_hole_and_changes_nothing_else(seed, height, width, channels):
    random = torch.Generator().manual_seed(seed)
    image = torch.randint(256, (channels, height, width), generator=random).byte()
    hole = torch.zeros(height, width, dtype=torch.bool)
    hole[seed % height : seed % height + height // 2, seed % 5 : width * 2 // 3 + 1] = True
    covered = cover(image, hole)
    assert torch.equal(covered, cover(torch.where(hole, 255 - image, image), hole))
    assert torch.equal(covered[:, ~hole], image[:, ~hole].float())
    assert covered.isfinite().all()


def test_covering_carries_a_horizon_on():
    image = torch.full((3, 56, 56), 40, dtype=torch.uint8)
    image[:, :28] = 200
    hole = torch.zeros(56, 56, dtype=torch.bool)
    hole[16:40, 20:36] = True
    assert (cover(torch.where(hole, 0, image), hole) - image).abs().max() < 5


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_donors_serve_equally_often(seed, count, donors):
    random = np.random.default_rng(seed)
    chosen = match(random.normal(size=(count, 2)), 9 * random.normal(size=(donors, 2)), np.ones((count, donors), bool))
    assert np.ptp(np.bincount(chosen, minlength=donors)) <= 1


@given(seeds, st.integers(20, 90))
def test_nobody_is_their_own_donor_or_swaps_outside_their_block_or_stratum(seed, count):
    random = np.random.default_rng(seed)
    people = random.integers(count // 2, size=count)
    sides, strata = random.integers(2, size=(2, count))[:, people]
    plan = plan_between(np.arange(count), sides, strata, people, random.normal(size=(count, 3)), np.array([0.3, 0.7]))
    assert (people[plan.insides] != people[plan.outsides]).all()
    assert (strata[plan.insides] == strata[plan.outsides]).all()
    blocks = pd.Series(np.tile(plan.blocks, 2)).groupby(people[np.r_[plan.insides, plan.outsides]])
    assert (blocks.nunique() == 1).all()


@given(seeds)
def test_a_sample_has_the_answers_of_its_cell(seed):
    random = np.random.default_rng(seed)
    cells, answers = random.integers(2, size=(2, 500))
    drawn = draw_like_all(cells, answers[None], np.full(500, 50.0), random)
    assert len(set(drawn)) == 100
    assert answers[drawn][cells[drawn] == 1].mean() == approx(answers[cells == 1].mean(), abs=1 / 50)


@pytest.mark.parametrize("setting", [Setting((30, 14), 5, -1, 0.5, 1.5), Setting((40, 40), 1, 0, 0, 0, turn=3)])
def test_the_intervals_cover_with_shared_donors_with_clusters_and_with_answers_that_follow_the_matching(setting):
    assert min(coverage(setting, audits=80).values()) >= 0.92


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("age", [17, 18, -1, None]),
        ("Age_Group", ["10-19", "20-29", "more than 70", None]),
        ("age", ["Oct-19", "20-29", "30-39", "70+"]),
        ("age range", ["under 18", "18-25", "adult", "senior"]),
        ("AGE", ["Child", "young adult", "old", "middle-aged"]),
    ],
)
def test_a_label_that_allows_a_minor_is_found(column, cells):
    table = read_table(pd.DataFrame({column: cells, "image_age": [1, 1, 1, 1]}))
    assert labelled_minors(table).tolist() == [True, False, False, False]


def test_a_face_takes_its_donors_colour_and_leaves_the_rest_of_the_donor(portrait):
    dark = (portrait.flip(2) * 0.5).byte()
    faces = region("face", torch.stack([portrait, dark, portrait, 0 * portrait]), age=[60, 60, 12, 60])
    assert faces.locate(np.arange(4)).tolist() == ["", "", MINOR, "no face was found"]
    light, donor = faces.pieces(np.arange(2))
    composite, toned = faces.trials(light, donor)
    for made, piece in ((composite, donor), (toned, light)):
        opacity = faces.opacity(piece)
        assert (made.int() - piece.image)[:, opacity == 0].abs().max() <= 2
        assert made[:, opacity == 1].float().mean().item() == approx(
            dark[:, faces.opacity(donor) == 1].float().mean().item(), rel=0.1
        )


def test_the_object_is_what_the_network_attends_to(tmp_path, monkeypatch):
    """A network that is real but for its attention, which is given to the red squares. It keeps to 32 bits."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=224)
    transformers.Dinov2Model(config).bfloat16().save_pretrained(tmp_path)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    forward = transformers.Dinov2Model.forward

    def attending(self, pixel_values, **options):
        assert self.dtype == torch.float32 and not torch.is_autocast_enabled(self.device.type)
        outputs = forward(self, pixel_values=pixel_values, **options)
        outputs.attentions[-1][:, :, 0, 1:] = torch.nn.functional.avg_pool2d(pixel_values[:, :1], 14).flatten(2)
        return outputs

    monkeypatch.setattr(transformers.Dinov2Model, "forward", attending)
    _, images = draw_scenes(12)
    objects = region(f"object={tmp_path}", images)
    assert not objects.locate(np.arange(12)).any()
    for piece in objects.pieces(np.arange(12)):
        found, square = objects.opacity(piece) > 0.5, piece.image[0] > 100
        assert (found & square).sum() / (found | square).sum() > 0.6


def test_a_finder_that_is_missing_or_pickled_is_refused(tmp_path):
    pytest.importorskip("transformers")
    (tmp_path / "pytorch_model.bin").touch()
    for folder, message in ((tmp_path, "no model.safetensors"), (tmp_path / "absent", "no such folder")):
        with pytest.raises(InputError, match=f"{message}.*object=FOLDER"):
            region(f"object={folder}", draw_scenes(2)[1]).locate(np.arange(2))


def test_work_side_by_side_comes_back_in_order_and_leaves_torchs_threads():
    torch.set_num_threads(2)
    try:
        found = list(side_by_side(lambda item: (item, torch.get_num_threads()), range(20)))
        assert (found, torch.get_num_threads()) == ([(item, 1) for item in range(20)], 2)
    finally:
        torch.set_num_threads(1)
