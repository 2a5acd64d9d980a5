"""The keys that say which of a candidate's answers a metric reads, checked against the rest of the contract."""

from pytest_evalcontract.contract.reading import Reading

from .schema import MetricEntry, TaskFile


def check_answers(file: TaskFile, reading: Reading) -> None:
    for metric in file.metric_entries:
        for key in ("prediction", "label"):
            if getattr(metric, key) and not file.data:
                reading.fault(metric.place(key), f"`{key}` has no effect here: there is no `data`")
        if metric.label and reading.known.needs_baseline(metric) and not metric.judge:
            reading.fault(metric.place("label"), f"`label` has no effect here: `{metric.name}` takes no truth")
        if metric.draws and (fault := _draws_fault(metric, file, reading)):
            key = "pass_at" if metric.pass_at else "pass_all"
            reading.fault(metric.place(key), f"`{key}` {fault}")
    if file.samples > 1 and (fault := _samples_fault(file)):
        reading.fault(file.place("samples"), f"`samples` {fault}")


def _draws_fault(metric: MetricEntry, file: TaskFile, reading: Reading) -> str | None:
    if file.samples < (least := max(metric.draws or 0, 2)):
        return f"needs the top-level key `samples`, of {least} at least"
    built_in = None if metric.key else reading.known.built_in(metric)
    if built_in and not built_in.scores_right_or_wrong and not any(e.scores for e in file.candidates.values()):
        return f"needs a score of 0 or 1 for each answer, which `{metric.name}` does not give"
    if metric.function and not metric.per_row:
        return "needs a score of 0 or 1 for each answer; set `per_row: true`"
    if metric.judge and metric.judge.pairwise:
        return "needs a score of 0 or 1 for each answer, and a `pairwise` judge gives a tie 0.5"
    return "is a mean over the rows; remove `statistic`" if metric.statistic != "mean" else None


def _samples_fault(file: TaskFile) -> str | None:
    if file.data is None:
        return "needs `data`, to say which rows there are"
    if file.evaluation and file.evaluation.parities:
        return "cannot be combined with an `outputs` rule, which compares one answer to each row"
    if not file.data.id and any(entry.predictions or entry.scores for entry in file.candidates.values()):
        return "needs `data.id`, to tell which answers in a file are to one row"
    return None
