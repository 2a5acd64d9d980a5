"""What a contract's values depend on besides the candidate. A report keeps this, so that two runs can be compared."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.meaning import rules_of, without_free_keys
from pytest_evalcontract.contract.model import Contract, Quantity, TaskContract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.tables.sample_files import name_of_files
from pytest_evalcontract.verdict.records import Definition, Definitions

from .judging_files import TaskFiles, judging_files, possible_outputs

# These keys of `data` change no value: they place the rows, group them for an interval, or show them to a candidate.
_NOT_SCORING = ("path", "sha256", "public", "cluster", "private", "features", "runtime_kwargs")


def definitions_of(contract: Contract, run: Run, hooks: Mapping[str, Callable[..., Any]]) -> Definitions:
    """`hooks` holds the metrics that hooks supply."""
    if isinstance(contract, ValidationContract):
        return _of_experiment(contract, run)
    assert isinstance(contract, TaskContract)
    names = [name for part in contract.parts if part.data for name in (part.data.path, part.data.public) if name]
    of_sets = {name: [_scoring(own.data), own.share] for name, own in contract.test_sets.items()}
    evaluator = _of_evaluator(contract, run)
    tables = [run.shown(resolve_path(contract.root, name)) for name in names]
    names_files = any(part.data and part.data.files for part in contract.parts)
    return Definitions(
        data_files=(*tables, *map(name_of_files, tables if names_files else ())),
        data_settings=digest(of_sets or _scoring(contract.data)),
        components={
            name: _of_quantity(contract, quantity, run, hooks, evaluator)
            for name, quantity in contract.quantities.items()
        },
    )


def _scoring(data: Data | None) -> dict[str, Any]:
    return {key: value for key, value in data.written().items() if key not in _NOT_SCORING} if data else {}


def _of_evaluator(contract: TaskContract, run: Run) -> list[object]:
    if contract.evaluator is None:
        return []
    files = set(TaskFiles(contract, run.root).evaluator()).difference(possible_outputs(contract))
    return [contract.evaluator.command, _contents(files)]


def _of_quantity(
    contract: TaskContract, quantity: Quantity, run: Run, hooks: Mapping[str, Callable[..., Any]], evaluator: object
) -> Definition:
    metric, protocol = quantity.metric, quantity.protocol
    source = metric or protocol
    parts: list[object] = [quantity.measurement, without_free_keys(source) if source else None]
    if metric:
        parts += [evaluator, [rubric.written() for rubric in contract.rubrics.values()] if metric.judge else None]
    reference = metric.function if metric else protocol.inputs if protocol else None
    modules = list(_module_of(hooks[metric.name])) if metric and metric.name in hooks else []
    if reference or modules:
        arguments = metric.kwargs.values() if metric else ()
        given = [resolve_path(contract.root, text) for text in arguments if isinstance(text, str) and "\0" not in text]
        files = TaskFiles(contract, run.root)
        finish = files.code(metric.finish, ()) if metric and metric.finish else []
        parts.append(_contents([*files.code(reference, modules), *finish, *given]))
    runs_on_the_data = protocol is not None and not (protocol.inputs or protocol.input_shape)
    return Definition(digest=digest(parts), uses_data=metric is not None or runs_on_the_data)


def _of_experiment(contract: ValidationContract, run: Run) -> Definitions:
    """Only `scope` tells a benchmark's own files from the code that it measures. Without it, nothing is claimed."""
    spec = contract.spec
    if spec.objective is None or not spec.scope:
        return Definitions()
    prefixes = ("objective: ", f"check {spec.objective.check}: ", "input ")
    settings = {label: text for label, text in rules_of(contract).items() if label.startswith(prefixes)}
    definition = Definition(digest=digest([settings, _contents(judging_files(contract, run.root))]), uses_data=False)
    return Definitions(components={spec.objective.metric: definition})


def _module_of(function: Callable[..., Any]) -> Iterator[Path]:
    function = inspect.unwrap(getattr(function, "func", function))  # a partial or a decorator hides it
    with suppress(TypeError, OSError):
        yield Path(inspect.getfile(function if inspect.isroutine(function) else type(function)))


def _contents(paths: Iterable[Path]) -> list[str]:
    """The digests of the files. A folder is left out, because it may be of any size."""
    found = []
    for path in set(paths):
        with suppress(OSError):  # whatever needs the file reports that it cannot be read
            if path.is_file():
                found.append(sha256(path))
    return sorted(found)
