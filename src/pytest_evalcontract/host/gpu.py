"""Torch and the GPU, looked for only when they are needed: importing torch takes seconds."""

import ctypes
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


def _driver_has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value)


def require_cuda(*, through_torch: bool = False) -> None:
    """ONNX Runtime and commands use a GPU without torch, or beside a build of it for the CPU."""
    if not ((not through_torch and _driver_has_gpu()) or has_cuda()):
        needs = "a CUDA GPU and a build of torch for it" if through_torch else "a CUDA GPU"
        raise NotMeasured(f"not measured: it needs {needs}, and is never run on the CPU instead")
