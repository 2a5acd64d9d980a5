"""Finished values that the contract's `evaluator` computes from a candidate's predictions."""

from pytest_evalcontract.contract.task.schema import Evaluator
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import watch
from pytest_evalcontract.systems.answers.answer_files import as_folder

from .source import Delivery, Source

_LABEL = "the evaluator's output"


class EvaluatorRun(Source):
    def __init__(self, evaluator: Evaluator, predictions: Source) -> None:
        super().__init__(predictions.files, predictions.data)
        self._evaluator, self._predictions = evaluator, predictions

    def deliver(self) -> Delivery:
        evaluator, contract = self._evaluator, self.files.contract
        paths = {"predictions": self._predictions.delivery().path}
        if self.files.entry.writes_to("output_dir") and not self.files.entry.writes_to("output"):
            paths["predictions"] = as_folder(paths["predictions"], self.files.run.temporary())
        if contract.has_data_file:
            paths["input"] = self.data.input_path()
        env, has_changed = commands.environment(contract.pass_env), watch(paths["predictions"])

        def run(key: str, argv: list[str]) -> str:
            try:
                finished = commands.run(
                    commands.fill_paths(argv, **paths), contract.root, env, evaluator.timeout_seconds, on_rows=True
                )
            except EvidenceError as error:
                raise EvidenceError(f"`evaluator.{key}` failed: {error}") from None
            if has_changed():
                raise EvidenceError(
                    f"`evaluator.{key}` changed the predictions after they were hashed; it may only read"
                )
            return finished.stdout

        if evaluator.validate_command:
            run("validate", evaluator.validate_command)
        path = self.files.run.temporary() / _LABEL
        path.write_text(run("command", evaluator.command))
        return Delivery(path, _LABEL)
