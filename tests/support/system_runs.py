"""Helpers for the tests of programs, evaluators and judges."""

import shutil

from support import ROOT


def copy_example(project, name, page=None):
    shutil.copytree(ROOT / "examples" / name, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("venv"))
    if page:
        assert (project.path / "task.yaml").read_text() in (ROOT / "docs" / page).read_text()


def edit(project, file, old, new):
    text = (project.path / file).read_text()
    assert old in text
    project.write(file, text.replace(old, new))


def everything_written(project):
    return "\n".join(path.read_text(errors="replace") for path in project.path.rglob("*") if path.is_file())


def standings(run):
    return {name: (status, run.ranks[name]) for name, status in run.statuses.items()}


def said_of(run, name):
    return "\n".join(check["message"] for check in run.candidate(name)["checks"])


def switch_for(project, file):
    """Gives a function after which the system raises if it is run. No file of the project changes for that."""
    flag = project.path.with_name(f"{project.path.name}.off")
    guard = f"import os\nassert not os.path.exists({str(flag)!r}), 'a system ran'\n"
    project.write(file, guard + (project.path / file).read_text())
    return flag.touch
