from cuvbench.core import progress


def test_a_log_is_told_the_time_left_of_each_pass(monkeypatch, capsys):
    clock = iter([0, 0, 20, 1000, 1020])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with progress.progress_bars(True) as advance:
        for done in (10, 30, 10, 50):
            advance("Editing", done, 100)
    lines = ["Editing: 30 of 100, and about 0:01:10 left", "Editing: 50 of 100, and about 0:00:25 left"]
    assert capsys.readouterr().err.split("\n")[:2] == lines
