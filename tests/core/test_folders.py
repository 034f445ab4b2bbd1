import ntpath
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from cuvbench.core.errors import InputError
from cuvbench.core.folders import claim_out, path_from, rebuilding


def write(out, *names):
    with rebuilding(out, "edit") as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(name)


def visible(out):
    return sorted(path.relative_to(out).as_posix() for path in out.rglob("[!.]*") if path.is_file())


def test_a_new_result_replaces_the_earlier_one_and_leaves_the_users_files(tmp_path):
    write(tmp_path, "a/1.png", "a/2.png")
    (tmp_path / "a/notes.txt").write_text("mine")
    write(tmp_path, "a/1.png")
    assert visible(tmp_path) == ["a/1.png", "a/notes.txt"]


def test_an_error_leaves_the_earlier_result_whole(tmp_path):
    write(tmp_path, "first.png")
    with pytest.raises(ZeroDivisionError), rebuilding(tmp_path, "edit") as draft:
        (draft / "second.png").write_text(str(1 / 0))
    assert visible(tmp_path) == ["first.png"]


def test_nothing_is_written_through_a_link_that_leaves_the_folder(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    elsewhere.mkdir()
    claim_out(out, "edit")
    (out / "a").symlink_to(elsewhere)
    with pytest.raises(InputError, match="outside"):
        write(out, "a/1.png")
    assert visible(elsewhere) == []


def test_a_folder_of_another_kind_is_refused(tmp_path):
    claim_out(tmp_path, "run")
    with pytest.raises(InputError, match="holds a cuvbench run"):
        write(tmp_path, "1.png")


def test_a_path_on_another_drive_is_given_whole(monkeypatch):
    monkeypatch.setattr("cuvbench.core.folders.os", SimpleNamespace(path=ntpath))
    start = PureWindowsPath("C:/runs/demo")
    assert path_from(start, PureWindowsPath("c:/photos")) == r"..\..\photos"
    assert path_from(start, PureWindowsPath("D:/photos")) == r"D:\photos"
