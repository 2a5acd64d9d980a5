"""An ONNX file as a candidate."""

from functools import partial

import numpy as np
import pytest

from pytest_evalcontract.host import gpu

from support.model_runs import LATENCY, REAL_CLOCK, gate, model, probe, said  # noqa: F401

# ruff: noqa: F811 (pytest finds the imported fixtures by name)

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")


def write_graph(path, *, rows="batch", kind=onnx.TensorProto.FLOAT, **saving):
    """It passes both features on as logits."""
    helper = onnx.helper
    nodes = [helper.make_node("Cast", ["x"], ["real"], to=1), helper.make_node("MatMul", ["real", "eye"], ["y"])]
    ends = [helper.make_tensor_value_info("x", kind, [rows, 2])], [helper.make_tensor_value_info("y", 1, [rows, 2])]
    graph = helper.make_graph(nodes, "net", *ends, [onnx.numpy_helper.from_array(np.eye(2, dtype="f"), "eye")])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path, **saving)


def test_a_file_needs_no_builder_and_gets_the_protocols_threads(gate, project, monkeypatch):
    threads, session = [], runtime.InferenceSession

    def watched(path, options, **rest):
        threads.append(options.intra_op_num_threads)
        return session(path, options, **rest)

    monkeypatch.setattr(runtime, "InferenceSession", watched)
    write_graph(project.path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    run = gate({"net": {"checkpoint": "net.onnx"}}, ms=(LATENCY, {"input_shape": [3, 2], "threads": 3}))
    assert run.code == 0, run.text
    assert run.value("net", "accuracy") == 1
    assert threads == [0, 3]
    assert "net.data" in str(run.report)
    assert "may not be those" not in run.text


def test_what_cannot_be_run_says_why(gate, project):
    write_graph(project.path / "fixed.onnx", rows=1)
    write_graph(project.path / "whole.onnx", kind=onnx.TensorProto.INT64)
    project.write("broken.onnx", "no graph")
    candidates = {name: {"checkpoint": f"{name}.onnx"} for name in ("fixed", "whole", "broken")}
    singly = {"checkpoint": "fixed.onnx", "batch_size": 1, "isolate": True}
    run = gate(candidates | {"singly": singly}, args=REAL_CLOCK)
    assert "has the shape [1, 2], not [4, 2]; export it with a dynamic batch axis, or set" in said(run, "fixed")
    assert "is of type int64, which cannot hold the values" in said(run, "whole")
    assert "ONNX Runtime cannot load broken.onnx" in said(run, "broken")
    assert run.value("singly", "accuracy") == 1


def write_classifier(path, classes, *, zip_map, transform="SOFTMAX", weights=(1, 0, 0, 1)):
    """A linear classifier as skl2onnx writes it: a label, and then probabilities."""
    helper, are_texts = onnx.helper, isinstance(classes[0], str)
    ml = partial(helper.make_node, domain="ai.onnx.ml")
    settings = {"coefficients": list(map(float, weights)), "intercepts": [0.0] * len(classes)}
    settings |= {"post_transform": transform, "classlabels_strings" if are_texts else "classlabels_ints": classes}
    nodes = [ml("LinearClassifier", ["X"], ["label", "probabilities"], **settings)]
    if zip_map:
        names = {"classlabels_strings" if are_texts else "classlabels_int64s": classes}
        nodes.append(ml("ZipMap", ["probabilities"], ["output_probability"], **names))
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", nodes[-1].output[-1])]
    save(path, nodes, [helper.make_tensor_value_info("X", 1, [None, 2])], outputs)


def save(path, nodes, inputs, outputs):
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.ml", 2)]
    graph = onnx.helper.make_graph(nodes, "net", inputs, outputs)
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets), path)


def files(*names, **keys):
    return {name: {"checkpoint": f"{name}.onnx", "isolate": False, **keys} for name in names}


BRIER = {"secondary_metrics": [{"id": "brier"}]}


@pytest.mark.parametrize("classes", [[0, 1], [2, 1], ["spam", "ham"]])
def test_a_label_and_its_probabilities_are_read_with_and_without_a_map(gate, project, classes):
    project.csv("data.csv", id=[1, 2], label=classes, x=[np.log(3), 0], y=[0, np.log(3)])
    write_classifier("mapped.onnx", classes, zip_map=True)
    write_classifier("plain.onnx", classes, zip_map=False)
    write_classifier("constant.onnx", classes, zip_map=False, weights=(1, 1, 0, 0))
    write_classifier("margins.onnx", classes, zip_map=True, transform="NONE")
    run = gate(files("mapped", "plain", "constant", "margins", batch_size=1), keys=BRIER)
    found = {name: (run.value(name, "accuracy"), run.value(name, "brier")) for name in run.statuses}
    assert found["mapped"] == found["plain"] == pytest.approx((1, 1 / 16))
    assert found["constant"] == pytest.approx((0.5, (1 + 9) / 32))
    assert found["margins"] == (1, None)


@pytest.mark.parametrize(("classes", "has_names"), [([0, 1, 2], True), (["a", "b", "c"], False)])
def test_probabilities_of_a_class_that_is_never_predicted_need_a_map_or_an_index(gate, project, classes, has_names):
    project.csv("data.csv", id=[1, 2, 3], label=classes, x=[2, 0, 1], y=[0, 2, 0])
    for name in ("mapped", "plain"):
        write_classifier(f"{name}.onnx", classes, zip_map=name == "mapped", weights=(1, 0, 0, 1, 0, 0))
    run = gate(files("mapped", "plain"), keys=BRIER)
    assert run.value("plain", "accuracy") == 2 / 3
    assert run.value("mapped", "brier") > 0
    assert run.value("plain", "brier") == (run.value("mapped", "brier") if has_names else None)


