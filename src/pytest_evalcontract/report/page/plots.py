"""The page's plots, as inline SVG that takes its colours from the page's light or dark theme."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, product
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.figure import Figure

from pytest_evalcontract.report.figures import short_unit
from pytest_evalcontract.report.history import Series, Step
from pytest_evalcontract.report.text import one_line
from pytest_evalcontract.verdict.numbers import format_signed
from pytest_evalcontract.verdict.records import Component

from .lettering import distinct_labels, shortened
from .views import Point, pareto_front

# Matplotlib knows no CSS variables, so it draws in these stand-ins, which are then replaced.
_INK = {name: f"#0000a{n}" for n, name in enumerate(("text", "muted", "line", "card", "accent", "passed", "failed"))}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "evalcontract",
    "text.parse_math": False,  # a `$` in a name is not a formula
    "font.size": 10,
    "text.color": _INK["text"],
    "axes.labelcolor": _INK["muted"],
    "axes.edgecolor": _INK["line"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": _INK["line"],
    "xtick.labelcolor": _INK["muted"],
    "ytick.labelcolor": _INK["muted"],
    **{f"{axis}tick.{size}.size": 0 for axis in "xy" for size in ("major", "minor")},
}
_WIDTH = 4.8  # inches: at a phone's width, the text is still near its own size
_LABELS = 10
_DOTS = 120
_BESIDE_A_DOT, _ACROSS_A_PLOT = 30, 52  # letters in a line
_PLACES = ((1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 2), (0, -2))


def trade_off(points: Sequence[Point], x: Component, y: Component, limits: Mapping[str, Sequence[float]]) -> Markup:
    front = pareto_front(points, x, y)
    with _axes(3.4) as axes:
        axes.grid(linewidth=0.6)
        for limit in limits.get(x.id, ()):
            axes.axvline(limit, color=_INK["failed"], linestyle=(0, (4, 3)), linewidth=1)
        for limit in limits.get(y.id, ()):
            axes.axhline(limit, color=_INK["failed"], linestyle=(0, (4, 3)), linewidth=1)
        axes.plot([p.x for p in front], [p.y for p in front], drawstyle="steps-post", color=_INK["accent"])
        size = 46 if len(points) <= 50 else 12
        for chosen, look in (
            (
                [p for p in points if not (p.eligible or p.not_run)],
                {"marker": "x", "c": _INK["failed"], "s": size * 0.8},
            ),
            ([p for p in points if p.not_run], {"fc": "none", "ec": _INK["muted"], "s": size}),
            ([p for p in points if p.eligible], {"c": _INK["muted"], "s": size, "linewidths": 0}),
            (front, {"c": _INK["accent"], "s": max(size, 24)}),
            ([p for p in points if p.winner], {"marker": "*", "c": _INK["passed"], "s": 260, "ec": _INK["card"]}),
        ):
            if chosen:
                axes.scatter([p.x for p in chosen], [p.y for p in chosen], zorder=3, **look)
        axes.margins(0.12)
        axes.set_xlabel(_scale(axes, "x", x, [*(p.x for p in points), *limits.get(x.id, ())]))
        axes.set_ylabel(_scale(axes, "y", y, [*(p.y for p in points), *limits.get(y.id, ())]))
        labels = distinct_labels([point.name for point in points], _BESIDE_A_DOT)
        named = [p for p in points if p.required or p.winner] + front
        if len(points) <= _LABELS:
            named += points
        elif winner := next((point for point in points if point.winner), None):  # in a crowd, it would cover others
            axes.set_title(f"★ {labels[winner.name]}", loc="left", color=_INK["passed"], fontsize=10, fontweight="bold")
            named = [point for point in named if not point.winner]
        _label(axes, {point: labels[point.name] for point in named}, points)
        return _svg(axes.figure)


def distributions(samples: Mapping[str, Sequence[float]], component: Component, winner: str | None) -> Markup:
    """Each name stands above its dots, where it has the plot's whole width."""
    labels = distinct_labels(samples, _ACROSS_A_PLOT)
    lines = max(label.count("\n") + 1 for label in labels.values())
    pitch = 1 + 0.6 * lines
    with _axes(0.65 + 0.28 * pitch * len(samples)) as axes:
        axes.grid(axis="x", linewidth=0.6)
        for place, (name, values) in enumerate(samples.items()):
            row, has_won = place * pitch, name == winner
            axes.text(
                0,
                row - 0.42,
                "★ " * has_won + labels[name],
                transform=axes.get_yaxis_transform(),
                va="bottom",
                color=_INK["passed" if has_won else "text"],
                in_layout=False,
            )
            dots = np.quantile(values, np.linspace(0, 1, min(len(values), _DOTS)), method="nearest")
            jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(dots))
            axes.scatter(dots, row + jitter, s=12, c=_INK["accent"], alpha=0.45, linewidths=0)
            low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
            axes.barh(row, high - low, 0.56, low, fill=False, edgecolor=_INK["muted"], linewidth=0.8)
            axes.plot([median] * 2, [row - 0.34, row + 0.34], color=_INK["text"], linewidth=1.6)
        axes.use_sticky_edges = False
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.set_ylim((len(samples) - 1) * pitch + 0.6, 0.5 - pitch)
        axes.set_xlabel(_scale(axes, "x", component, [value for values in samples.values() for value in values]))
        return _svg(axes.figure)


