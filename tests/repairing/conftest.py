import pytest

from cuvbench.repairing import candidates


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """Short trainings, and no plots."""
    monkeypatch.setitem(candidates._TERMS, "updates", 40)
    monkeypatch.setitem(candidates._TERMS, "learning_rate", 0.2)
    monkeypatch.setattr("cuvbench.auditing.result._curves", lambda *_: [])
