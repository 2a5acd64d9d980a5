"""The commands that read saved reports: `merge` and `trend`."""

import argparse
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import sha256, write_whole
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.report import store, terminal
from pytest_evalcontract.report.changes import with_files_copied
from pytest_evalcontract.report.history import histories
from pytest_evalcontract.report.merge import merged
from pytest_evalcontract.report.model import Provenance
from pytest_evalcontract.report.places import PAGE, ReportError, require_free
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.report.trend import lines


def merge(arguments: argparse.Namespace) -> int:
    output = arguments.output.resolve()
    folders = [place.resolve().parent if place.is_file() else place.resolve() for place in arguments.reports]
    if output in folders or output in map(Path.resolve, arguments.reports):
        raise ReportError("--output is one of the reports to merge; name another folder")
    with store.reserved(output, arguments.eval_html):
        report = merged({str(place): store.read(place) for place in arguments.reports})
        _require_current(report.provenance)
        report = with_files_copied(report, folders, arguments.output)
        store.write(report, output, arguments.eval_html)
    for line, _ in terminal.lines(report):
        print(line)
    print(printable(f"{report.status}; report: {arguments.output}"))
    return 0 if report.status == "passed" else 1


def _require_current(made: Provenance) -> None:
    """In a clone, the verdict is taken for that of the files there. Outside one, any report can be merged."""
    here = Path.cwd()
    try:
        repository = Repository(here)
        head = repository.at(repository.commit("HEAD"))
        edited = repository.edited()
    except EvidenceError:
        return
    remedy = "run the contracts again, or run `merge` outside this clone"
    # Pytest's rootdir may be in a submodule.
    if made.git_commit not in (None, head.commit, *(inner.commit for inner in head.submodules.values())):
        raise ReportError(
            f"the report is of commit {str(made.git_commit)[:12]}, but {head.commit[:12]} is checked out; {remedy}"
        )
    for path in edited:
        name = format_path(path, here)
        if name in made.files and not (path.exists() and sha256(path) == made.files[name]):
            raise ReportError(f"{name} has been edited since the report was made; {remedy}")


def trend(arguments: argparse.Namespace) -> int:
    reports = [store.read(path) for place in arguments.reports for path in _reports_in(place)]
    commits = {report.provenance.git_commit for report in reports if report.provenance.git_commit}
    found = histories(reports, _known_commits(commits, [Path.cwd(), *arguments.reports]))
    if arguments.eval_html:
        require_free({arguments.eval_html: PAGE})
        write_whole({arguments.eval_html: store.pages().render_trend(found)})
    print("\n\n".join("\n".join(lines(history)) for history in found))
    return 0


def _known_commits(commits: set[str], places: list[Path]) -> list[str]:
    """The oldest first, from the first clone around these places that has any of them."""
    for folder in dict.fromkeys(place if place.is_dir() else place.parent for place in places):
        with suppress(EvidenceError):
            if known := Repository(folder.absolute()).oldest_first(commits):
                return known
    return []


def _reports_in(place: Path) -> list[Path]:
    if not place.exists():
        raise ReportError(f"{place} does not exist")
    paths = sorted(place.rglob("report.json")) if place.is_dir() else [place]
    if not paths:
        raise ReportError(f"there is no report.json in {place} or below it")
    return paths
