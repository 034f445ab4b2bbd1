import pandas as pd
import pytest
from PIL import Image

from cuvbench.bench.datasets.folder import Folder
from cuvbench.core.columns import read_attributes
from cuvbench.core.errors import InputError
from cuvbench.core.tables import read_table


def write(folder, count=40, column="file_name", **columns):
    """Images whose level is their column `level`."""
    for row in range(count):
        Image.new("L", (8, 8), row).save(folder / f"{row}.png")
    frame = pd.DataFrame({column: [f"{row}.png" for row in range(count)], "level": range(count), **columns})
    frame.to_csv(folder / "metadata.csv", index=False)
    return folder


def test_a_drawn_split_is_stratified_contiguous_and_the_same_for_every_seed(tmp_path):
    dataset = Folder(path=write(tmp_path), stratify=["level>29"])
    data = dataset.load(seed=0)
    assert data.table.split.tolist() == ["train"] * 28 + ["validation"] * 4 + ["test"] * 8
    assert data.images[:, 0, 0, 0].tolist() == data.table.level.astype(int).tolist()
    assert (data.images[-8:, 0, 0, 0] > 29).sum() == 2
    assert dataset.load(seed=1).digest == data.digest != dataset.model_copy(update={"split_seed": 1}).load(0).digest


def test_a_persons_images_stay_together_and_ids_keep_their_zeros(tmp_path):
    data = Folder(path=write(tmp_path, person=[f"{row % 20:03d}" for row in range(40)]), cluster="Person").load(0)
    assert data.table.groupby("person").split.nunique().to_dict() == {f"{n:03d}": 1 for n in range(20)}
    assert "People in more than one split" not in str(data.notes)
    assert Folder(path=tmp_path).load(0).table.equals(data.table)
    assert Folder(path=tmp_path, cluster="none").load(0).table.groupby("person").split.nunique().max() > 1


def test_spellings_of_one_name_and_copies_of_one_picture_stay_together(tmp_path):
    write(tmp_path, 80, person=[f"{name}{row}" for name in ("Anna", "anna", "Bo", "Cy") for row in range(20)])
    for row in range(40, 60):
        Image.new("L", (8, 8), row).save(tmp_path / f"{row + 20}.png")
    table = Folder(path=tmp_path).load(0).table
    level = table.level.astype(int)
    assert table.groupby([level // 40, level % 20]).split.nunique().tolist() == [1] * 40


def test_a_waterbirds_table_keeps_its_splits_and_trains_on_nothing_that_is_held_out(tmp_path):
    write(tmp_path, 6, "img_filename", split=[2, 0, 1, 0, 2, 0], bird=list("abcdeb"), who=list("xxyzwv"))
    Image.new("L", (8, 8), 3).save(tmp_path / "4.png")
    data = Folder(path=tmp_path, cluster="who").load(0)
    assert data.table.file_name.tolist() == [f"{row}.png" for row in (5, 2, 0, 4)]
    assert data.notes[0].startswith("2 images were left out (1.png, 3.png)")


@pytest.mark.parametrize("held_out", ["test", "val"])
def test_validation_is_carved_from_train_alone(tmp_path, held_out):
    data = Folder(path=write(tmp_path, Split=[held_out] * 10 + ["Train"] * 30)).load(0)
    assert data.table.split.value_counts().to_dict() == {"train": 27, "test": 10, "validation": 3}
    assert data.images[-10:, 0, 0, 0].tolist() == list(range(10))
    assert read_table(data.table).splits().tolist() == data.table.split.tolist()


def test_a_folder_per_class(tmp_path):
    for row in range(20):
        (folder := tmp_path / ("cat", "dog")[row % 2]).mkdir(exist_ok=True)
        Image.new("L", (8, 8), row).save(folder / f"{row}.png")
    data = Folder(path=tmp_path, stratify=["label"]).load(0)
    assert (data.images[:, 0, 0, 0] % 2).tolist() == (data.table.label == "dog").tolist()


def test_numbered_categories_stay_categories_in_the_data(tmp_path):
    data = Folder(path=write(tmp_path, site=[1, 2, 3, 4] * 10), attributes=["Site:each", "level"]).load(0)
    _, schema = read_attributes(read_table(data.table), data.attributes)
    assert (schema["site"].categories, schema["level"].continuous) == (("1", "2", "3", "4"), True)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"split": "test"}, {}, "No row .* is in the train split"),
        ({"person": "ann"}, {"cluster": "person"}, "1 values of 'person': too few"),
        ({"age": [*range(39), None]}, {"attributes": ["age"]}, "row 41 of metadata.csv"),
    ],
)
def test_bad_tables_are_refused(tmp_path, columns, options, message):
    with pytest.raises(InputError, match=message):
        Folder(path=write(tmp_path, **columns), **options).load(0)
