"""The report's files: written whole or not at all, and read back for merging."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from urllib.parse import quote

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json

from pytest_evalcontract.host.change_files import INDEX, remove_pairs
from pytest_evalcontract.host.files import write_whole
from pytest_evalcontract.text.wording import missing_extra
from pytest_evalcontract.verdict.records import Plan

from . import markdown
from .changes import write_index
from .model import SCHEMA, Report
from .places import LOCK, ReportError, locked, remove_ours, require_free, targets

REPORT_BYTES = 2**30


@contextmanager
def reserved(folder: Path, html: Path | None) -> Iterator[None]:
    """Keeps the folder for one run. Any older report is removed, so that a run that dies leaves none as its own."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder))
            remove_ours(folder, html)
            remove_pairs(folder)
            if html and html.resolve() in (path.resolve() for path in (*targets(folder, None), folder / INDEX)):
                raise ReportError(f"--eval-html would replace {html.name}; name another file")
            require_free(targets(folder, html))
            if all(path.name == LOCK for path in folder.iterdir()):  # never hide a folder of the user's from git
                (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise _unwritable(error.filename or folder, error) from None
        yield


def write(report: Report, folder: Path, html: Path | None) -> None:
    has_index = write_index(report, folder)
    contents = [markdown.render(report), _json(report) + "\n"]
    if html:
        link = quote(os.fsencode(os.path.relpath(folder / INDEX, html.parent)))
        contents.insert(0, pages().render(report, link if has_index else None))
    places = targets(folder, html)
    try:
        require_free(places)  # a command of the run may have put a file there
        write_whole(dict(zip(places, contents, strict=True)))
    except OSError as error:
        with suppress(OSError):
            remove_ours(folder, html)
        raise _unwritable(error.filename, error) from None


def _json(report: Report) -> str:
    try:
        return report.model_dump_json(by_alias=True, indent=1)
    except PydanticSerializationError:  # a file name that is not UTF-8: its stray bytes are spelled out
        text = json.dumps(report.model_dump(by_alias=True), indent=1, ensure_ascii=False)
        return re.sub("[\ud800-\udfff]", lambda found: f"\\\\u{ord(found[0]):x}", text)


def pages() -> ModuleType:
    """The module that renders them, which is slow to import."""
    try:
        return import_module(f"{__package__}.page.html")
    except ImportError as error:
        raise ReportError(f"the page {missing_extra('html', error)}") from None


def _unwritable(place: Path, error: OSError) -> ReportError:
    return ReportError(f"cannot write the report to {place}: {error.strerror}")


def read(place: Path) -> Report:
    """From a report folder, or its report.json."""
    path = place
    try:
        path = place if place.is_file() else place / "report.json"
        if path.stat().st_size > REPORT_BYTES:
            raise ReportError(f"{path} is over the limit of {REPORT_BYTES:,} bytes")
        content = from_json(path.read_bytes(), allow_inf_nan=False)
    except OSError as error:
        raise ReportError(f"{path} is missing or unreadable ({error.strerror}); did that job finish?") from None
    except ValueError as error:
        raise ReportError(f"{path} is truncated or is not JSON: {error}") from None
    schema = content.get("schema") if isinstance(content, dict) else None
    if schema != SCHEMA:
        newer = str(schema).startswith("evalcontract.report/")
        hint = f"has the newer format {schema}; upgrade pytest-evalcontract" if newer else "is not one of our reports"
        raise ReportError(f"{path} {hint}")
    try:
        report = Report.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise ReportError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    for contract in report.contracts:
        if not _is_coherent(contract.rules):
            raise ReportError(f"{path} is damaged: the rules of {contract.path} contradict themselves")
    return report


def _is_coherent(rules: Plan) -> bool:
    """What a loaded contract guarantees, and the verdict relies on."""
    components = {component.id for component in rules.components}
    return (
        {*rules.required, *rules.references, *(check.candidate for check in rules.checks)} <= set(rules.candidates)
        and {rules.primary, *(term.component for term in rules.terms)} <= {None, *components}
        and all(term.weight > 0 and term.lower < term.upper for term in rules.terms)
    )
