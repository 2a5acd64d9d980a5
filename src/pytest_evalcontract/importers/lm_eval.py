"""lm-evaluation-harness's results file, with the samples that it logged beside it."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.text.strict_json import parse_json
from pytest_evalcontract.text.wording import join_names

from .reported import Basis, Reported, ReportedValues, Sample, columns_of, digest, reported, scalars, with_rows

# The time of a run ends the name of each of its files.
_RUN_TIME = re.compile(r"_(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)\.json$")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")  # in the text that stands for a function; it differs in each run
_SCORING = ("output_type", "process_results", "repeats")
_ORIGIN = ("dataset_path", "dataset_name", "dataset_kwargs", "test_split", "validation_split", "process_docs")
LINE_BYTES = 2**26
_NEEDED = ("doc_id", "doc", "doc_hash", "prompt_hash", "target_hash")
_NOT_SCORES = {*_NEEDED, "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


class _Count(BaseModel):
    original: NonNegativeInt
    effective: NonNegativeInt


class _Task(BaseModel, extra="allow"):
    metric_list: list[dict[str, Any]] | None = None
    filter_list: list[dict[str, Any]] | None = None


class _Results(BaseModel):
    results: dict[str, dict[str, Any]]
    configs: dict[str, _Task]
    versions: dict[str, Any]
    counts: dict[str, _Count] = Field(alias="n-samples")
    shots: dict[str, Any] = Field(default={}, alias="n-shot")
    group_subtasks: dict[str, list[str]] = {}
    task_hashes: dict[str, str] = {}
    model_source: str | None = None
    lm_eval_version: str | None = None


@dataclass
class _TaskSamples:
    """One task's documents. Their ids are `TASK/DOC_ID`, so that those of several tasks stay apart."""

    samples: dict[str, Sample] = field(default_factory=dict)
    fields: dict[str, dict[str, object]] = field(default_factory=dict)  # by id
    # By metric and filter, then by id. Old versions do not name a line's filter, which is then None.
    scores: dict[tuple[str, str | None], dict[str, float | None]] = field(default_factory=lambda: defaultdict(dict))


def find_results(folder: Path) -> Path:
    """The one results file of an output folder. The newest of several may be of another model, so none is chosen."""
    found = [file for file in list_files(folder) if _RUN_TIME.search(file.name)]
    if not found:
        raise EvidenceError(
            f"{folder.name}: this is not a file, and holds no results of lm-eval; name one file of metrics"
        )
    if len(found) > 1:
        raise EvidenceError(
            f"{folder.name}: holds {len(found):,} runs of lm-eval ({join_names(file.name for file in found)}); name "
            "one results file, or empty the folder before each run"
        )
    return found[0]


def read_lm_eval(path: Path, tree: dict[str, Any]) -> ReportedValues:
    try:
        run = _Run(path, _Results.model_validate(tree))
    except ValidationError as error:
        faults = "; ".join(f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()[:3])
        raise EvidenceError(f"{path.name}: is no results file of lm-eval that can be read: {faults}") from None
    return run.scores()


