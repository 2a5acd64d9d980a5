"""A system is given what the data holds, and is credited with what it meant."""

import math

import pytest

from support.model_runs import REAL_CLOCK, gate, model, probe, said  # noqa: F401

torch = pytest.importorskip("torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

DATA = {"path": "data.csv", "id": "id", "label": "label"}


def functions(*names, **keys):
    return {name: {"predict": f"models.py:{name}", **keys} for name in names}


def values(run, component):
    assert run.code == 0, run.text
    return {name: run.value(name, component) for name in run.statuses}


def test_a_pandas_index_says_which_row_each_prediction_is_for(project, gate):
    pytest.importorskip("pandas")
    project.csv("data.csv", id=[1, 2, 3, 4], shop="baba", sku="wzxy", units=[10, 1, 20, 2], label=[20, 2, 40, 4])
    code = """
    import pandas as pd
    def by(rows, index=None):
        table = pd.DataFrame(rows.to_dicts())
        return (table.set_index(index) if index else table).sort_values("units")["units"] * 2
    def series(rows): return by(rows, "id")
    def frame(rows): return series(rows).to_frame("prediction")
    def keyed(rows): return {"prediction": series(rows)}
    def unnamed(rows): return series(rows).rename_axis(None)
    def levels(rows): return by(rows, ["shop", "id"])
    def other_column(rows): return by(rows, "sku")
    def in_order(rows): return by(rows).sort_index().set_axis(pd.Index(rows["shop"], name="shop"))
    def row_numbers(rows): return by(rows)
    def groups(rows): return by(rows, "shop")
    """
    right = functions("series", "frame", "keyed", "unnamed", "levels", "other_column", "in_order")
    right["batched"] = {"predict": "models.py:series", "batch_size": 3}
    run = gate(right | functions("row_numbers", "groups"), code, keys={"metric": {"id": "mae"}})
    assert {name: run.value(name, "mae") for name in right} == dict.fromkeys(right, 0)
    assert "pandas index (row numbers) is in another order" in said(run, "row_numbers")
    assert "pandas index (`shop`) is in another order" in said(run, "groups")


def test_no_value_is_lost_to_a_guessed_type(project, gate, probe):
    columns = {
        "parcel": ["40000000000000000001", "40000000000000000002"],
        "hash": [2**64 - 1, 1],
        "mixed": ["9007199254740993", "0.5"],
        "code": ["12e999", "3"],
        "phone": ["+4915112345678", "+15550100123"],
        "version": [1.5, 2.0],
    }
    project.csv("data.csv", id=[1, 2], label=[0, 1], **columns | {"version": ["1.50", "2"]})
    project.write(
        "system.py", "import shutil, sys\nshutil.copy(sys.argv[1], 'seen')\nshutil.copy('two.csv', sys.argv[2])"
    )
    project.csv("two.csv", id=[1, 2], prediction=[0, 1])
    code = "def look(rows): return probe.calls.append(rows.drop('id').to_dict(as_series=False)) or [0, 1]"
    run = gate(functions("look") | {"program": {"command": ["python", "system.py", "{input}", "{output}"]}}, code)
    assert values(run, "accuracy") == {"look": 1, "program": 1}
    assert probe.calls == [columns]
    first = "1,40000000000000000001,18446744073709551615,9007199254740993,12e999,+4915112345678,1.50"
    assert (project.path / "seen").read_text().splitlines()[1] == first


def test_a_model_gets_long_integers_whole(project, gate):
    project.csv("data.csv", id=[1, 2], label=[1, 0], x=[2**60 + 1, 2**60 + 2])
    assert values(gate("parity", "def parity(): return lambda x: x[:, 0] % 2"), "accuracy") == {"parity": 1}


CLASSIFIER = """
class Classifier:
    def __init__(self, classes): self.classes_ = classes
    def predict(self, x): return [self.classes_[int(row[0])] for row in x]
    def predict_proba(self, x): return [[0.8, 0.2] if row[0] == 0 else [0.2, 0.8] for row in x]
"""


@pytest.mark.parametrize(
    ("labels", "declared", "classes", "accuracy", "brier"),
    [
        (["ham", "spam", "ham"], ["ham", "spam"], [0, 1], 1, 0.04),
        (["ham", "spam", "ham"], ["spam", "ham"], [1.0, 0.0], 1, 0.04),
        (["a", "b", "c"], None, ["a", "b"], 2 / 3, (0.08 + 0.08 + 1.68) / 3),
        (["a", "c", "b"], ["a", "b", "c"], [0, 2], 2 / 3, (0.08 + 0.08 + 1.68) / 3),
        (["a", "b", "c"], None, ["a", "z"], 1 / 3, (0.08 + 1.68 + 1.68) / 3),
    ],
)
def test_a_classifier_may_number_its_classes_or_lack_some(project, gate, labels, declared, classes, accuracy, brier):
    project.csv("data.csv", id=[1, 2, 3], label=labels, x=[0, 1, 0])
    keys = {"data": DATA | ({"classes": declared} if declared else {}), "secondary_metrics": [{"id": "brier"}]}
    run = gate({"pr": model("Classifier", kwargs={"classes": classes})}, CLASSIFIER, keys=keys)
    assert values(run, "accuracy") == {"pr": accuracy}
    assert run.value("pr", "brier") == pytest.approx(brier)


@pytest.mark.parametrize("others", [1, 2])
def test_large_logits_still_rank_the_rows(project, gate, others):
    zeros = {f"zero{number}": [0] * 4 for number in range(others)}
    project.csv("data.csv", id=[1, 2, 3, 4], label=[0, 0, others, others], **zeros, x=[40, 45, 900, 1000])
    run = gate("same", "same = nn.Identity", keys={"metric": {"id": "roc_auc"}})
    assert values(run, "roc_auc") == {"same": 1}


def test_outputs_of_a_sigmoid_are_not_squashed_again(gate):
    run = gate("sigmoid", "sigmoid = nn.Sigmoid", keys={"secondary_metrics": [{"id": "log_loss"}]})
    assert (run.value("sigmoid", "accuracy"), run.value("sigmoid", "log_loss")) == (1, None)
    assert "read as neither those nor logits: all lie between 0 and 1" in said(run, "sigmoid", "metric:log_loss")


def test_logits_are_read_alike_from_any_code_and_from_a_last_batch_of_one(gate):
    code = """
    import numpy
    def plain(): return lambda x: x
    def session(): return lambda x: [x.astype("float32")]
    def lists(): return lambda x: x.squeeze().tolist()
    def reusing():
        buffer = numpy.zeros((3, 2))
        return lambda x: numpy.add(x, 0, out=buffer[: len(x)])
    class Squeezed(nn.Module):
        def forward(self, x): return x.squeeze()
    def function(rows): return rows.select("x", "y").to_numpy()
    """
    candidates = {name: model(name, batch_size=3) for name in ("plain", "session", "lists", "reusing", "Squeezed")}
    run = gate(candidates | functions("function"), code, keys={"metric": {"id": "log_loss"}})
    loss = sum(math.log1p(math.exp(-margin)) for margin in (2, 1.5, 3, 2)) / 4
    assert values(run, "log_loss") == pytest.approx(dict.fromkeys([*candidates, "function"], loss))


def test_a_last_batch_of_one_may_give_a_bare_number(project, gate):
    project.csv("data.csv", id=range(257), x=range(257), label=[x + 0.5 for x in range(257)])
    code = """
    class Net(nn.Module):
        def forward(self, x): return (x + 0.5).squeeze()
    def listed(): return lambda x: (x + 0.5).squeeze().tolist()
    """
    assert values(gate("Net listed", code, keys={"metric": {"id": "mae"}}), "mae") == {"Net": 0, "listed": 0}


def test_lists_go_to_the_parameters_of_their_names_and_else_side_by_side(project, gate):
    project.csv("data.csv", id=[1, 2], label=[0, 1], mask=['"[1, 0]"', '"[0, 1]"'], tokens=['"[5, 9]"', '"[9, 5]"'])
    code = """
    class Named(nn.Module):
        def forward(self, tokens, mask=None): return torch.arange(10.0)[tokens] * mask
    class Joined(nn.Module):
        def forward(self, tokens): return tokens[:, :2] * tokens[:, 2:]
    class Other(nn.Module):
        def forward(self, tokens, positions=None): return tokens
    """
    run = gate("Named Joined Other", code)
    assert (run.value("Named", "accuracy"), run.value("Joined", "accuracy")) == (1, 1)
    assert "has no parameter for mask; list its columns in `data.features`" in said(run, "Other")


def onnx_with_data_in(location):
    def field(tag, content):
        return bytes([tag << 3 | 2, len(content)]) + content

    return field(7, field(5, field(8, b"w") + field(13, field(1, b"location") + field(2, location))))


def test_a_checkpoint_s_size_includes_the_files_that_it_points_to(project, gate):
    heads = {
        "a/net.onnx": onnx_with_data_in(b"weights.data") * 2,
        "a/model.safetensors.index.json": b'{"weight_map": {"w": "weights.data", "b": "weights.data"}}',
        "a/net.xml": b"<net/>",
        "a/ckpt.index": b"index",
        "a/q4-00001-of-00002.gguf": b"GGUF",
    }
    for name in ("weights.data", "net.bin", "ckpt.data-00000-of-00001", "q4-00002-of-00002.gguf"):
        project.write(f"a/{name}", bytes(10_000))
    for name, content in (heads | {"lost.onnx": onnx_with_data_in(b"gone.data")}).items():
        project.write(name, content)
    candidates = {name: {"predictions": "saved.csv", "checkpoint": name} for name in (*heads, "lost.onnx")}
    run = gate(candidates, size="model_bytes")
    assert {name: run.value(name, "size") - len(head) for name, head in heads.items()} == dict.fromkeys(heads, 10_000)
    assert "in another file, and gone.data does not exist" in said(run, "lost.onnx", "measure:size")


def test_heavy_operations_are_told_from_light_ones_with_similar_names(gate):
    steps = {
        "cummax": "y.cummax(0)[0].lgamma().digamma()",
        "cdist": "torch.cdist(y, y)",
        "pdist": "torch.pdist(y)",
        "solve": "torch.cholesky_solve(y.T, torch.eye(2))",
    }
    code = """
    class Then(nn.Linear):
        def __init__(self, step):
            super().__init__(2, 2)
            self.step = step
        def forward(self, x): return eval(self.step, {"y": super().forward(x), "torch": torch})
    """
    candidates = {name: model("Then", kwargs={"step": step}, predictions="saved.csv") for name, step in steps.items()}
    run = gate(candidates, code, flops=("forward_flops", {"input_shape": [64, 2], "device": "cpu"}))
    assert run.value("cummax", "flops") == 2 * 64 * 2 * 2
    for name in ("cdist", "pdist", "solve"):
        assert "cannot measure: torch has no FLOP formula" in said(run, name, "measure:flops")


def test_a_packed_sequence_is_one_input_and_the_newer_precision_switch_is_allowed(project, gate):
    project.write("probe.py", "")  # for the worker
    code = """
    def recurrent():
        torch.backends.cudnn.conv.fp32_precision = "ieee"
        return nn.RNN(2, 4)
    def packed(): return nn.utils.rnn.pack_sequence([torch.ones(3, 2), torch.ones(2, 2)])
    """
    candidates = {"recurrent": model("recurrent", predictions="saved.csv", isolate=True)}  # the switch stays set
    flops = "forward_flops", {"inputs": "models.py:packed", "device": "cpu"}
    run = gate(candidates, code, args=REAL_CLOCK, flops=flops)
    assert values(run, "flops") == {"recurrent": 2 * 5 * 4 * (2 + 4)}
