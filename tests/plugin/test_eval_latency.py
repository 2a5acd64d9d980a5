import pytest

from support import timed_project
from support.timed_project import CLOCK


def run(project, body, *args):
    project.write("fake.py", timed_project.FAKE)
    project.write("test_speed.py", f"from fake import spend\ndef test_speed(eval_latency):\n    {body}\n")
    return project.pytester.runpytest_inprocess(*CLOCK, *args)


def test_it_gives_the_median_and_a_benchmark_row(project):
    result = run(project, "assert round(eval_latency(lambda: spend(2), max_ms=3), 6) == 2")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["test_speed *2.0000*"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("max_ms=1.95, tolerance={'relative': 0.05}", None),
        ("baseline=lambda: spend(1.95), tolerance={'relative': 0.05}", None),
        ("max_ms=1.5", "*latency <= 1.5 does not hold"),
        ("max_ms=0", "*latency <= 0 does not hold"),
        ("baseline=lambda: spend(1), tolerance={'relative': 0.05}", "*value      2 ms (+100.0%*"),
        ("baseline=lambda: spend(2), max_ms=1, tolerance={'absolute': 5}", "*latency <= 1 does not hold"),
        ("baseline=lambda: spend(2)", "*ValueError: a timing against `baseline` needs a tolerance*"),
        ("max_ms=5, tolerance=0.05", "*ValueError: `tolerance`: must be a mapping such as*"),
        ("max_ms=float('nan')", "*ValueError: `max_ms`: must be a finite number*"),
    ],
)
def test_limits(project, arguments, message):
    result = run(project, f"eval_latency(lambda: spend(2), {arguments})")
    result.assert_outcomes(**{"failed" if message else "passed": 1})
    result.stdout.fnmatch_lines([message or "*1 passed*"])


def test_switched_off_benchmarks_skip_it_with_the_reason(project):
    result = run(project, "eval_latency(lambda: spend(2), max_ms=1)", "--benchmark-disable", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*not measured*"])


def test_it_still_measures_on_an_xdist_worker(project, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    run(project, "eval_latency(lambda: spend(2), max_ms=1)").assert_outcomes(failed=1)


@pytest.mark.parametrize("lazy", ["(spend(2) for _ in 'ab')", "map(spend, [2, 2])"])
def test_work_that_a_call_only_promises_is_timed(project, lazy):
    run(project, f"eval_latency(lambda: {lazy}, max_ms=1)").stdout.fnmatch_lines(["*value      4 ms*"])


def test_an_async_function_is_refused(project):
    result = run(project, "async def slow(): spend(5)\n    eval_latency(slow, max_ms=1)")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*the call is asynchronous and returns at once*"])
