"""`evalcontract merge`."""

import argparse
from pathlib import Path

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.report import store, terminal
from pytest_evalcontract.report.changes import with_files_copied
from pytest_evalcontract.report.merge import merge
from pytest_evalcontract.report.model import Provenance
from pytest_evalcontract.report.text import printable

NAME = "merge"
HELP = "join the reports of CI jobs into one verdict"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", type=Path, metavar="DIR", help="each job's report folder")
    parser.add_argument("--output", required=True, type=Path, metavar="DIR", help="the folder for the joined report")
    parser.add_argument("--eval-html", type=Path, metavar="FILE", help="also write the page")


def run(arguments: argparse.Namespace) -> int:
    output = arguments.output.resolve()
    folders = [place.resolve().parent if place.is_file() else place.resolve() for place in arguments.reports]
    if output in folders or output in map(Path.resolve, arguments.reports):
        raise store.ReportError("--output is one of the reports to merge; name another folder")
    with store.reserved(output, arguments.eval_html):
        report = merge({str(place): store.read(place) for place in arguments.reports})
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
        raise store.ReportError(
            f"the report is of commit {str(made.git_commit)[:12]}, but {head.commit[:12]} is checked out; {remedy}"
        )
    for path in edited:
        name = format_path(path, here)
        if name in made.files and not (path.exists() and sha256(path) == made.files[name]):
            raise store.ReportError(f"{name} has been edited since the report was made; {remedy}")
