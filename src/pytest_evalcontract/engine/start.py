"""The evaluation that fits a contract. Validation's modules are imported only if a contract is of that kind."""

from functools import partial

from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.host.run import Run

from .evaluation import Evaluation
from .task.data import TaskData
from .task.evaluation import TaskEvaluation
from .task.stopping import EarlyStopping
from .task.trial import rows_of_trial


def evaluation_of(contract: Contract, run: Run) -> Evaluation:
    if isinstance(contract, TaskContract):
        if contract.test_sets:
            from .task.sets.evaluation import SetsEvaluation

            return SetsEvaluation(contract, run, [_data_of(part, run) for part in contract.parts])
        stops_early = contract.stop_early and not (run.trial_rows or run.replay)  # a replay pays for no rows
        return (EarlyStopping if stops_early else TaskEvaluation)(contract, run, _data_of(contract, run))
    from .validation.evaluation import ValidationEvaluation

    return ValidationEvaluation(contract, run)


def _data_of(contract: TaskContract, run: Run) -> TaskData:
    data = TaskData(contract, run)
    return data.part(partial(rows_of_trial, contract, run)) if run.trial_rows else data
