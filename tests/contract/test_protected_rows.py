"""A reviewer is told how many rows of protected data were added, removed and relabelled."""

import pytest

from support.pull_request import LABELS, ONE, Change

ROWS = [(number, label, f"text{number}") for number, label in enumerate(LABELS)]
MORE = [(number, "a", f"text{number}") for number in range(10, 20)]


def write(project, rows, columns=("id", "label", "text")):
    project.csv("data/truth.csv", **dict(zip(columns, zip(*rows, strict=True), strict=True)))


@pytest.mark.parametrize(
    ("id_key", "rows", "counts"),
    [
        ("id: id, ", MORE + ROWS, "10 rows added, 0 removed, 0 relabelled, of 10"),
        ("id: id, ", [(5, "a", "text5"), *ROWS[6:]], "0 rows added, 5 removed, 1 relabelled, of 10"),
        ("", [(5, "a", "text5"), *ROWS[6:], MORE[0]], "1 row added, 5 removed, 1 relabelled, of 10"),
        ("id: id, ", [(0, "a", "new"), *ROWS[1:]], "0 rows added, 0 removed, 0 relabelled, 1 changed in other columns"),
    ],
)
def test_rows_are_counted(project, id_key, rows, counts):
    change = Change(project)
    write(project, ROWS)
    change.branch({"task.yaml": ONE.replace("id: id, ", id_key)})
    write(project, rows)
    change.is_refused("data/truth.csv is changed", counts)


def test_a_new_order_or_column_is_no_change_of_rows_and_a_broken_file_is_still_refused(project):
    change = Change(project)
    write(project, ROWS)
    change.branch({"task.yaml": ONE})
    write(project, [(*row, "x") for row in reversed(ROWS)], ("id", "label", "text", "site"))
    change.is_refused(")\n    1 column added, 0 removed\n")
    project.write("data/truth.csv", b"\xff\0")
    change.is_refused("data/truth.csv is changed")


def test_cases_that_only_move_down_the_file_are_not_relabelled(project):
    def cases(**answers):
        lines = (f"- {{id: {name}, assert: [{{type: equals, value: {value}}}]}}\n" for name, value in answers.items())
        project.write("cases.yaml", "".join(lines))

    change = Change(project)
    cases(a="x", b="y")
    task = "metric: {id: expectations}\ndata: {path: cases.yaml, id: id}\ncandidates: {pr: {predictions: p.csv}}"
    change.branch({"task.yaml": task})
    cases(new="z", a="x", b="z")
    change.is_refused("1 row added, 0 removed, 1 relabelled, of 2")
