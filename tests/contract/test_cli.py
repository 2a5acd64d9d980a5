"""`evalcontract init`, `check` and `schema`, and the commands that the manual shows."""

import json
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

from pytest_evalcontract.cli import main
from pytest_evalcontract.cli.starter import TEMPLATES

from support import ROOT
from support.judge_server import JudgeServer
from support.project import Run
from support.reporting import shown_in

LABELS = ["a", "b", "a", "b", "a", "b"]
GUESSES = ["a", "b", "a", "b", "a", "a"]
IDS = [1, 2, 3, 4, 5, 6]
FIT = "init --data truth.csv --predictions guess.csv"


@pytest.fixture
def cli(project, capsys):
    def cli(line, code=0):
        capsys.readouterr()
        result = main(shlex.split(line))
        text = "".join(capsys.readouterr())
        assert result == code, text
        return text

    return cli


def files(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


@pytest.mark.parametrize("template", [name for name in TEMPLATES if name != "judge"])
def test_a_template_passes_as_it_stands(project, cli, template):
    assert cli(f"init --template {template}").endswith("Run: pytest --eval-contract\n")
    assert "still needs" not in cli("check")
    run = project.run()
    assert (run.code, run.report["status"]) == (0, "passed"), run.text


def test_the_judge_template_passes_once_its_endpoint_is_filled_in(project, cli):
    assert "fill in your judge's `base_url` and `model`" in cli("init --template judge")
    assert "correctness >= 0.7" in cli("check")
    contract = project.path / "task.yaml"
    with JudgeServer() as server:
        contract.write_text(contract.read_text().replace("http://127.0.0.1:8080/v1", server.url))
        assert project.run().code == 0
    assert len(server.requests) == 4


def test_the_baseline_template_switches_to_git_as_its_comment_says(project, cli):
    cli("init --template baseline")
    contract = project.path / "task.yaml"
    contract.write_text(
        contract.read_text().replace("  main: {predictions: main.csv}\n", "").replace("#   main", "main")
    )
    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert project.run().code == 0
    shutil.copy("main.csv", "pr.csv")
    assert "pr: balanced_accuracy >= baseline does not hold" in project.run().text


@pytest.mark.parametrize("kind", ["file", "dangling link"])
def test_init_writes_nothing_if_one_file_is_in_the_way(project, cli, kind):
    if kind == "file":
        project.write("predictions.csv", "mine")
    else:
        Path("predictions.csv").symlink_to("nowhere")
    before = files(project)
    assert "nothing was written, as it would overwrite predictions.csv" in cli("init", 2)
    assert files(project) == before


def test_init_into_a_place_that_is_no_folder(project, cli):
    project.write("taken", "")
    assert "cannot write the starter to taken: File exists" in cli("init taken", 2)


@pytest.mark.parametrize(
    ("truth", "guess", "options", "said"),
    [
        ({"id": IDS, "label": LABELS}, {"id": IDS[::-1], "prediction": GUESSES[::-1]}, "", "joined by `id`"),
        ({"PassengerId": IDS, "age": IDS, "Lived": LABELS}, {"PassengerId": IDS, "Lived": GUESSES}, "", "is `Lived`"),
        ({"file": IDS, "size": IDS, "Target": LABELS}, {"file": IDS, "output": GUESSES}, "", "joined by `file`"),
        ({"no: #1": IDS, "null": LABELS}, {"no: #1": IDS, "prediction": GUESSES}, "", "is `null`"),
        ({"x": IDS, "label": LABELS}, {"prediction": GUESSES}, "", "matched by position"),
        ({"id": IDS, "p": IDS, "q": LABELS}, {"id": IDS, "prediction": GUESSES}, "--label q", "is `q`"),
        ({"id": IDS, "a_id": IDS, "y": LABELS}, {"id": IDS, "a_id": IDS, "y": GUESSES}, "--id a_id --label y", "a_id"),
    ],
)
def test_init_fits_the_users_columns(project, cli, truth, guess, options, said):
    project.csv("truth.csv", **truth)
    project.csv("guess.csv", **guess)
    text = cli(f"{FIT} {options}")
    assert said in text
    assert "The threshold, 0.83, is the weakest result rounded so that it passes" in text
    run = project.run()
    assert (run.code, run.value("guess", "balanced_accuracy")) == (0, 5 / 6)


def test_the_fitted_threshold_passes_today_and_catches_a_loss(project, cli):
    prices = range(1000, 1300, 10)  # whole numbers, and still no classes
    project.csv("my data/truth.csv", id=prices, price=prices)
    for name, error in ("a", 7), ("b", 123):
        project.csv(f"{name}/guess.csv", id=prices, price=[price + error for price in prices])
    text = cli("init evals --data 'my data/truth.csv' --predictions a/guess.csv b/guess.csv")
    assert "A regression task" in text
    assert "The threshold, 130," in text
    assert "Warning: a constant guess would pass it too" in text
    assert project.run("evals").ranks == {"a/guess.csv": 1, "b/guess.csv": 2}
    project.csv("b/guess.csv", id=prices, price=[price + 131 for price in prices])
    assert "mae <= 130 does not hold" in project.run("evals").text


def test_init_reads_a_spreadsheets_export_and_a_json_object(project, cli):
    project.write("truth.csv", "\ufeffMy results\r\n\r\nID;Label\r\n01;1,5\r\n02;2,5\r\n03;9,5\r\n".encode())
    project.write("guess.json", '{"03": 9.0, "01": 1.0, "02": 2.0}')
    assert "guess.json: mae is 0.5" in cli("init --data truth.csv --predictions guess.json")
    assert project.run().code == 0


@pytest.mark.parametrize(
    ("truth", "guess", "line", "message"),
    [
        ("id,p,q\n1,a,b", "id,prediction\n1,a", FIT, "which column is the label (p, q); name it with --label"),
        ("id,a_id,label\n1,1,a", "id,a_id,label\n1,1,a", FIT, "which column is the id (id, a_id); name it with --id"),
        ("key,label\n1,a", "id,prediction\n1,a", FIT, "name it with --id COLUMN, which the predictions must have too"),
        ("id,label\n1,a", "id,prediction\n1,a", FIT + " --label lable", "there is no column `lable`"),
        ("id,label\n1,a\n2,b", "id,prediction\n1,a", FIT, "1 of the data's 2 ids are missing"),
        ("id,label\n1,1\n2,2", "id,prediction\n1,1.5\n2,2.5", FIT, "pass --template regression"),
        ("id,label\n", "id,prediction\n1,a", FIT, "truth.csv has a header and no rows"),
        ("", "", FIT, "guess.csv is empty"),
        ("id,label\n1,a", "id,prediction\n1,a", FIT + " --label ' '", "--id and --label must not be blank"),
        ("", "", "init --data truth.csv --predictions absent.csv", "there is no file absent.csv"),
        ("", "", "init --data truth.csv", "give both --data and --predictions"),
        (
            "",
            "",
            FIT + " --template judge",
            "--data fits the classification, detection, entities, masks, ranking, regression, sets and text templates",
        ),
    ],
)
def test_init_says_what_it_cannot_fit(project, cli, truth, guess, line, message):
    project.write("truth.csv", truth)
    project.write("guess.csv", guess)
    assert message in cli(line, 2)
    assert not (project.path / "task.yaml").exists()


FORMULA = """
    metric: {id: accuracy}
    secondary_metrics: [{id: mine, direction: lower, function: "mine.py:score"}, {id: kappa, direction: higher}]
    data: {path: absent.csv, label: label}
    evaluation:
      constraints: [{component: accuracy, op: ">=", threshold: 0.9}]
      selection:
        kind: formula
        formula:
          family: weighted_sum
          params:
            terms:
              - {component: accuracy, weight: 3, lower: 0.5, upper: 1, out_of_range: clip}
              - {component: mine, weight: 1, lower: 0, upper: 10, out_of_range: refuse}
    """


def test_check_explains_a_contract_and_runs_nothing(project, cli):
    project.write("task.yaml", FORMULA)
    project.write("mine.py", "open('ran', 'w')")
    before = files(project)
    text, explained = cli("check task.yaml"), json.loads(cli("check --json"))
    assert files(project) == before
    for said in ("a valid task contract", "marginal rate 3/2", "accuracy >= 0.9", "the value of kappa", "absent.csv"):
        assert said in text
    assert [term["marginal_rate"] for term in explained["terms"]] == ["3/2", "-1/40"]
    assert explained["valid"] is True
    assert "add `candidates`" in explained["needs"][0]
    manual = (ROOT / "docs/reference/cli.md").read_text()
    assert [key for key in explained if f"`{key}`" not in manual] == []


def test_check_lists_every_fault_with_its_line(project, cli):
    project.write("task.yaml", "metric: {id: accuracy, direction: up}\nbasline: main\n")
    assert "task.yaml:2: unknown key `basline`" in cli("check", 1)
    explained = json.loads(cli("check --json", 1))
    assert explained["valid"] is False
    assert [(fault["file"], fault["line"]) for fault in explained["faults"]] == [("task.yaml", 1), ("task.yaml", 2)]


@pytest.mark.parametrize(
    ("path", "message"), [(".", "holds 0 contracts"), ("absent.yaml", "absent.yaml"), ("x" * 300, "too long")]
)
def test_check_without_a_contract(cli, path, message):
    assert message in cli(f"check {path}", 1)


def test_check_finds_what_pytest_finds(cli, project):
    contract = "metric: {id: accuracy}\ncandidates: {pr: {metrics: m.json}}\n"
    for folder in ("a", ".venv", "build", "node_modules/x", "env"):
        project.write(f"{folder}/task.yaml", contract)
    project.write("env/pyvenv.cfg", "")
    project.write("tekton/task.yaml", "apiVersion: tekton.dev/v1\n")
    assert json.loads(cli("check --json", 0))["path"] == "a/task.yaml"
    project.write("b/c/.clio-coder/validation.yaml", "notes: Words.\n")
    found = [entry["path"] for entry in json.loads(cli("check --json .", 0))["contracts"]]
    assert found == [entry["path"] for entry in project.run().report["contracts"]]
    assert len(found) == 2

    project.write("task.yaml", contract)
    project.write("a/task.yaml", contract + "basline: main\n")
    text = cli("check .", 1)
    assert "a/task.yaml:3: unknown key `basline`" in text
    assert "task.yaml: a valid task contract" in text
    explained = json.loads(cli("check --json", 1))
    assert (explained["path"], explained["valid"], len(explained["faults"])) == ("task.yaml", False, 1)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("validation.yaml", "validation: []", "the similar `validators` is prose that is never checked; the other"),
        ("validation.yaml", "verdict: x", "did you mean `verdicts`? It is prose that is never checked"),
        ("task.yaml", "zzz: 1", "`zzz`; choose from baseline, gate, pass_env, assume, protect, extends, metric, "),
        (
            "task.yaml",
            "objectives: 1",
            "did you mean `objective`? It is accepted for SIDERIUS's sake and states no rule",
        ),
        ("task.yaml", "task_health: {plugin: []}", "did you mean `plugins`? It is accepted for SIDERIUS's sake"),
    ],
)
def test_an_unknown_key_is_not_led_to_one_that_checks_nothing(cli, project, name, text, said):
    project.write(name, text + ("\nmetric: {id: accuracy}" if name == "task.yaml" else ""))
    output = cli(f"check {name}", 1)
    assert said in output
    assert not {"validators", "notes", "judge_blocks", "providers"} & set(output.strip().split(", "))


