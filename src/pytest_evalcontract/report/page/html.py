"""A report, or the trend of several, as one self-contained page, with no script."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from pytest_evalcontract.report import figures, headline, leaderboard, standing, summary, trend
from pytest_evalcontract.report.history import History
from pytest_evalcontract.report.model import Report
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.verdict.changes import describe_answers, describe_counts, describe_slice
from pytest_evalcontract.verdict.numbers import format_number, format_signed

from . import plots, views
from .lettering import by_direction


def render(report: Report, index_link: str | None = None) -> str:
    """`index_link` leads from the page to `changes/index.html`."""
    return _template("page.html").render(report=report, contracts=report.worst_first(), index_link=index_link)


def render_trend(histories: Sequence[History]) -> str:
    return _template("trend.html").render(histories=histories, trend=trend)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        shown=format_number,
        signed=format_signed,
        headline=headline.first_line,
        in_attribute=_in_attribute,
        arrow=views.format_arrow,
    )
    environment.globals.update(figures=figures, headline=headline, standing=standing, summary=summary)
    environment.globals.update(
        leaderboard=leaderboard,
        plots=plots,
        views=views,
        describe_answers=describe_answers,
        describe_counts=describe_counts,
        describe_slice=describe_slice,
    )
    return environment.get_template(name)


def _visible(value: object) -> object:
    """Escaping stops markup, but not the control characters that would hide or reorder text."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    pieces = by_direction(printable(value))
    return Markup().join(Markup("<bdi>%s</bdi>") % piece if is_leftward else piece for piece, is_leftward in pieces)


def _in_attribute(text: str) -> Markup:
    return escape(printable(text))
