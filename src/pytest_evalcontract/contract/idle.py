"""Keys that are written where they have no effect. Each kind of contract has a table of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

from .common import Tolerance
from .errors import Fault
from .reading import Reading
from .yaml.fields import Node

Section = TypeVar("Section", bound=Node)
Whole = TypeVar("Whole")


@dataclass(frozen=True)
class Idle(Generic[Section, Whole]):
    """Keys of one section that have no effect under a condition, which is asked of the section and of the whole."""

    keys: tuple[str, ...]
    when: Callable[[Section, Whole], object]
    why: str
    is_error: bool = False  # released contracts must keep their verdict, so only a newer key can be refused

    def refused(self) -> Self:
        return replace(self, is_error=True)


ONE_BOUND: Idle[Tolerance, Any] = Idle(
    ("combine",), lambda tolerance, _: len(tolerance.bounds()) == 1, "the tolerance has only one bound"
)
FRACTION_OF_ZERO: Idle[Any, Any] = Idle(
    ("tolerance",),
    lambda rule, _: rule.threshold == 0 and rule.tolerance and rule.tolerance.bounds().keys() == {"relative"},
    "any fraction of a threshold of 0 is 0; use `absolute`",
)


def report_idle(
    table: Iterable[Idle[Section, Whole]], sections: Iterable[Section | None], whole: Whole, reading: Reading
) -> None:
    """The first row of the table that applies to a key gives the reason."""
    for section in filter(None, sections):
        unreported = set(section.model_fields_set)
        for row in table:
            written = [key for key in row.keys if key in unreported]
            if written and row.when(section, whole):
                unreported -= set(written)
                found = reading.faults if row.is_error else reading.notes
                found += [Fault(section.place(key), f"`{key}` has no effect here: {row.why}") for key in written]
