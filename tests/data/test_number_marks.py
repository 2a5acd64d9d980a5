"""In a column of numbers with one bad cell, that cell is blamed, whichever decimal mark the others have."""

import pytest

CONTRACT = "metric: {id: score, direction: higher}\ndata: {id: id}\ncandidates: {pr: {scores: s.csv}}"


@pytest.mark.parametrize(
    ("good", "bad"), [("0,25", "1.200,5"), ("0,25", "n.a."), ("0,25", "0.5"), ("0.25", "1,200.5"), ("0.25", "0,5")]
)
def test_the_odd_cell_is_blamed(project, good, bad):
    project.write("task.yaml", CONTRACT)
    project.write("s.csv", f"id;score\nq1;{good}\nq2;{bad}\nq3;{good}\n")
    assert f"s.csv:3: `score` is `{bad}`; every row needs a finite number" in project.evaluate().text
    project.write("s.csv", f"id;score\nq1;{good}\nq2;1\nq3;{good}\n")
    assert project.evaluate().value("pr", "score") == 0.5
