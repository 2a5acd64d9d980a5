"""A place in a contract, and what each key must do when it is written there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

SECTION = object()  # in place of a value: the key holds a mapping whose own keys are tried
# The bench replaces these in contracts and files.
FOLDER, JUDGE_URL = "/replaced-by-the-folder", "http://127.0.0.1/replaced-by-the-server"
LOG = f"{FOLDER}/seen.log"  # where a user's code notes what it was given


class Together(dict):
    """In place of a value: the whole mapping, for a key that cannot be changed without others."""


class Beside(NamedTuple):
    """In place of a value: one whose effect shows only beside other keys, which both runs then have."""

    others: dict
    value: object


class Stops(NamedTuple):
    """In place of a value: one whose effect is that the contract does not load."""

    value: object
    message: str


@dataclass(frozen=True)
class Place:
    """Every key of `schema` is added to `base` in turn. Unless it is listed here, it must change the run."""

    name: str
    schema: type
    around: Callable[[dict], dict]  # puts the mapping into a contract
    base: dict
    values: dict  # what is written for each key
    refused: str = ""
    inert: str = ""  # accepted, for another tool's sake or because it may matter to another candidate or verdict
    only: str = ""  # for a place that differs from another in just these keys
    file: str = "task.yaml"
    in_git: bool = False
    protected: bool = False  # the run is one under --eval-protect, after an edit to notes.txt
