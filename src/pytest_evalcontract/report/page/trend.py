"""Histories as one self-contained page, with no script."""

from collections.abc import Sequence

from pytest_evalcontract.report.trend import wording
from pytest_evalcontract.report.trend.history import History

from . import plots
from .html import template


def render(histories: Sequence[History]) -> str:
    return template("trend.html").render(histories=histories, wording=wording, plots=plots)
