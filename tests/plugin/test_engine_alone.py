"""Most tests use `evaluate`, which has no pytest session. It must give what a user's run gives."""

import pytest

CONTRACT = """
metric: {id: accuracy}
data: {path: data.csv, id: id, label: label}
evaluation:
  constraints: [{component: accuracy, op: ">=", threshold: 0.7}]
candidates:
  new: {predictions: new.csv}
"""


def outcome(run):
    """Without what differs between any two runs."""
    summary = run.text.partition(" evaluation contracts ")[2].splitlines()[1:]
    last = next(place for place, line in enumerate(summary) if line.startswith("evalcontract: "))
    records = [record | {"job": None} for contract in run.report["contracts"] for record in contract["records"]]
    return run.code, summary[: last + 1], run.contract["rules"], records, run.report["provenance"]["files"]


@pytest.mark.parametrize(
    ("contract", "predictions", "args", "code"),
    [
        (CONTRACT, [0, 1, 1, 1], [], 0),
        (CONTRACT, [1, 1, 1, 1], ["task.yaml", "--eval-html=page.html"], 1),
        (CONTRACT.replace("new.csv", "absent.csv"), [0, 1, 1, 1], [], 1),
        (CONTRACT.replace("0.7", "0.6"), [0, 1, 1, 1], ["--eval-protect=main"], 1),
        (CONTRACT + "colour: red", [0, 1, 1, 1], [], 2),
    ],
    ids=["passed", "failed", "invalid", "protected", "broken"],
)
def test_the_engine_alone_gives_the_same_code_summary_and_records(project, contract, predictions, args, code):
    project.csv("data.csv", id=[1, 2, 3, 4], label=[0, 1, 1, 0])
    project.csv("new.csv", id=[1, 2, 3, 4], prediction=predictions)
    project.write("task.yaml", CONTRACT)
    project.commit()
    project.write("task.yaml", contract)
    alone = project.evaluate(*args)
    assert alone.code == code
    assert outcome(alone) == outcome(project.run("--tb=no", *args))
