"""The machine and the software that a run is on."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pytest_evalcontract.contract.validation.schema import Environment, Tool

from . import commands, gpu
from .errors import EvidenceError
from .secrets import redact

_PACKAGES = ("pytest-evalcontract", "pytest", "pytest-benchmark", "numpy", "polars", "torch")
_TOOL_SECONDS = 60
_SCHEDULER = {
    "job_id": ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"),
    "nodes": ("SLURM_JOB_NODELIST", "SLURM_NODELIST", "LSB_HOSTS"),
    "node_count": ("SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES"),
    "ranks": ("SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PBS_NP"),
}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return None


def versions(packages: Iterable[str] = _PACKAGES) -> dict[str, str]:
    return {"python": platform.python_version()} | {name: found for name in packages if (found := _version(name))}


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.*)", info.read_text(), re.MULTILINE) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _gpu() -> str | None:
    return str(gpu.torch().cuda.get_device_name()) if gpu.has_cuda() else None


def hardware(*, used_gpu: bool = False) -> dict[str, str]:
    """`used_gpu`: a worker did, which this process cannot see."""
    used_gpu = used_gpu or ("torch" in sys.modules and gpu.torch().cuda.is_initialized())
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return {"system": system, "cpu": _cpu(), "cpus": str(os.cpu_count())} | (
        {"gpu": _gpu() or "CUDA"} if used_gpu else {}
    )


def scheduler() -> dict[str, str]:
    found = {key: next(filter(None, map(os.environ.get, names)), None) for key, names in _SCHEDULER.items()}
    return {key: value for key, value in found.items() if value}


def has_module(name: str) -> bool:
    """An environment module (Lmod, Tcl); `openmpi` stands for any version of it."""
    return any(f"{loaded}/".startswith(f"{name}/") for loaded in os.environ.get("LOADEDMODULES", "").split(":"))


def broken_pins(pins: Environment) -> list[str]:
    """Versions take a specifier (`>=3.11`) or a prefix (`3.11`); hardware takes a part of its name."""
    software = ({"python": pins.python} if pins.python else {}) | pins.packages
    found = versions(pins.packages)
    broken = [(name, pin, found.get(name)) for name, pin in software.items() if not _matches(found.get(name), pin)]
    for name, wanted, read in (("cpu", pins.cpu, _cpu), ("gpu", pins.gpu, _gpu)):
        if wanted and wanted.casefold() not in ((actual := read()) or "").casefold():
            broken.append((name, wanted, actual))
    return [f"{name} is pinned to {pin}, but is {actual or 'absent'}" for name, pin, actual in broken]


def broken_tools(tools: Mapping[str, Tool], folder: Path, pass_env: Iterable[str]) -> list[str]:
    """Runs each tool's command as a check would be run. Both streams count: many print their version to stderr."""
    broken = []
    for name, tool in tools.items():
        try:
            completed = commands.run(tool.command, folder, commands.environment(pass_env), _TOOL_SECONDS)
        except EvidenceError as error:
            broken.append(f"{name} is pinned to {tool.contains}, but {error}")
            continue
        if tool.contains not in completed.stdout and tool.contains not in completed.stderr:
            lines = redact(completed.stdout + completed.stderr).strip().splitlines()
            printed = f"`{lines[0][:200]}`" if lines else "nothing"
            more = f" (the first of {len(lines):,} lines)" if len(lines) > 1 else ""
            broken.append(f"{name} is pinned to {tool.contains}, but its command prints {printed}{more}")
    return [redact(message) for message in broken]


def _matches(version: str | None, pin: str) -> bool:
    if version is None or version == pin:
        return version is not None
    try:
        return SpecifierSet(f"=={pin}.*" if pin[0].isdigit() else pin).contains(version, prereleases=True)
    except InvalidSpecifier:
        return False
