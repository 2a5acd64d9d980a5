"""A distributed sampler repeats rows to give each worker as many. Only an exact copy in another shard counts once."""

import polars as pl
import pytest

from pytest_evalcontract.tables.readers import read_table

from support.tables import expect

FIRST = "id,prediction\na,cat\nb,dog\n"


def test_a_row_that_two_shards_repeat_exactly_counts_once(project):
    second = {
        "padded": ("c,dog\nd,dog\na,cat\n", 0.75),
        "unpadded": ("c,dog\nd,dog\n", 0.75),
        "other": ("c,dog\nd,dog\na,dog\n", "other/1.csv:4: `id` is `a`; that id is repeated"),
        "within": ("c,dog\nd,dog\nd,dog\n", "it is first at within/1.csv:3"),
        "both": ("c,dog\nd,dog\na,cat\na,cat\n", "both/1.csv:5: `id` is `a`; that id is repeated"),
        "lost": ("c,dog\na,cat\n", "1 of the data's 4 ids are missing (d)"),
        "blank": ("a,cat\nc,dog\nd,\n", "blank/1.csv:4: `prediction` is empty"),
    }
    for folder, (rows, _) in second.items():
        project.write(f"{folder}/0.csv", FIRST)
        project.write(f"{folder}/1.csv", "id,prediction\n" + rows)
    expect(project, {folder: (None, wanted) for folder, (_, wanted) in second.items()})


def test_without_ids_equal_rows_are_different_rows(project):
    project.write("pr/0.csv", "prediction\ncat\ndog\n")
    project.write("pr/1.csv", "prediction\ncat\ndog\n")
    expect(project, {"pr": (None, 1)}, data="")


def test_padded_scores_that_also_say_which_rows_there_are(project):
    project.csv("pr/0.csv", id="ac", score=[1, 0])
    project.csv("pr/1.csv", id="ba", score=[0, 1])
    project.write("task.yaml", "metric: {id: score, direction: higher}\ndata: {id: id}\ncandidates: {pr: {scores: pr}}")
    assert project.evaluate().value("pr", "score") == pytest.approx(1 / 3)


def test_a_copy_may_hold_lists_and_lie_in_a_folder_of_its_worker(tmp_path):
    for rank, ids in enumerate([[0, 2], [1, 0]]):
        frame = pl.DataFrame({"id": ids, "prediction": [[row / 4, 1 - row / 4] for row in ids]})
        frame.write_parquet(tmp_path / f"rank={rank}" / "part.parquet", mkdir=True)
    table = read_table(tmp_path, "pr").without_padding(["id"])
    assert (table.height(), table.read(["id", "rank"]).rows()) == (3, [(0, "0"), (2, "0"), (1, "1")])
