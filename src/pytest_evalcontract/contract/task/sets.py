"""`data.test_sets`: a file as each of its sets sees it, and the keys about sets checked against each other."""

from collections.abc import Mapping

from pytest_evalcontract.contract.candidates import RESULTS, SET, keys_with_a_model_by_set, keys_with_set
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.text.wording import suggest_name

from .schema import EACH_SET, DataSection, TaskFile

_FILES = ("path", "public")


def files_by_set(file: TaskFile) -> dict[str, TaskFile]:
    """Each with one set's `data`. Empty without `test_sets`."""
    section = file.data
    if section is None:
        return {}
    return {name: file.model_copy(update={"data": section.of_set(name)}) for name in section.test_sets}


def check_sets(file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading) -> None:
    section = file.data if file.data and file.data.test_sets else None
    for metric in file.metric_entries:
        if metric.test_sets and section is None:
            reading.fault(metric.place("test_sets"), "a metric's `test_sets` needs `data.test_sets`")
        for name in metric.test_sets if section else ():
            if section and name not in section.test_sets:
                hint = suggest_name(name, section.test_sets)
                reading.fault(metric.place("test_sets"), f"`{name}` is not one of `data.test_sets`{hint}")
    if section:
        if file.stop_early:
            cause = "a look at a part of one set says nothing of the others"
            reading.fault(file.place("stop_early"), f"`stop_early` cannot be used with `test_sets`, as {cause}")
        _check_each_counts(section, file, reading)
        _check_shared_keys(section, reading)
        _check_candidates(section, file, quantities, reading)
        _check_rules(file, reading)


def _check_each_counts(section: DataSection, file: TaskFile, reading: Reading) -> None:
    is_compared = file.evaluation and file.evaluation.parities
    for name, own in section.test_sets.items():
        scoring = [metric for metric in file.metric_entries if metric.is_taken_in(name)]
        if not (scoring or is_compared):
            reading.fault(own.at, f"no metric is taken in the set `{name}`; add it to a metric's `test_sets`")
        elif "share" in own.model_fields_set and all(len(m.test_sets or section.test_sets) == 1 for m in scoring):
            reading.fault(own.place("share"), f"`share` has no effect here: no metric takes a mean with `{name}` in it")


def _check_shared_keys(section: DataSection, reading: Reading) -> None:
    """An inherited default may go unused. A file may not, as its rows would seem to count."""
    for key in sorted(section.model_fields_set - {"test_sets"}):
        is_inherited = section.place(key).file != section.place("test_sets").file
        if all(key in own.model_fields_set for own in section.test_sets.values()) and (
            key in _FILES or not is_inherited
        ):
            remedy = "; to count that file, make it a set" if key in _FILES else ""
            reading.fault(section.place(key), f"`{key}` has no effect here: every test set has its own{remedy}")


def _check_candidates(
    section: DataSection, file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading
) -> None:
    files = {(data.path, data.public) for data in map(section.of_set, section.test_sets)}
    has_one_file = len(section.test_sets) == 1 or (len(files) == 1 and any(*files))
    measurement = next((quantity.id for quantity in quantities.values() if quantity.measurement), None)
    for name, entry in file.candidates.items():
        varying = keys_with_set(entry)
        for key in RESULTS:
            if getattr(entry, key) and key not in varying and not has_one_file:
                message = f'`{name}` would give every test set the same `{key}`; put "{SET}" into the path'
                reading.fault(entry.place(key), message)
        if measurement and (of_model := keys_with_a_model_by_set(entry)):
            message = f"`{measurement}` is measured once, but `{name}` is another system in each test set"
            reading.fault(entry.place(of_model[0]), f"{message}; measure it in a contract of its own")


def _check_rules(file: TaskFile, reading: Reading) -> None:
    for rule in file.evaluation.limits if file.evaluation else ():
        if rule.min_rows and rule.each == [EACH_SET]:
            reading.fault(rule.place("min_rows"), "`min_rows` has no effect here: test sets are never pooled")
