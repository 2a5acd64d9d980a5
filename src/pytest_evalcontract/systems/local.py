"""A candidate's model or function, running in this process."""

import copy
import gc
import inspect
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from itertools import cycle, repeat
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError, on_rows
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.host.time_limit import TimeLimit
from pytest_evalcontract.host.user_code import Fixtures, fixture_of, resolve
from pytest_evalcontract.tables.printed_values import with_objects
from pytest_evalcontract.verdict.stats.latency import TimedCall

from . import devices
from .batches import Batch, features_for, finish, random_input
from .checkpoints import doubts_about_code
from .loading import function_of, model_of
from .measuring.usage import ThreadUsage, peak_resident_bytes
from .model_host import Built, Call, ModelHost, Opened, Wanted, retried
from .onnx_models import OnnxModel, predictions_in
from .parity.returned import named_outputs
from .results import Output, classifier_output, first_output, index_of, margin_output, output_of, plain_value

COPY_LIMIT = 2**29
_CALLS_FOR_MEMORY = 3  # libraries take workspaces and compile in the first calls
_LEAST_MS = 1e-6  # a ratio needs a time above zero


class LocalHost(ModelHost):
    def __init__(
        self,
        candidate: Candidate,
        root: Path,
        checkpoint: Path | None,
        fixtures: Fixtures,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._candidate = candidate
        self._root = root
        self._checkpoint = checkpoint
        self._fixtures = fixtures
        self._clock = clock
        self._limit = TimeLimit(candidate)
        self._built: Built | None = None
        self._model: Any = None
        self._function: Callable[..., Any] | None = None
        # These hold from `open` to `close`.
        self._open = ExitStack()
        self._running: Any = None
        self._device = "cpu"
        self._calls: Iterator[Callable[[], Any]] = iter(())
        self._ended_calls: Callable[[float], list[Call]] | None = None

    def build(self) -> Built:
        if self._built is None:
            candidate = self._candidate
            with self._limit.counting():
                builder, function = self._resolved(candidate.model), self._resolved(candidate.predict)
                self._model, doubts = model_of(candidate, builder, self._checkpoint)
                self._function = function_of(candidate, function, self._checkpoint)
            doubts += doubts_about_code(candidate, builder if candidate.model else function)
            self._built = Built(doubts, has_torch="torch" in sys.modules)
        return self._built

    def release(self) -> None:
        """Hooks can tie a model into a cycle. Collecting is slow, so it is done only if the model may have survived."""
        survivor = _weak_reference(self._model)
        self._model = self._function = None
        is_half_built = self._built is None
        if is_half_built or (survivor() is not None and not fixture_of(self._candidate.model)):
            gc.collect()

    def count(self, measurement: str) -> int:
        module = self._module()
        from . import torch_models

        if measurement == "model_bytes":
            return torch_models.state_bytes(module)
        return torch_models.parameter_count(module, trainable=measurement == "trainable_parameter_count")

    def open(self, device: str, threads: int | None = None, *, fresh: bool = False, own_input: bool = False) -> Opened:
        self.build()
        self._running = self._copy() if fresh else None
        copied = self._running is not None
        self._running = self._running if copied else self._model
        self._device = devices.chosen(
            device, self._candidate, self._running, movable=own_input or self._function is None
        )
        self._open.enter_context(devices.placed(self._running, self._device, threads))
        return Opened(self._device, copied)

    def close(self) -> None:
        self._calls, self._running = iter(()), None
        self._ended_calls = None
        self._open.close()

    def answer(self, number: int, batch: Batch, wanted: Wanted) -> Call:
        def attempt() -> Call:
            result = self._bound(batch, None)()
            if inspect.iscoroutine(result):
                result.close()
                raise EvidenceError("the call is asynchronous, which needs a `predict` with `concurrency`, such as 1")
            return self._read(number, batch, result, wanted)

        with self._limit.counting(), self._no_gradients()(), on_rows():
            return retried(attempt, self._candidate.retries)

    def start_calls(self, batches: Sequence[Batch], wanted: Wanted) -> None:
        from .concurrent_calls import ConcurrentCalls  # asyncio is slow to import

        def read(number: int, result: Any) -> Call:
            return self._read(number, batches[number], result, wanted)

        calls = [self._bound(batch, None) for batch in batches]
        in_flight = ConcurrentCalls(calls, self._candidate, self._no_gradients(), read)
        self._open.callback(in_flight.stop)
        self._ended_calls = in_flight.ended

    def ended_calls(self) -> list[Call]:
        assert self._ended_calls is not None
        with self._limit.counting():
            ended = self._ended_calls(self._limit.seconds_left)
        if not ended:
            raise EvidenceError(self._limit.complaint)
        return ended

    def warm_up(self, protocol: Protocol, batches: Sequence[Batch], calls: int) -> None:
        if len(batches) == 1:
            self._calls = repeat(self._bound(batches[0], protocol))
        else:  # each is bound in its turn, so that only one is on the GPU
            self._calls = (self._bound(batch, protocol) for batch in cycle(batches))
        self.sample(calls)

    def sample(self, calls: int) -> list[float]:
        collecting = gc.isenabled()
        gc.disable()
        try:
            with on_rows():
                return self._time_calls(calls)
        finally:
            if collecting:
                gc.enable()

    def watched_sample(self, calls: int) -> list[TimedCall]:
        watched = []
        for _ in range(calls):
            before = ThreadUsage.now()
            (ms,) = self.sample(1)
            lost = ThreadUsage.now().share_lost_since(before)
            watched.append(
                TimedCall(ms, lost if self._clock is time.perf_counter else 0.0)
            )  # another may count no waits
        return watched

    def peak_rss(self, protocol: Protocol, batch: Batch) -> int:
        self.build()
        self._running = self._model
        is_movable = protocol.batch_size is None or self._function is None
        self._device = devices.chosen(protocol.device, self._candidate, self._model, movable=is_movable)
        with devices.placed(self._model, self._device, protocol.threads, is_last_use=True):
            self.warm_up(protocol, [batch], _CALLS_FOR_MEMORY)
            return peak_resident_bytes()

    def flops(self, protocol: Protocol, batch: Batch) -> int:
        module = self._module()
        from . import torch_models

        with gpu.torch().no_grad():
            return torch_models.flop_count(module, self._bound(batch, protocol))

    def peak_memory(self, protocol: Protocol, batch: Batch) -> int:
        module = self._module()
        from . import torch_models

        cuda, targets = gpu.torch().cuda, devices.gpus(module)
        self.warm_up(protocol, [batch], 1)  # libraries take their workspaces on a first call
        self._calls = iter(())
        before = sum(cuda.memory_allocated(target) for target in targets)
        for target in targets:
            cuda.reset_peak_memory_stats(target)
        self.warm_up(protocol, [batch], 1)
        added = sum(cuda.max_memory_allocated(target) for target in targets) - before
        return int(added) + torch_models.tensor_bytes(module)

    def _resolved(self, reference: str | None) -> Any:
        return None if reference is None else resolve(reference, self._root, self._fixtures)

    def _read(self, number: int, batch: Batch, result: Any, wanted: Wanted) -> Call:
        result = list(result) if isinstance(result, Iterator) else result  # it may be read twice
        return Call(
            number,
            predictions=self._output(batch, result, arrays=wanted.arrays) if wanted.predictions else None,
            outputs=self._all_outputs(batch, result) if wanted.outputs else None,
        )

    def _output(self, batch: Batch, result: Any, *, arrays: bool = False) -> Output:
        model = self._running
        if self._function is not None:
            are_arrays = arrays and isinstance(result, list | tuple)
            return Output(list(map(plain_value, result))) if are_arrays else output_of(result, forward=False)
        if isinstance(model, OnnxModel):
            return predictions_in(result)
        if _is_classifier(model):
            return classifier_output(result, model.classes_, model.predict_proba(features_for(model, batch)))
        if _has_margins(model) and np.ndim(result) == 1:
            return margin_output(result, model.classes_, model.decision_function(features_for(model, batch)))
        if devices.is_module(model):
            return output_of(result, forward=True)
        return output_of(first_output(result), forward=False)

    def _all_outputs(self, batch: Batch, result: Any) -> Output:
        if self._function is None and _is_classifier(self._running):
            output = self._output(batch, result)
            return Output(named_outputs(output.values, batch.size), index=output.index)
        named = named_outputs(result, batch.size, is_list_of_rows=self._function is not None)
        return Output(named, index=index_of(result))

    def _time_calls(self, calls: int) -> list[float]:
        clock, context, samples = self._clock, self._no_gradients(), []
        synchronize = devices.synchronizer(self._device, self._running)
        previous = None
        for _ in range(calls):
            call = next(self._calls)
            if call is not previous:  # moving its input is not timed
                synchronize()
            previous = call
            start = clock()
            with context():
                finish(call())
            synchronize()
            samples.append(max((clock() - start) * 1000, _LEAST_MS))
        return samples

    def _module(self) -> Any:
        self.build()
        if not devices.is_module(self._model):
            raise EvidenceError("cannot measure: this needs `model` to give a torch module")
        return self._model

    def _copy(self) -> Any:
        size = sum(file.stat().st_size for file in list_files(self._checkpoint)) if self._checkpoint else 0
        if devices.is_module(self._model):
            from . import torch_models

            size = torch_models.tensor_bytes(self._model)
        try:
            twin = copy.deepcopy(self._model) if size <= COPY_LIMIT else None
        except Exception:  # noqa: BLE001 (sessions, locks and handles refuse in their own ways)
            return None
        return None if twin is self._model else twin

    def _no_gradients(self) -> Any:
        return gpu.torch().inference_mode if devices.is_module(self._running) else nullcontext

    def _bound(self, batch: Batch, protocol: Protocol | None) -> Callable[[], Any]:
        model = self._running
        if batch.rows is not None and self._function is not None:
            rows = with_objects(batch.rows, batch.nested) if batch.nested else batch.rows
            return partial(self._function, *([] if model is None else [model]), rows, **batch.row_kwargs)
        if model is None:
            raise EvidenceError(
                "cannot measure: `input_shape` and `inputs` need a `model`; for `predict`, use `batch_size`"
            )
        module = devices.is_module(model)
        inputs = batch.inputs
        if batch.features is not None:
            inputs = features_for(model, batch)
        elif protocol and protocol.input_shape:
            inputs = random_input(protocol.input_shape, protocol.dtype or "float32", tensor=module)
        if isinstance(model, OnnxModel):
            return model.bound(inputs, is_measured=protocol is not None)
        inputs = devices.moved(inputs, self._device, model)
        # XGBoost's `Booster.predict` takes only its own matrix.
        run = model if module else getattr(model, "inplace_predict", None) or getattr(model, "predict", model)
        if not callable(run):
            raise EvidenceError(
                f"the model, a {type(model).__name__}, cannot be called and has no `predict` method; "
                "give the candidate a `predict` function, and a protocol `batch_size`"
            )
        if isinstance(inputs, Mapping):
            return partial(run, **inputs)
        are_arguments = isinstance(inputs, tuple) and not devices.is_packed_sequence(inputs)
        return partial(run, *inputs) if are_arguments else partial(run, inputs)


def _is_classifier(model: Any) -> bool:
    return hasattr(model, "predict_proba") and hasattr(model, "classes_")


def _has_margins(model: Any) -> bool:
    """An SVM under `ovo` scores pairs of classes."""
    last = getattr(model, "best_estimator_", model)
    last = last.steps[-1][1] if hasattr(last, "steps") else last
    is_of_pairs = getattr(last, "decision_function_shape", None) == "ovo" and len(last.classes_) > 2
    return hasattr(model, "decision_function") and hasattr(model, "classes_") and not is_of_pairs


def _weak_reference(model: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(model)
    except TypeError:  # there is no model, or it is a plain container
        return lambda: None
