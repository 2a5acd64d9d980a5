"""The CUDA path: its logic on a fake GPU, and the same promises on a real one where there is one."""

import weakref
from collections import Counter

import pytest

from pytest_evalcontract.systems.batches import random_input

from support.model_runs import LATENCY, REAL_CLOCK, gate, model, probe, said, unrun  # noqa: F401

torch = pytest.importorskip("torch")
# ruff: noqa: F811 (pytest finds the imported fixtures by name)

PEAK = "peak_memory_bytes"
ONCE = {"input_shape": [3, 2], "device": "cuda"}
CUDA = ONCE | {"warmup": 2, "repeats": 5}
UNDER_5_MS = [("latency", "<=", 5)]


class FakeGpus:
    """Two GPUs. A tensor "on" one is a CPU tensor with marked storage; queued work takes its time when waited for."""

    def __init__(self, probe, patch):
        self.probe, self.capacity = probe, 10**6
        self.queued, self.allocated, self.peak, self.waits = Counter(), Counter(), Counter(), []
        self._to, self._clone = torch.Tensor.to, torch.Tensor.clone
        tensor = {
            "device": property(self._device),
            "is_cuda": property(lambda tensor: tensor.device.type == "cuda"),
            "to": lambda tensor, *args, **kwargs: self._moved(tensor, *args, **kwargs),
            "clone": lambda tensor, **kwargs: self.placed(tensor, tensor.device),
        }
        cuda = {
            "is_available": lambda: True,
            "is_initialized": lambda: bool(self.peak),
            "device_count": lambda: 2,
            "get_device_name": lambda: "Fake GPU",
            "empty_cache": lambda: None,
            "synchronize": self._synchronize,
            "memory_allocated": lambda device: self.allocated[_index(device)],
            "memory_reserved": lambda device: self.allocated[_index(device)],
            "max_memory_allocated": lambda device: self.peak[_index(device)],
            "reset_peak_memory_stats": lambda device: self._reset(_index(device)),
        }
        for owner, attributes in ((torch.Tensor, tensor), (torch.cuda, cuda)):
            for name, value in attributes.items():
                patch.setattr(owner, name, value)

    def launch(self, device, ms):
        assert device.type == "cuda", "it ran on the CPU"
        self.queued[device.index] += ms / 1000

    def _device(self, tensor):
        return getattr(tensor.untyped_storage(), "home", torch.device("cpu"))

    def _moved(self, tensor, device=None, *args, **kwargs):
        if not isinstance(device, str | torch.device):
            return self._to(tensor, *([] if device is None else [device]), *args, **kwargs)
        device = torch.device("cuda:0" if str(device) == "cuda" else device)
        if device == tensor.device:
            return tensor
        self.probe.time += 1  # a transfer is slow, and would show in any timing
        return self.placed(tensor, device)

    def placed(self, tensor, device):
        copy = self._clone(tensor)
        if device.type == "cuda":
            storage, index = copy.untyped_storage(), device.index
            if self.allocated[index] + storage.nbytes() > self.capacity:
                raise torch.OutOfMemoryError("CUDA out of memory")
            storage.home = device
            self.allocated[index] += storage.nbytes()
            self.peak[index] = max(self.peak[index], self.allocated[index])
            weakref.finalize(storage, self.allocated.subtract, {index: storage.nbytes()})
        return copy

    def _reset(self, index):
        self.peak[index] = self.allocated[index]

    def _synchronize(self, device=None):
        self.waits.append(_index(device))
        self.probe.time += self.queued.pop(_index(device), 0)


def _index(device):
    return getattr(device, "index", device) or 0


