"""What is particular to torch modules: their weights, and counting them. Imported only once there is such a module."""

import io
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import join_names

_WRAPPERS = ("state_dict", "model_state_dict", "model")
_IN_FOLDER = ("model.safetensors", "pytorch_model.bin")  # as Transformers saves a model
_OF_A_LOSS = re.compile(r"loss|criterion", re.IGNORECASE)
_NO_CODE = "save `model.state_dict()` or safetensors: pickled code is never run"
# Operations that do the work of a matrix product. Short names must be whole words: `cummax` is no `mm`.
_HEAVY_WORDS = (
    r"(b|s|add|addb|badd|ge|hsp|sspadd)?mm|(add)?mv|v?dot|addr|rnn|lstm|gru|(bi|tri)?linear|matmul"
    r"|[cp]dist|euclidean_dist|(sp)?solve|cholesky|inverse|svd|lu|qr|geqrf|or[gm]qr|matrix_(exp|power)"
)
_HEAVY = re.compile(rf"(^|_)({_HEAVY_WORDS})(_|$)|conv(?!ert)|attention|transformer|fft|linalg_(?!vector|cross)")
# On CUDA these apply the gates. The matrix products come before them, and are counted.
_LIGHT = ("_thnn_fused_lstm_cell", "_thnn_fused_gru_cell")


def load_weights(module: torch.nn.Module, path: Path) -> list[Doubt]:
    if path.is_dir():
        if (inside := next((path / name for name in _IN_FOLDER if (path / name).is_file()), None)) is None:
            raise EvidenceError(
                f"the checkpoint {path.name} is a folder without {' or '.join(_IN_FOLDER)}; "
                "give the builder a `checkpoint` parameter to load it"
            )
        path = inside
    try:
        if path.suffix == ".safetensors":
            safetensors = require("safetensors.torch", "torch")
            try:
                safetensors.load_model(module, str(path), strict=True)  # it knows which tied weights a file leaves out
            except require("safetensors", "torch").SafetensorError as error:
                raise EvidenceError(f"the checkpoint {path.name} is damaged, or is not safetensors ({error})") from None
            return []
        return _load_pickled(module, path)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:1000]
        raise EvidenceError(f"the checkpoint {path.name} does not fit the model; check `kwargs`. {cause}") from None


def _load_pickled(module: torch.nn.Module, path: Path) -> list[Doubt]:
    saved = _saved(path)
    wrapper = next((key for key in _WRAPPERS if isinstance(saved.get(key), Mapping)), None)
    state = saved[wrapper] if wrapper else saved
    parameters = dict(module.named_parameters())
    prefix = _prefix_of(state, module)
    others = [
        str(key) for key, value in saved.items() if wrapper and key != wrapper and _holds_weights(value, parameters)
    ]
    for key in [str(key) for key in state if not str(key).startswith(prefix)]:
        if torch.is_tensor(state.pop(key)) and not _OF_A_LOSS.search(part := key.partition(".")[0]):
            others.append(part)
    if any(isinstance(leaf, _Unread) for leaf in tree_leaves(dict(state))):
        raise EvidenceError(f"the checkpoint {path.name} has objects in the place of weights; {_NO_CODE}")
    if prefix:
        torch.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, prefix)
    module.load_state_dict(state)
    if not others:
        return []
    # A moving average, a teacher or a head may be saved beside the weights that were taken.
    taken = ".".join(filter(None, (wrapper, prefix.removesuffix("."))))
    message = (
        f"{path.name} holds weights under `{taken}`, which were loaded, and others under "
        f"{join_names(dict.fromkeys(others))}; save the ones that you ship alone, or give the builder a `checkpoint` "
        "parameter and load them there"
    )
    return [Doubt(Assumption.WEIGHTS_ARE_MEANT, message)]


class _Unread:
    """Stands in for a class or function that a checkpoint names, as for its settings, so that it is not run."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


class _UnreadMapping:
    """The same for a kind of dictionary, whose items torch puts only into a real one."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


def _saved(path: Path) -> dict[str, Any]:
    serialization = torch.serialization
    try:
        foreign = serialization.get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        stand_ins: list[Any] = [
            (_UnreadMapping if name.lower().endswith("dict") else _Unread, name) for name in foreign
        ]
        with serialization.safe_globals(stand_ins):
            state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # noqa: BLE001 (what a damaged pickle raises depends on its bytes)
        raise EvidenceError(
            f"the checkpoint {path.name} is damaged, or is not plain weights ({type(error).__name__}); {_NO_CODE}"
        ) from None
    if not isinstance(state, dict):
        held = "pickled object" if isinstance(state, _Unread) else type(state).__name__
        raise EvidenceError(f"the checkpoint {path.name} holds a {held}, not a state dict; {_NO_CODE}")
    return state


