"""A place in a contract, and what each key must do when it is written there."""

from collections.abc import Callable
from dataclasses import dataclass, field

SECTION = object()  # in place of a value: the key holds a mapping whose own keys are tried


class Together(dict):
    """In place of a value: the whole mapping, for a key that cannot be changed without others."""


@dataclass(frozen=True)
class Place:
    """Every key of `schema` is added to `base` in turn. Unless it is listed here, it must change the run."""

    name: str
    schema: type
    around: Callable[[dict], dict]  # puts the mapping into a contract
    base: dict
    values: dict  # what is written for each key
    refused: str = ""
    warned: str = ""
    shown_by: dict = field(default_factory=dict)  # for an effect that is costly to show, the test that does
    only: str = ""  # for a place that differs from another in just these keys
    file: str = "task.yaml"
