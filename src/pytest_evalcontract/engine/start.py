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
        data = TaskData(contract, run)
        if run.trial_rows:
            return TaskEvaluation(contract, run, data.part(partial(rows_of_trial, contract, run)))
        stops_early = contract.stop_early and not run.replay  # a replay has all rows, and pays for none
        return (EarlyStopping if stops_early else TaskEvaluation)(contract, run, data)
    from .validation.evaluation import ValidationEvaluation

    return ValidationEvaluation(contract, run)
