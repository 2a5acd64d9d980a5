"""A candidate's model or function, running in this process."""

import copy
import gc
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.host.user_code import Fixtures, fixture_of

from . import devices
from .batches import Batch, Output, features_for, finish, output_of, random_input
from .loading import function_of, model_of
from .model_host import ModelHost, Opened

COPY_LIMIT = 2**29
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
        self._open = ExitStack()
        self._call: Callable[[], Any] = lambda: None
        self._device = "cpu"
        self._running: Any = None

    def build(self) -> None:
        _ = self._model, self._function

    def release(self) -> None:
        """Hooks can tie a model into a cycle. Collecting is slow, so it is done only if the model may have survived."""
        vars(self).pop("_function", None)
        try:
            survived = weakref.ref(vars(self).pop("_model"))
        except KeyError:  # its builder raised, and may have left half of one
            gc.collect()
        except TypeError:  # there is none, or it is a plain container
            return
        else:
            if survived() is not None and not fixture_of(self._candidate.model):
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
        self._device = devices.chosen(device, self._running, movable=own_input or self._function is None)
        self._open.enter_context(devices.placed(self._running, self._device, threads))
        return Opened(self._device, copied)

    def close(self) -> None:
        self._call, self._running = lambda: None, None
        self._open.close()

    def predict(self, batch: Batch) -> Output:
        with self._no_gradients()():
            output = self._bound(batch, None)()
        if self._function is None and hasattr(self._running, "predict_proba") and hasattr(self._running, "classes_"):
            shares = self._running.predict_proba(features_for(self._running, batch)).T
            columns = {f"proba_{label}": share for label, share in zip(self._running.classes_, shares, strict=True)}
            return Output({"prediction": output} | columns)
        return output_of(output, forward=self._function is None and devices.is_module(self._running))

    def warm_up(self, protocol: Protocol, batch: Batch, calls: int) -> None:
        self._call = self._bound(batch, protocol)
        self.sample(calls)

    def sample(self, calls: int) -> list[float]:
        call, clock, context, samples = self._call, self._clock, self._no_gradients(), []
        synchronize = devices.synchronizer(self._device, self._running)
        synchronize()
        collecting = gc.isenabled()
        gc.disable()
        try:
            for _ in range(calls):
                start = clock()
                with context():
                    finish(call())
                synchronize()
                samples.append(max((clock() - start) * 1000, _LEAST_MS))
        finally:
            if collecting:
                gc.enable()
        return samples

    def flops(self, protocol: Protocol, batch: Batch) -> int:
        module = self._module()
        from . import torch_models

        with gpu.torch().no_grad():
            return torch_models.flop_count(module, self._bound(batch, protocol))

    def peak_memory(self, protocol: Protocol, batch: Batch) -> int:
        module = self._module()
        from . import torch_models

        cuda, targets = gpu.torch().cuda, devices.gpus(module)
        self.warm_up(protocol, batch, 1)  # libraries take their workspaces on a first call
        self._call = lambda: None
        before = sum(cuda.memory_allocated(target) for target in targets)
        for target in targets:
            cuda.reset_peak_memory_stats(target)
        self.warm_up(protocol, batch, 1)
        added = sum(cuda.max_memory_allocated(target) for target in targets) - before
        return int(added) + torch_models.tensor_bytes(module)

    @cached_property
    def _model(self) -> Any:
        return model_of(self._candidate, self._root, self._checkpoint, self._fixtures)

    @cached_property
    def _function(self) -> Callable[..., Any] | None:
        return function_of(self._candidate, self._root, self._checkpoint, self._fixtures)

    def _module(self) -> Any:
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
            return partial(self._function, *([] if model is None else [model]), batch.rows, **batch.row_kwargs)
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
        inputs = devices.moved(inputs, self._device, model)
        run = model if module or not hasattr(model, "predict") else model.predict
        if not callable(run):
            raise EvidenceError(
                f"the model, a {type(model).__name__}, cannot be called and has no `predict` method; "
                "give the candidate a `predict` function, and a protocol `batch_size`"
            )
        if isinstance(inputs, Mapping):
            return partial(run, **inputs)
        return partial(run, *inputs) if isinstance(inputs, tuple) else partial(run, inputs)
