"""Work that is done once, whether it succeeds or fails."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

from .errors import EvidenceError, NotMeasured, describe_error

Self = TypeVar("Self")
Args = TypeVarTuple("Args")
Result = TypeVar("Result")


def cached_outcome(method: Callable[[Self, *Args], Result]) -> Callable[[Self, *Args], Result]:
    """Remembers a method's result on its object. A failure is kept as text: a traceback would keep the model alive."""

    @wraps(method)
    def remembered(self: Self, *args: *Args) -> Result:
        memory: dict[object, Any] = vars(self).setdefault("_once", {})
        key = (method.__name__, *args)
        if key not in memory:
            try:
                memory[key] = method(self, *args), None
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
                memory[key] = None, describe_error(error)
        result: Result
        result, failure = memory[key]
        if failure is not None:
            raise EvidenceError(failure)
        return result

    return remembered
