"""The files that `evalcontract init` writes: a template as it is, or fitted to the user's own data."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from shlex import quote

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tasks.registry import recognisers
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number

from .infer import Survey, survey

TEMPLATES = (*sorted(recognisers()), "latency", "baseline", "experiment", "judge", "scores")
_DEFAULT = "classification"
_FOLDER = Path(__file__).parents[1] / "templates"
_JUDGE = "First fill in your judge's `base_url` and `model` in task.yaml, and install the `judge` extra."


def write_starter(
    folder: Path,
    template: str | None,
    data: Path | None,
    predictions: Sequence[Path],
    id_column: str | None,
    label: str | None,
) -> str:
    """Returns what to tell the user."""
    if data and predictions:
        if template not in (None, *recognisers()):
            *others, last = sorted(recognisers())
            raise EvidenceError(f"--data fits the {', '.join(others)} and {last} templates, not `{template}`")
        files, notes = _fitted(survey(data, predictions, template, id_column, label), folder, data)
    elif data or predictions or id_column or label:
        raise EvidenceError("to fit the starter to your files, give both --data and --predictions")
    else:
        paths = [path for path in sorted((_FOLDER / (template or _DEFAULT)).iterdir()) if path.is_file()]
        notes = []
        if template == "judge":
            paths.append(_FOLDER / "rubrics/correctness.yaml")
            notes.append(_JUDGE)
        files = {path.name: path.read_text("utf-8") for path in paths}
    _write(folder, files)
    command = "pytest --eval-contract" + ("" if folder == Path() else f" {quote(str(folder))}")
    return "\n".join([*(f"wrote {folder / name}" for name in files), "", *notes, f"Run: {command}"])


def _write(folder: Path, files: Mapping[str, str]) -> None:
    if taken := [str(folder / name) for name in files if os.path.lexists(folder / name)]:
        raise EvidenceError(f"nothing was written, as it would overwrite {join_names(taken)}; name another folder")
    made = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                made.append(folder / name)
                file.write(text)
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
