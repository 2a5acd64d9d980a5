"""An ONNX file, run by ONNX Runtime."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import join_names

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}  # ONNX spells the others as NumPy does
_ONLY_ERRORS = 3


class OnnxModel:
    def __init__(self, path: Path, device: str = "cpu", threads: int | None = None) -> None:
        self._path, self._settings = path, (device, threads)
        self._session = self._new_session()

    def __deepcopy__(self, memo: object) -> "OnnxModel":
        return OnnxModel(self._path, *self._settings)

    def prepare(self, device: str, threads: int | None) -> None:
        """A session's device and threads are fixed, so other ones take a new session."""
        if self._session is None or self._settings != (device, threads):
            self._session, self._settings = None, (device, threads)  # so that two are never held at once
            self._session = self._new_session()

    def bound(self, inputs: Any) -> Callable[[], dict[str, Any]]:
        """A call that gives the graph's outputs by name. The inputs are converted now, so that this is not timed."""
        declared = {entry.name: entry for entry in self._session.get_inputs()}
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, tuple) else (inputs,)
            inputs = dict(zip(declared, given, strict=True)) if len(given) == len(declared) else {}
        if inputs.keys() != declared.keys():
            raise EvidenceError(
                f"{self._path.name} takes the inputs {join_names(declared)}; give it a `predict` function that "
                "feeds them, or a protocol whose `inputs` has those keys"
            )
        feed = {name: self._converted(value, declared[name]) for name, value in inputs.items()}
        return partial(self._run, [entry.name for entry in self._session.get_outputs()], feed)

    def _run(self, names: list[str], feed: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(names, map(_without_maps, self._session.run(names, feed)), strict=True))

    def _converted(self, value: Any, declared: Any) -> Any:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        self._require_shape(array.shape, declared)
        name = declared.type.removeprefix("tensor(").removesuffix(")")
        converted = array.astype(_NUMPY_NAMES.get(name, name), order="C")
        if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
            raise EvidenceError(
                f"the input `{declared.name}` of {self._path.name} is of type {name}, which cannot hold the values "
                "that it is given; check `data.features`, or the protocol's `dtype`"
            )
        return converted

    def _require_shape(self, shape: tuple[int, ...], declared: Any) -> None:
        wanted = declared.shape
        fits = [not isinstance(size, int) or size == given for size, given in zip(wanted, shape, strict=False)]
        if not wanted or (len(wanted) == len(shape) and all(fits)):  # no axes may also mean that none are declared
            return
        remedy = "list its columns in `data.features`, or prepare the input in a `predict` function"
        if len(wanted) == len(shape) and all(fits[1:]):
            remedy = "export it with a dynamic batch axis" + (", or set `batch_size: 1`" if wanted[0] == 1 else "")
        raise EvidenceError(
            f"the input `{declared.name}` of {self._path.name} has the shape {wanted}, not {list(shape)}; {remedy}"
        )

    def _new_session(self) -> Any:
        runtime = require("onnxruntime", "onnx")
        device, threads = self._settings
        if _PROVIDERS[device] not in runtime.get_available_providers():
            raise EvidenceError("this ONNX Runtime cannot use CUDA; install onnxruntime-gpu, or set `device: cpu`")
        options = runtime.SessionOptions()
        options.log_severity_level = _ONLY_ERRORS
        options.intra_op_num_threads = threads or 0
        # Idle threads would spin on after a call, and slow the other arm's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            session = runtime.InferenceSession(str(self._path), options, providers=[_PROVIDERS[device]])
        except Exception as error:  # noqa: BLE001 (its errors share no other base class)
            cause = " ".join(str(error).split())[:1000]
            raise EvidenceError(f"ONNX Runtime cannot load {self._path.name}: {cause}") from None
        if _PROVIDERS[device] not in session.get_providers():  # it falls back to the CPU by itself
            raise EvidenceError(f"ONNX Runtime could not start on `{device}`; check its libraries")
        return session


def _without_maps(output: Any) -> Any:
    """A classifier from scikit-learn gives a map of class to probability for each row."""
    if isinstance(output, list) and output and isinstance(output[0], dict):
        return np.array([list(row.values()) for row in output], np.float32)
    return output
