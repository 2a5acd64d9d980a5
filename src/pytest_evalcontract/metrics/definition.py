"""How a built-in metric is declared."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.text.wording import suggest_name

from .metric import Metric

Factory = Callable[..., Metric[Any]]
SHARE = (0.0, 1.0)
NOT_NEGATIVE = (0.0, math.inf)


@dataclass(frozen=True)
class BuiltIn:
    id: str
    factory: Factory  # its parameters are the metric's `kwargs`, and its docstring is the description
    kind: type[Kind]
    direction: Direction
    range: tuple[float, float]
    takes_weights: bool = True
    suits_either_direction: bool = False  # as a rate does, which one team wants high and another low
    is_quoted_in_percent: bool = False  # a rate that may exceed 1, so that its range cannot show a percentage
    scores_right_or_wrong: bool = False  # whether it is the mean of a 0 or 1 for each row, as `pass_at` needs
    # For a metric that takes the baseline's answers in place of a truth: each row's score, from both arms' rows.
    against_baseline: Callable[[Rows, Rows], Array] | None = None

    @property
    def task(self) -> str:
        return self.kind.name

    @property
    def needs_baseline(self) -> bool:
        return self.against_baseline is not None

    @property
    def description(self) -> str:
        """One sentence, for the reference."""
        return inspect.getdoc(self.factory) or ""

    @property
    def kwargs(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.factory).parameters

    def kwargs_fault(self, kwargs: Mapping[str, Any]) -> str | None:
        try:
            self.make(kwargs)
        except EvidenceError as error:
            return str(error)
        return None

    def make(self, kwargs: Mapping[str, Any]) -> Metric[Any]:
        """Raises EvidenceError if the arguments do not fit."""
        parameters = self.kwargs
        for name in sorted(kwargs.keys() - parameters.keys()):
            raise EvidenceError(f"it takes no `{name}` in `kwargs`{suggest_name(name, parameters)}")
        if not parameters:
            return self.factory()
        try:
            return validate_call(config=ConfigDict(strict=True))(self.factory)(**kwargs)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"].startswith("missing"):
                raise EvidenceError(f"it needs `{fault['loc'][0]}` in `kwargs`") from None
            remedy = fault["msg"].replace("Input should", "must")
            raise EvidenceError(f"`{fault['loc'][0]}` in its `kwargs` {remedy}, not {fault['input']!r}") from None


def built_in(
    kind: type[Kind], direction: Direction, within: tuple[float, float], name: str = "", **options: Any
) -> Callable[[Factory], BuiltIn]:
    """Declares a factory's metric. Its id is the factory's name, unless `name` gives another."""
    return lambda factory: BuiltIn(name or factory.__name__, factory, kind, direction, within, **options)


def declared_in(*modules: ModuleType) -> tuple[BuiltIn, ...]:
    """Their built-in metrics, in the order in which they stand."""
    return tuple(each for module in modules for each in vars(module).values() if isinstance(each, BuiltIn))
