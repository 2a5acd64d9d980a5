"""The keys of a validation contract that its schema accepts in places where they have no effect."""

from pytest_evalcontract.contract.common import Tolerance, ValidationCandidate
from pytest_evalcontract.contract.idle import FRACTION_OF_ZERO, ONE_BOUND, Idle, report_idle
from pytest_evalcontract.contract.reading import Reading

from .schema import CheckTolerance, ValidationFile

_NOTHING_TO_CHECK = "there are no `checks` or `artifacts`, so no candidate's files are looked at"


def _looks_at_files(spec: ValidationFile) -> bool:
    return bool(spec.checks or spec.artifacts or spec.thresholds or spec.metrics)


def _runs_programs(spec: ValidationFile) -> bool:
    has_tools = spec.environment and spec.environment.tools
    return bool(spec.checks or has_tools or any(entry.setup for entry in spec.candidates.values()))


_TOP: list[Idle[ValidationFile, ValidationFile]] = [
    Idle(("pass_env",), lambda spec, _: not _runs_programs(spec), "there is no check or `setup` to receive it"),
    Idle(("scope",), lambda spec, _: not _looks_at_files(spec), _NOTHING_TO_CHECK),
]
_CANDIDATE: list[Idle[ValidationCandidate, ValidationFile]] = [
    Idle(("git", "setup", "env", "timeout_seconds"), lambda _, spec: not _looks_at_files(spec), _NOTHING_TO_CHECK),
    Idle(("args",), lambda _, spec: not spec.checks, "there is no check whose command would take them"),
    Idle(("env",), lambda entry, spec: not (spec.checks or entry.setup), "there is no check or `setup` to receive it"),
    Idle(
        ("timeout_seconds",),
        lambda entry, _: not entry.setup,
        "it limits only `setup`; a check has its own `timeoutMs`",
    ),
]


def check_idle_keys(spec: ValidationFile, reading: Reading) -> None:
    report_idle(_TOP, [spec], spec, reading)
    report_idle(_CANDIDATE, spec.candidates.values(), spec, reading)
    of_checks = [check.tolerance for check in spec.checks]
    of_artifacts = [artifact.numerical_tolerances for artifact in spec.artifacts]
    constraints = [rule for check in spec.checks for rule in check.constraints]
    report_idle([ONE_BOUND], [*of_checks, *_of_keys(of_checks), *of_artifacts], spec, reading)
    newer = [*_of_keys(of_artifacts), *(rule.tolerance for rule in constraints)]
    report_idle([ONE_BOUND.refused()], newer, spec, reading)
    report_idle([FRACTION_OF_ZERO.refused()], constraints, spec, reading)


def _of_keys(tolerances: list[CheckTolerance | None]) -> list[Tolerance]:
    return [own for tolerance in tolerances if tolerance for own in tolerance.keys.values()]
