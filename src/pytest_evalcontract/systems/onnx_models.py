"""An ONNX file, run by ONNX Runtime."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import join_names

from .features import Features
from .results import CLASS_SHARES, Output, classifier_output, output_of

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_OF_CLASS = "proba_"
_TEXT = "tensor(string)"
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}  # ONNX spells the others as NumPy does
_OPTIONS = {"cpu": {}, "cuda": {"use_tf32": "0"}}  # TF32 would round each factor to 10 bits
_ONLY_ERRORS = 3
_ROUNDING = 1e-4  # of probabilities that were summed over many trees in float32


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

    def inputs_from(self, features: Features) -> Any:
        """Several inputs each take the column of their name. A single one takes all columns."""
        declared = {entry.name: entry for entry in self._session.get_inputs()}
        first, *others = declared.values()
        if not others and first.type != _TEXT:
            return features.matrix(allows_gaps=True)
        if not others and len(features.columns) > 1:
            return np.column_stack(list(features.columns.values()))
        names = features.find(declared) if others else {first.name: next(iter(features.columns))}
        columns = {name: features.columns[column] for name, column in names.items()}
        return {
            name: column[:, np.newaxis] if column.ndim < len(declared[name].shape) else column
            for name, column in columns.items()
        }

    def bound(self, inputs: Any, *, is_measured: bool = False) -> Callable[[], Any]:
        """A call that gives the graph's outputs by name. The inputs are converted now, so that this is not timed."""
        declared = {entry.name: entry for entry in self._session.get_inputs()}
        if not isinstance(inputs, Mapping):
            given = inputs if isinstance(inputs, tuple) else (inputs,)
            inputs = dict(zip(declared, given, strict=True)) if len(given) == len(declared) else {}
        if inputs.keys() != declared.keys():
            raise EvidenceError(
                f"{self._path.name} takes the inputs {join_names(declared)}; give it feature columns of those names, "
                "a `predict` function that feeds them, or a protocol whose `inputs` has those keys"
            )
        feed = {name: self._converted(value, declared[name]) for name, value in inputs.items()}
        outputs = self._session.get_outputs()
        names = [entry.name for entry in outputs]
        if not is_measured:
            return partial(self._run, names, feed)
        if self._settings[0] == "cuda" and _can_stay_on_gpu([*declared.values(), *outputs]):
            return self._bound_on_gpu(names, feed)
        return partial(self._session.run, names, feed)

    def _run(self, names: list[str], feed: dict[str, Any]) -> dict[str, Any]:
        """A map of class to probability for each row becomes a `proba_CLASS` output for each class."""
        outputs = dict(zip(names, self._session.run(names, feed), strict=True))
        for name in [name for name, output in outputs.items() if _is_maps(output)]:
            rows = outputs.pop(name)
            outputs |= {f"{_OF_CLASS}{key}": np.array([row[key] for row in rows], np.float32) for key in rows[0]}
        return outputs

    def _bound_on_gpu(self, names: list[str], feed: dict[str, Any]) -> Callable[[], None]:
        """The inputs are copied to the GPU now and the outputs stay there, as for a torch module."""
        session = self._session
        binding = session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        for name in names:
            binding.bind_output(name, "cuda")
        binding.synchronize_inputs()

        def call() -> None:
            session.run_with_iobinding(binding)
            binding.synchronize_outputs()

        return call

    def _converted(self, value: Any, declared: Any) -> Any:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        self._require_shape(array.shape, declared)
        name = declared.type.removeprefix("tensor(").removesuffix(")")
        if (converted := _without_loss(array, _NUMPY_NAMES.get(name, name))) is None:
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
        if device == "cuda":
            if _PROVIDERS[device] not in runtime.get_available_providers():
                raise EvidenceError("this ONNX Runtime cannot use CUDA; install onnxruntime-gpu, or set `device: cpu`")
            runtime.preload_dlls()  # CUDA's libraries, where pip has installed them
        options = runtime.SessionOptions()
        options.log_severity_level = _ONLY_ERRORS
        options.intra_op_num_threads = threads or 0
        # Idle threads would spin on after a call, and slow the other arm's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [(_PROVIDERS[device], _OPTIONS[device])]
        try:
            session = runtime.InferenceSession(str(self._path), options, providers=providers)
        except Exception as error:  # noqa: BLE001 (its errors share no other base class)
            cause = " ".join(str(error).split())[:1000]
            raise EvidenceError(f"ONNX Runtime cannot load {self._path.name}: {cause}") from None
        if _PROVIDERS[device] not in session.get_providers():  # it falls back to the CPU by itself
            raise EvidenceError(f"ONNX Runtime could not start on `{device}`; check its libraries")
        session.disable_fallback()  # as it would again after a call that fails
        return session


def _without_loss(array: Any, kind: str) -> Any:
    """None if the type cannot hold the values. Real numbers may be rounded, and a missing text is empty."""
    if kind == "object":
        return np.where(np.equal(array, np.array(None)), "", array).astype(str).astype(object, order="C")
    try:
        with np.errstate(invalid="ignore"):
            converted = array.astype(kind, order="C")
    except (TypeError, ValueError):
        return None
    return converted if converted.dtype.kind not in "biu" or np.array_equal(converted, array) else None


def _can_stay_on_gpu(ends: Sequence[Any]) -> bool:
    return all(end.type.startswith("tensor(") and end.type != _TEXT for end in ends)


def _is_maps(output: Any) -> bool:
    return isinstance(output, list) and bool(output) and isinstance(output[0], dict)


def predictions_in(outputs: Mapping[str, Any]) -> Output:
    """The output `logits`, or else the first. After a first output of labels may come their probabilities."""
    first, *others = outputs.values()
    if "logits" in outputs or not others or first.dtype.kind == "f" or first.size != len(first):
        return output_of(outputs.get("logits", first), forward=True)
    by_class = {name.removeprefix(_OF_CLASS): outputs[name] for name in outputs if name.startswith(_OF_CLASS)}
    shares = np.column_stack(list(by_class.values())) if by_class else np.asarray(others[0])
    if shares.dtype.kind == "f" and np.isnan(shares).any():
        raise EvidenceError("the graph gave NaN as a probability; does it take the data's missing values?")
    if not _are_probabilities(shares):  # such as the margins of a support vector machine
        return output_of(first, forward=True)
    labels, shares = first.ravel(), shares.clip(0, 1)
    if by_class:
        return classifier_output(labels, list(by_class), shares)
    return Output({"prediction": labels.tolist(), CLASS_SHARES: shares.astype(float)})


def _are_probabilities(rows: Any) -> bool:
    if rows.ndim != 2 or rows.shape[1] < 2 or rows.dtype.kind != "f":
        return False
    return bool(rows.min() >= -_ROUNDING and abs(rows.sum(axis=1) - 1).max() <= _ROUNDING)
