"""The keys of a task contract that have no effect where they are written."""

from collections.abc import Mapping

from pytest_evalcontract.contract.idle import idle_in_task
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.reading import Reading

from .schema import TaskFile


def check_idle_keys(file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading) -> None:
    reading.faults += idle_in_task(file, quantities)
