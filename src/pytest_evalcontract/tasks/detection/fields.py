"""The fields of many boxes, checked and turned into arrays. Truth and detections share them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted
from pytest_evalcontract.tables.columns import Array, canonical_label

_LARGEST = 1e15  # so that no area overflows


@dataclass(frozen=True)
class Field:
    name: str
    values: Sequence[Any]
    place: Callable[[int], str]  # what a message calls the box at a position

    def refuse(self, position: int, problem: str, column: str = LABEL) -> NoReturn:
        value = self.values[position]
        shown = "missing" if value is None else f"`{quoted(str(value)[:80], column)}`"
        raise EvidenceError(f"{self.place(position)}: `{self.name}` is {shown}; {problem}")

    def numbers(self) -> Array:
        return self._finite((), "it must be a finite number")

    def boxes(self) -> Array:
        return self._finite((4,), "a box must be four finite numbers")

    def codes(self, known: Mapping[str, int], problem: str, column: str = LABEL) -> Array:
        """What each value stands for. `7`, `7.0` and `"7"` are one."""
        texts = list(map(str, self.values))
        found = {text: known.get(canonical_label(text), -1) for text in set(texts)}
        codes = np.fromiter(map(found.__getitem__, texts), np.int32, len(texts))
        if (codes < 0).any():
            self.refuse(int(codes.argmin()), problem, column)
        return codes

    def _finite(self, shape: tuple[int, ...], problem: str) -> Array:
        if not len(self.values):
            return np.zeros((0, *shape))
        if (array := _finite_array(self.values, (len(self.values), *shape))) is None:
            self.refuse(next(n for n, value in enumerate(self.values) if _finite_array(value, shape) is None), problem)
        return array


def fields_of(records: Sequence[Mapping[str, Any]], place: Callable[[int], str]) -> Callable[[str], Field]:
    return lambda name: Field(name, [record.get(name) for record in records], place)


def _finite_array(values: Any, shape: tuple[int, ...]) -> Array | None:
    with suppress(TypeError, ValueError, OverflowError):
        array = np.array(values, float)
        if array.shape == shape and (abs(array) < _LARGEST).all():
            return array
    return None


def positions_by_image(images: Array, count: int) -> list[Array]:
    """Each image's boxes, in the file's order, which breaks ties."""
    order = images.argsort(kind="stable")
    return [order[start:stop] for start, stop in pairwise(images[order].searchsorted(np.arange(count + 1)))]