class _Run:
    def __init__(self, path: Path, results: _Results) -> None:
        self._path, self._results = path, results
        self._logged = {task: samples for task in results.counts if (samples := self._read_samples(task))}

    def scores(self) -> ReportedValues:
        entries: dict[str, Reported] = {}
        short_keys: dict[str, list[str]] = defaultdict(list)
        for name, values in self._results.results.items():
            for column in filter(lambda column: "," in column, values):
                metric, _, filter_name = column.partition(",")
                entries[f"{name}/{column}"] = self._value(name, metric, filter_name)
                for short in (f"{name}/{metric}", column, metric):
                    short_keys[short].append(f"{name}/{column}")
        # Named fields only: the model's arguments, and even its name, may hold an address with a secret.
        details = self._results.model_dump(include={"model_source", "lm_eval_version"})
        details["tasks"] = {task: count.model_dump() for task, count in self._results.counts.items()}
        fields = {name: values for task in self._logged.values() for name, values in task.fields.items()}
        return ReportedValues("lm-eval", details, None, entries, dict(short_keys), columns=columns_of(fields))

    def _read_samples(self, task: str) -> _TaskSamples | None:
        time = _RUN_TIME.search(self._path.name)
        file = self._path.parent / f"samples_{task}_{time[1]}.jsonl" if time else None
        if file is None or file.parent != self._path.parent or not file.is_file():
            return None
        found, expected = _logged_samples(file, task), self._results.counts[task].effective
        if len(found.samples) != expected:
            raise EvidenceError(
                f"{file.name}: holds {len(found.samples):,} documents, but the results are of {expected:,}"
            )
        return found

    def _tasks_of(self, name: str, column: str) -> list[str]:
        """The task itself or, for a group, the tasks under it that have the metric."""
        names = [name]
        for member in names:
            names += [below for below in self._results.group_subtasks.get(member, ()) if below not in names]
        return [
            task for task in names if task in self._results.counts and column in self._results.results.get(task, {})
        ]

    def _value(self, name: str, metric: str, filter_name: str) -> Reported:
        column = f"{metric},{filter_name}"
        tasks = self._tasks_of(name, column)
        counts = [self._results.counts[task] for task in tasks]
        scored, whole = sum(count.effective for count in counts), sum(count.original for count in counts)
        if metric == "bypass":
            return Reported(None, note="a placeholder, since lm-eval ran with `--predict_only`")
        found = reported(self._results.results[name][column], scored or None)
        found = replace(found, basis=self._basis(tasks, metric.removesuffix("_stderr"), filter_name))
        if found.value is not None and scored < whole:
            found = replace(found, note=f"{scored:,} of {whole:,} documents")
        rows = [self._rows(task, metric, filter_name) for task in tasks]
        values = [self._results.results[task][column] for task in tasks]
        # Where tasks of unlike size have one value, a mean of the tasks looks like a mean of the documents.
        is_unclear = len({count.effective for count in counts}) > 1 and all(value == values[0] for value in values)
        if is_unclear or not all(rows):
            return found
        return with_rows(found, {sample: number for part in rows for sample, number in part.items()})

    def _rows(self, task: str, metric: str, filter_name: str) -> dict[str, float]:
        """The task's score for each document, or none unless its value is their plain mean."""
        aggregations = [entry.get("aggregation") for entry in self._metric_entries(task, metric)]
        aggregation = aggregations[0] if len(aggregations) == 1 else None
        if task not in self._logged or aggregation not in ("mean", "nanmean", None):
            return {}
        logged, column = self._logged[task], f"{metric},{filter_name}"
        numbers = logged.scores.get((metric, filter_name)) or logged.scores.get((metric, None)) or {}
        value = reported(self._results.results[task][column])
        if len(numbers) < len(logged.samples) or value.value is None:
            return {}
        rows = {sample: number for sample, number in numbers.items() if number is not None}
        if aggregation and rows and len(rows) == len(numbers) and (metric, filter_name) in logged.scores:
            mean = math.fsum(number / len(rows) for number in rows.values())
            if not math.isclose(mean, value.value, rel_tol=1e-6, abs_tol=1e-9):
                raise EvidenceError(
                    f"{self._path.name}: `{task}/{column}` is {value.value:g}, but the mean of its logged samples is "
                    f"{mean:g}; one of the two files was changed after the run"
                )
        return dict(with_rows(value, numbers).rows or {})

    def _metric_entries(self, task: str, metric: str) -> list[dict[str, Any]]:
        """The entry of that name, or else all that may have made the metric.

        Under `metric`, a `!function` has its source code. It may return values of any names, as `pass@1` in HumanEval.
        """
        entries = self._results.configs.get(task, _Task()).metric_list or []
        names = [column.partition(",")[0] for column in self._results.results.get(task, {})]
        named = [entry for entry in entries if entry.get("metric") == metric]
        return named or [entry for entry in entries if entry.get("metric") not in names]

    def _basis(self, tasks: list[str], metric: str, filter_name: str) -> Basis:
        """The model, its prompts and its generation settings are left out: they are what is being tested."""
        results = self._results
        scoring: dict[str, str | bytes] = {"the filter": filter_name}
        context: dict[str, str | bytes] = {}
        origin: dict[str, str | bytes] = {}
        for task in tasks:
            config = results.configs.get(task, _Task()).model_dump()
            settings = {key: config.get(key) for key in _SCORING}
            metrics, filters = self._metric_entries(task, metric), config["filter_list"] or ()
            settings["metric_list"] = [entry | {"higher_is_better": None} for entry in metrics]
            settings["filter_list"] = [entry for entry in filters if entry.get("name") == filter_name]
            scoring |= {f"the `{key}` of {task}": _digest(value) for key, value in settings.items()}
            origin |= {f"the `{key}` of {task}": _digest(config.get(key)) for key in _ORIGIN}
            context[f"the version of {task}"] = str(results.versions.get(task))
            context[f"the number of shots in {task}"] = str(results.shots.get(task))
        logged = [self._logged[task] for task in tasks if task in self._logged]
        samples = {name: sample for task in logged for name, sample in task.samples.items()}
        hashes = [results.task_hashes.get(task) for task in sorted(tasks)]
        return Basis(
            samples if logged and len(logged) == len(tasks) else None,
            scoring,
            context,
            count=sum(results.counts[task].effective for task in tasks),
            fingerprint=digest(hashes) if hashes and all(hashes) else None,
            origin=origin,
            how_to_list="run lm-eval with `--log_samples` for both, and keep its files together under their names",
        )


