import sys
from importlib import import_module
from pathlib import Path

import pytest

COMPARISONS = {"fast_enough": "return 3", "too_slow": "return 2", "no_gpu": "pass", "wrong": "assert 0", "_part": ""}


@pytest.fixture
def main(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    command = import_module("benchmarks.__main__")
    for name, body in COMPARISONS.items():
        (tmp_path / f"{name}.py").write_text(f"TARGET = 2.5\ndef measure(): {body}")
    monkeypatch.setattr(sys.modules["benchmarks"], "__path__", [str(tmp_path)])
    return command.main


def test_every_comparison_ends_with_its_line_though_one_fails(main, capsys):
    assert main([]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[-4:] == ["fast-enough 3.00 2.5", "no-gpu skipped 2.5", "too-slow 2.00 2.5", "wrong failed 2.5"]


def test_only_a_miss_or_a_failure_sets_the_status(main):
    assert [main(names) for names in (["fast-enough", "no-gpu"], ["too-slow"], ["wrong"])] == [0, 1, 1]
