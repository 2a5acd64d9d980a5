"""A small contract around models, and a clock that only they move."""

import sys
import textwrap
from types import ModuleType

import pytest
import yaml

LATENCY = "inference_latency_ms"
REAL_CLOCK = ["--benchmark-timer=time.perf_counter"]  # a worker cannot reach the probe's
# `right` passes both features on as logits, and so gets every row right.
MODELS = """
import sys
import probe
import torch
from torch import nn

def linear(inputs=2):
    model = nn.Linear(inputs, 2, bias=False)
    nn.init.zeros_(model.weight)
    return model

def right():
    model = linear()
    nn.init.eye_(model.weight)
    return model

class Watched(nn.Linear):
    def __init__(self, ms=1):
        super().__init__(2, 2, bias=False)
        nn.init.eye_(self.weight)
        self.ms = ms

    def forward(self, *args, **kwargs):
        probe.calls.append((args, kwargs))
        probe.time += self.ms / 1000
        probe.on_call(self, *args, **kwargs)
        return args[0] if args else None
"""


@pytest.fixture
def probe(monkeypatch):
    """The module `probe`, through which a project's models and their test talk."""
    module = ModuleType("probe")
    vars(module).update(time=0.0, calls=[], on_call=lambda *args, **kwargs: None)
    exec("def now(): return time", vars(module))  # pytest-benchmark looks its timer up by module and name
    monkeypatch.setitem(sys.modules, "probe", module)
    return module


@pytest.fixture
def gate(project, probe):
    """Runs a contract of the given candidates. A keyword is a measurement: its name, or its name and protocol."""
    project.csv("data.csv", id=[1, 2, 3, 4], label=[0, 1, 1, 0], x=[3, 0.5, 1, 2], y=[1, 2, 4, 0])
    project.csv("saved.csv", id=[1, 2, 3, 4], prediction=[0, 1, 1, 0])

    def run(candidates, code="", *, args=(), limits=(), keys=None, **measurements):
        project.write("models.py", MODELS + textwrap.dedent(code))
        entries = {name: {"model": f"models.py:{name}"} if e is None else e for name, e in _entries(candidates)}
        entries = {name: _within_reach_of_the_probe(entry) for name, entry in entries.items()}
        contract = {"metric": {"id": "accuracy"}, "data": {"path": "data.csv", "id": "id", "label": "label"}}
        evaluation = {
            "components": [_component(name, how) for name, how in measurements.items()],
            "constraints": [
                limit if isinstance(limit, dict) else dict(zip(("component", "op", "threshold"), limit, strict=True))
                for limit in limits
            ],
        }
        if evaluation := {key: value for key, value in evaluation.items() if value}:
            contract["evaluation"] = evaluation
        project.write("task.yaml", yaml.safe_dump(contract | {"candidates": entries} | (keys or {}), sort_keys=False))
        result = project.run("--benchmark-timer=probe.now", *args)
        assert "Traceback" not in result.text, result.text
        assert result.report, result.text
        return result

    return run


def _entries(candidates):
    return dict.fromkeys(candidates.split()).items() if isinstance(candidates, str) else candidates.items()


def _within_reach_of_the_probe(entry):
    is_onnx = entry.get("checkpoint", "").endswith(".onnx") and "predictions" not in entry
    has_code = "model" in entry or "predict" in entry or is_onnx
    can_stay = has_code and not entry.keys() & {"git", "timeout_seconds"}
    return {"isolate": False} | entry if can_stay else entry


def _component(name, how):
    measurement, protocol = (how, None) if isinstance(how, str) else how
    component = {"kind": "measurement", "id": name, "measurement": measurement, "direction": "lower"}
    return component | ({"protocol": protocol} if protocol else {})


def model(builder, **keys):
    return {"model": f"models.py:{builder}", **keys}


def said(run, name, check="evidence"):
    return run.check(name, check)["message"]


def unrun(*builders):
    """Candidates that are only measured: their predictions come from a file."""
    return {name: model(name, predictions="saved.csv") for name in builders}
