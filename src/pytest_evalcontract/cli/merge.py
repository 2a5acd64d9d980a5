"""`evalcontract merge`."""

import argparse
from pathlib import Path

from pytest_evalcontract.report import store, terminal
from pytest_evalcontract.report.changes import with_files_copied
from pytest_evalcontract.report.merge import merge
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
        report = with_files_copied(report, folders, arguments.output)
        store.write(report, output, arguments.eval_html)
    for line, _ in terminal.lines(report):
        print(line)
    print(printable(f"{report.status}; report: {arguments.output}"))
    return 0 if report.status == "passed" else 1