def over_time(series: Series) -> Markup:
    """No line joins two values that cannot be compared."""
    places = [reading.run.index for reading in series.readings]
    values = [reading.value for reading in series.readings]
    worst = next(iter(series.losses), None)
    with _axes(3) as axes:
        axes.grid(axis="y", linewidth=0.6)
        for step in series.steps:
            ends = step.before.run.index, step.after.run.index
            if step.changes:
                axes.axvline(sum(ends) / 2, color=_INK["muted"], linewidth=1)
            else:
                ink = _INK["failed" if step is worst else "accent"]
                axes.plot(ends, (step.before.value, step.after.value), "--" if step.doubt else "-", c=ink)
        axes.scatter(places, values, s=22 if len(values) <= 50 else 6, c=_INK["accent"], zorder=3)
        named = series.readings[:: -(len(places) // _LABELS + 1)]
        axes.set_xticks([r.run.index for r in named], [one_line(r.run.commit) for r in named], rotation=45, ha="right")
        axes.set_ylabel(_scale(axes, "y", series.component, values))
        if worst:
            _mark_loss(axes, worst)
        return _svg(axes.figure)


def _mark_loss(axes: Any, step: Step) -> None:
    """Its label stands above the plot, where it can cover nothing."""
    after = step.after
    axes.scatter(after.run.index, after.value, s=60, c=_INK["failed"], zorder=4)
    label = f"● largest loss: {format_signed(step.difference)}{'?' * bool(step.doubt)} at {one_line(after.run.commit)}"
    axes.set_title(label, loc="left", color=_INK["failed"], fontsize=10, fontweight="bold")


@contextmanager
def _axes(height: float) -> Iterator[Any]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of glyphs that its font lacks: the browser draws the text
        yield Figure((_WIDTH, height), dpi=72, layout="constrained").subplots()


def _scale(axes: Any, name: str, component: Component, values: Sequence[float]) -> str:
    """Sets an axis's scale and ticks, and returns its title."""
    axis, logarithmic = getattr(axes, f"{name}axis"), 0 < 20 * min(values) < max(values)
    if logarithmic:
        axes.set(**{f"{name}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3) if max(values) < 500 * min(values) else (1,)))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(7 if name == "y" else 5, steps=[1, 2, 5, 10]))
    large = max(map(abs, values)) >= 10_000
    axis.set_major_formatter(ticker.EngFormatter(sep="") if large else ticker.StrMethodFormatter("{x:g}"))
    if 0 < max(values) - min(values) < 1e-4 * max(map(abs, values)):  # six digits would make all ticks alike
        axis.set_major_locator(ticker.MaxNLocator(3))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.12g}"))
    unit = f" ({component.unit})" if short_unit(component) else ""
    title = shortened(component.id, 30) + one_line(unit)
    return title + ("\n" if name == "y" and len(title) > 20 else ", ") + f"{component.direction} is better"


def _label(axes: Any, named: Mapping[Point, str], avoided: Sequence[Point]) -> None:
    """Each name goes to the first free place around its point; one that finds none is left to the ranking."""
    axes.figure.draw_without_rendering()
    frame = axes.get_window_extent()
    taken: list[Any] = []
    dots = axes.transData.transform([(p.x, p.y) for p in avoided])
    for point, label in islice(named.items(), _LABELS):
        # The winner and a required candidate are named even in a crowd, at the cost of covering a dot.
        for may_cover, (dx, dy) in product((False, True) if point.required or point.winner else (False,), _PLACES):
            text = axes.annotate(
                label,
                (point.x, point.y),
                (dx * (6 if dy else 10), dy * 5),
                textcoords="offset points",
                ha=("center", "left", "right")[dx],
                va=("center", "bottom", "top")[np.sign(dy)],
                fontweight="bold" if point.winner or point.required else "normal",
                color=_INK["passed" if point.winner else "text"],
                zorder=5,
                in_layout=False,
            )
            box = text.get_window_extent()
            inside = frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1)
            if inside and not box.count_overlaps(taken) and (may_cover or not box.padded(3).count_contains(dots)):
                taken.append(box)
                break
            text.remove()


def _svg(figure: Figure) -> Markup:
    file = io.StringIO()
    figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))

    def themed(tag: re.Match[str]) -> str:
        text = re.sub(r'^<g id="[^"]*"', "<g", tag[0])  # each plot would repeat these ids
        for name, colour in _INK.items():
            text = text.replace(colour, f"var(--{name})")
        return text

    # Matplotlib has escaped users' text, which stands between the tags and is left alone.
    return Markup(re.sub(r"<[^>]*>", themed, "<svg" + file.getvalue().partition("<svg")[2]))
