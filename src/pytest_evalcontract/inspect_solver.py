"""A solver for Inspect AI that lets one task serve every arm. It needs the `inspect` extra."""

import json
from typing import Any

from inspect_ai.model import get_model
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.solver import Generate, Solver, TaskState, solver

from .text.strict_json import parse_json

__all__ = ["generate_with_runtime_kwargs"]


@solver
def generate_with_runtime_kwargs(row_kwargs: list[str] | None = None, metadata_key: str = "runtime_kwargs") -> Solver:
    """Generate, sending the sample's arguments as `extra_body["runtime_kwargs"]`, where the log records them.

    Args:
        row_kwargs: The keys that this arm takes: all by default, and `[]` for the baseline.
        metadata_key: The entry of a sample's metadata that holds its arguments, as a mapping or as JSON text.
    """
    # `inspect eval -T row_kwargs=style` gives one word, not a list.
    taken = [row_kwargs] if isinstance(row_kwargs, str) else row_kwargs

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        given = _arguments(state, metadata_key)
        sent = {key: value for key, value in given.items() if taken is None or key in taken}
        if not sent:
            return await generate(state)
        # Inspect replaces `extra_body` whole, and has no public way to see the task's.
        body = active_generate_config().extra_body or get_model().config.extra_body or {}
        fixed = body.get("runtime_kwargs") or {}
        if twice := sorted(fixed.keys() & sent.keys()):
            raise ValueError(f"sample {state.sample_id}: `{twice[0]}` is given both per sample and in `extra_body`")
        return await generate(state, extra_body={**body, "runtime_kwargs": {**fixed, **sent}})

    return solve


def _arguments(state: TaskState, metadata_key: str) -> dict[str, Any]:
    given = state.metadata.get(metadata_key)
    if given is None or given == "":
        return {}
    place = f"sample {state.sample_id}: `{metadata_key}`"
    try:
        arguments = parse_json(given) if isinstance(given, str) else given
    except json.JSONDecodeError as error:
        raise ValueError(f"{place} is invalid JSON: {error.msg}") from None
    if not isinstance(arguments, dict):
        raise ValueError(f"{place} must be a mapping of argument names to values")
    return arguments
