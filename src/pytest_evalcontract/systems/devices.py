"""Where a model runs. Torch is imported only for a model that already uses it, or to look for a GPU."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.gpu import has_cuda, require_cuda, torch

from .onnx_models import OnnxModel


def is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, torch().nn.Module)


def _tensors(model: Any) -> list[Any]:
    return [*model.parameters(), *model.buffers()] if is_module(model) else []


def is_packed_sequence(value: Any) -> bool:
    """It is a named tuple, but one input, and a part of it must stay on the CPU."""
    return "torch" in sys.modules and isinstance(value, torch().nn.utils.rnn.PackedSequence)


def _home(model: Any) -> str:
    """The kind of accelerator that holds any part of the model, such as `cuda` or `mps`, or else `cpu`."""
    kinds = (tensor.device.type for tensor in _tensors(model))
    return next((kind for kind in kinds if kind not in ("cpu", "meta")), "cpu")


def gpus(model: Any) -> list[Any]:
    """The devices that hold the model, or else the current one."""
    return list(dict.fromkeys(tensor.device for tensor in _tensors(model) if tensor.is_cuda)) or [None]


def chosen(wanted: str, candidate: Candidate, model: Any, *, movable: bool) -> str:
    """Under `auto`, the candidate's own `device` holds.

    `movable` is false where the user's own function feeds the model, and so decides where it runs.
    """
    wanted = candidate.device if wanted == "auto" else wanted
    if wanted == "cuda":
        require_cuda(through_torch=not isinstance(model, OnnxModel))
    if wanted != "auto":
        return wanted
    if (home := _home(model)) != "cpu":
        return home
    return "cuda" if movable and is_module(model) and has_cuda() else "cpu"


def synchronizer(device: str, model: Any) -> Callable[[], None]:
    """Waits for all queued GPU work, also that of a function which chose the GPU by itself."""
    if isinstance(model, OnnxModel):  # its calls wait by themselves
        return lambda: None
    if device == "cuda" or ("torch" in sys.modules and torch().cuda.is_initialized()):
        return _cuda_synchronizer(model)
    if device == "cpu" and "torch" in sys.modules and torch().backends.mps.is_available():
        device = "mps"  # torch does not tell whether a function has used it
    if device == "cpu":
        return lambda: None
    wait: Callable[[], None] | None = getattr(getattr(torch(), device, None), "synchronize", None)
    if wait is None:
        raise EvidenceError(f"cannot measure: torch has no way to wait for the work of the device `{device}`")
    return wait


def _cuda_synchronizer(model: Any) -> Callable[[], None]:
    cuda, targets = torch().cuda, gpus(model)
    if targets == [None]:
        # Only the GPUs in use: to wait for another would create a context on it.
        targets = [index for index in range(cuda.device_count()) if cuda.memory_reserved(index)] or targets
    wait = cuda.synchronize

    def synchronize() -> None:
        for target in targets:
            wait(target)

    return synchronize


def moved(value: Any, device: str, model: Any) -> Any:
    """The value, with its tensors on the model's device."""
    if is_packed_sequence(value) or ("torch" in sys.modules and torch().is_tensor(value)):
        return value.to(gpus(model)[0] or device)
    if isinstance(value, Mapping):
        return {key: moved(item, device, model) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(moved(item, device, model) for item in value))
    if type(value) in (list, tuple):
        return type(value)(moved(item, device, model) for item in value)
    return value


@contextmanager
def placed(model: Any, device: str, threads: int | None = None, *, is_last_use: bool = False) -> Iterator[None]:
    """The model in evaluation mode on the device; afterwards it, and torch's settings, are as they were.

    For its last use, its buffers are not copied first.
    """
    with ExitStack() as undo:
        if threads and "torch" in sys.modules and threads != torch().get_num_threads():
            undo.callback(torch().set_num_threads, torch().get_num_threads())
            torch().set_num_threads(threads)
        if is_module(model):
            _evaluating(model, undo, copies_buffers=not is_last_use)
            _move(model, device, undo)
        elif isinstance(model, OnnxModel):
            model.prepare(device, threads)
        elif threads and find_spec("threadpoolctl"):  # comes with scikit-learn, and reaches BLAS and OpenMP
            undo.enter_context(import_module("threadpoolctl").threadpool_limits(threads))
        yield


def _evaluating(model: Any, undo: ExitStack, *, copies_buffers: bool) -> None:
    """Its buffers are lent as copies, since a forward pass may count, cache or observe in them."""
    parts = list(model.modules())
    modes = [(part, part.training) for part in parts if hasattr(part, "training")]
    buffers = [(part, name, buffer) for part in parts for name, buffer in part._buffers.items() if buffer is not None]
    undo.callback(_restore, modes, buffers)
    for part, name, buffer in buffers if copies_buffers else ():
        part._buffers[name] = buffer.clone()
    if any(training for _, training in modes):
        with suppress(NotImplementedError):  # an exported program's mode was fixed when it was exported
            model.eval()
            undo.callback(model.train, modes[0][1])  # `train` may do more than set flags: LoRA unmerges its weights


def _restore(modes: list[tuple[Any, bool]], buffers: list[tuple[Any, str, Any]]) -> None:
    for part, training in modes:
        part.training = training
    for part, name, buffer in buffers:
        part._buffers[name] = buffer


def _move(model: Any, device: str, undo: ExitStack) -> None:
    """A model that its builder put on GPUs, even in part, runs there as it was laid out."""
    if not _tensors(model) or _home(model) == device:
        return
    if device == "cuda":
        undo.callback(torch().cuda.empty_cache)
    undo.callback(_send_home, model, {name: parameter.device for name, parameter in model.named_parameters()})
    model.to(device)


def _send_home(model: Any, homes: dict[str, Any]) -> None:
    if len(set(homes.values())) == 1:
        model.to(*set(homes.values()))  # lets recurrent layers pack their weights again
        return
    for name, parameter in model.named_parameters():
        parameter.data = parameter.data.to(homes[name])
