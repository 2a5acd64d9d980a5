"""Settings of the whole process, kept apart for each candidate that shares it.

What a candidate's code sets, such as the working directory or torch's precision, holds whenever that candidate runs,
and at no other time.
"""

import decimal
import gc
import os
import random
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pytest_evalcontract.host.user_code import import_again_later

TORCH_THREADS = "torch threads"
_THREAD_TRACER = "tracer of new threads"
_GENERATORS = {"python generator", "numpy generator", "torch generator"}
_VARIABLE = "$"  # begins the name of the setting that an environment variable is
_SET_BY_LIBRARIES = ("KMP_", "TORCHINDUCTOR_CACHE_DIR", "CUDA_MODULE_LOADING", "PYTEST_")  # for their own use
# Parents come before their children, which inherit from them.
_PRECISIONS = (
    "cudnn",
    "cudnn.conv",
    "cudnn.rnn",
    "cuda.matmul",
    "mkldnn",
    "mkldnn.matmul",
    "mkldnn.conv",
    "mkldnn.rnn",
)

Values = dict[str, Any]


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


class OwnSettings:
    """What one candidate's code has changed."""

    def __init__(self, *, trace_threads: bool) -> None:
        """A thread cannot be rid of its tracer later, so a model that will be timed starts its threads without one."""
        self._changes: Values = {} if trace_threads else {_THREAD_TRACER: None}
        self.are_applied = False

    @property
    def can_change_speed(self) -> bool:
        return not self._changes.keys() <= _GENERATORS

    @contextmanager
    def applied(self, without: Collection[str] = ()) -> Iterator[None]:
        """Puts the changes in force, but for those named. On leaving, it takes note of new ones and undoes them all."""
        if self.are_applied:
            yield
            return
        left_out = {name: value for name, value in self._changes.items() if name in without}
        modules = set(sys.modules)
        with restored() as before:
            earlier = {name: value for name, value in self._changes.items() if name not in without}
            _write(earlier)
            self.are_applied = True
            try:
                yield
            finally:
                self.are_applied = False
                changes = _differences(before, _read())
                self._changes = changes | left_out
                if any(earlier.get(name, before.get(name)) != changes[name] for name in changes):
                    # An import may have made the change, and the next candidate to import that module needs it too.
                    import_again_later(sys.modules.keys() - modules)


@contextmanager
def restored() -> Iterator[Values]:
    """Gives the settings as they are, and puts them back afterwards."""
    before = _read()
    watcher = _ImportWatcher(before)
    sys.meta_path.insert(0, watcher)
    try:
        yield before
    finally:
        with suppress(ValueError):
            sys.meta_path.remove(watcher)
        _write(_differences(_read(), before))


class _ImportWatcher:
    """Notes a library's settings as soon as it is imported, since the user's next line may change them."""

    def __init__(self, noted: Values) -> None:
        self._noted = noted

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _LIBRARIES else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_note(module: ModuleType) -> None:
            execute(module)
            for watcher in sys.meta_path:
                if isinstance(watcher, _ImportWatcher):
                    watcher._noted |= {key: setting.read() for key, setting in _library_settings(name).items()}

        spec.loader.exec_module = execute_and_note  # type: ignore[method-assign]
        return spec


def _read() -> Values:
    variables = {
        _VARIABLE + name: value for name, value in os.environ.items() if not name.startswith(_SET_BY_LIBRARIES)
    }
    return {name: setting.read() for name, setting in _settings().items()} | variables


def _differences(old: Values, new: Values) -> Values:
    """What must be written to get from the old values to the new. None removes a variable."""
    removed = {name: None for name in old if name.startswith(_VARIABLE) and name not in new}
    return {name: value for name, value in new.items() if old.get(name) != value} | removed


def _write(values: Values) -> None:
    settings = _settings()
    for name, value in values.items():
        if name in settings:
            settings[name].write(value)
        elif value is None:
            os.environ.pop(name.removeprefix(_VARIABLE), None)
        else:
            os.environ[name.removeprefix(_VARIABLE)] = value


