"""An ONNX file as a candidate."""

import numpy as np
import pytest

from support.model_runs import LATENCY, gate, probe, said  # noqa: F401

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
    run = gate(candidates | {"singly": {"checkpoint": "fixed.onnx", "batch_size": 1, "isolate": True}})
    assert "has the shape [1, 2], not [4, 2]; export it with a dynamic batch axis, or set" in said(run, "fixed")
    assert "is of type int64, which cannot hold the values" in said(run, "whole")
    assert "ONNX Runtime cannot load broken.onnx" in said(run, "broken")
    assert run.value("singly", "accuracy") == 1
