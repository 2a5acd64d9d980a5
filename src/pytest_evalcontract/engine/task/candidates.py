"""What has been gathered about a task's candidates."""

from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.host.errors import NotMeasured, describe_error

from .data import TaskData
from .measured import Measured
from .measurements import measure
from .sources import Sources
from .sources.files import CandidateFiles
from .values import metric_value


class Candidates:
    """Each candidate's sources and values, kept from their first use until the candidate is released."""

    def __init__(self, contract: TaskContract, run: Run) -> None:
        self._contract, self._run = contract, run
        self.data = TaskData(contract, run)
        self._sources: dict[str, Sources] = {}
        self._values: dict[str, dict[str, Measured]] = {}

    def sources(self, name: str) -> Sources:
        if name not in self._sources:
            files = CandidateFiles(name, self._contract.candidates[name], self._contract, self._run)
            self._sources[name] = Sources(files, self.data)
        return self._sources[name]

    def measured(self, name: str, quantity: Quantity) -> Measured:
        values = self._values.setdefault(name, {})
        if quantity.id not in values:
            values[quantity.id] = _measure(self.sources(name), quantity)
        return values[quantity.id]

    def release(self, name: str) -> None:
        self._values.pop(name, None)
        if sources := self._sources.pop(name, None):
            sources.model.release()


def _measure(sources: Sources, quantity: Quantity) -> Measured:
    try:
        if quantity.metric:
            return metric_value(sources, quantity, quantity.metric)
        return measure(sources, str(quantity.measurement), quantity.protocol)
    except NotMeasured:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
        return Measured(None, "", note=describe_error(error))