def _digest(setting: object) -> bytes:
    if isinstance(setting, dict):
        return digest({key: _digest(value) for key, value in setting.items()})
    if isinstance(setting, list):
        return digest([_digest(value) for value in setting])
    return digest(_ADDRESS.sub("", setting) if isinstance(setting, str) else setting)


def _logged_samples(path: Path, task: str) -> _TaskSamples:
    """From the file that `--log_samples` writes for each task."""
    found = _TaskSamples()
    seen = set()
    for place, line in _lines(path):
        name, filter_name = f"{task}/{line['doc_id']}", str(line["filter"]) if "filter" in line else None
        if filter_name is not None and (name, filter_name) in seen:
            raise EvidenceError(f"{place}: the document {str(line['doc_id'])[:80]} appears twice")
        seen.add((name, filter_name))
        found.samples[name] = Sample(digest([line["doc_hash"], line["target_hash"]]), digest(line["prompt_hash"]))
        found.fields[name] = {"task": task} | (scalars(line["doc"]) if isinstance(line["doc"], dict) else {})
        for metric in line.keys() - _NOT_SCORES:
            score = line[metric]
            found.scores[metric, filter_name][name] = float(score) if isinstance(score, bool) else reported(score).value
    return found


def _lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with path.open("rb") as file:
        for number, raw in enumerate(iter(lambda: file.readline(LINE_BYTES + 1), b""), start=1):
            place = f"{path.name}:{number}"
            if len(raw) > LINE_BYTES:
                raise EvidenceError(f"{place}: the line is over the limit of {LINE_BYTES:,} bytes")
            if raw.strip():
                yield place, _parse(raw, place)


def _parse(raw: bytes, place: str) -> dict[str, Any]:
    try:
        line = parse_json(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise EvidenceError(f"{place}: this is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise EvidenceError(f"{place}: invalid JSON: {error.msg}") from None
    if lacking := [key for key in _NEEDED if not isinstance(line, dict) or key not in line]:
        raise EvidenceError(f"{place}: this is no sample of lm-eval's: it lacks `{lacking[0]}`")
    return dict(line)
