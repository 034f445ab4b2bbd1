import gzip
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuvbench.core.errors import InputError
from cuvbench.core.tables import formats, read_table, write_table

CLEAN = "id,group,score\n007,NA,0.25\n010,None,1.5\n011,,\n"
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("1.5", '"1,5"'),
    "title": "Results of March\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "upper-case header": CLEAN.replace("id,group,score", "ID,Group,SCORE"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "repeated header": CLEAN.replace("010", "id,group,score\n010"),
    "missing as R writes it": CLEAN.replace("011,,", "011,,NA"),
}


def saved(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def assert_clean(table):
    assert table.text("id").tolist() == ["007", "010", "011"]
    assert table.text("group").fillna("-").tolist() == ["NA", "None", "-"]
    assert table.numbers("score") == pytest.approx([0.25, 1.5, float("nan")], nan_ok=True)


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    assert_clean(read_table(saved(tmp_path, SAVED[way])))


def test_dataframes_parquet_and_json_lines_read_like_csv(tmp_path):
    frame = pd.DataFrame({"id": ["007", "010", "011"], "group": ["NA", "None", None], "score": [0.25, 1.5, None]})
    frame.to_parquet(tmp_path / "metadata.parquet")
    frame.to_json(tmp_path / "table.jsonl", orient="records", lines=True)
    for source in (frame, frame.set_index("id"), tmp_path, tmp_path / "table.jsonl"):
        assert_clean(read_table(source))


def test_the_celeba_attribute_list_gets_a_name_for_its_first_column(tmp_path):
    content = "2\r\nMale Smiling \r\n000001.jpg -1  1\r\n000002.jpg  1 -1\r\n"
    table = read_table(saved(tmp_path, content, "list_attr_celeba.txt"))
    assert table.text("file_name").tolist() == ["000001.jpg", "000002.jpg"]
    assert table.numbers("Smiling").tolist() == [1, -1]


def test_a_folder_per_class_is_listed_with_its_splits(tmp_path):
    for file in ("train/cat/1.jpg", "val/dog/2.PNG", "val/dog/._2.PNG", "val/dog/notes.txt"):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    table = read_table(tmp_path)
    assert table.text("label").tolist() == ["cat", "dog"]
    assert table.splits().tolist() == ["train", "validation"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n0,5,6\n", "Row 4 .* 3 cells"),
        ("a,a\n1,2\n", "more than once, and the cells differ"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("a,b\nçà,1\n".encode("cp1252"), "UTF-8"),
        ("title\na,b\n\n1,2\n \nmany,3\n", "'many' .row 6 "),
        ('a,b\n"1,234",2\n', "'1,234'"),
        ("a,b\ninf,2\n", "'inf'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content)).numbers("a")


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 3)
    with pytest.raises(InputError, match="limit"):
        read_table(saved(tmp_path, b"\xff" * 4))


def test_an_unknown_split_is_named():
    with pytest.raises(InputError, match="'holdout' in row 1"):
        read_table(pd.DataFrame({"split": ["Train", "holdout"]})).splits()


@given(st.lists(st.text("=+-@',;\"\n a1.", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_written_text_comes_back_unchanged_and_is_never_a_formula(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame({"=name": cells, "number": -1.5}), path)
    assert read_table(path).text("=name").tolist() == cells
    raw = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert not raw["'=name"].str.match(r"[=@]|[+-].*a").any()
    assert set(raw["number"]) == {"-1.5"}


@pytest.mark.parametrize("last", ["Total,,1.75\n", ",average:,0.875\n,,\n"])
def test_a_row_of_totals_is_not_taken_for_an_image(last, tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN + last)
    with pytest.raises(InputError, match=r"Row 5 of table\.csv starts with .* sums up"):
        read_table(tmp_path / "table.csv")
    (tmp_path / "table.csv").write_text("temper,score\nmean,1\nkind,2\nmean,3\n")
    assert len(read_table(tmp_path / "table.csv")) == 3


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("column", [0, 1, 2])
@pytest.mark.parametrize("rows", [(5,), (5, 6), (5, 30), (0,)])
def test_a_stray_quote_loses_no_row(tmp_path, rows, column, ending):
    cells = [["id", "note", "y"]] + [[f"{row}.jpg", "ok", str(row % 2)] for row in range(40)]
    for row in rows:
        cells[row][column] = '"' + cells[row][column]
    with pytest.raises(InputError):
        read_table(saved(tmp_path, ending.join(map(",".join, cells)))).numbers("y")


def test_a_note_of_several_lines_is_one_cell(tmp_path):
    content = 'id,note,y\na,"first, second\nred, green, blue\nlast, of all",1\nb,ok,0\n'
    assert read_table(saved(tmp_path, content)).numbers("y").tolist() == [1, 0]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from([*'",;\t\n\r |\0\ufeff', '""', ""])), max_size=4))
def test_a_damaged_table_is_refused_or_keeps_every_row(tmp_path_factory, damage):
    lines = ["id,y,group,note", *(f"r{row}r,{row % 2},g{row % 3},ok" for row in range(12))]
    content = "\n".join(lines)
    for at, sign in damage:
        content = content[:at] + sign + content[at + (not sign) :]
    with suppress(InputError):
        ids = read_table(saved(tmp_path_factory.getbasetemp(), content, "fuzzed.csv")).text("id")
        assert {line.split(",")[0] for line in lines[1:] if line in content.splitlines()} <= set(ids)


def test_compressed_files_spreadsheets_and_json_documents_read_like_csv(tmp_path):
    frame = pd.DataFrame({"id": ["007", "010", "011"], "group": ["NA", "None", None], "score": [0.25, 1.5, None]})
    frame.to_csv(tmp_path / "a.csv.gz")
    frame.to_excel(tmp_path / "b.xlsx", startrow=2, index=False)
    frame.to_json(tmp_path / "c.json")
    frame.to_json(tmp_path / "d.json", orient="records")
    frame.to_json(tmp_path / "e.json", orient="records", lines=True)
    for path in tmp_path.iterdir():
        assert_clean(read_table(path))
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for sheet in ("women", "men"):
            frame.to_excel(book, sheet_name=sheet)
    with pytest.raises(InputError, match="several sheets"):
        read_table(tmp_path / "two.xlsx")


def test_a_repeated_column_matters_only_if_it_is_used_and_its_copies_differ(tmp_path):
    table = read_table(saved(tmp_path, "a,b,a,b\n1,2,1,3\n"))
    assert table.numbers("a").tolist() == [1]
    with pytest.raises(InputError, match="cells differ"):
        table.numbers("b")


def test_a_table_that_would_not_fit_in_memory_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "free_memory", lambda: 10**5)
    with pytest.raises(InputError, match="GB of memory"):
        read_table(saved(tmp_path, gzip.compress(b"a,b\n" * 10**4), "table.csv.gz"))


def test_hugging_face_folders_keep_their_metadata_and_their_splits(tmp_path):
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "metadata.jsonl").write_text(f'{{"file_name": "1.png", "y": "{split[1]}"}}')
    parts = read_table(tmp_path)
    parts.frame[["file_name", "y"]].to_csv(tmp_path / "metadata.csv", index=False)
    for table in (parts, read_table(tmp_path)):
        rows = zip(table.text("file_name"), table.text("y"), table.splits(), strict=True)
        assert list(rows) == [("test/1.png", "e", "test"), ("train/1.png", "r", "train")]


def test_no_image_of_a_folder_per_class_is_passed_over(tmp_path):
    for file in ("a/1.avif", "a/2.jp2", "b/3.jfif", "b/4.heic"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    assert len(read_table(tmp_path)) == 4
