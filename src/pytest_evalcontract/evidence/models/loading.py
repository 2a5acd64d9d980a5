"""A candidate's entry, made into its model and its `predict` function."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.user_code import Fixtures, fixture_of, resolve

from . import devices


def model_of(candidate: Candidate, root: Path, checkpoint: Path | None, fixtures: Fixtures) -> Any:
    if candidate.model is None:
        return None
    model = resolve(candidate.model, root, fixtures)
    if fixture_of(candidate.model):
        if checkpoint and devices.is_module(model):
            model = copy.deepcopy(model)  # other candidates may share the fixture
    elif devices.is_module(model) or not callable(model):
        raise EvidenceError(f"`{candidate.model}` is no builder; name a function or class that builds the model")
    elif checkpoint and _takes_checkpoint(model):
        model, checkpoint = model(**candidate.kwargs, checkpoint=str(checkpoint)), None
    else:
        model = model(**candidate.kwargs)
    if model is None:
        raise EvidenceError(f"`{candidate.model}` gave None, not a model")
    if checkpoint and not devices.is_module(model):
        raise EvidenceError(
            f"`{candidate.model}` gave no torch module, so its weights were not loaded; "
            "name a builder with a `checkpoint` parameter, and load them there"
        )
    if checkpoint:
        from . import torch_models

        torch_models.load_weights(model, checkpoint)
    return model


def function_of(
    candidate: Candidate, root: Path, checkpoint: Path | None, fixtures: Fixtures
) -> Callable[..., Any] | None:
    if candidate.predict is None:
        return None
    function = resolve(candidate.predict, root, fixtures)
    if not callable(function):
        raise EvidenceError(f"`{candidate.predict}` is no function; `predict` needs one that takes the rows")
    if candidate.model:
        return partial(function)
    loads = checkpoint and _takes_checkpoint(function)
    return partial(function, **candidate.kwargs, **({"checkpoint": str(checkpoint)} if loads else {}))


def _takes_checkpoint(function: Any) -> bool:
    try:
        return "checkpoint" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
