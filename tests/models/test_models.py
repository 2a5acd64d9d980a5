"""From a candidate's entry to its predictions."""

import math
import re
from pathlib import Path

import pytest

from support import ROOT
from support.model_runs import gate, model, probe, said  # noqa: F401

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

WEIGHTS = {"weight": torch.eye(2)}


def accuracies(run):
    assert run.code == 0, run.text
    return {name: run.value(name, "accuracy") for name in run.statuses}


def details(run, name):
    return next(r for r in run.contract["records"] if (r["candidate"], r["check"]) == (name, "evidence"))["details"]


def test_weights_are_loaded_as_people_save_them(project, gate):
    forms = {
        "plain.pt": WEIGHTS,
        "lightning.ckpt": {"epoch": 3, "state_dict": WEIGHTS},
        "tutorial.pt": {"model_state_dict": WEIGHTS, "loss": 0.1},
        "parallel.pt": {"module.weight": torch.eye(2)},
        "compiled.pt": {"model": {"_orig_mod.weight": torch.eye(2)}},
        "half.pt": {"weight": torch.eye(2).half()},
    }
    for name, content in forms.items():
        torch.save(content, name)
    safetensors.save_file(WEIGHTS, "safe.safetensors")
    loaded = {Path(name).stem: model("linear", checkpoint=name) for name in (*forms, "safe.safetensors")}
    run = gate(loaded | {"unloaded": model("linear")})
    assert accuracies(run) == dict.fromkeys(loaded, 1) | {"unloaded": 0.5}


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_a_bad_checkpoint_fails_only_its_candidate(project, gate):
    torch.save(WEIGHTS, "good.pt")
    torch.save({"weight": Payload()}, "code.pt")
    torch.save(torch.nn.Linear(2, 2), "whole.pt")
    torch.save(torch.eye(2), "tensor.pt")
    torch.save({"weight": torch.eye(3)}, "shape.pt")
    torch.save({}, "nothing.pt")
    safetensors.save_file({"other": torch.eye(2)}, "keys.safetensors")
    project.write("cut.pt", Path("good.pt").read_bytes()[:300])
    project.write("empty.pt", b"")
    project.write("junk.pt", b"J\x01")
    project.write("junk.safetensors", "not tensors at all")
    project.write("folder/weights.pt", b"x")
    causes = {
        "code.pt": "pickled code is never run",
        "whole.pt": "save `model.state_dict()` or safetensors",
        "tensor.pt": "holds a Tensor, not a state dict",
        "shape.pt": "size mismatch for weight",
        "nothing.pt": 'Missing key(s) in state_dict: "weight"',
        "keys.safetensors": "does not fit the model",
        "cut.pt": "is damaged",
        "empty.pt": "empty",
        "junk.pt": "is damaged",
        "junk.safetensors": "is damaged, or is not safetensors",
        "folder": "give the builder a `checkpoint` parameter",
        "missing.pt": "does not exist",
    }
    run = gate({name: model("linear", checkpoint=name) for name in (*causes, "good.pt")})
    assert run.code == 1
    assert run.statuses == dict.fromkeys(causes, "invalid") | {"good.pt": "eligible"}
    assert run.ranks["good.pt"] == 1
    for name, cause in causes.items():
        assert cause in said(run, name)
        assert name in said(run, name)
    assert not Path("ran").exists()


def test_a_bad_builder_fails_only_its_candidate(project, gate):
    torch.save(WEIGHTS, "good.pt")
    project.write("broken.py", "def build(:\n")
    project.write("needy.py", "import a_library_that_is_missing\n")
    code = """
    def raises(): raise ValueError("no such layer")
    def exits(): sys.exit(0)
    def forgets(): pass
    def plain(): return lambda rows: rows
    def settings(): return {"layers": 2}
    class Keyed(nn.Module):
        def forward(self, x): return {"out": x, "aux": x}
    class Pooled(nn.Module):
        def forward(self, x): return x.mean(0, keepdim=True)
    built, number = right(), 3
    """
    cases = {
        "raises": (model("raises"), "ValueError: no such layer (models.py:"),
        "exits": (model("exits"), "SystemExit: 0 (models.py:"),
        "forgets": (model("forgets"), "gave None, not a model"),
        "built": (model("built"), "`models.py:built` is no builder"),
        "number": (model("number"), "`models.py:number` is no builder"),
        "misspelt": (model("rihgt"), "models.py has no `rihgt`"),
        "kwargs": (model("right", kwargs={"depth": 2}), "unexpected keyword argument 'depth'"),
        "unloaded": (model("plain", checkpoint="good.pt"), "its weights were not loaded"),
        "settings": (model("settings"), "a dict, cannot be called and has no `predict` method"),
        "keyed": (model("Keyed"), "gave `out`, `aux` but no `logits`"),
        "pooled": (model("Pooled"), "1 predictions for 4 rows"),
        "shapes": (model("linear", kwargs={"inputs": 3}), "RuntimeError: [see the log"),
        "predict": ({"predict": "models.py:number"}, "`models.py:number` is no function"),
        "syntax": ({"model": "broken.py:build"}, "broken.py, line 1"),
        "import": ({"model": "needy.py:build"}, "No module named 'a_library_that_is_missing'"),
        "file": ({"model": "absent.py:build"}, "absent.py does not exist"),
        "fixture": ({"model": "fixture:absent"}, "there is no fixture `absent`"),
    }
    run = gate({name: entry for name, (entry, _) in cases.items()} | {"good": model("right")}, code)
    assert run.code == 1
    assert run.statuses == dict.fromkeys(cases, "invalid") | {"good": "eligible"}
    assert run.ranks["good"] == 1
    for name, (_, cause) in cases.items():
        assert cause in said(run, name)
    assert "shapes cannot be multiplied" in run.text


