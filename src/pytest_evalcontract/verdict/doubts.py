"""Doubts and notes, weighed against what a contract assumes."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pytest_evalcontract.contract.doubts import Doubt, Note, Remark

from .frozen import Frozen

_PLAIN_KEY = re.compile(r"[\w./:=-]*\w")


class StatedDoubt(Frozen):
    """A doubt as a report holds it."""

    assumption: str  # the key under `assume` that lifts it
    message: str
    reason: str | None = None  # the contract's, if it does lift it

    @property
    def is_open(self) -> bool:
        return self.reason is None

    def __str__(self) -> str:
        key = self.assumption if _PLAIN_KEY.fullmatch(self.assumption) else json.dumps(self.assumption)
        return f"{self.message}\n  or, if you know better, add this under `assume:`\n    {key}: YOUR REASON"


class Weighed(NamedTuple):
    notes: tuple[str, ...]
    doubts: tuple[StatedDoubt, ...]


def weigh(
    remarks: Iterable[Remark],
    assumed: Mapping[str, str],
    *,
    is_needed: bool = True,
    candidate: str | None = None,
    component: str | None = None,
) -> Weighed:
    """A doubt about something that no rule or ranking needs is a note."""
    notes, doubts = [], []
    for remark in remarks:
        if isinstance(remark, Doubt) and is_needed:
            key = remark.key(candidate, component)
            doubts.append(StatedDoubt(assumption=key, message=remark.message, reason=assumed.get(key)))
        elif isinstance(remark, Note | Doubt):
            notes.append(remark.message)
        else:
            raise TypeError(f"{remark!r} must be a Note or a Doubt")
    return Weighed(tuple(dict.fromkeys(notes)), tuple(dict.fromkeys(doubts)))


def still_open(doubts: Iterable[StatedDoubt]) -> list[StatedDoubt]:
    return [doubt for doubt in doubts if doubt.is_open]
