"""Values that only the user's own code or a judge can score."""

from pytest_evalcontract.tasks.task import Task

from .values import Answers, Raw

__all__ = ["TASK", "Answers"]

TASK = Task(Raw)
