"""The places that a contract's commands may write to. That git ignores them is no gap in the protection."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pytest_evalcontract.contract.model import Contract, TaskContract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.validation import scope

_OUTPUT_OPTION = re.compile(r"-o|--(out|output|log|report|junit)([-_]?(file|path|dir|xml))?")


def possible_outputs(contract: Contract) -> set[Path]:
    """The folders that a command is given, the files after an option such as `--output`, and a check's built program.

    What the contract declares as data, an input, a reference or a candidate's file is never among them.
    """
    found = set()
    for argv, cwd in _commands(contract):
        for before, word in pairwise(argv):
            option, _, name = word.partition("=") if word.startswith("-") else (before, "", word)
            path = resolve_path(cwd, name)
            if name and (os.path.isdir(path) or _OUTPUT_OPTION.fullmatch(option)):  # noqa: PTH112 (never raises)
                found.add(path)
    if isinstance(contract, ValidationContract):
        found |= {resolve_path(cwd, argv[0]) for argv, cwd in _commands(contract)}
    return found - set(_declared_inputs(contract))


def _commands(contract: Contract) -> Iterator[tuple[Sequence[str], Path]]:
    if isinstance(contract, ValidationContract):
        yield from ((check.command, resolve_path(contract.root, check.cwd)) for check in contract.spec.checks)
    elif isinstance(contract, TaskContract):
        yield from ((candidate.command or (), contract.root) for candidate in contract.candidates.values())
        if contract.evaluator:
            yield contract.evaluator.command, contract.root
            yield contract.evaluator.validate_command or (), contract.root


def _declared_inputs(contract: Contract) -> list[Path]:
    if isinstance(contract, ValidationContract):
        inputs = [*contract.spec.inputs, *(entry for check in contract.spec.checks for entry in check.inputs)]
        return [*scope.references(contract), *(resolve_path(contract.root, entry.path) for entry in inputs)]
    assert isinstance(contract, TaskContract)
    names = [contract.data.path, contract.data.public] if contract.data else []
    for candidate in contract.candidates.values():
        names += [candidate.predictions, candidate.metrics, candidate.checkpoint]
    return [resolve_path(contract.root, name) for name in names if name]
