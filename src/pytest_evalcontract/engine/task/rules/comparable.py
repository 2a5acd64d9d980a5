"""Whether two candidates' values can be compared, and the arms that an interval is taken from."""

from collections.abc import Iterator, Sequence

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Remark
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import Constraint, MetricEntry
from pytest_evalcontract.engine.task.routing import Route
from pytest_evalcontract.engine.task.sources import Sources
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.host.errors import ID, EvidenceError, quoted
from pytest_evalcontract.importers.comparable import require_comparable
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.tables.dataset import repeated_input
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.text.wording import join_names

Arm = tuple[Sequence[Sources], Measured]


def remarks_on_comparing(constraint: Constraint, quantity: Quantity, candidate: Arm, rival: Arm) -> list[Remark]:
    (our_runs, ours), (their_runs, theirs) = candidate, rival
    if quantity.metric is None:
        return []
    remarks: list[Remark] = []
    is_paired = bool(constraint.confidence or constraint.each)
    pairs = [(run, their_runs[0]) for run in our_runs] + [(our_runs[0], run) for run in their_runs[1:]]
    for one, other in pairs:
        remarks += require_comparable(one.scores(), other.scores(), quantity.metric.finished_key, paired=is_paired)
    if ours.samples and theirs.samples and ours.samples != theirs.samples:
        odd = sorted(set(ours.samples) ^ set(theirs.samples))
        named = quoted(join_names(odd), ID)
        raise EvidenceError(f"it was not scored on the same samples as the baseline; only one has {named}")
    remarks += _other_scales(quantity.metric, candidate, rival)
    remarks += doubts_about_scale(constraint, quantity, candidate)
    if constraint.confidence:
        remarks += [*doubts_about_interval(rival), *_equal_seeds(candidate)]
    return remarks


def doubts_about_interval(arm: Arm) -> list[Doubt]:
    return [*_dependent_rows(arm), *_equal_seeds(arm)]


def _dependent_rows(arm: Arm) -> Iterator[Doubt]:
    runs, measured = arm
    if measured.dataset is None or measured.dataset.clusters is not None:
        return
    if (scores := runs[0].scores()) and len(scores.clusters) > 1:
        cause = f"the log's metrics declare several clusters ({join_names(scores.clusters)}), so none is taken"
        yield Doubt(Assumption.INDEPENDENT_ROWS, f"{cause}; name one in `data.cluster`")
    elif column := repeated_input(measured.dataset):
        cause = f"the same `{column}` stands in many rows, which `confidence` counts as independent evidence"
        yield Doubt(Assumption.INDEPENDENT_ROWS, f"{cause}; set `data.cluster: {column}`")


def _equal_seeds(arm: Arm) -> Iterator[Doubt]:
    runs, measured = arm
    if len(measured.seed_values) < 2 or len(set(measured.seed_values)) > 1:
        return
    if all(run.rows.has_predictions_of(measured.runs[0].rows) for run in measured.runs):
        name = runs[0].files.name
        message = (
            f"every seed of `{name}` gave the same result, so `confidence` counts their noise as none; "
            "pass `{seed}` on to its training or sampling"
        )
        yield Doubt(Assumption.SEEDS_ARE_USED, message, name)


def doubts_about_scale(constraint: Constraint, quantity: Quantity, arm: Arm) -> Iterator[Doubt]:
    """A limit that nearly any value would meet, because only one of the two is a percentage."""
    (runs, measured), metric = arm, quantity.metric
    if metric is None or (built_in := built_in_of(metric)) is None:
        return
    value, top = float(measured.number or 0), built_in.range[1]
    is_on_own_scale = runs[0].route(metric) is Route.BUILT_IN  # a finished value's scale shows only in its size
    if constraint.is_paired:
        limit, what = (constraint.tolerance and constraint.tolerance.absolute) or 0, "tolerance"
    else:
        limit, what = float(constraint.threshold), "threshold"
    if constraint.is_floor:
        is_percentage = (top == 100 and (is_on_own_scale or value > 1)) or (top == 1 and metric.key and value > 1)
        if is_percentage and not constraint.is_paired and 0 < limit <= 1:
            message = f"the threshold is a share, but the value, {value:g}, is a percentage; write both on one scale"
            yield Doubt(Assumption.SAME_SCALE, message)
    elif built_in.is_quoted_in_percent and (is_on_own_scale or value <= 1) and limit > 1:
        message = f"the {what} looks like a percentage, but the value, {value:g}, is a share"
        yield Doubt(Assumption.SAME_SCALE, f"{message}; write {limit / 100:g} for {limit:g}%")


def _other_scales(metric: MetricEntry, candidate: Arm, rival: Arm) -> Iterator[Doubt]:
    """One value may be a percentage, and the other a share."""
    if (built_in := built_in_of(metric)) is None or metric.statistic == "sum":
        return
    low, high = sorted(float(measured.number or 0) for _, measured in (candidate, rival))
    routes = {runs[0].route(metric) for runs, _ in (candidate, rival)}
    is_mixed = Route.BUILT_IN in routes and len(routes) > 1
    if 0 < low <= 1 < high and (built_in.range[1] == 1 or (is_mixed and high > 20 * low)):
        message = f"one `{metric.id}` is {high:g} and the other {low:g}, as if only one were a percentage"
        yield Doubt(Assumption.SAME_SCALE, f"{message}; write both on one scale")


def arms_of(constraint: Constraint, ours: Measured, theirs: Measured | None, key: str) -> Arms:
    """`theirs` is None against a fixed threshold. `key` is the one that asks for rows."""
    lacking = [name for name, arm in (("it", ours), (f"`{constraint.threshold}`", theirs)) if arm and not arm.runs]
    if lacking:
        whose = "both arms' results" if theirs else "its results"
        source = ours.source if lacking[0] == "it" or theirs is None else theirs.source
        raise EvidenceError(
            f"`{key}` needs {whose} row by row, and {lacking[0]} has only a finished value ({source}); "
            f"have the metric computed from predictions or read from `scores`, or remove `{key}`"
        )
    if theirs and ours.samples != theirs.samples:
        raise EvidenceError(f"`{key}` needs both arms' results row by row, but only one arm's rows are the data's")
    if theirs and type(ours.runs[0].metric) is not type(theirs.runs[0].metric):
        raise EvidenceError(f"`{key}` needs both arms from one kind of source, not {ours.source} and {theirs.source}")
    dataset = (theirs or ours).dataset
    assert dataset is not None
    clusters = None if dataset.clusters is None else ours.runs[0].rows.own_part(dataset.clusters)
    heaviest = dataset.heaviest_unit(ours.runs[0].rows) if constraint.is_early else None
    return Arms(ours.runs, theirs.runs if theirs else (), clusters, constraint.factor, heaviest)