def schema_faults(cli, kind, contract):
    schema = json.loads(cli(f"schema {kind}"))
    return [error.message for error in jsonschema.Draft202012Validator(schema).iter_errors(yaml.safe_load(contract))]


@pytest.mark.parametrize("kind", ["task", "validation", "verifiers"])
def test_the_schema_uses_only_keywords_that_editors_know(cli, kind):
    text = cli(f"schema {kind}")
    jsonschema.Draft202012Validator.check_schema(json.loads(text))
    assert [word for word in ("gt", "ge", "lt", "le") if f'"{word}":' in text] == []


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_template_fits_the_schema(cli, template):
    (path,) = (path for path in (ROOT / "contracts" / template).glob("*.yaml") if path.name != "cases.yaml")
    assert schema_faults(cli, path.stem, path.read_text()) == []


def constrained(text):
    return f"{{metric: {{id: mae}}, evaluation: {{constraints: [{{component: mae, {text}}}]}}}}"


@pytest.mark.parametrize(
    ("kind", "contract"),
    [
        ("validation", "{candidates: {old: {git: main}, new: }, baseline: old}"),
        ("validation", "{environment: any laptop, inputs: [mesh.nc]}"),
        ("task", "{metric: {id: mae}, candidates: {1: {predictions: 2024}}, gate: [1]}"),
    ],
)
def test_the_schema_accepts_the_short_forms(cli, kind, contract):
    assert schema_faults(cli, kind, contract) == []


