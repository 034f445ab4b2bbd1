import os
from pathlib import Path

import pytest

from cuvbench.engine.store import Store, StoredFile


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path)
    with store.drafting("toy-1") as draft:
        (draft / "small").write_bytes(b"abc")
        (draft / "deep").mkdir()
        (draft / "deep" / "large").write_bytes(bytes(5 * 2**20))
        store.commit(draft, "a toy", 1.5)
    assert store.load("toy-1").seconds == 1.5
    return store


def overwrite_unnoticed(path):
    if os.name == "nt":
        pytest.skip("Windows keeps no change time")
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock is coarse
        with path.open("rb+") as file:
            file.write(b"x")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("file", ["small", "deep/large", "step.json"])
@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 2), overwrite_unnoticed])
def test_any_harm_to_any_file_is_noticed(store, file, harm):
    harm(store.root / "toy-1" / file)
    assert store.load("toy-1") is None


def test_a_large_file_is_read_again_on_a_system_without_change_times(store, monkeypatch):
    """Windows gives the time of creation in its place."""
    stat, large = Path.stat, store.root / "toy-1/deep/large"

    def as_on_windows(path, **keywords):
        status = stat(path, **keywords)
        return os.stat_result(status, {"st_mtime_ns": status.st_mtime_ns, "st_ctime_ns": 1})

    monkeypatch.setattr(Path, "stat", as_on_windows)
    stored = StoredFile.of(large)
    large.write_bytes(b"x" * stored.size)
    os.utime(large, (2e9, 2e9))
    assert not stored.matches(large)


def test_a_folder_under_another_steps_name_is_not_used(store):
    (store.root / "toy-1").rename(store.root / "toy-2")
    assert store.load("toy-2") is None


def test_sweeping_spares_a_draft_that_is_being_written(store):
    (store.root / ".drafts" / "toy-2").mkdir()
    with store.lock("toy-3"), store.drafting("toy-3") as draft:
        store.sweep()
        assert list(draft.parent.iterdir()) == [draft]


def test_only_files_that_are_open_for_writing_are_synced(tmp_path, monkeypatch):
    """Windows refuses any other."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: os.write(descriptor, b""))
    store = Store(tmp_path)
    with store.drafting("step") as draft:
        (draft / "answer").write_text("42")
        store.commit(draft, "step", 1)
    assert store.load("step").status == "done"