def test_code_with_a_checkpoint_parameter_loads_the_weights_itself(project, gate):
    project.write("saved/column.txt", "y")
    code = """
    def load(checkpoint, file):
        column = "xy".index(open(f"{checkpoint}/{file}").read())
        return lambda features: features[:, column] > features[:, 1 - column]
    def loads_and_predicts(rows, checkpoint):
        return (rows[open(checkpoint).read()] > rows["x"]).cast(int)
    def as_int(checkpoint, file):
        return lambda features: load(checkpoint, file)(features).astype(int)
    """
    candidates = {
        "builder": model("as_int", checkpoint="saved", kwargs={"file": "column.txt"}),
        "function": {"predict": "models.py:loads_and_predicts", "checkpoint": "saved/column.txt"},
    }
    assert accuracies(gate(candidates, code)) == {"builder": 1, "function": 1}


def test_predict_gets_the_model_and_public_rows(gate, probe):
    code = """
    def forward(model, rows):
        probe.seen = rows.columns, model.training, torch.is_grad_enabled(), model.ms
        return model(torch.tensor(rows.select("x", "y").to_numpy()))
    def tensor(model, rows): return forward(model, rows).argmax(1)
    def scalars(model, rows): return [row.argmax() for row in forward(model, rows)]
    def generator(model, rows): yield from scalars(model, rows)
    def shares(model, rows): return forward(model, rows).softmax(1)
    """
    names = "tensor", "scalars", "generator", "shares"
    run = gate({name: model("Watched", predict=f"models.py:{name}", kwargs={"ms": 7}) for name in names}, code)
    assert accuracies(run) == dict.fromkeys(names, 1)
    assert probe.seen == (["id", "x", "y"], False, False, 7)


def test_logits_are_unwrapped_and_become_probabilities_once(gate):
    code = """
    from types import SimpleNamespace
    class Attribute(nn.Module):
        def forward(self, x): return SimpleNamespace(logits=x)
    class Key(nn.Module):
        def forward(self, x): return {"hidden": -x, "logits": x}
    class First(nn.Module):
        def forward(self, x): return x, -x
    def bfloat(): return right().bfloat16()
    def softmax(): return nn.Softmax(1)
    def log_softmax(): return nn.LogSoftmax(1)
    """
    names = "right Attribute Key First bfloat softmax log_softmax"
    run = gate(names, code, keys={"secondary_metrics": [{"id": "log_loss"}]})
    assert set(accuracies(run).values()) == {1}
    loss = sum(math.log1p(math.exp(-margin)) for margin in (2, 1.5, 3, 2)) / 4
    assert [run.value(name, "log_loss") for name in names.split()] == pytest.approx([loss] * 7, rel=1e-5)


def test_candidates_share_a_fixture_but_not_their_weights(project, gate, probe):
    probe.shared = torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.zeros_(probe.shared.weight)
    torch.save(WEIGHTS, "good.pt")
    project.write("conftest.py", "import probe, pytest\n@pytest.fixture\ndef net(): return probe.shared\n")
    run = gate({"loaded": {"model": "fixture:net", "checkpoint": "good.pt"}, "bare": {"model": "fixture:net"}})
    assert accuracies(run) == {"loaded": 1, "bare": 0.5}


