"""A comparison's numbers as text, each with its unit and with what it is of."""

import re
from dataclasses import dataclass

from pytest_evalcontract.verdict.decide import CheckResult
from pytest_evalcontract.verdict.numbers import format_number, format_signed
from pytest_evalcontract.verdict.records import Comparison, Component, Plan

_LINE = re.compile(r"^  (\S.{9}\S*) (.*)$", re.MULTILINE)  # as `format_block` writes it
_GAIN = re.compile(r"order statistics of the paired (ratio|improvement)")  # an experiment's method
_COUNT = re.compile(r"[\d,]+ rows|support [\d,]+")
_REMARKS = ("slices", "undecided", "difference", "result", "to decide", "note")
_LONGEST_UNIT = 5


@dataclass(frozen=True)
class Figure:
    label: str
    text: str
    note: str = ""  # the rows, group or seeds that it is of

    @property
    def subject(self) -> str:
        """The note, unless it is a bare count, which says nothing of what was compared."""
        return "" if _COUNT.fullmatch(self.note) else self.note

    @property
    def with_note(self) -> str:
        return f"{self.text} ({self.note})" if self.note else self.text


@dataclass(frozen=True)
class Figures:
    value: Figure
    rival: Figure | None  # the baseline's value, or a reference's
    allowed: Figure
    gap: Figure | None  # what the value is short by, over by, or has to spare
    margin: str
    difference: str | None
    bounds: str | None
    remarks: list[tuple[str, str]]  # the message's lines that qualify these numbers

    @property
    def chief(self) -> list[Figure]:
        return [figure for figure in (self.value, self.rival, self.allowed, self.gap) if figure]


@dataclass(frozen=True)
class _Unit:
    """An experiment compares a gain, such as 467x or 12%, and not the metric itself."""

    gain: str | None
    name: str

    def plain(self, number: float, *rivals: float) -> str:
        if self.gain is None:
            return format_number(number, *rivals) + self.name
        scale, sign = (1, "x") if self.gain == "ratio" else (100, "%")
        short, *others = (float(f"{scale * each:.3g}") for each in (number, *rivals))
        return format_number(scale * number if short in others else short, *(scale * r for r in rivals)) + sign

    def signed(self, number: float | None, lacking: str = "-") -> str:
        if number is None:
            return lacking
        return format_signed(number) + self.name if self.gain is None else "+" * (number > 0) + self.plain(number)


def short_unit(component: Component) -> str:
    """A long unit, such as `parameters`, only repeats the component's name."""
    return component.unit if len(component.unit) <= _LONGEST_UNIT else ""


def is_gain(comparison: Comparison) -> bool:
    return _GAIN.fullmatch(comparison.method) is not None


def figures_of(check: CheckResult, rules: Plan) -> Figures | None:
    """The numbers come from the comparison, and what they are of from the message, which alone holds that."""
    comparison = check.comparison
    if comparison is None:
        return None
    gain = _GAIN.fullmatch(comparison.method)
    name = next((short_unit(component) for component in rules.components if component.id == check.component), "")
    unit = _Unit(gain[1] if gain else None, f" {name}" if name else "")
    lines = [(label.strip(), text) for label, text in _LINE.findall(check.message)]
    labels = [label for label, _ in lines]
    at = labels.index("value") if "value" in labels else len(lines)
    (_, of_value), (rival_name, of_rival) = [*lines[at : at + 2], ("baseline", ""), ("baseline", "")][:2]
    worst_slice = dict(lines[:at]).get("worst")

    rival = None
    if comparison.baseline is not None:
        rival = Figure(rival_name, unit.plain(comparison.baseline, comparison.value), _note(of_rival))
    note = f"the median {gain[1]}" if gain else _note(of_value)
    rivals = [number for number in (comparison.allowed, comparison.baseline) if number is not None]
    bounds = " to ".join(unit.signed(bound, "unbounded") for bound in (comparison.low, comparison.high))
    return Figures(
        value=Figure("value", unit.plain(comparison.value, *rivals), ", ".join(filter(None, (worst_slice, note)))),
        rival=rival,
        allowed=Figure("allowed", f"{comparison.op} {unit.plain(comparison.allowed, comparison.value)}"),
        gap=_gap(comparison, unit, has_held=check.outcome == "passed"),
        margin=unit.signed(comparison.margin),
        difference=None if comparison.difference is None else unit.signed(comparison.difference),
        bounds=bounds if comparison.confidence else None,
        remarks=[line for line in lines if line[0] in _REMARKS],
    )


def _note(text: str) -> str:
    return text.partition(" (")[2].removesuffix(")")


def _gap(comparison: Comparison, unit: _Unit, *, has_held: bool) -> Figure | None:
    if comparison.margin is None:
        return None
    size = unit.signed(abs(comparison.margin)).removeprefix("+")
    if comparison.margin >= 0:
        return Figure("to spare" if has_held else "inside by", size)
    return Figure("short by" if comparison.op.startswith(">") else "over by", size)


def how_it_held(check: CheckResult, figures: Figures) -> str:
    """In one line, the value, what it was compared with and what it has to spare."""
    comparison = check.comparison
    spare = f", with {figures.gap.text} to spare" if figures.gap and figures.gap.label == "to spare" else ""
    if result := dict(figures.remarks).get("result"):  # an experiment's, which names its tier and has its own interval
        return f"{check.message.splitlines()[0]}: {result}{spare}"
    sides = (f"{f.text} ({f.subject})" if f.subject else f.text for f in (figures.value, figures.rival) if f)
    text = f"{check.id}: {' beside '.join(sides)}{spare}"
    if comparison and figures.bounds and figures.difference:
        support = format_number(comparison.support)
        text += f" (difference {figures.difference}, interval {figures.bounds}, n = {support}; {comparison.method})"
    return text