def test_a_map_s_probabilities_are_outputs_that_can_be_compared(gate):
    write_classifier("plain.onnx", [0, 1], zip_map=False)
    write_classifier("mapped.onnx", [0, 1], zip_map=True)
    write_classifier("sharper.onnx", [0, 1], zip_map=True, weights=(2, 0, 0, 2))
    limits = [{"outputs": "baseline", "tolerance": {"absolute": 1e-6}}]
    run = gate(files("plain", "mapped", "sharper"), limits=limits, keys={"baseline": "plain"})
    assert (run.statuses["mapped"], run.statuses["sharper"]) == ("eligible", "rejected"), run.text


def test_a_missing_value_that_makes_probabilities_nan_is_refused(gate, project):
    project.csv("data.csv", id=[1, 2], label=[0, 1], x=["", 0], y=[0, 1])
    write_classifier("net.onnx", [0, 1], zip_map=False)
    assert "the graph gave NaN as a probability" in said(gate(files("net")), "net")


def test_several_inputs_each_get_the_column_of_their_name(gate, project):
    helper, types = onnx.helper, onnx.TensorProto
    nodes = [
        helper.make_node("LabelEncoder", ["city"], ["n"], domain="ai.onnx.ml", keys_strings=["a"], values_int64s=[2]),
        helper.make_node("Mul", ["n", "room_count"], ["y"]),
    ]
    kinds = {"city": types.STRING, "room_count": types.INT64}
    inputs = [helper.make_tensor_value_info(name, kind, [None, 1]) for name, kind in kinds.items()]
    save("net.onnx", nodes, inputs, [helper.make_empty_tensor_value_info("y")])
    project.csv("data.csv", id=[1, 2], label=[6, -4], **{"room count": [3, 4]}, city="ab")
    assert gate(files("net"), keys={"metric": {"id": "mae"}}).value("net", "mae") == 0
    project.csv("data.csv", id=[1, 2], label=[6, -4], rooms=[3, 4], city="ab")
    assert "takes the inputs city, room_count; give it feature columns of those" in said(gate(files("net")), "net")


@pytest.fixture
def cuda_calls(monkeypatch):
    """A driver that has a GPU, and sessions that take CUDA's settings but work on the CPU. Torch sees no GPU."""
    calls = []

    class Binding(runtime.IOBinding):
        def bind_output(self, name, device_type):
            calls.append(f"output on {device_type}")
            super().bind_output(name)

        def synchronize_outputs(self):
            calls.append("wait")

    class Session(runtime.InferenceSession):
        def __init__(self, path, options, providers):
            super().__init__(path, options, providers=["CPUExecutionProvider"])
            ((self.provider, self.options),) = providers

        def get_providers(self):
            return [self.provider]

        def io_binding(self):
            return Binding(self)

        def run(self, names, feed):
            calls.append((self.provider, self.options, self._enable_fallback))
            return super().run(names, feed)

    monkeypatch.setattr(runtime, "InferenceSession", Session)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime, "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(gpu, "_driver_has_gpu", lambda: True)
    monkeypatch.setattr(gpu, "has_cuda", lambda: False)
    return calls


TWICE = {"batch_size": 2, "warmup": 0, "repeats": 2}
ON_CUDA = ("CUDAExecutionProvider", {"use_tf32": "0"}, False)


def test_on_cuda_there_is_no_fallback_no_tf32_and_no_timed_copy(gate, cuda_calls):
    write_graph("net.onnx")
    run = gate(files("net", device="cuda"), ms=(LATENCY, TWICE | {"rows": "first"}), limits=[("ms", "<", 9)])
    assert (run.code, run.value("net", "accuracy")) == (0, 1)
    assert cuda_calls == [ON_CUDA, "output on cuda", "wait", "wait"]
    assert "median of 2 calls on cuda" in run.text


def test_a_map_cannot_stay_on_the_gpu_so_its_graph_is_timed_whole(gate, cuda_calls):
    write_classifier("net.onnx", [0, 1], zip_map=True)
    assert gate(files("net", device="cuda"), ms=(LATENCY, TWICE)).code == 0
    assert cuda_calls == [ON_CUDA] * 3


def test_a_torch_module_still_needs_torch_to_see_the_gpu(gate, cuda_calls):
    run = gate({"net": model("right", device="cuda")})
    assert (run.code, run.statuses) == (1, {"net": "incomplete"})
    assert "it needs a CUDA GPU and a build of torch for it" in run.text


@pytest.mark.cuda
@pytest.mark.skipif("CUDAExecutionProvider" not in runtime.get_available_providers(), reason="needs onnxruntime-gpu")
def test_on_a_real_gpu_outputs_are_the_cpu_s_and_calls_are_timed_there(gate, project):
    rows = np.random.default_rng(0).normal(size=(256, 2))
    project.csv("data.csv", id=range(256), label=rows.argmax(axis=1), x=rows[:, 0], y=rows[:, 1])
    write_graph("net.onnx")
    candidates = {device: {"checkpoint": "net.onnx", "device": device} for device in ("cpu", "cuda")}
    limits = [{"outputs": "baseline", "tolerance": {"absolute": 1e-6}}, ("ms", "<", 1000)]
    run = gate(candidates, ms=(LATENCY, TWICE), limits=limits, keys={"baseline": "cpu"})
    assert run.code == 0, run.text
    assert "calls on cuda" in run.text