def _settings() -> dict[str, _Setting]:
    settings = {
        "working directory": _Setting(_working_directory, _change_directory),
        "recursion limit": _Setting(sys.getrecursionlimit, sys.setrecursionlimit),
        "garbage collection": _Setting(gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable()),
        "decimal precision": _attribute(decimal.getcontext(), "prec"),
        _THREAD_TRACER: _Setting(threading.gettrace, threading.settrace),
        "python generator": _Setting(random.getstate, random.setstate),
        "numpy generator": _Setting(_numpy_generator, np.random.set_state),
        "numpy errors": _Setting(np.geterr, lambda handling: np.seterr(**handling)),
    }
    for name in _LIBRARIES.keys() & sys.modules.keys():
        settings |= _library_settings(name)
    return settings


def _library_settings(name: str) -> dict[str, _Setting]:
    try:
        return _LIBRARIES[name](sys.modules[name])
    except AttributeError:  # a stand-in for the library, as a test's mock may be
        return {}


def _attribute(owner: object, name: str) -> _Setting:
    return _Setting(partial(getattr, owner, name), partial(setattr, owner, name))


def _working_directory() -> str | None:
    with suppress(FileNotFoundError):  # the code moved to a temporary folder, and removed it
        return os.getcwd()  # noqa: PTH109
    return None


def _change_directory(folder: str | None) -> None:
    if folder is not None:
        with suppress(FileNotFoundError):
            os.chdir(folder)


def _numpy_generator() -> tuple[Any, ...]:
    """Its state, in a form that can be compared."""
    state: Any = np.random.get_state()
    return (state[0], state[1].tolist(), *state[2:])


def _sklearn_settings(sklearn: Any) -> dict[str, _Setting]:
    return {"scikit-learn": _Setting(sklearn.get_config, lambda config: sklearn.set_config(**config))}


def _torch_settings(torch: Any) -> dict[str, _Setting]:
    backends = torch.backends
    return {
        TORCH_THREADS: _Setting(torch.get_num_threads, torch.set_num_threads),
        "torch precision": _Setting(partial(_read_precision, torch), partial(_write_precision, torch)),
        "torch dtype": _Setting(torch.get_default_dtype, torch.set_default_dtype),
        "torch device": _Setting(
            torch.get_default_device, lambda device: torch.set_default_device(None if device.type == "cpu" else device)
        ),
        "torch gradients": _Setting(torch.is_grad_enabled, torch.set_grad_enabled),
        "torch anomalies": _Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled),
        "torch determinism": _Setting(
            lambda: (
                torch.are_deterministic_algorithms_enabled(),
                torch.is_deterministic_algorithms_warn_only_enabled(),
            ),
            lambda mode: torch.use_deterministic_algorithms(mode[0], warn_only=mode[1]),
        ),
        "torch generator": _Setting(
            lambda: torch.get_rng_state().numpy().tobytes(),
            lambda state: torch.set_rng_state(torch.frombuffer(bytearray(state), dtype=torch.uint8)),
        ),
        "torch fast attention": _Setting(backends.mha.get_fastpath_enabled, backends.mha.set_fastpath_enabled),
        "torch flash attention": _Setting(backends.cuda.flash_sdp_enabled, backends.cuda.enable_flash_sdp),
        "mkldnn": _attribute(backends.mkldnn, "enabled"),
        **{f"cudnn {name}": _attribute(backends.cudnn, name) for name in ("enabled", "benchmark", "deterministic")},
    }


def _precision_owners(torch: Any) -> list[Any]:
    """The backends that have an `fp32_precision`, which came with torch 2.9."""
    if not hasattr(torch.backends, "fp32_precision"):
        return []
    return [torch.backends, *(attrgetter(name)(torch.backends) for name in _PRECISIONS)]


def _read_precision(torch: Any) -> tuple[str | None, bool | None, list[str]]:
    """Torch has older and newer switches for it, and refuses to read an older one that the newer contradict."""
    matmul = convolutions = None
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        convolutions = torch.backends.cudnn.allow_tf32
    return matmul, convolutions, [owner.fp32_precision for owner in _precision_owners(torch)]


def _write_precision(torch: Any, precision: tuple[str | None, bool | None, list[str]]) -> None:
    matmul, convolutions, newer = precision
    if matmul is not None:
        torch.set_float32_matmul_precision(matmul)
    if convolutions is not None:
        torch.backends.cudnn.allow_tf32 = convolutions
    for owner, value in zip(_precision_owners(torch), newer, strict=True):
        if owner.fp32_precision != value:
            owner.fp32_precision = value


_LIBRARIES: dict[str, Callable[[Any], dict[str, _Setting]]] = {"torch": _torch_settings, "sklearn": _sklearn_settings}
