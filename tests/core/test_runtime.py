import pytest
import torch

from cuvbench.core.errors import InputError
from cuvbench.core.runtime import choose_device

BUILD = ["sm_75", "sm_80", "sm_90a", "sm_100"]


@pytest.fixture
def machine(monkeypatch):
    """Gives torch cards of these compute capabilities, and kernels for these architectures."""

    def equip(cards, build):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: "Some Card")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)

    return equip


@pytest.mark.parametrize(
    ("card", "build"),
    [((7, 5), BUILD), ((8, 9), BUILD), ((10, 3), BUILD), ((12, 0), [*BUILD, "compute_100"]), ((9, 4), ["gfx942"])],
)
def test_a_card_that_can_run_torchs_kernels_is_used(card, build, machine):
    machine([card], build)
    assert choose_device("auto").type == choose_device("cuda").type == "cuda"


@pytest.mark.parametrize(
    ("cards", "build"),
    [([(6, 1)], [*BUILD, "compute_100"]), ([(7, 0)], BUILD), ([(12, 0)], BUILD), ([(8, 0), (5, 2)], BUILD)],
)
def test_a_card_that_torch_has_no_kernels_for_is_passed_over_or_refused(cards, build, machine):
    machine(cards, build)
    with pytest.warns(UserWarning, match=f"The CPU is used.*no kernels for GPU {len(cards) - 1}, Some Card"):
        assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"no kernels.*CUDA_VISIBLE_DEVICES"):
        choose_device("cuda")


def test_apples_gpu_is_used_only_when_asked_for_and_is_said_to_be_untried(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(InputError, match="no Apple GPU here"):
        choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto").type == "cpu"
    with pytest.warns(UserWarning, match="untried"):
        assert choose_device("mps").type == "mps"