def _prefix_of(state: Mapping[str, Any], module: torch.nn.Module) -> str:
    """The first prefix under which the state has all of the module's keys: a wrapper's, such as `module.`."""
    names = list(module.state_dict())
    if not names or not state.keys().isdisjoint(names):
        return ""
    prefixes = (str(key).removesuffix(names[0]) for key in state if str(key).endswith(f".{names[0]}"))
    return next((prefix for prefix in prefixes if all(prefix + name in state for name in names)), "")


def _holds_weights(value: Any, parameters: Mapping[str, torch.nn.Parameter]) -> bool:
    """Whether it has, at any depth, a tensor for each parameter: by name under any prefix, or in a list."""
    if isinstance(value, list | tuple):
        trained = [own for own in parameters.values() if own.requires_grad]
        shapes = [getattr(item, "shape", None) for item in value]
        is_copy = any(shapes == [own.shape for own in some] for some in (parameters.values(), trained) if some)
        return is_copy or any(_holds_weights(item, parameters) for item in value)
    if not isinstance(value, Mapping):
        return False
    paths = [str(key).split(".") for key, item in value.items() if isinstance(item, torch.Tensor)]
    endings = {".".join(path[start:]) for path in paths for start in range(len(path))}
    return bool(parameters and parameters.keys() <= endings) or any(
        _holds_weights(item, parameters) for item in value.values()
    )


def parameter_count(module: torch.nn.Module, *, trainable: bool) -> int:
    _refuse_packed(module)
    return sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad or not trainable)


def _refuse_hidden(module: torch.nn.Module) -> None:
    for part in module.modules():
        code = str(getattr(part, "graph", "")) if isinstance(part, torch.jit.ScriptModule) else ""
        if "quantized::" in code or (code and not cast("Any", part)._c.hasattr("training")):  # freezing drops it
            raise EvidenceError(
                "cannot measure: a frozen or quantised TorchScript module hides its weights; "
                "use `model_bytes` with a `checkpoint`"
            )


def _refuse_packed(module: torch.nn.Module) -> None:
    _refuse_hidden(module)
    for name, value in (module.state_dict() | dict(module.named_buffers())).items():
        if _is_packed(name, value):
            raise EvidenceError(
                f"cannot measure: `{name}` holds packed weights, which cannot be counted; use `model_bytes`"
            )


def _is_packed(name: str, value: Any) -> bool:
    if not torch.is_tensor(value):
        return not name.endswith("_extra_state")
    if value.dtype in (torch.int8, torch.uint8):  # under any name, unless it is a mask
        return "weight" in name or bool(((value != 0) & (value != 1)).any())
    return bool(value.is_quantized or (value.dtype == torch.int32 and "weight" in name))


class _Counter(io.RawIOBase):
    size = 0

    def write(self, data: Any) -> int:
        self.size += memoryview(data).nbytes
        return memoryview(data).nbytes


def state_bytes(module: torch.nn.Module) -> int:
    _refuse_hidden(module)
    sink: Any = _Counter()
    torch.save(module.state_dict(), sink)
    return int(sink.size)


def tensor_bytes(module: torch.nn.Module) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in (*module.parameters(), *module.buffers()))


class _Operations(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.seen: set[Any] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen.add(func)
        return func(*args, **(kwargs or {}))


def _make_countable(module: torch.nn.Module, undo: ExitStack) -> None:
    # Torch has no FLOP formulas for its fused attention and recurrent kernels.
    backends: Any = torch.backends
    undo.enter_context(sdpa_kernel(SDPBackend.MATH))
    undo.callback(backends.mha.set_fastpath_enabled, backends.mha.get_fastpath_enabled())
    backends.mha.set_fastpath_enabled(False)
    # `cudnn.flags` would also read the precision, which raises once a model has set `fp32_precision`.
    for library in backends.mkldnn, backends.cudnn:
        undo.callback(setattr, library, "enabled", library.enabled)
        library.enabled = False
    # Its counter hooks the gradient of each layer's input, and fails on a slice of a weight, which has none.
    for parameter in [parameter for parameter in module.parameters() if parameter.requires_grad]:
        undo.callback(parameter.requires_grad_, True)
        parameter.requires_grad_(False)


def flop_count(module: torch.nn.Module, forward: Callable[[], object]) -> int:
    _refuse_packed(module)
    with ExitStack() as undo:
        _make_countable(module, undo)
        with _Operations() as operations, FlopCounterMode(display=False) as counter:
            forward()
    uncounted = sorted(
        str(operation)
        for operation in operations.seen
        if operation.overloadpacket not in counter.flop_registry
        and operation.overloadpacket.__name__ not in _LIGHT
        and (
            operation.namespace not in ("aten", "prim", "prims", "profiler")
            or _HEAVY.search(operation.overloadpacket.__name__)
        )
    )
    if uncounted or not counter.get_total_flops():
        raise EvidenceError(
            f"cannot measure: torch has no FLOP formula for {', '.join(uncounted) or 'any of its operations'}"
        )
    return int(counter.get_total_flops())