@pytest.fixture
def gpus(probe, monkeypatch):
    probe.gpus = FakeGpus(probe, monkeypatch)
    probe.allocate = lambda size, device: probe.gpus.placed(torch.zeros(size, dtype=torch.uint8), device)
    return probe.gpus


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_case_6_without_a_gpu_a_required_limit_is_skipped_and_never_timed_on_the_cpu(gate, probe, no_gpu):
    contract = {"latency": (LATENCY, CUDA), "limits": UNDER_5_MS}
    run = gate(unrun("Watched"), **contract)
    assert (run.code, run.report["status"], run.statuses) == (1, "partial", {"Watched": "incomplete"})
    assert run.check("Watched", "latency<=5")["outcome"] == "skipped"
    assert "needs a CUDA GPU" in run.text
    allowed = gate(unrun("Watched"), **contract, args=["--eval-allow-incomplete"])
    assert (allowed.code, allowed.report["status"], allowed.contract["winner"]) == (0, "partial", None)
    assert not probe.calls


def test_the_marker_is_on_whatever_needs_a_gpu(gate, probe, no_gpu):
    candidates = {"anywhere": model("right"), "gpu": model("Watched", device="cuda")}
    run = gate(candidates, memory=(PEAK, {"input_shape": [3, 2]}), args=["-m", "cuda", "-v"])
    assert {line.split()[0].removeprefix("task.yaml::") for line in run.result.outlines if " SKIPPED" in line} >= {
        "anywhere::measure:memory",
        "gpu::evidence",
        "gpu::metric:accuracy",
        "gpu::measure:memory",
    }
    assert " PASSED" not in run.text
    assert (run.code, probe.calls) == (1, [])


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_case_15_the_wait_is_timed_but_warm_up_and_transfers_are_not(gate, probe, gpus, device):
    probe.on_call = lambda net, x: gpus.launch(x.device, 900 if len(probe.calls) <= 2 else 20)
    candidates = {"net": model("Watched", kwargs={"ms": 0}, predictions="saved.csv")}
    protocol = CUDA | {"device": device, "statistic": "p95"}
    run = gate(candidates, latency=(LATENCY, protocol), limits=UNDER_5_MS)
    assert (run.code, run.statuses) == (1, {"net": "rejected"})
    assert run.value("net", "latency") == pytest.approx(20)
    assert "20 ms (p95 of 5 calls on cuda)" in run.text
    assert run.report["provenance"]["hardware"]["gpu"] == "Fake GPU"


@pytest.mark.parametrize(
    ("own", "of_protocol", "used"),
    [("cpu", "auto", "cpu"), ("cuda", "auto", "cuda"), ("auto", "auto", "cuda"), ("cuda", "cpu", "cpu")],
)
def test_a_protocol_without_a_device_follows_the_candidate_s(gate, probe, gpus, own, of_protocol, used):
    run = gate({"net": model("Watched", device=own)}, latency=(LATENCY, CUDA | {"device": of_protocol}))
    assert run.code == 0, run.text
    assert {args[0].device.type for args, _ in probe.calls[1:]} == {used}


def test_the_random_input_is_made_on_the_cpu_whatever_the_default_device():
    with torch.device("meta"):
        made = [random_input([3], dtype, tensor=True) for dtype in ("float32", "int64")]
    assert [tensor.device.type for tensor in made] == ["cpu", "cpu"]


@pytest.mark.parametrize(("cell", "gates", "results"), [("lstm", 4, 3), ("gru", 3, 2)])
def test_cuda_s_fused_cells_add_no_flops_to_the_products_before_them(gate, cell, gates, results):
    """On CUDA without cuDNN, torch multiplies by both matrices and hands the gates to one of these kernels."""
    code = f"""
    class Cell(nn.{cell.upper()}Cell):
        def __init__(self): super().__init__(2, 5)
        def forward(self, x):
            state = torch.zeros(len(x), 5)
            return torch.ops.aten._thnn_fused_{cell}_cell(x @ self.weight_ih.T, state @ self.weight_hh.T, state)
    """
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(f"_thnn_fused_{cell}_cell", lambda *args: tuple(args[2].clone() for _ in range(results)), "CPU")
        run = gate(unrun("Cell"), code, flops=("forward_flops", {"input_shape": [3, 2], "device": "cpu"}))
    assert run.value("Cell", "flops") == 2 * 3 * gates * 5 * (2 + 5)