@pytest.mark.parametrize(
    ("kind", "contract"),
    [
        ("task", "{data: {path: x.csv}}"),
        ("task", "{metric: {id: mae}, basline: main}"),
        ("task", "{metric: {id: mae, direction: up}}"),
        ("task", "{metric: {id: mae}, gate: some}"),
        ("task", "{metric: {id: mae}, candidates: {a: {command: python run.py}}}"),
        ("task", "{metric: {id: mae}, candidates: {a: {predict: 'm.py:f', batch_size: 0}}}"),
        ("task", "{metric: {id: mae, function: no_colon}}"),
        ("task", constrained("op: '==', threshold: 1")),
        ("task", constrained("op: '<', threshold: main")),
        ("task", constrained("op: '<', threshold: 1, tolerance: 0.1")),
        ("task", constrained("op: '<', threshold: baseline, confidence: 95")),
        ("validation", "{objective: {check: b, metric: ms, direction: lower, trials: 2}}"),
        ("validation", "{artifacts: [{format: netcdf}]}"),
        ("validation", "{runtime: {kind: cloud}}"),
    ],
)
def test_the_schema_refuses_what_check_refuses(project, cli, kind, contract):
    project.write(f"{kind}.yaml", contract)
    cli(f"check {kind}.yaml", 1)
    assert schema_faults(cli, kind, contract)


