"""docs/how-to/track-values-over-time.md, followed on a real repository."""

import os
import re
import shlex
import subprocess

import yaml

from pytest_evalcontract.cli import main

from support.manual import blocks_in, shell

PAGE = "how-to/track-values-over-time.md"


def without_what_varies(text):
    return re.sub(r"\b[0-9a-f]{8}\b|\d{4}-\d\d-\d\d \d\d:\d\d", "X", text).split()


def test_reports_kept_on_a_branch_give_the_trend_shown(project, tmp_path, capsys):
    project.commit()
    for name, value in ("user.name", "test"), ("user.email", "test@example.invalid"), ("commit.gpgsign", "false"):
        project.git("config", name, value)
    project.git("init", "-q", "--bare", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    start, read = blocks_in(PAGE, "sh")
    assert shell(project, start)[0] == 0

    project.write(
        "task.yaml",
        """
        metric: {id: accuracy}
        data: {path: data.csv, label: label}
        candidates: {model: {predictions: model.csv}}
        evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.9}]}
        """,
    )
    *_, evaluate, keep = yaml.safe_load(blocks_in(PAGE, "yaml")[0])["jobs"]["record"]["steps"]
    first = project.git("rev-parse", "origin/evaluation-history").strip()
    for number, (rows, wrong) in enumerate([(40, 2), (40, 3), (40, 6), (50, 2), (50, 3)]):
        labels = [row % 2 for row in range(rows)]
        project.csv("data.csv", label=labels)
        project.csv("model.csv", prediction=[1 - label for label in labels[:wrong]] + labels[wrong:])
        project.commit()
        shell(project, evaluate["run"])
        # As if every earlier run had pushed after this one's checkout.
        project.git("update-ref", "refs/remotes/origin/evaluation-history", first)
        runner = {"RUNNER_TEMP": str(tmp_path / str(number)), "GITHUB_RUN_ID": str(number), "GITHUB_RUN_ATTEMPT": "1"}
        subprocess.run(["bash", "-e", "-c", keep["run"]], env=os.environ | runner, check=True)

    *fetch, trend = read.replace("../history", str(tmp_path / "history")).splitlines()
    assert shell(project, "\n".join(fetch))[0] == 0
    capsys.readouterr()
    assert main(shlex.split(trend)[1:]) == 0
    assert without_what_varies(capsys.readouterr().out) == without_what_varies(blocks_in(PAGE, "text")[0])
    assert "the data changed" in (project.path / "trend.html").read_text()
