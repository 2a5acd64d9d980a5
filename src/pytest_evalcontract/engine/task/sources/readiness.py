"""What can be told before a system's first call about whether its answers could be judged."""

from collections.abc import Callable

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.engine.task.routing import REFUSALS, Route
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.metrics.health import HEALTH_CHECKS
from pytest_evalcontract.metrics.intervals.slices import CATEGORY
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.text.wording import suggest_name

RouteOf = Callable[[MetricEntry], Route]


def require_ready_to_judge(files: CandidateFiles, data: TaskData, route_of: RouteOf) -> None:
    """Only what a rule or the ranking needs counts."""
    contract = files.contract
    try:
        _check_health(files)
        _check_rivals(files)
        for metric in contract.metrics:  # a fault in any truth makes the candidate invalid
            if not contract.evaluator and route_of(metric) is Route.BUILT_IN:
                kinds = data.kinds_of(metric)
                kinds.named(kinds.kind_for(metric, is_built_in=True))
        for quantity in (contract.quantities[name] for name in sorted(contract.needed)):
            if quantity.metric and not contract.evaluator:  # which may give any value
                _check_metric(quantity.metric, route_of(quantity.metric), files, data)
    except (Exception, SystemExit) as error:  # noqa: BLE001 (loading the user's code may raise anything)
        raise EvidenceError(f"it was not run, since its answers could not be judged: {describe_error(error)}") from None


def _check_health(files: CandidateFiles) -> None:
    for gate in (gate for gate in files.contract.roster if gate.disposition == "blocking"):
        if gate.function:
            files.run.judging_code(gate.function, files.contract.folder_of(gate.place("function")))
        elif gate.check not in {*HEALTH_CHECKS, *files.run.health_checks}:
            raise unknown_health_check(str(gate.check))


def unknown_health_check(name: str) -> EvidenceError:
    return EvidenceError(
        f"the check `{name}` cannot be run: give its gate `function: file.py:name`, or supply it from "
        f"the pytest_evalcontract_health_checks hook{suggest_name(name, HEALTH_CHECKS)}"
    )


def _check_rivals(files: CandidateFiles) -> None:
    contract = files.contract
    rivals = {contract.rival_in(rule) for rule in contract.constraints} - {None, files.name}
    for entry in (entry for rival in rivals for entry in contract.entries_of(str(rival)) if not entry.git):
        for name in entry.named_files:
            Tree(contract.root).file(name)


def _check_metric(metric: MetricEntry, route: Route, files: CandidateFiles, data: TaskData) -> None:
    if route in (Route.UNKNOWN, Route.NO_LABEL):
        raise EvidenceError(REFUSALS[route].format(name=metric.name))
    if not route.is_computed:
        return
    rules = [rule for rule in files.contract.constraints if files.contract.quantities[rule.component].metric is metric]
    each = (column for rule in rules for column in rule.each if column.casefold() != CATEGORY)  # may mean classes
    for column in filter(None, (*metric.where, metric.by, *metric.columns, *each)):
        data.dataset().table.need(column)
    for reference in metric.code:
        files.run.judging_code(reference, files.contract.root)
    if metric.judge:
        from pytest_evalcontract.judges.calls import api_key  # slow to import

        for endpoint in metric.judge.panel:
            api_key(endpoint)
        if metric.judge.check:
            data.file(metric.judge.check.path)
