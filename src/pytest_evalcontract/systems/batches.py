"""What goes into one call of a model, in the types that the model needs."""

import inspect
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from types import GeneratorType
from typing import Any

import numpy as np

from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError

from . import devices


@dataclass(frozen=True)
class Batch:
    """Input for one call: public rows for a `predict` function, a matrix of features, or the protocol's `inputs`."""

    rows: Any = None
    row_kwargs: Mapping[str, list[Any]] = field(default_factory=dict)
    features: Any = None
    feature_names: tuple[str, ...] = ()
    inputs: Any = None


@dataclass(frozen=True)
class Feed:
    """The batches that a measurement may use. They are made on demand, since the data may hold millions."""

    count: int
    batch: Callable[[int], Batch]

    @classmethod
    def of(cls, batch: Batch) -> "Feed":
        return cls(1, lambda _: batch)

    def walk(self, seed: int) -> Iterator[Batch]:
        """Passes over all batches without end. Each is shuffled, so that a few calls sample sorted data fairly."""
        rng = random.Random(seed)
        while True:
            yield from map(self.batch, rng.sample(range(self.count), self.count))


def features_for(model: Any, batch: Batch) -> Any:
    """Always a copy: every candidate is given the same matrix, and a model may scale its input in place."""
    if devices.is_module(model):
        return _as_tensor(batch.features, model)
    if not hasattr(model, "feature_names_in_"):
        return batch.features.copy()
    import polars

    # Scikit-learn insists on the names, and the order, of the frame that a model was fitted on.
    frame = polars.DataFrame(batch.features.copy(), schema=list(batch.feature_names), orient="row")
    fitted = list(model.feature_names_in_)
    return frame.select(fitted) if set(fitted) <= set(frame.columns) else frame


def _as_tensor(features: Any, module: Any) -> Any:
    torch = gpu.torch()
    first = next((part for part in module.modules() if list(part.parameters(False))), None)
    # A tabular model may begin with an embedding too, and its fractions must not be cut off.
    if isinstance(first, torch.nn.Embedding | torch.nn.EmbeddingBag) and not (features % 1).any():
        return torch.tensor(features, dtype=torch.int64)
    dtypes = (parameter.dtype for parameter in module.parameters() if parameter.is_floating_point())
    return torch.tensor(features, dtype=next(dtypes, torch.float32))


def random_input(shape: list[int], dtype: str, *, tensor: bool) -> Any:
    """Standard-normal values from a generator seeded with 0; zeros for an integer type."""
    if tensor:
        torch = gpu.torch()
        if "int" in dtype:
            return torch.zeros(shape, dtype=getattr(torch, dtype))
        return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(getattr(torch, dtype))
    if dtype == "bfloat16":
        raise EvidenceError("cannot measure: `dtype: bfloat16` needs a torch module; use `inputs`")
    return np.zeros(shape, dtype) if "int" in dtype else np.random.default_rng(0).normal(size=shape).astype(dtype)


def finish(result: Any) -> None:
    """Does the work that a call has only promised, so that it is timed."""
    kind: type = type(result)
    if step := _finishing_step(kind):
        step(result)


@cache
def _finishing_step(kind: type) -> Callable[[Any], object] | None:
    if kind in (GeneratorType, map):
        return list
    if issubclass(kind, Awaitable | AsyncIterator):
        return _refuse_async
    method = "collect" if kind.__name__ == "LazyFrame" else "block_until_ready"  # polars; JAX
    return getattr(kind, method, None)


def _refuse_async(result: Any) -> None:
    if inspect.iscoroutine(result):
        result.close()
    raise EvidenceError("cannot measure: the call is asynchronous and returns at once; wrap it in `asyncio.run`")
