"""Torch and the GPU, looked for only when they are needed: importing torch takes seconds."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .errors import NotMeasured


def torch() -> Any:
    return import_module("torch")


def has_cuda() -> bool:
    return find_spec("torch") is not None and bool(torch().cuda.is_available())


def require_cuda() -> None:
    if not has_cuda():
        raise NotMeasured("not measured: it needs a CUDA GPU and torch, and is never run on the CPU instead")
