"""Checkpoints: the further files that one consists of, and whether a system is ever given it."""

import dis
import inspect
import json
import mmap
import re
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.doubts import Assumption, Doubt

# In ONNX's protobuf, field 13 of a tensor holds pairs of texts, and the pair `location` names the file of its data.
_ONNX_LOCATION = re.compile(
    rb"\x6a[\x80-\xff]?[\x00-\x7f]\x0a\x08location\x12(?P<low>[\x80-\xff])?(?P<high>[\x00-\x7f])"
)
_SHARD = re.compile(r"(?P<stem>.*-)\d{5}(?P<rest>-of-(?P<count>\d{5})\.\w+)")


def side_files(checkpoint: Path) -> list[str]:
    """The other files that hold a checkpoint file's weights, by their paths from its folder."""
    names: list[str] = []
    if checkpoint.is_dir():
        return names
    if checkpoint.suffix.lower() == ".onnx":
        names = _external_data(checkpoint)
    elif checkpoint.name.endswith(".index.json"):  # a sharded model of Transformers
        names = list(json.loads(checkpoint.read_bytes()).get("weight_map", {}).values())
    elif checkpoint.suffix == ".xml" and checkpoint.with_suffix(".bin").is_file():  # OpenVINO
        names = [checkpoint.with_suffix(".bin").name]
    elif checkpoint.suffix == ".index":  # TensorFlow
        names = [file.name for file in checkpoint.parent.iterdir() if file.name.startswith(f"{checkpoint.stem}.data-")]
    elif shard := _SHARD.fullmatch(checkpoint.name):  # GGUF and safetensors
        names = [f"{shard['stem']}{number:05}{shard['rest']}" for number in range(1, int(shard["count"]) + 1)]
    return sorted(set(names) - {checkpoint.name})


def _external_data(model: Path) -> list[str]:
    """Searching the bytes finds the tensors of subgraphs and attributes too, and needs no onnx package."""
    if not model.stat().st_size:
        return []
    names = []
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for found in _ONNX_LOCATION.finditer(content):
            low, high = found["low"], found["high"][0]
            length = high if low is None else high * 128 + low[0] - 128
            names.append(content[found.end() : found.end() + length].decode(errors="replace"))
    return names


def takes_checkpoint(function: Any) -> bool:
    try:
        return "checkpoint" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


def doubts_about_code(candidate: Candidate, loader: Any) -> list[Doubt]:
    """Why the weights that were scored may not be the checkpoint's. `loader` is the builder, or else `predict`."""
    reference = candidate.model or candidate.predict
    if not candidate.checkpoint or candidate.is_onnx or _mentions_checkpoint(candidate, candidate.kwargs):
        return []
    if takes_checkpoint(loader):
        cause = f"`{reference}` never reads its `checkpoint` parameter"
        return [_doubt(candidate, cause, "load it there")] if _ignores_checkpoint(loader) else []
    if candidate.model:  # its weights were loaded for it
        return []
    return [_doubt(candidate, f"`{reference}` has no `checkpoint` parameter", "add one, and load it there")]


def doubts_about_command(candidate: Candidate) -> list[Doubt]:
    if (
        not candidate.checkpoint
        or candidate.model
        or _mentions_checkpoint(candidate, [candidate.command, candidate.env])
    ):
        return []
    return [_doubt(candidate, "neither `command` nor `env` names the checkpoint", "pass its path to the program")]


def _doubt(candidate: Candidate, cause: str, remedy: str) -> Doubt:
    message = f"the weights that were scored may not be those of {candidate.checkpoint}: {cause}; {remedy}"
    return Doubt(Assumption.CHECKPOINT_IS_USED, message)


def _mentions_checkpoint(candidate: Candidate, arguments: object) -> bool:
    name = re.escape(Path(str(candidate.checkpoint)).name)
    return re.search(rf"(?<![\w.-]){name}(?![\w.-])", str(arguments)) is not None


def _ignores_checkpoint(loader: Any) -> bool:
    """Only a plain function's code can show that."""
    if not inspect.isfunction(loader) or hasattr(loader, "__wrapped__"):
        return False
    code = loader.__code__
    if "checkpoint" not in code.co_varnames or {"locals", "vars"} & set(code.co_names):
        return False
    # One instruction may load two variables.
    used = (step.argval if isinstance(step.argval, tuple) else (step.argval,) for step in dis.get_instructions(code))
    return not any("checkpoint" in names for names in used)
