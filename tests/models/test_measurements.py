"""Sizes, FLOPs and latency on the CPU. Time is the probe's clock, which only a model's calls move."""

import gc
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.model_runs import LATENCY, gate, model, probe, said, unrun  # noqa: F401

torch = pytest.importorskip("torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

TOTAL, FLOPS = "total_parameter_count", "forward_flops"
WATCHED = unrun("Watched")


def on_cpu(measurement=LATENCY, **protocol):
    given = protocol.keys() & {"inputs", "batch_size", "input_shape"}
    return measurement, {"device": "cpu", **({} if given else {"input_shape": [3, 2]}), **protocol}


def values(run, component):
    assert run.code == 0, run.text
    return {name: run.value(name, component) for name in run.statuses}


def test_case_16_tied_weights_count_once_and_buffers_not_at_all(gate):
    code = """
    def untied(): return nn.Sequential(nn.Embedding(100, 16), nn.Linear(16, 100, bias=False))
    def tied():
        model = untied()
        model[1].weight = model[0].weight
        return model
    def frozen():
        model = untied()
        model[0].requires_grad_(False)
        model.register_buffer("mask", torch.ones(9, 9, dtype=torch.uint8).tril())
        return model.append(nn.BatchNorm1d(5))
    """
    run = gate(unrun("tied", "untied", "frozen"), code, total=TOTAL, trainable="trainable_parameter_count")
    assert values(run, "total") == {"tied": 1600, "untied": 3200, "frozen": 3210}
    assert values(run, "trainable") == {"tied": 1600, "untied": 3200, "frozen": 1610}


def test_bytes_are_of_the_file_the_folder_or_the_saved_state_dict(project, gate):
    torch.save({"weight": torch.eye(2)}, "weights.pt")
    project.write("folder/config.json", b"x" * 10)
    project.write("folder/shards/one.bin", b"x" * 1000)
    candidates = {
        "file": model("linear", checkpoint="weights.pt"),
        "folder": {"predictions": "saved.csv", "checkpoint": "folder"},
        "state": model("linear", kwargs={"inputs": 100_000}, predictions="saved.csv"),
    }
    assert values(gate(candidates, size="model_bytes"), "size") == {
        "file": Path("weights.pt").stat().st_size,
        "folder": 1010,
        "state": pytest.approx(801_000, abs=1000),
    }


def test_flops_are_counted_in_fused_layers_too(gate):
    code = """
    def dense(): return nn.Linear(8, 4)
    def conv(): return nn.Conv1d(5, 3, 3)
    def lstm(): return nn.LSTM(8, 4, batch_first=True)
    def gru(): return nn.GRU(8, 4, batch_first=True)
    def encoder(): return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    class attention(nn.Module):
        def forward(self, x): return nn.functional.scaled_dot_product_attention(x[None], x[None], x[None])
    class inferring(nn.Linear):
        def __init__(self): super().__init__(8, 4)
        @torch.inference_mode()
        def forward(self, x): return super().forward(x)
    class queries(nn.Module):
        def __init__(self):
            super().__init__()
            self.queries, self.dense = nn.Parameter(torch.ones(20, 8)), dense()
        def forward(self, x): return self.dense(self.queries[:10])
    """
    tokens, scores = 2 * 5, 2 * (2 * 2 * 5 * 5 * 8)
    expected = {
        "dense": 2 * tokens * 8 * 4,
        "conv": 2 * (2 * 3 * 6) * (5 * 3),
        "lstm": 2 * tokens * 4 * 4 * (8 + 4),
        "gru": 2 * tokens * 3 * 4 * (8 + 4),
        "encoder": 2 * tokens * (4 * 8 * 8 + 2 * 8 * 16) + scores,
        "attention": scores,
        "inferring": 2 * tokens * 8 * 4,
        "queries": 2 * tokens * 8 * 4,
    }
    run = gate(unrun(*expected), code, flops=on_cpu(FLOPS, input_shape=[2, 5, 8]), limits=[("flops", "<", 1e9)])
    assert values(run, "flops") == expected


@pytest.mark.filterwarnings("ignore")  # torch has deprecated both TorchScript and its own quantisation
def test_what_cannot_be_counted_is_never_a_small_number(gate):
    code = """
    def mixed(): return nn.Sequential(nn.Linear(2, 64), nn.LayerNorm(64))
    def int8(): return torch.ao.quantization.quantize_dynamic(mixed(), {nn.Linear})
    def traced_int8(): return torch.jit.trace(int8(), torch.zeros(3, 2))
    def frozen(): return torch.jit.freeze(torch.jit.trace(mixed().eval(), torch.zeros(3, 2)))
    def wrapped(): return nn.Sequential(nn.Linear(2, 2), frozen())
    def home_made():
        model = mixed()
        model.register_buffer("w_q", torch.full((64, 64), 7, dtype=torch.int8))
        return model
    def traced(): return torch.jit.trace(mixed(), torch.zeros(3, 2))
    def not_torch(): return lambda x: x
    """
    hidden = "int8", "traced_int8", "frozen", "wrapped", "home_made", "not_torch"
    limits = [("total", "<=", 1e9), ("flops", "<=", 1e9)]
    run = gate(unrun(*hidden, "traced"), code, total=TOTAL, flops=on_cpu(FLOPS), size="model_bytes", limits=limits)
    assert run.code == 1
    assert run.statuses == dict.fromkeys(hidden, "unscoreable") | {"traced": "eligible"}
    assert (run.value("traced", "total"), run.value("traced", "flops")) == (320, 768)
    for name in hidden:
        assert "cannot measure" in said(run, name, "measure:total")
        assert "cannot measure" in said(run, name, "measure:flops")
    for name in ("traced_int8", "frozen", "wrapped"):
        assert "use `model_bytes` with a `checkpoint`" in said(run, name, "measure:size")
    assert run.value("int8", "size") > 64 * 2


def test_an_operation_without_a_flop_formula_is_named(gate):
    code = """
    class Fourier(nn.Linear):
        def __init__(self): super().__init__(2, 2)
        def forward(self, x): return torch.fft.fft(super().forward(x))
    """
    run = gate(unrun("Fourier"), code, flops=on_cpu(FLOPS), limits=[("flops", "<=", 1e9)])
    assert run.code == 1
    assert "cannot measure: torch has no FLOP formula for aten._fft_r2c" in run.text


@pytest.mark.parametrize(("statistic", "expected"), [("median", 11), ("p95", 20)])
def test_latency_is_a_statistic_of_the_repeats_after_the_warm_up(gate, probe, statistic, expected):
    durations = iter([500, 500, *range(21, 0, -1)])
    probe.on_call = lambda *_: setattr(probe, "time", probe.time + (next(durations) - 1) / 1000)
    run = gate(WATCHED, latency=on_cpu(warmup=2, repeats=21, statistic=statistic), limits=[("latency", "<=", 5)])
    assert run.candidate("Watched")["values"]["latency"]["support"] == 21
    assert run.value("Watched", "latency") == pytest.approx(expected)
    assert (run.code, len(probe.calls)) == (1, 23)
    assert f"{expected} ms ({statistic} of 21 calls on cpu)" in run.text


def test_the_protocol_makes_the_input(gate, probe):
    code = """
    def mapping(): return {"ids": torch.ones(1), "scale": 2}
    def pair(): return torch.ones(1), 2
    single = [1, 2]
    """
    inputs = [{}, {"dtype": "bfloat16"}, {"dtype": "int32"}, {"batch_size": 3, "rows": "first"}]
    inputs += [{"inputs": f"models.py:{name}"} for name in ("mapping", "pair", "single")]
    run = gate(WATCHED, code, **{f"t{n}": on_cpu(warmup=0, repeats=1, **keys) for n, keys in enumerate(inputs)})
    assert run.code == 0
    normal, bfloat, integers, rows = (args[0] for args, _ in probe.calls[:4])
    assert torch.equal(normal, torch.randn(3, 2, generator=torch.Generator().manual_seed(0)))
    assert bfloat.dtype == torch.bfloat16
    assert (integers.dtype, integers.tolist()) == (torch.int32, [[0, 0]] * 3)
    assert rows.tolist() == [[3, 1], [0.5, 2], [1, 4]]
    assert probe.calls[4:] == [((), {"ids": 1, "scale": 2}), ((1, 2), {}), (([1, 2],), {})]


def test_batch_size_times_predict_for_any_kind_of_model(gate):
    code = """
    def predict(rows):
        probe.time += len(rows) / 1000
        return [0] * len(rows)
    """
    protocols = {"rows": on_cpu(batch_size=3), "more": on_cpu(batch_size=5), "shape": on_cpu()}
    run = gate({"plain": {"predict": "models.py:predict"}}, code, **protocols)
    assert run.value("plain", "rows") == pytest.approx(3)
    assert "`batch_size` is 5, but the data has 4 rows" in said(run, "plain", "measure:more")
    assert "for `predict`, use `batch_size`" in said(run, "plain", "measure:shape")


def test_threads_also_bind_a_model_that_is_not_torch_s(gate, probe):
    pools = pytest.importorskip("threadpoolctl")
    probe.threads = lambda: {pool["num_threads"] for pool in pools.threadpool_info() if pool["user_api"] == "blas"}
    before = probe.threads()
    code = "def plain(): return lambda x: probe.calls.append(probe.threads())"
    gate(unrun("plain"), code, latency=on_cpu(threads=3, warmup=0, repeats=1))
    assert (probe.calls, probe.threads()) == ([{3}], before)


def test_a_timeout_fails_only_the_slow_candidate(gate, probe, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.systems.measuring.timing.time", SimpleNamespace(monotonic=probe.now))
    candidates = {"slow": model("Watched", kwargs={"ms": 2000}), "fast": model("Watched")}
    run = gate(candidates, latency=on_cpu(timeout_seconds=5), limits=[("latency", "<=", 1e6)])
    assert (run.code, run.statuses) == (1, {"slow": "unscoreable", "fast": "eligible"})
    assert "timed out after 3 of 60 calls; `timeout_seconds` is 5" in run.text


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_torch_are_left_as_they_were(project, gate, probe, fails):
    class Stateful(torch.nn.Sequential):
        merged = False

        def train(self, mode=True):
            self.merged = not mode
            return super().train(mode)

        def forward(self, x):
            probe.calls.append((self.training, torch.is_grad_enabled(), torch.get_num_threads()))
            self.steps += 1 + torch.rand(1)
            assert not fails
            return super().forward(x)

    def state():
        backends = torch.backends
        return (
            (torch.get_num_threads(), torch.is_grad_enabled(), gc.isenabled()),
            (backends.mkldnn.enabled, backends.cudnn.enabled, backends.mha.get_fastpath_enabled()),
            (backends.cuda.flash_sdp_enabled(), backends.cudnn.benchmark, backends.cudnn.allow_tf32),
            [(part.training, net.merged) for part in net.modules()],
            {
                name: (id(value), value.tolist(), value.requires_grad)
                for name, value in net.state_dict(keep_vars=True).items()
            },
        )

    net = probe.net = Stateful(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2), torch.nn.Dropout().eval())
    net.register_buffer("steps", torch.zeros(1))
    project.write("conftest.py", "import probe, pytest\n@pytest.fixture\ndef net(): return probe.net\n")
    before, threads = state(), torch.get_num_threads() + 1
    protocols = {"latency": on_cpu(threads=threads, warmup=0, repeats=2), "flops": on_cpu(FLOPS, threads=threads)}
    run = gate({"net": {"model": "fixture:net", "predictions": "saved.csv"}}, **protocols, limits=[("flops", "<", 1e9)])
    assert run.code == fails
    assert set(probe.calls) == {(False, False, threads)}
    assert state() == before


def test_each_model_is_freed_before_the_next_is_built(gate, probe):
    code = """
    import weakref
    alive = probe.alive = weakref.WeakSet()
    probe.peers = []
    def build(fails=None):
        probe.peers.append(len(alive))
        alive.add(model := right())
        model.cycle = [model]
        def hook(_, inputs):
            assert len(inputs[0]) != fails
        model.register_forward_pre_hook(hook)
        assert fails != 0
        return model
    """
    faults = {"sound": None, "building": 0, "predicting": 4, "measuring": 3, "last": None}
    candidates = {name: model("build", kwargs={"fails": fails}) for name, fails in faults.items()}
    gc.disable()  # or chance might do the plugin's work
    try:
        run = gate(candidates, code, total=TOTAL, latency=on_cpu(), flops=on_cpu(FLOPS), limits=[("latency", "<", 9)])
        assert (probe.peers, len(probe.alive)) == ([0] * 5, 0)
    finally:
        gc.enable()
    assert run.ranks == dict.fromkeys(faults) | {"sound": 1, "last": 1}


def test_a_checkpoint_folder_is_measured_through_its_links(project):
    project.write("big/weights", "x" * 1000)
    project.write("ck/config.json", "{}")
    (project.path / "ck/shards").symlink_to("../big")
    (project.path / "big/loop").symlink_to("../ck")
    project.write("m.json", '{"accuracy": 1}')
    size = "{components: [{kind: measurement, id: size, measurement: model_bytes, direction: lower}]}"
    candidates = "{a: {metrics: m.json, checkpoint: ck}}"
    project.write("task.yaml", f"metric: {{id: accuracy}}\nevaluation: {size}\ncandidates: {candidates}")
    assert project.run().value("a", "size") == 1002


@pytest.mark.parametrize(("rows", "ms"), [({}, 10), ({"rows": "first"}, 1)])
def test_latency_walks_the_data_unless_told_to_stay_on_the_first_batch(gate, rows, ms):
    code = """
    def predict(rows):
        probe.time += 0.001 if rows["id"][0] in (1, "1") else 0.01
        return [0] * len(rows)
    """
    run = gate({"pr": {"predict": "models.py:predict"}}, code, latency=(LATENCY, {"batch_size": 1} | rows))
    assert run.value("pr", "latency") == pytest.approx(ms)
