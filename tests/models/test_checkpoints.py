"""Checkpoints as training tools write them, and the doubt that the scored weights are not the meant ones."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from support.model_runs import gate, model, probe, said  # noqa: F401

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

RIGHT, WRONG = torch.eye(2), -torch.eye(2)
OPTIMIZER = {"state": {0: {"exp_avg": WRONG}}, "param_groups": [{"lr": 0.1, "params": [0]}]}


class Trap:
    def __reduce__(self):
        return open, ("ran", "w")


def candidates_of(forms):
    for name, content in forms.items():
        torch.save(content, f"{name}.pt")
    return {name: model("linear", checkpoint=f"{name}.pt") for name in forms}


def test_what_is_saved_beside_the_weights_is_neither_run_nor_doubted(project, gate):
    settings = {"out": Path("runs"), "lr": np.float64(0.1), "steps": defaultdict(list, a=[1]), "hook": Trap()}
    forms = {
        "timm": {"args": argparse.Namespace(model="mlp"), "optimizer": OPTIMIZER, "state_dict": {"weight": RIGHT}},
        "lightning": {
            "state_dict": {"model.weight": RIGHT, "loss_fn.weight": torch.ones(2)},
            "optimizer_states": [OPTIMIZER],
            "hyper_parameters": settings,
        },
        "nested": {"state_dict": {"net._orig_mod.weight": RIGHT}},
    }
    project.write("checkpoint-2/optimizer.pt", b"x")
    safetensors.save_file({"weight": RIGHT}, "checkpoint-2/model.safetensors")
    run = gate(candidates_of(forms) | {"trainer": model("linear", checkpoint="checkpoint-2")})
    assert run.code == 0, run.text
    assert [run.value(name, "accuracy") for name in (*forms, "trainer")] == [1] * 4
    assert not Path("ran").exists()


def test_a_second_set_of_weights_blocks_until_it_is_assumed(gate):
    forms = {
        "average": {"model": {"weight": RIGHT}, "model_ema": {"module.weight": WRONG}},
        "teacher": {"state_dict": {"student.weight": RIGHT, "teacher.weight": WRONG}},
        "part": {"state_dict": {"backbone.weight": RIGHT, "head.scale": WRONG}},
    }
    candidates = candidates_of(forms)
    run = gate(candidates)
    assert (run.code, set(run.statuses.values())) == (1, {"inconclusive"})
    assert "under `model`, which were loaded, and others under model_ema" in said(run, "average")
    assert "under `state_dict.student`, which were loaded, and others under teacher" in said(run, "teacher")
    assert "and others under head" in said(run, "part")
    assumed = gate(candidates, keys={"assume": {"weights_are_meant:average": "We ship the last weights."}})
    assert assumed.statuses == {"average": "eligible", "teacher": "inconclusive", "part": "inconclusive"}
    assert assumed.value("average", "accuracy") == 1


def test_a_checkpoint_that_nothing_reads_blocks_until_it_is_assumed(project, gate):
    project.write("new.json", "1")
    code = """
    def default(rows, weights="released.json"): return [0, 1, 1, 0]
    def forgetful(checkpoint): return right()
    def loading(rows, checkpoint): return [0, *(int(Path(checkpoint).read_text()) for _ in "ab"), 0]
    from pathlib import Path
    """
    copy = ["cp", "saved.csv", "{output}"]
    doubted = {
        "function": ({"predict": "models.py:default"}, "`models.py:default` has no `checkpoint` parameter"),
        "builder": (model("forgetful"), "`models.py:forgetful` never reads its `checkpoint` parameter"),
        "program": ({"command": copy}, "neither `command` nor `env` names the checkpoint"),
    }
    fine = {
        "loading": {"predict": "models.py:loading"},
        "argument": {"predict": "models.py:default", "kwargs": {"weights": "./new.json"}},
        "variable": {"command": copy, "env": {"WEIGHTS": "new.json"}},
        "size": {"predictions": "saved.csv"},
        "assumed": {"command": copy},
    }
    entries = {name: entry for name, (entry, _) in doubted.items()} | fine
    keys = {"assume": {"checkpoint_is_used:assumed": "The server loads it."}}
    run = gate({name: entry | {"checkpoint": "new.json"} for name, entry in entries.items()}, code, keys=keys)
    assert run.code == 1
    assert run.statuses == dict.fromkeys(doubted, "inconclusive") | dict.fromkeys(fine, "eligible")
    for name, (_, cause) in doubted.items():
        assert f"may not be those of new.json: {cause}" in said(run, name)
        assert f"checkpoint_is_used:{name}" in said(run, name)


def test_a_second_set_of_weights_may_be_a_list(gate):
    forms = {
        "average": {"model": {"weight": RIGHT}, "ema": {"decay": 0.9, "shadow_params": [WRONG]}},
        "history": {"model": {"weight": RIGHT}, "losses": [WRONG.sum()], "optimizer": {"state": {0: {"avg": WRONG}}}},
    }
    run = gate(candidates_of(forms))
    assert run.statuses == {"average": "inconclusive", "history": "eligible"}
    assert "and others under ema" in said(run, "average")
