"""Torch and the GPU, looked for only when they are needed: importing torch takes seconds."""

import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .errors import NotMeasured


def torch() -> Any:
    return import_module("torch")


def has_cuda() -> bool:
    """A build for the CPU says so in one small file, which spares the import."""
    if (found := find_spec("torch")) is None:
        return False
    if "torch" not in sys.modules:
        built_for = runpy.run_path(str(Path(str(found.origin)).with_name("version.py")))
        if not (built_for.get("cuda") or built_for.get("hip")):
            return False
    return bool(torch().cuda.is_available())


def require_cuda() -> None:
    if not has_cuda():
        raise NotMeasured("not measured: it needs a CUDA GPU and torch, and is never run on the CPU instead")
