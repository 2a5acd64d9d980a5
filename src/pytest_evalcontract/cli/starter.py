"""`evalcontract init`: a starter contract, or a CI workflow."""

import argparse
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from importlib import metadata
from pathlib import Path
from shlex import quote

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.tasks.registry import recognisers
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number

from .infer import Survey, survey

TEMPLATES = (*sorted(recognisers()), "cases", "latency", "baseline", "experiment", "judge", "scores")
_DEFAULT = "classification"
_FOLDER = Path(__file__).parents[1] / "templates"
_JUDGE = "First fill in your judge's `base_url` and `model` in task.yaml, and install the `judge` extra."
WORKFLOWS = {"github": ".github/workflows/evaluation.yml", "gitlab": ".gitlab-ci.yml"}
_PLACEHOLDER = "OWNER/pytest-evalcontract@COMMIT"
_ON_GITHUB = re.compile(r"\w+://(?:[^/@]+@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_LAST_STEPS = {
    "github": "Protect your main branch, and make `gate` a required status check.",
    "gitlab": 'Turn on "Pipelines must succeed".',
}


def init(arguments: argparse.Namespace) -> int:
    if arguments.ci and any((arguments.template, arguments.data, arguments.predictions, arguments.id, arguments.label)):
        raise EvidenceError("--ci writes only the workflow; write the contract with another `evalcontract init`")
    files, notes = _workflow(arguments.folder, arguments.ci) if arguments.ci else _starter(arguments)
    _write(arguments.folder, files)
    print(printable("\n".join([*(f"wrote {arguments.folder / name}" for name in files), "", *notes])))
    return 0


def _starter(arguments: argparse.Namespace) -> tuple[Mapping[str, str | bytes], list[str]]:
    """A template as it is, or fitted to the user's data: each file by its name, and what to tell the user."""
    folder, template, data, predictions = arguments.folder, arguments.template, arguments.data, arguments.predictions
    files: Mapping[str, str | bytes]
    if data and predictions:
        if template not in (None, *recognisers()):
            *others, last = sorted(recognisers())
            raise EvidenceError(f"--data fits the {', '.join(others)} and {last} templates, not `{template}`")
        files, notes = _fitted(survey(data, predictions, template, arguments.id, arguments.label), folder, data)
    elif data or predictions or arguments.id or arguments.label:
        raise EvidenceError("to fit the starter to your files, give both --data and --predictions")
    else:
        home, notes = _FOLDER / (template or _DEFAULT), []
        paths = [*home.glob("*"), *home.glob("*/*.png")]
        files = {path.relative_to(home).as_posix(): path.read_bytes() for path in sorted(paths) if path.is_file()}
        if template == "judge":
            files = {**files, "correctness.yaml": (_FOLDER / "rubrics/correctness.yaml").read_bytes()}
            notes.append(_JUDGE)
    return files, [*notes, "Run: pytest --eval-contract" + ("" if folder == Path() else f" {quote(str(folder))}")]


def _write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    if taken := [str(folder / name) for name in files if os.path.lexists(folder / name)]:
        raise EvidenceError(f"nothing was written, as it would overwrite {join_names(taken)}; name another folder")
    made = []
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                made.append(folder / name)
                file.write(text.encode() if isinstance(text, str) else text)
    except OSError as error:
        for path in made:
            with suppress(OSError):
                path.unlink()
        raise EvidenceError(f"cannot write the starter to {folder}: {error.strerror}") from None


def _fitted(found: Survey, folder: Path, data: Path) -> tuple[dict[str, str], list[str]]:
    def relative(path: Path) -> str:
        name = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
        if "*" in name:
            raise EvidenceError(f"{name}: a contract reads `*` as a pattern; rename the file")
        return _scalar(name)

    floor = found.is_higher_better
    weakest = (min if floor else max)(found.values.values())
    # Two digits, rounded to the lenient side: today's results pass, and a clear loss does not.
    threshold = Context(2, ROUND_FLOOR if floor else ROUND_CEILING).plus(Decimal(repr(weakest)))
    id_entry = f", id: {_scalar(found.id)}" if found.id else ""
    columns = f"{id_entry}, label: {_scalar(found.label)}"
    stems = {path.stem for path in found.values}
    entries = [
        f"  {_scalar(path.stem if len(stems) == len(found.values) else str(path))}: {{predictions: {relative(path)}}}\n"
        for path in found.values
    ]
    text = (_FOLDER / found.task / "task.yaml").read_text("utf-8")
    text = re.sub(r"(?<=threshold: )[\d.]+", f"{threshold:f}", text.partition("\ncandidates:\n")[0])
    text = re.sub(r"(?m)^data: .*", lambda _: f"data: {{path: {relative(data)}{columns}}}", text)
    joined = f"joined by `{found.id}`" if found.id else "matched by position, as there is no id column"
    article = "An" if found.task[0] in "aeiou" else "A"
    notes = [
        f"{article} {found.task} task: the label is `{found.label}`, and rows are {joined}.",
        *(f"  {path}: {found.metric} is {format_number(value)}" for path, value in found.values.items()),
        f"  a constant guess: {found.metric} is {format_number(found.constant)}",
        f"The threshold, {threshold:f}, is the weakest result rounded so that it passes. Set it to what you need.",
    ]
    if float(threshold) <= found.constant if floor else float(threshold) >= found.constant:
        notes.append("Warning: a constant guess would pass it too.")
    return {"task.yaml": "".join([text, "\ncandidates:\n", *entries])}, notes


def _scalar(text: str) -> str:
    """Quoted wherever YAML could read it as anything but this text."""
    plain = re.fullmatch(r"(?i)(?!(null|true|false|yes|no|on|off)$)(\.\./)*[a-z_][\w./-]*", text)
    return text if plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _workflow(folder: Path, service: str) -> tuple[dict[str, str], list[str]]:
    here = folder.resolve()
    top = next((place for place in (here, *here.parents) if (place / ".git").exists()), here)
    if top != here:  # a service ignores a workflow in any other folder, so nothing would be gated
        raise EvidenceError(f"a workflow belongs in the repository's root; run this in {top}")
    name, template = WORKFLOWS[service], Path(__file__).with_name("workflows") / f"{service}.yml"
    if os.path.lexists(path := folder / name):
        raise EvidenceError(f"nothing was written, as it would overwrite {path}; copy all of {template} into it")
    text = template.read_text("utf-8").replace(_PLACEHOLDER, _installed_from() or _PLACEHOLDER)
    steps = [
        "List your dependencies and pytest-evalcontract[html], by its git URL, in requirements.txt.",
        "Add the other extras that you installed, as in [html,vision].",
        "To try the gate on a branch, run: pytest --eval-contract --eval-protect=main",
    ]
    if _PLACEHOLDER in text:
        steps.append("In the workflow, replace OWNER and COMMIT with where on GitHub you take the plugin from.")
    return {name: text}, [*steps, _LAST_STEPS[service]]


def _installed_from() -> str | None:
    """The repository on GitHub and the commit that pip installed the plugin from, as a workflow names an action."""
    try:
        origin = json.loads(metadata.distribution("pytest-evalcontract").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    repository, commit = _ON_GITHUB.fullmatch(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    return f"{repository[1]}@{commit}" if repository and commit else None