def test_work_that_was_queued_before_is_not_timed(gate, gpus):
    gpus.queued[0] = 9
    run = gate(unrun("Watched"), latency=(LATENCY, CUDA | {"warmup": 0, "repeats": 1}))
    assert run.value("Watched", "latency") == pytest.approx(1)


@pytest.mark.parametrize(
    ("homes", "waits", "ms"), [(["cuda:1"], {1}, 10), (["cuda:0", "cuda:1"], {0, 1}, 20), (["cuda:1", "cpu"], {1}, 10)]
)
def test_a_model_stays_on_its_gpus_and_each_is_waited_for(gate, probe, gpus, homes, waits, ms):
    code = f"""
    class Spread(nn.ModuleList):
        def __init__(self): super().__init__(right().to(home) for home in {homes})
        def forward(self, x):
            probe.calls.append([str(tensor.device) for tensor in (x, *self.parameters())])
            for weight in self.parameters():
                if weight.is_cuda: probe.gpus.launch(weight.device, 10)
    """
    run = gate(unrun("Spread"), code, on_cpu=(LATENCY, CUDA | {"device": "cpu"}), latency=(LATENCY, CUDA))
    assert run.value("Spread", "latency") == pytest.approx(ms)
    assert probe.calls[0] == ["cpu", *["cpu"] * len(homes)]
    assert probe.calls[-1] == [homes[0], *homes]
    assert set(gpus.waits[-len(waits) :]) == waits


def test_a_function_that_picks_its_own_gpu_is_waited_for(gate, gpus):
    code = """
    weights = torch.ones(2).to("cuda:1")
    def predict(rows):
        probe.gpus.launch(weights.device, 20)
        return [0] * len(rows)
    """
    run = gate({"own": {"predict": "models.py:predict"}}, code, latency=(LATENCY, {"batch_size": 2}))
    assert run.value("own", "latency") == pytest.approx(20)
    assert set(gpus.waits) == {1}


def test_predictions_and_nested_inputs_go_to_the_gpu_and_the_model_comes_back(project, gate, probe, gpus):
    project.write("conftest.py", "import probe, pytest\n@pytest.fixture\ndef net(): return probe.net\n")
    probe.net = torch.nn.Sequential(torch.nn.BatchNorm1d(2))
    probe.net.forward = lambda x, extra=None: probe.calls.append((x, extra, *probe.net[0].state_dict().values())) or x
    code = """
    from collections import namedtuple
    def inputs(): return {"x": torch.ones(3, 2), "extra": [namedtuple("Mask", "mask")(torch.ones(1))]}
    """
    run = gate({"net": {"model": "fixture:net"}}, code, latency=(LATENCY, {"inputs": "models.py:inputs"}))
    assert (run.code, run.value("net", "accuracy")) == (0, 1)
    (features, _, *state), (x, extra, *_) = probe.calls[:2]
    assert all(tensor.is_cuda for tensor in (features, x, extra[0].mask, *state))
    assert not any(tensor.is_cuda for tensor in probe.net.state_dict().values())


HUNGRY = """
class Hungry(nn.Linear):
    def __init__(self, scratch=0, weights=2):
        super().__init__(weights, 1, bias=False)
        self.scratch = scratch
    def forward(self, x):
        return probe.allocate(self.scratch, x.device)
"""


def hungry(**sizes):
    return model("Hungry", kwargs=sizes, predictions="saved.csv")


def test_peak_memory_is_each_candidate_s_own(gate, gpus):
    bystander = torch.zeros(50_000).to("cuda")
    run = gate({"large": hungry(scratch=500_000), "small": hungry(scratch=1000)}, HUNGRY, memory=(PEAK, ONCE))
    weights, inputs = 2 * 4, 3 * 2 * 4
    assert run.value("large", "memory") == weights + inputs + 500_000
    assert run.value("small", "memory") == weights + inputs + 1000
    assert gpus.allocated[0] == bystander.nbytes


