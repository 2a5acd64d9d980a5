"""The evaluation that fits a contract. Validation's modules are imported only if a contract is of that kind."""

from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.host.run import Run

from .evaluation import Evaluation
from .task.evaluation import TaskEvaluation


def evaluation_of(contract: Contract, run: Run) -> Evaluation:
    if isinstance(contract, TaskContract):
        return TaskEvaluation(contract, run)
    from .validation.evaluation import ValidationEvaluation

    return ValidationEvaluation(contract, run)
