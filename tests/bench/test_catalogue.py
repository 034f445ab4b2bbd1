import tomllib

from cuvbench.bench.catalogue import catalogue, look_up
from cuvbench.classifiers.options import TrainingOptions


def test_list_names_everything_that_a_spec_can(cli):
    status, printed = cli("list")
    assert status == 0 and {"demo", "faces-biased", "cuvgan-paper", "pair+G", "oracle"} <= set(printed.split())


def test_list_shows_the_options_of_one_name(cli):
    status, printed = cli("list", "pair")
    assert status == 0 and "[options.pair]" in printed and "strength 30.0 The weight" in " ".join(printed.split())
    status, printed = cli("list", "pairs")
    assert status == 2 and "Did you mean 'pair'?" in printed


def test_a_name_of_both_a_preset_and_a_data_set_shows_both():
    preset, dataset = look_up("utkface")
    assert tomllib.loads(preset.spec)["dataset"] == "utkface"
    assert "sample" in [option.key for option in dataset.options]


def test_every_option_is_explained():
    options = [(one.name, option) for section in catalogue().values() for one in section for option in one.options]
    assert len(options) > 200
    assert [(name, option.key) for name, option in options if not option.meaning[:1].strip()] == []


def test_the_listed_defaults_can_be_pasted_into_a_spec():
    [terms] = look_up("classifiers")
    pasted = tomllib.loads("\n".join(f"{one.key} = {one.default}" for one in terms.options if one.default))
    assert pasted["batch_size"] == 64 and TrainingOptions(**pasted).model_dump() == TrainingOptions().model_dump()