def follow(project, cli, line):
    """Runs a command of the manual, which must succeed."""
    command, _, target = line.partition(" > ")
    program, *words = shlex.split(command, comments=True)
    if program == "evalcontract":
        text = cli(shlex.join(words))
        if target:
            project.write(target, text)
        return text
    assert program == "pytest", line
    run = Run(project.pytester.runpytest_inprocess(*words), project.path)
    assert run.code == 0, run.text
    return run.text


@pytest.mark.parametrize(
    "page", ["reference/cli.md", "reference/reports.md", "how-to/gate-in-ci.md", "how-to/split-across-jobs.md"]
)
def test_the_manuals_commands_work(project, cli, page):
    project.csv("data/truth.csv", id=IDS, label=LABELS)
    project.csv("out/model.csv", id=IDS, prediction=GUESSES)
    if page != "reference/cli.md":
        cli("init")
        project.commit()
        project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    printed = "".join(follow(project, cli, line) for block in shown_in(page, "sh") for line in block.splitlines())
    assert printed
    for output in shown_in(page, "text"):
        assert output in printed


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_workflows_commands_give_one_verdict(project, cli, service):
    cli("init")
    project.commit()
    base = project.git("rev-parse", "HEAD").strip()
    workflow = yaml.safe_load((ROOT / f"docs/ci/{service}.yml").read_text())
    jobs = [workflow.get("jobs", workflow)[name] for name in ("cpu", "gpu", "merge")]
    lines = [line for job in jobs for line in job.get("script") or [step.get("run", "") for step in job["steps"]]]
    commands = [line.replace("$BASE", base) for line in lines if line.startswith(("pytest", "evalcontract"))]
    printed = [follow(project, cli, command) for command in commands]
    assert "evalcontract: partial (allowed by --eval-allow-incomplete)" in printed[1]
    assert "passed; report: reports/merged" in printed[2]


def test_init_takes_predictions_given_twice(project):
    for name in ("truth", "first", "second"):
        project.csv(f"{name}.csv", id="ab", **{"label" if name == "truth" else "prediction": "xy"})
    assert main(["init", "--data=truth.csv", "--predictions=first.csv", "--predictions=second.csv"]) == 0
    assert list(project.run().statuses) == ["first", "second"]
