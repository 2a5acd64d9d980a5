"""One number a row."""

from pytest_evalcontract.tasks.task import Recogniser, Task

from .errors import mae, mse, r2, rmse
from .forecasts import mape, pinball, wape
from .numbers import Numbers, has_fractions, holds_amounts, median_guess

__all__ = ["TASK", "Numbers", "has_fractions"]

TASK = Task(
    Numbers,
    (mae, mse, rmse, r2, mape, wape, pinball),
    recogniser=Recogniser("regression", mae, holds_amounts, median_guess),
)