def test_running_out_of_memory_fails_only_that_candidate(gate, gpus):
    candidates = {"weights": hungry(weights=10**6), "call": hungry(weights=200_000, scratch=10**6)}
    limits = [*UNDER_5_MS, ("memory", "<=", 10**6)]
    run = gate(
        candidates | {"fits": hungry(scratch=900_000)},
        HUNGRY,
        latency=(LATENCY, CUDA),
        memory=(PEAK, ONCE),
        limits=limits,
    )
    assert (run.code, run.ranks["fits"]) == (1, 1)
    assert run.statuses == {"weights": "unscoreable", "call": "unscoreable", "fits": "eligible"}
    for name in candidates:
        assert "OutOfMemoryError" in said(run, name, "measure:latency")
    assert "CUDA out of memory" in run.text
    assert gpus.allocated[0] == 0


def test_both_arms_of_a_comparison_are_waited_for(gate, probe, gpus):
    probe.on_call = lambda net, x: gpus.launch(x.device, 10 * net.ms)
    candidates = {name: model("Watched", kwargs={"ms": ms}) for name, ms in (("main", 1), ("same", 1.01), ("slow", 2))}
    limit = {"component": "latency", "op": "<=", "threshold": "baseline", "tolerance": {"relative": 0.1}}
    run = gate(candidates, latency=(LATENCY, CUDA), limits=[limit], keys={"baseline": "main"})
    assert (run.statuses["same"], run.statuses["slow"]) == ("eligible", "rejected")
    assert run.value("slow", "latency") == pytest.approx(22)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
class TestOnARealGpu:
    def test_latency_covers_the_kernels_and_not_only_their_launch(self, gate, probe):
        code = """
        class Busy(nn.Linear):
            def __init__(self): super().__init__(4096, 4096)
            def forward(self, x):
                start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                start.record()
                for _ in range(8): super().forward(x)
                end.record()
                probe.calls.append((start, end))
        """
        protocol = CUDA | {"input_shape": [4096, 4096], "repeats": 21}
        run = gate(unrun("Busy"), code, latency=(LATENCY, protocol), args=REAL_CLOCK)
        kernels = sorted(start.elapsed_time(end) for start, end in probe.calls[2:])[10]
        assert run.value("Busy", "latency") >= 0.95 * kernels

    def test_peak_memory_is_reset_and_out_of_memory_fails_one_candidate(self, gate, probe):
        probe.allocate = lambda size, device: torch.zeros(size, dtype=torch.uint8, device=device)
        sizes = {"huge": 2**44, "large": 2**28, "small": 2**22}
        candidates = {name: hungry(scratch=size) for name, size in sizes.items()}
        run = gate(candidates, HUNGRY, memory=(PEAK, ONCE), limits=[("memory", "<", 2**40)])
        assert run.statuses == {"huge": "unscoreable", "large": "eligible", "small": "eligible"}
        assert "OutOfMemoryError" in said(run, "huge", "measure:memory")
        for name in ("large", "small"):
            assert run.value(name, "memory") == pytest.approx(sizes[name], abs=2**21)

    def test_predictions_and_flops_agree_with_the_cpu_s(self, gate):
        flops = {device: ("forward_flops", ONCE | {"device": device}) for device in ("cpu", "cuda")}
        run = gate({"net": model("right", device="cuda")}, **flops)
        assert [run.value("net", name) for name in ("accuracy", "cpu", "cuda")] == [1, 24, 24]

    @pytest.mark.parametrize("layer", ["LSTM", "GRU"])
    def test_recurrent_flops_agree_with_the_cpu_s_under_a_default_device(self, project, gate, layer):
        project.write("probe.py", "")  # for the worker
        code = f"""
        def recurrent():
            torch.set_default_device("cuda")
            return nn.{layer}(2, 5)
        """
        flops = {device: ("forward_flops", ONCE | {"device": device}) for device in ("cpu", "cuda")}
        run = gate({"net": model("recurrent", predictions="saved.csv", isolate=True)}, code, args=REAL_CLOCK, **flops)
        assert run.value("net", "cuda") == run.value("net", "cpu") > 0
