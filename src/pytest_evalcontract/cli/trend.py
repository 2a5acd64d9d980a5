"""`evalcontract trend`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_evalcontract.host.files import write_whole
from pytest_evalcontract.report import store
from pytest_evalcontract.report.places import PAGE, may_write
from pytest_evalcontract.report.trend import wording
from pytest_evalcontract.report.trend.history import History, histories
from pytest_evalcontract.text.wording import missing_extra

NAME = "trend"
HELP = "show how the values in saved reports moved from commit to commit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", type=Path, metavar="DIR", help="searched for report.json at any depth")
    parser.add_argument("--eval-html", type=Path, metavar="FILE", help="also plot the values on a page")


def run(arguments: argparse.Namespace) -> int:
    found = histories([store.read(path) for place in arguments.reports for path in _reports_in(place)])
    if arguments.eval_html:
        _write_page(found, arguments.eval_html)
    print("\n\n".join("\n".join(wording.lines(history)) for history in found))
    return 0


def _reports_in(place: Path) -> list[Path]:
    if not place.exists():
        raise store.ReportError(f"{place} does not exist")
    paths = sorted(place.rglob("report.json")) if place.is_dir() else [place]
    if not paths:
        raise store.ReportError(f"there is no report.json in {place} or below it")
    return paths


def _write_page(found: Sequence[History], path: Path) -> None:
    if not may_write(path, PAGE):
        raise store.ReportError(f"--eval-html would replace {path}, which is not one of our pages; name another file")
    try:
        from pytest_evalcontract.report.page.html import render_trend
    except ImportError as error:
        raise store.ReportError(f"the page {missing_extra('html', error)}") from None
    write_whole({path: render_trend(found)})
