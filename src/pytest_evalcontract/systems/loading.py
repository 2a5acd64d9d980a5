"""A candidate's entry, made into its model and its `predict` function."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.doubts import Doubt
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.user_code import fixture_of

from . import devices
from .checkpoints import takes_checkpoint
from .onnx_models import OnnxModel


def model_of(candidate: Candidate, model: Any, checkpoint: Path | None) -> tuple[Any, list[Doubt]]:
    """And any doubts about its weights. `model` is what the entry's `model` names: a builder, or a fixture's value."""
    if candidate.is_onnx and checkpoint:
        return OnnxModel(checkpoint), []
    if candidate.model is None:
        return None, []
    if fixture_of(candidate.model):
        if checkpoint and devices.is_module(model):
            model = copy.deepcopy(model)  # other candidates may share the fixture
    elif devices.is_module(model) or not callable(model):
        raise EvidenceError(f"`{candidate.model}` is no builder; name a function or class that builds the model")
    elif checkpoint and takes_checkpoint(model):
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

        return model, torch_models.load_weights(model, checkpoint)
    return model, []


def function_of(candidate: Candidate, function: Any, checkpoint: Path | None) -> Callable[..., Any] | None:
    if candidate.predict is None:
        return None
    if not callable(function):
        raise EvidenceError(f"`{candidate.predict}` is no function; `predict` needs one that takes the rows")
    if candidate.model:
        return partial(function)
    loads = checkpoint and takes_checkpoint(function)
    return partial(function, **candidate.kwargs, **({"checkpoint": str(checkpoint)} if loads else {}))
