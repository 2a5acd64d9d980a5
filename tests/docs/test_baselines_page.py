"""The pages on baselines and CI, followed step by step on a real repository."""

import re

import yaml

from support.manual import blocks_in, shell


def blocks(language):
    return blocks_in("how-to/compare-with-main.md", language)


def test_from_no_gate_to_a_guarded_one(project, tmp_path):
    (model,), (task,) = blocks("python"), blocks("yaml")
    recipe = blocks_in("how-to/gate-in-ci.md", "sh")[1]
    (first, guarded), (worse, widened) = blocks("sh"), blocks("text")
    texts = ["a prize"] * 3 + ["a winner"] * 2 + ["lunch"] * 5
    project.csv("data/validation.csv", id=range(10), text=texts, label=["spam"] * 5 + ["ham"] * 5)
    project.write("model.py", model)
    project.write("task.yaml", task)
    project.commit()
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))
    code, text = shell(project, first)
    assert (code, "both arms are identical" in text) == (0, True), text

    project.git("checkout", "-qb", "feature")
    project.write("model.py", model.replace(' or "winner" in text', ""))
    code, text = shell(project, first)
    assert (code, worse.strip() in text) == (1, True), text

    project.write("task.yaml", task.replace("0.01", "0.5"))
    project.write("pytest.ini", "[pytest]\naddopts = --collect-only")
    code, text = shell(project, guarded)
    assert (code, widened.strip() in text) == (1, True), text

    job = recipe.replace("\n", " --eval-accept-rules=$ACCEPTED\n", 1)
    assert shell(project, job.replace("$ACCEPTED", ""))[0] == 1
    code, text = shell(project, job.replace("$ACCEPTED", re.search(r"--eval-accept-rules=(\w+)", text)[1]))
    assert code == 0, text


def test_the_job_is_red_if_pytest_is_made_to_give_no_verdict(project):
    project.write("task.yaml", blocks("yaml")[0])
    project.write("conftest.py", "def pytest_cmdline_main(): return 0")
    project.commit()
    code, text = shell(project, blocks("sh")[1])
    assert code
    assert "report" in text


def test_the_reference_examples_load(project):
    (task,) = map(yaml.safe_load, blocks("yaml"))
    (rules,) = (yaml.safe_load(text) for text in blocks_in("reference/constraints.md", "yaml") if "baseline" in text)
    (candidates,) = map(yaml.safe_load, blocks_in("reference/git-candidates.md", "yaml"))
    task |= rules | {"candidates": task["candidates"] | candidates["candidates"]}
    project.write("task.yaml", yaml.safe_dump(task))
    assert project.run("--collect-only").code == 0
