"""A path to a contract."""

from dataclasses import replace
from pathlib import Path

from .errors import ContractError, Fault, Location
from .model import Contract
from .reading import Files, Known, Reading
from .task.compile import compile_task
from .validation.compile import compile_validation
from .yaml.companion import is_companion

_VALIDATION_KEYS = {"artifacts", "checks", "experiment", "thresholds", "validators", "version"}


def load(path: Path, files: Files, known: Known) -> Contract:
    """Raises ContractError with every fault that can be told at once."""
    if is_companion(path):
        raise ContractError(
            Fault(Location(path), f"there is no `{path.name.replace('.pytest', '')}` beside this companion")
        )
    reading = Reading(files, known)
    tree = reading.document(path)
    if tree is None:
        raise ContractError(*reading.faults)
    if not tree:
        raise ContractError(Fault(tree.at, "the contract is empty; `evalcontract init` writes a starter"))
    trees = [tree, *reading.companions(path)]
    stem = path.stem.lower()
    if (
        "metric" not in tree
        and stem != "task"
        and (stem in ("validation", "verifiers") or _VALIDATION_KEYS & tree.keys())
    ):
        return compile_validation(path, trees, reading)
    return compile_task(path, trees, reading)


def with_baseline_at(contract: Contract, revision: str) -> Contract:
    """The contract with its baseline taken from another revision."""
    if contract.baseline is None:
        return contract
    baseline = contract.candidates[contract.baseline]
    if any((getattr(baseline, key, None) or "").startswith("fixture:") for key in ("model", "predict")):
        raise ContractError(Fault(baseline.at, "--eval-baseline cannot move a baseline that comes from a `fixture:`"))
    moved = baseline.model_copy(update={"git": revision})
    return replace(contract, candidates={**contract.candidates, contract.baseline: moved})