def test_batch_size_and_device_are_used_and_recorded(gate, probe):
    run = gate({"three": model("Watched", batch_size=3, device="cpu"), "default": model("Watched")})
    assert [len(args[0]) for args, _ in probe.calls] == [3, 1, 4]
    assert details(run, "three").items() >= {"batch_size": 3, "device": "cpu"}.items()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    assert details(run, "default").items() >= {"batch_size": 256, "device": device}.items()


def test_a_model_that_changes_its_input_does_not_change_the_next_one_s(gate):
    code = """
    def careful(): return lambda features: features.argmax(1)
    def in_place():
        def predict(features):
            features *= -1
            return features.argmin(1)
        return predict
    """
    assert accuracies(gate("in_place careful", code)) == {"in_place": 1, "careful": 1}


def test_an_embedding_gets_integers_but_fractions_are_never_cut(project, gate, probe):
    code = """
    class Tabular(nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = nn.Embedding(5, 2)
        def forward(self, x):
            probe.calls.append(x)
            return x.float()
    """
    gate("Tabular", code)
    project.csv("data.csv", id=[1, 2], label=[0, 1], x=[3, 0], y=[1, 2])
    gate("Tabular", code)
    assert probe.calls[0][1].tolist() == [0.5, 2]
    assert probe.calls[1].dtype == torch.int64


def test_an_estimator_gets_the_columns_that_it_was_fitted_on(gate):
    pytest.importorskip("sklearn")
    code = """
    import polars
    from sklearn.tree import DecisionTreeClassifier
    def tree():
        return DecisionTreeClassifier().fit(polars.DataFrame({"y": [1, 2], "x": [0, 0]}), [0, 1])
    """
    run = gate("tree", code, keys={"secondary_metrics": [{"id": "roc_auc"}]})
    assert (accuracies(run), run.value("tree", "roc_auc")) == ({"tree": 1}, 1)


def test_an_exported_program_runs_though_it_refuses_eval(gate):
    code = "def exported(): return torch.export.export(right(), (torch.zeros(4, 2),)).module()"
    assert accuracies(gate("exported", code)) == {"exported": 1}


@pytest.mark.parametrize(
    ("module", "files"), [("layers", []), ("nets.layers", ["nets/__init__.py"]), ("nets.layers", [])]
)
def test_each_folder_gets_its_own_module_of_a_shared_name(project, gate, module, files):
    """Else a model would be compared with itself. `shared` has none of its own, and so gets the project's."""
    project.write("conftest.py", f"import {module}\n")
    rules = {"old": "x.argmin(1)", "new": "x.argmax(1)", ".": "x.argmax(1) * 0"}
    for folder, rule in rules.items():
        project.write(f"{folder}/{module.replace('.', '/')}.py", f"def rule(x): return {rule}\n")
        for file in files:
            project.write(f"{folder}/{file}", "")
    for folder in ("old", "new", "shared"):
        project.write(f"{folder}/model.py", f"from {module} import rule\ndef build(): return rule\n")
    folders = {"old": "old", "new": "new", "shared": "shared", "old_again": "old"}
    run = gate({name: {"model": f"{folder}/model.py:build"} for name, folder in folders.items()})
    assert accuracies(run) == {"old": 0, "new": 1, "shared": 0.5, "old_again": 0}


def test_a_file_may_be_named_like_a_library_or_lie_in_a_package(project, gate):
    build = "def build(): return lambda x: x.argmax(1)\n"
    for name in ("json.py", "my-model.py", "pack/rules.py"):
        project.write(f"code/{name}", build)
    project.write("code/pack/__init__.py", "")
    project.write("code/pack/model.py", "from .rules import build\n")
    references = ["code/json.py:build", "code/my-model.py:build", "code/pack/model.py:build", "models:right"]
    run = gate({f"c{number}": {"model": reference} for number, reference in enumerate(references)})
    assert set(accuracies(run).values()) == {1}


def test_the_manual_s_contract_and_commands(project):
    root = ROOT
    page = (root / "docs/how-to/gate-a-model.md").read_text()
    for language, file in (("yaml", "task.yaml"), ("python", "models.py")):
        (block,) = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        project.write(file, block)
    project.csv("validation.csv", id=range(40), label=[0, 1] * 20, x=[1, 0] * 20, y=[0, 1] * 20)
    torch.save({"weight": torch.eye(2), "bias": torch.zeros(2)}, "weights.pt")
    run = project.run()
    assert accuracies(run) == {"network": 1, "thresholded": 1}
    # The examples' own tests run the commands of their READMEs.
    readmes = "".join((root / "examples" / name / "README.md").read_text() for name in ("sklearn", "transformers"))
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        assert block in readmes
