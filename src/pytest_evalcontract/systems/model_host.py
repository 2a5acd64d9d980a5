"""The one interface through which a candidate's model or function is run and measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_evalcontract.contract.doubts import Doubt
from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.retries import with_retries
from pytest_evalcontract.verdict.stats.latency import TimedCall

from .batches import Batch
from .results import Output
from .watching import Seen


class Built(NamedTuple):
    doubts: list[Doubt]  # why the weights may not be the ones that the contract names
    has_torch: bool  # whether the process has imported torch by now


class Opened(NamedTuple):
    device: str
    is_copy: bool  # whether a fresh copy of the model is what will run


class Wanted(NamedTuple):
    """What is to be read from a call's result."""

    predictions: bool
    outputs: bool
    arrays: bool = False  # whether each item of a list may be a large array, which must stay one


class Call(NamedTuple):
    """One call that has ended, with what was wanted of it or else with a failure."""

    batch: int
    ms: float = 0.0  # taken only under `concurrency`
    predictions: Output | None = None
    outputs: Output | None = None  # everything that it returned, by name and in its own precision
    failure: str | None = None
    retries: int = 0


def retried(attempt: Callable[[], Call], retries: int) -> Call:
    """A result that cannot be read would be no better the next time."""
    call, used = with_retries(attempt, retries, lambda error: not isinstance(error, EvidenceError))
    return call._replace(retries=used)


class ModelHost(ABC):
    """Holds a model, in this process or in a worker. Arguments and results are plain values, so they can travel."""

    started_ns = 0

    def seen(self) -> Seen:
        """The files that its code has used so far. Only a worker's can be told."""
        return Seen()

    @abstractmethod
    def build(self) -> Built:
        """Builds the model and finds the function, unless that has been done."""

    @abstractmethod
    def release(self) -> None:
        """Frees the model for good."""

    @abstractmethod
    def count(self, measurement: str) -> int:
        """The parameters or the bytes of a torch module."""

    @abstractmethod
    def open(self, device: str, threads: int | None = None, *, fresh: bool = False, own_input: bool = False) -> Opened:
        """Readies the model, or a `fresh` copy, for the methods below. `own_input`: no `predict` function feeds it."""

    @abstractmethod
    def close(self) -> None:
        """Undoes `open`."""

    @abstractmethod
    def answer(self, number: int, batch: Batch, wanted: Wanted) -> Call: ...

    @abstractmethod
    def start_calls(self, batches: Sequence[Batch], wanted: Wanted) -> None:
        """Starts to call `predict` on each batch, with the candidate's `concurrency`. `close` gives up what is left."""

    @abstractmethod
    def ended_calls(self) -> list[Call]:
        """Waits for one of those calls at least, and gives all that have ended since it was last asked."""

    @abstractmethod
    def warm_up(self, protocol: Protocol, batches: Sequence[Batch], calls: int) -> None:
        """Makes calls that are not timed. These, and then those of `sample`, take the batches in turn."""

    @abstractmethod
    def sample(self, calls: int) -> list[float]:
        """Milliseconds of each call, with the wait for the GPU inside."""

    @abstractmethod
    def watched_sample(self, calls: int) -> list[TimedCall]:
        """Like `sample`, with how much of each call the machine spent on other work."""

    @abstractmethod
    def peak_rss(self, protocol: Protocol, batch: Batch) -> int:
        """Runs the model, and gives the most memory that its process has held. The host must be new, and not open."""

    @abstractmethod
    def flops(self, protocol: Protocol, batch: Batch) -> int: ...

    @abstractmethod
    def peak_memory(self, protocol: Protocol, batch: Batch) -> int:
        """The model's weights, plus the most that its input and one call add: other models on the GPU do not count."""
