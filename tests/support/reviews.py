"""Reports of the situations that a reviewer meets, made from records without running anything."""

from pytest_evalcontract.report.model import Provenance, contract_report, report_of
from pytest_evalcontract.verdict.numbers import format_block
from pytest_evalcontract.verdict.records import Check, Comparison, Component, Plan, Record, Term, Value

FORMULA = (
    Term(component="accuracy", weight=1, lower=0.5, upper=1, out_of_range="clip"),
    Term(component="latency", weight=1, lower=0, upper=40, out_of_range="clip"),
)


def contract_of(values, *, floor=0.8, details=None, path="task.yaml", **rules):
    """`values` has each candidate's accuracy and latency. A latency of None was not measured, for want of a GPU."""
    checks, records = [], []
    for name, (accuracy, ms) in values.items():
        margin = round(accuracy - floor, 9)
        ruling = {
            "outcome": "passed" if margin >= 0 else "failed",
            "message": format_block(
                f"accuracy >= {floor} {'holds' if margin >= 0 else 'does not hold'}", ("value", f"{accuracy} (90 rows)")
            ),
            "comparison": Comparison(op=">=", value=accuracy, limit=floor, allowed=floor, margin=margin),
        }
        skipped = {"outcome": "skipped", "message": "needs a CUDA GPU"}
        timing = skipped if ms is None else {"value": Value(value=ms), "details": {"samples_ms": [ms * 0.9, ms]}}
        confusion = {"labels": ["no", "yes"], "counts": [[40, 5], [0, 45]]}
        for check, stage, component, found in (
            ("evidence", "health", None, {"details": details or {"confusion": confusion}}),
            ("metric:accuracy", "measurement", "accuracy", {"value": Value(value=accuracy)}),
            ("measure:latency", "measurement", "latency", timing),
            ("metric:bytes", "measurement", "bytes", {"value": Value(value=1_234_567 + len(checks))}),
            (f"accuracy>={floor}", "constraint", "accuracy", ruling),
        ):
            checks.append(Check(candidate=name, id=check, stage=stage, component=component, file=path, line=7))
            records.append(Record(candidate=name, check=check, **{"outcome": "passed"} | found))
    components = [
        Component(id="accuracy", direction="higher"),
        Component(id="latency", direction="lower", unit="ms"),
        Component(id="bytes", direction="lower"),
    ]
    rules = {"required": [name for name in values if name != rules.get("baseline")]} | rules
    planned = Plan(
        path=path, candidates=list(values), checks=checks, primary="accuracy", components=components, **rules
    )
    return contract_report(planned, records)


def review(values, **keys):
    return report_of([contract_of(values, **keys)], Provenance())


def crowd():
    """Sixty eligible candidates, and `pr`, which alone is required and fails."""
    others = {f"run-{number}": (0.85 + number / 1000, 5 + number * 7 % 31) for number in range(60)}
    return review(others | {"pr": (0.75, 20)}, required=["pr"])


def write_regional_gate(project, *constraints, more="", seeds=("",)):
    """In `main`, west is the worst region, at 0.8. In `pr` it is east, at 0.76, and west is at 0.9."""
    ids, labels = range(200), ["yes", "no"] * 100
    project.csv("data.csv", id=ids, label=labels, region=["east"] * 100 + ["west"] * 100)

    def predictions(name, east, west):
        wrong = {*range(east), *range(100, 100 + west)}
        project.csv(name, id=ids, prediction=[labels[(row + (row in wrong)) % 2] for row in ids])

    predictions("main.csv", 4, 20)
    for extra, seed in enumerate(seeds):
        predictions(f"pr{seed}.csv", 24 + extra, 10)
    rules = "".join(f"    - {{{constraint}}}\n" for constraint in constraints)
    project.write(
        "task.yaml",
        "metric: {id: accuracy}\n"
        "secondary_metrics: [{id: macro_f1}, {id: balanced_accuracy}, {id: worst_region, of: accuracy, by: region}]\n"
        f"data: {{path: data.csv, id: id, label: label}}\nevaluation:\n  constraints:\n{rules}baseline: main\n"
        + (more or "candidates: {main: {predictions: main.csv}, pr: {predictions: pr.csv}}\n"),
    )
