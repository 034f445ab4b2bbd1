"""From a user's files to windows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cuvbench.bench.plan import plan_run
from cuvbench.bench.spec import read_spec
from cuvbench.core.errors import InputError
from cuvbench.core.tables import read_table
from cuvbench.engine.graph import StepGraph
from cuvbench.engine.rehearsal import stand_ins
from cuvbench.trajectories.datasets import EthUcy, OwnTracks
from cuvbench.trajectories.drawn import BiasedTracks
from cuvbench.trajectories.recordings import COLUMNS, Recording
from cuvbench.trajectories.windows import TrackProtocol, Windows, count_tracks

SHORT = TrackProtocol(observed=3, predicted=2, least_people=1)
FILES = [
    "biwi_eth",
    "biwi_hotel",
    "students001",
    "students003",
    "crowds_zara01",
    "crowds_zara02",
    "crowds_zara03",
    "uni_examples",
]


def tracks(*spans, seed=0):
    """A person for each (first frame, length), with frames ten apart."""
    rng = np.random.default_rng(seed)
    rows = [(10 * (start + at), person) for person, (start, length) in enumerate(spans) for at in range(length)]
    table = pd.DataFrame(rows, columns=["frame", "person"]).sort_values(["frame", "person"], ignore_index=True)
    return table.assign(x=rng.uniform(-9, 9, len(table)).round(2), y=rng.uniform(-9, 9, len(table)).round(2))


def read(source):
    return Recording.read(read_table(source, COLUMNS))


TABLE = tracks((0, 6), (1, 5), (3, 2))
spans = st.lists(st.tuples(st.integers(0, 8), st.integers(1, 9)), min_size=1, max_size=7).map(
    lambda own: [(0, 6), *own]
)


@pytest.mark.parametrize(
    "text",
    [
        TABLE.astype(float).to_csv(sep="\t", header=False, index=False),
        TABLE.to_csv(sep=" ", header=False, index=False, lineterminator="\r\n"),
        TABLE.astype(float).to_csv(sep="\t", decimal=",", header=False, index=False),
        TABLE.to_string(header=False, index=False),
        TABLE[["y", "x", "person", "frame"]].to_string(index=False),
        "Tracks of May\n\n" + TABLE.assign(end="").to_csv(header=False, index=False),
        "\ufeff" + TABLE.to_csv(sep=";", decimal=",", header=False, index=False).replace("\n", "\n\n"),
        TABLE[::-1].rename(columns={"person": "Track ID", "x": "X"}).assign(kind="walker").to_csv(),
        TABLE.assign(person=TABLE.person.map(["Zoe", "Al", "Bo"].__getitem__)).to_csv(header=False, index=False),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "tracks.txt").write_bytes(text.encode())
    found, clean = read(tmp_path / "tracks.txt"), TABLE.sort_values(["person", "frame"])
    assert found.digest == read(TABLE).digest
    assert (found.positions.tolist(), found.step) == (clean[["x", "y"]].to_numpy().tolist(), 10)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: [*rows, rows[2]], r"Person 1 is in frame 10 twice \(rows 3, 14 of t.txt\)"),
        (lambda rows: [*rows, "13\t0\t1\t1"], r"Person 0 goes from frame 10 to frame 13 \(rows 2, 14 of t.txt\)"),
        (lambda rows: ["0\t0\tleft\t1", *rows[1:]], r"'x' must hold numbers, but has 'left' \(row 1 of t.txt\)"),
        (lambda rows: ["0\tabout 0\t1\t1", *rows[1:]], r"'person' must hold numbers, but has 'about 0' \(row 1 "),
        (lambda rows: [*rows[:4], "20\t1\t3\t", *rows[5:]], "'y' has no value in row 5 of t.txt"),
        (lambda rows: [f"{row}\t0" for row in rows], "Row 1 of t.txt has 5 cells, and there is no header"),
        (lambda rows: ["when\twho\teast\tnorth", *rows], "Unknown column 'frame'.* columns = { frame"),
    ],
)
def test_a_fault_is_named_by_its_row(edit, message, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join(edit(TABLE.to_csv(sep="\t", header=False, index=False).splitlines())))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "t.txt")


@given(spans, st.integers(1, 3))
def test_the_scored_tracks_are_those_that_a_sliding_window_finds(spans, least):
    table, protocol = tracks(*spans), SHORT.model_copy(update={"least_people": least})
    expected = []
    for start in range(0, 200, 10):
        inside = table[table.frame.between(start, start + 40)].groupby("person")
        whole = [own[["x", "y"]].diff()[1:].to_numpy().round(2).tolist() for _, own in inside if len(own) == 5]
        expected += whole * (len(whole) >= least)
    windows = Windows.cut([read(table)], protocol)
    steps = torch.cat([windows.crowd.history, windows.truth.future], 2).diff(dim=2)[windows.truth.scored]
    assert sorted(steps.double().numpy().round(2).tolist()) == sorted(expected)
    assert count_tracks([read(table)], protocol) == len(expected)


@settings(max_examples=15)
@given(spans, st.integers(0, 99))
def test_changing_the_future_changes_no_input(spans, seed):
    table, rng = tracks(*spans), np.random.default_rng(seed)
    later = table.frame > 20  # the last observed frame of the first window
    scrambled = table.assign(x=table.x + later * rng.normal(size=len(table)))
    leaves = later & (table.person > 0) & (table.person % 2 == seed % 2)

    def first_window(table):
        crowd = Windows.cut([read(table)], SHORT).crowd
        return crowd.history[crowd.window == 2].tolist(), crowd.seen[crowd.window == 2].tolist()

    assert first_window(scrambled[~leaves]) == first_window(table)
    assert len(first_window(table)[0]) == (table.frame == 20).sum()


def test_map_coordinates_lose_no_precision():
    near = read(TABLE)
    far = replace(near, positions=near.positions + 5e6)
    torch.testing.assert_close(*(Windows.cut([one], SHORT).crowd.history for one in (near, far)))


def test_a_scene_is_never_trained_on_and_validation_is_the_end_of_each_other_file(tmp_path):
    for number, name in enumerate(FILES):
        tracks((100 * number, 50)).to_csv(tmp_path / f"{name}.txt", sep="\t", header=False, index=False)
    fold = EthUcy(path=tmp_path).folds(0)["univ"]
    spans = [[(one.frames.min() / 10, len(one.frames)) for one in split] for split in fold]
    others = [0, 100, 400, 500, 600, 700]
    assert spans == [[(at, 40) for at in others], [(at + 40, 10) for at in others], [(200, 50), (300, 50)]]
    (tmp_path / "biwi_hotel.txt").unlink()
    with pytest.raises(InputError, match=r"lacks biwi_hotel\.txt, which eth-ucy needs for the scene hotel"):
        EthUcy(path=tmp_path).folds(0)


def test_own_tracks_are_split_by_their_column_or_by_scene_or_by_time():
    def lengths(table):
        folds = OwnTracks(path="mine", frame=table).folds(0)
        return {name: [sum(len(one.frames) for one in split) for split in fold] for name, fold in folds.items()}

    table = tracks((0, 50))
    assert lengths(table) == {"mine": [30, 10, 10]}
    assert lengths(table.assign(split=["test"] * 5 + ["train"] * 25 + ["val"] * 20)) == {"test": [25, 20, 5]}
    both = pd.concat([table.assign(scene="hall"), table[:10].assign(scene="Gate")], ignore_index=True)
    assert lengths(both) == {"Gate": [40, 10, 10], "hall": [8, 2, 50]}


def test_company_gives_a_halt_away_in_the_drawn_training_set_alone():
    def agreement(recording):
        crowd, truth = (windows := Windows.cut(recording, BiasedTracks())).crowd, windows.truth
        last = crowd.history[:, :, -1]
        paired = ((torch.cdist(last, last) < 1.5) & crowd.together).sum(2) > 1
        halts = (truth.future[:, :, -1] - truth.future[:, :, -4]).norm(dim=2) < 0.5
        return float((paired == halts)[truth.scored].float().mean())

    folds = [BiasedTracks(train=300, validation=10, test=300, bias=0.9).folds(seed)["unbiased"] for seed in (0, 1)]
    assert [agreement(folds[0].train), agreement(folds[0].test)] == pytest.approx([0.9, 0.5], abs=0.05)
    assert folds[0].test[0].digest == folds[1].test[0].digest and folds[0].train[0].digest != folds[1].train[0].digest


def planned(data, forecaster="constant-velocity", sheet=None, **options):
    spec = {"dataset": "mine", "seeds": 1, "forecasters": [forecaster], "sheet": sheet}
    spec["options"] = {"tracks": {"observed": 3, "predicted": 2, **options}}
    return plan_run(*read_spec(spec), data)[0].benchmark


def scenes(**tables):
    return pd.concat([table.assign(scene=name) for name, table in tables.items()], ignore_index=True)


HALL, GATE = tracks((0, 30), (0, 30), seed=1), tracks((0, 30), (0, 30), seed=2)  # 2 × 26 tracks of 5 frames each


def test_a_dry_run_trains_each_forecaster_for_one_scene():
    spec = {
        "dataset": "mine",
        "forecasters": ["mlp", "mlp+zero"],
        "options": {"tracks": {"observed": 3, "predicted": 2}},
    }
    [plan] = plan_run(*read_spec(spec), scenes(hall=HALL, gate=GATE))
    graph = StepGraph([entry.score for entry in plan.entries], "cpu")
    tried = sorted(graph.nodes[name].kind for name in set(stand_ins(graph).values()))
    assert tried == ["fit-forecaster"] * 2 + ["score-forecaster"] * 2


def test_those_who_walk_alone_are_counted():
    data = scenes(hall=tracks((0, 7), (10, 30), (10, 30)), gate=GATE)
    assert [note.split(",")[0] for note in planned(data).notes] == ["The errors leave out 3 of the 107 test tracks"]
    everyone = planned(data, least_people=1)
    assert (everyone.notes, everyone.sizes["tracks in hall"]) == ([], 55)


def test_a_track_is_cut_at_a_gap():
    hidden = HALL[(HALL.person == 0) | ~HALL.frame.isin([100, 110])]
    benchmark = planned(scenes(hall=hidden, gate=GATE), least_people=1)
    assert benchmark.sizes["tracks in hall"] == 26 + 6 + 14
    assert benchmark.notes[0].endswith("Cuts: 1 in hall.")


@pytest.mark.parametrize("short", [tracks((0, 4), (0, 4)), tracks((0, 1), (0, 1)), tracks((0, 30))])
def test_a_scene_with_nothing_to_score_is_left_out(short):
    benchmark = planned(scenes(hall=HALL, gate=GATE, door=short), "mlp")
    assert benchmark.sizes == {"tracks in gate": 52, "tracks in hall": 52}
    assert benchmark.notes[-1].endswith("(1): door.")
    assert planned(scenes(hall=HALL, door=short), "mlp").sizes == {"tracks in hall": 4}  # its last 6 frames
    with pytest.raises(InputError, match="no 5 frames in a row"):
        planned(scenes(door=short))


@pytest.mark.parametrize("copy", [HALL, HALL[20:].assign(frame=HALL.frame + 7000, person=9 - HALL.person)])
def test_no_forecaster_learns_from_a_copy_of_its_test_scene(copy):
    data = scenes(hall=HALL, gate=GATE, lobby=copy)
    given = data.assign(split=data.scene.map({"hall": "train", "gate": "validation", "lobby": "test"}))
    for table in (data, given):
        with pytest.raises(InputError, match=r"'(hall|lobby)' and '(hall|lobby)' hold copies"):
            planned(table, "mlp")
    assert "count twice" in planned(data).notes[0]


def test_people_who_stand_in_one_spot_are_no_copies():
    hall, gate = (table.assign(x=table.x * table.person, y=table.y * table.person) for table in (HALL, GATE))
    assert planned(scenes(hall=hall, gate=gate), "mlp").notes == []


def test_columns_and_a_sheet_can_be_named(tmp_path):
    columns = {"frame": "tick", "person": "who", "x": "east", "scene": "place"}
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        HALL.to_excel(book, sheet_name="draft")
        scenes(hall=HALL, gate=GATE).rename(columns=columns).assign(x=0).to_excel(book, sheet_name="final")
    found = planned(tmp_path / "book.xlsx", sheet="final", columns=columns)
    assert found.fingerprint == planned(scenes(hall=HALL, gate=GATE)).fingerprint
    with pytest.raises(InputError, match="Did you mean 'person'"):
        planned(HALL, columns={"persons": "who"})


def test_trajnet_files_are_read(tmp_path):
    rows = [{"track": row} for row in TABLE.set_axis(list("fpxy"), axis=1).to_dict("records")]
    rows.insert(3, {"scene": {"id": 0, "p": 1, "tag": [1, []]}})
    (tmp_path / "t.ndjson").write_text("\n".join(map(json.dumps, rows)))
    assert read(tmp_path / "t.ndjson").digest == read(TABLE).digest
