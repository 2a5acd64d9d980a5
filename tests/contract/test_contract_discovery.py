"""Which files are contracts."""

import pytest

FOREIGN = {
    "tekton/task.yaml": "apiVersion: tekton.dev/v1\nkind: Task\nspec:\n  metric: x\n---\nkind: TaskRun\n",
    "concourse/task.yml": "platform: linux\nrun: {path: make}\n",
    "lm-eval/task.yaml": "task: qa\ndoc_to_text: !function utils.text\nmetric_list:\n- metric: acc\n",
    "helm/task.yaml": "{{- if .Values.on }}\nkind: Task\nlabels: {a: b, gate: c}\nname: {{ .Name }}\n{{- end }}\n",
    "tag/task.yaml": "run: !!python/object/apply:os.mkdir [ran]\n",
    "symfony/validation.yaml": "App\\Entity\\User:\n  properties:\n    name: [NotBlank: ~]\n",
}
CONTRACT = "metric: {id: accuracy}\ncandidates: {a: {metrics: m.json}}\n"


def write_contract(project, name):
    project.write(name, CONTRACT).with_name("m.json").write_text('{"accuracy": 1}')


def paths(run):
    return sorted(found["path"] for found in run.report["contracts"])


def test_other_tools_files_are_passed_over_and_named_but_a_broken_contract_is_an_error(project):
    for name, text in FOREIGN.items():
        project.write(name, text)
    write_contract(project, "real/task.yaml")
    run = project.run()
    assert (run.code, paths(run)) == (0, ["real/task.yaml"])
    assert all(name in run.text for name in FOREIGN)
    assert not (project.path / "ran").exists()

    project.write("broken/task.yaml", "metric: {id: accuracy\ncandidates: [")
    run = project.run()
    assert run.code != 0
    assert "broken/task.yaml:2: invalid YAML" in run.text


def test_another_name_needs_a_companion_or_the_command_line(project):
    for name in ("task.yml", "speed.yaml", "size.yaml"):
        write_contract(project, name)
    project.write("size.pytest.yaml", "gate: all")
    assert paths(project.run()) == ["size.yaml", "task.yml"]
    assert paths(project.run("speed.yaml")) == ["speed.yaml"]
    assert paths(project.run("size.pytest.yaml")) == ["size.yaml"]


def test_paths_under_the_hidden_folder_start_at_its_parent(project):
    project.write(".clio-coder/task.yaml", CONTRACT)
    project.write("m.json", '{"accuracy": 1}')
    run = project.run()
    assert (run.code, paths(run)) == (0, [".clio-coder/task.yaml"])


def test_required_folders_cannot_be_ignored(project):
    write_contract(project, "evals/task.yaml")
    project.write("tests/test_unit.py", "def test_unit(): pass")
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\nevalcontract_paths = evals")
    project.write("conftest.py", "collect_ignore_glob = ['evals/*']")
    assert paths(project.run()) == ["evals/task.yaml"]


@pytest.mark.parametrize(("args", "code"), [([], 2), (["-n", "2"], 1), (["-o", "evalcontract_paths=evals"], 2)])
@pytest.mark.parametrize(
    "skip", ["importorskip('absent', reason='no driver')", "skip('no driver', allow_module_level=True)"]
)
def test_a_contract_in_a_skipped_folder_is_not_green(project, skip, args, code):
    write_contract(project, "task.yaml")
    write_contract(project, "evals/deep/task.yaml")
    project.write("evals/conftest.py", f"import pytest\npytest.{skip}")
    run = project.run(*args)
    assert run.code == code
    assert "evals/deep/task.yaml:1: not checked, because pytest skipped the folder evals: no driver" in run.text


def test_a_skipped_folder_that_is_ignored_or_has_no_contract(project):
    write_contract(project, "task.yaml")
    write_contract(project, "evals/task.yaml")
    for folder in ("evals", "unit"):
        project.write(f"{folder}/conftest.py", "import pytest\npytest.importorskip('absent')")
    run = project.run("--ignore=evals")
    assert (run.code, paths(run)) == (0, ["task.yaml"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("task.pytest.yaml", "gate: all", "other/task.pytest.yaml:1: there is no `task.yaml` beside this companion"),
        ("task.yaml", "", "other/task.yaml:1: the contract is empty"),
        ("task.yaml", "Metric: {id: accuracy}", "other/task.yaml:1: unknown key `Metric`; did you mean `metric`?"),
    ],
)
def test_a_damaged_contract_does_not_vanish_beside_a_good_one(project, name, text, message):
    write_contract(project, "task.yaml")
    project.write(f"other/{name}", text)
    run = project.run()
    assert run.code != 0
    assert message in run.text
