"""The evaluation that fits a contract. Each kind's libraries are imported only if a contract is of that kind."""

from pytest_evalcontract.contract.model import Contract, TaskContract

from .evaluation import Evaluation
from .run import Run


def evaluation_of(contract: Contract, run: Run) -> Evaluation:
    if isinstance(contract, TaskContract):
        from .task.evaluation import TaskEvaluation

        return TaskEvaluation(contract, run)
    from .validation.evaluation import ValidationEvaluation

    return ValidationEvaluation(contract, run)
