"""What is particular to torch modules: their weights, and counting them. Imported only once there is such a module."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import join_names

_WRAPPERS = ("state_dict", "model_state_dict", "model")
_PREFIXES = ("module.", "_orig_mod.")  # of DataParallel and torch.compile
# Operations that do the work of a matrix product. Short names must be whole words: `cummax` is no `mm`.
_HEAVY_WORDS = (
    r"(b|s|add|addb|badd|ge|hsp|sspadd)?mm|(add)?mv|v?dot|addr|rnn|lstm|gru|(bi|tri)?linear|matmul"
    r"|[cp]dist|euclidean_dist|(sp)?solve|cholesky|inverse|svd|lu|qr|geqrf|or[gm]qr|matrix_(exp|power)"
)
_HEAVY = re.compile(rf"(^|_)({_HEAVY_WORDS})(_|$)|conv(?!ert)|attention|transformer|fft|linalg_(?!vector|cross)")


def load_weights(module: torch.nn.Module, path: Path) -> list[Doubt]:
    if path.is_dir():
        raise EvidenceError(
            f"the checkpoint {path.name} is a folder; give the builder a `checkpoint` parameter to load it"
        )
    try:
        if path.suffix == ".safetensors":
            safetensors = require("safetensors.torch", "torch")
            try:
                safetensors.load_model(module, str(path), strict=True)  # it knows which tied weights a file leaves out
            except require("safetensors", "torch").SafetensorError as error:
                raise EvidenceError(f"the checkpoint {path.name} is damaged, or is not safetensors ({error})") from None
            return []
        saved = _saved(path)
        taken = next((key for key in _WRAPPERS if isinstance(saved.get(key), Mapping)), None)
        module.load_state_dict(_without_prefixes(saved[taken] if taken else saved, module))
        return _other_weights(path, saved, taken, module) if taken else []
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:1000]
        raise EvidenceError(f"the checkpoint {path.name} does not fit the model; check `kwargs`. {cause}") from None


def _saved(path: Path) -> Mapping[str, Any]:
    remedy = "save `model.state_dict()` or safetensors: pickled code is never run"
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # noqa: BLE001 (what a damaged pickle raises depends on its bytes)
        raise EvidenceError(
            f"the checkpoint {path.name} is damaged, or is not plain weights ({type(error).__name__}); {remedy}"
        ) from None
    if not isinstance(state, Mapping):
        raise EvidenceError(f"the checkpoint {path.name} holds a {type(state).__name__}, not a state dict; {remedy}")
    return state


def _without_prefixes(state: Mapping[str, Any], module: torch.nn.Module) -> Mapping[str, Any]:
    for prefix in _PREFIXES:
        if all(str(key).startswith(prefix) for key in state) and state.keys().isdisjoint(module.state_dict()):
            torch.nn.modules.utils.consume_prefix_in_state_dict_if_present(cast("Any", state), prefix)
    return state


def _other_weights(path: Path, saved: Mapping[str, Any], taken: str, module: torch.nn.Module) -> list[Doubt]:
    """A moving average, a teacher or a best epoch may be saved beside the last weights."""
    names = {name for name, _ in module.named_parameters()}
    others = [key for key, value in saved.items() if key != taken and _holds_weights(value, names)]
    if not others:
        return []
    message = (
        f"{path.name} holds weights under `{taken}`, which were loaded, and others under {join_names(others)}; "
        "save the ones that you ship alone, or give the builder a `checkpoint` parameter and load them there"
    )
    return [Doubt(Assumption.WEIGHTS_ARE_MEANT, message)]


def _holds_weights(value: Any, names: set[str]) -> bool:
    """Whether it has a tensor for each of these parameters, under any wrapper's prefix and at any depth."""
    if not isinstance(value, Mapping):
        return False
    paths = [str(key).split(".") for key, item in value.items() if isinstance(item, torch.Tensor)]
    endings = {".".join(path[start:]) for path in paths for start in range(len(path))}
    return bool(names and names <= endings) or any(_holds_weights(item, names) for item in value.values())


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


@contextmanager
def _unfused() -> Iterator[None]:
    """Torch has no FLOP formulas for its fused attention and recurrent kernels."""
    backends: Any = torch.backends
    fast, mkldnn, cudnn = backends.mha.get_fastpath_enabled(), backends.mkldnn.enabled, backends.cudnn.enabled
    backends.mha.set_fastpath_enabled(False)
    # `cudnn.flags` would also read the precision, which raises once a model has set `fp32_precision`.
    backends.mkldnn.enabled = backends.cudnn.enabled = False
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        backends.mha.set_fastpath_enabled(fast)
        backends.mkldnn.enabled, backends.cudnn.enabled = mkldnn, cudnn


@contextmanager
def _untrainable(module: torch.nn.Module) -> Iterator[None]:
    """Torch's counter hooks the gradient of each layer's input, and fails on a slice of a weight, which has none."""
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    try:
        for parameter in trainable:
            parameter.requires_grad_(False)
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)


def flop_count(module: torch.nn.Module, forward: Callable[[], object]) -> int:
    _refuse_packed(module)
    with _unfused(), _untrainable(module), _Operations() as operations, FlopCounterMode(display=False) as counter:
        forward()
    uncounted = sorted(
        str(operation)
        for operation in operations.seen
        if operation.overloadpacket not in counter.flop_registry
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
