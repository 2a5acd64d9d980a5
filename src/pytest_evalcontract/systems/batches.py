"""What goes into one call of a model, in the types that the model needs."""

import inspect
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from types import GeneratorType
from typing import Any

import numpy as np

from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError

from . import devices
from .features import Features, for_estimator, for_module
from .onnx_models import OnnxModel


@dataclass(frozen=True)
class Batch:
    """Input for one call: public rows for a `predict` function, the features, or the protocol's `inputs`."""

    rows: Any = None
    row_kwargs: Mapping[str, list[Any]] = field(default_factory=dict)
    features: Features | None = None
    inputs: Any = None
    nested: Sequence[str] = ()  # the columns of `rows` whose lists and records travel as text

    @property
    def size(self) -> int:
        return len(self.rows if self.features is None else self.features)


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
    assert batch.features is not None
    if isinstance(model, OnnxModel):
        return model.inputs_from(batch.features)
    if devices.is_module(model):
        return for_module(model, batch.features)
    return for_estimator(model, batch.features) if hasattr(model, "predict") else batch.features.matrix()


def random_input(shape: list[int], dtype: str, *, tensor: bool) -> Any:
    """Standard-normal values from a generator seeded with 0; zeros for an integer type."""
    if tensor:
        torch = gpu.torch()
        if "int" in dtype:
            return torch.zeros(shape, dtype=getattr(torch, dtype), device="cpu")
        # The generator is the CPU's, whatever the model's code has made the default device.
        generator = torch.Generator("cpu").manual_seed(0)
        return torch.randn(shape, generator=generator, device="cpu").to(getattr(torch, dtype))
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
