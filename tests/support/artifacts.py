"""Inspecting one artifact, without a run around it."""

import pytest

from pytest_evalcontract.artifacts.inspection import inspect_artifact
from pytest_evalcontract.contract.validation.schema import Artifact
from pytest_evalcontract.host.errors import EvidenceError

CLOSE = {"absolute": 0.01}
MATCH = CLOSE | {"nonFinite": "match"}


def inspection(path, reference=None, tolerance=None, **keys):
    if reference:
        keys |= {"reference": reference.name, "numerical_tolerances": tolerance or CLOSE}
    return inspect_artifact(Artifact.model_validate({"path": path.name, **keys}), path, reference)


def failure(*args, **keys):
    with pytest.raises(EvidenceError) as caught:
        inspection(*args, **keys)
    return caught.value


def faults(*args, **keys):
    return str(failure(*args, **keys))
