"""What has been gathered about a task's candidates."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from pytest_evalcontract.contract.doubts import Assumption, Remark
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.host.errors import NotMeasured, describe_error
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.metrics.intervals.arms import mean_over_seeds
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.candidate_model import SharedModels
from pytest_evalcontract.text.wording import join_names

from .baseline import Baseline
from .data import TaskData
from .measurements import measure
from .sources import Sources
from .values import Measured, metric_value


@dataclass(frozen=True)
class Portion:
    """What one test set adds to a value."""

    set_name: str | None
    share: Fraction
    runs: list[Sources]
    measured: Measured


def in_sets(remarks: Mapping[Any, Iterable[Remark]]) -> list[Remark]:
    """Each remark once, with the test sets that it is about. Without any, the only key is None."""
    sets_of: dict[Remark, list[str]] = {}
    for name, own in remarks.items():
        for remark in dict.fromkeys(own):
            sets_of.setdefault(remark, []).append(f"`{name}`")
    return [
        replace(remark, message=f"in the set{'s' * (len(names) > 1)} {join_names(names)}, {remark.message}")
        if None not in remarks
        else remark
        for remark, names in sets_of.items()
        # Seeds may well agree on one small set.
        if len(names) == len(remarks) or getattr(remark, "assumption", None) is not Assumption.SEEDS_ARE_USED
    ]


class Candidates:
    """Each candidate's sources and values, kept from their first use until the candidate is released."""

    def __init__(
        self,
        contract: TaskContract,
        run: Run,
        data: TaskData,
        require_valid: Callable[[str | None], str],
        systems_of: "Candidates | None",
        models: SharedModels,
    ) -> None:
        """`systems_of`: the same candidates on other rows, whose models and answers serve here too."""
        self._contract, self._run, self.data, self._systems_of = contract, run, data, systems_of
        self.models = models
        self.require_valid = require_valid  # gives a name back, or raises if that candidate cannot be compared with
        self._baseline = Baseline(contract.baseline, self.runs, require_valid)
        self._runs: dict[str, list[Sources]] = {}
        self._values: dict[str, dict[str, Measured]] = {}

    def runs(self, name: str) -> list[Sources]:
        """One for each seed, or the only one."""
        if name not in self._runs and self._systems_of:
            self._runs[name] = [Sources(run.files, self.data, run.model, run) for run in self._systems_of.runs(name)]
        elif name not in self._runs:
            seeds: Sequence[int | None] = self._contract.seeds_of(name) or [None]
            files = (CandidateFiles(name, seed, self._contract, self._run, self.data) for seed in seeds)
            self._runs[name] = [Sources(own, self.data, self.models.of(own)) for own in files]
        return self._runs[name]

    def sources(self, name: str) -> Sources:
        """Those of its first run."""
        return self.runs(name)[0]

    @property
    def baseline(self) -> Sources | None:
        return self._baseline.first_run

    def measured(self, name: str, quantity: Quantity) -> Measured:
        values = self._values.setdefault(name, {})
        if quantity.id not in values:
            runs = self.runs(name)
            is_seeded = runs[0].files.seed is not None
            values[quantity.id] = self._over_seeds(runs, quantity) if is_seeded else self._measure(runs[0], quantity)
        return values[quantity.id]

    def portions(self, name: str, quantity: Quantity) -> list[Portion]:
        return [Portion(None, Fraction(1), self.runs(name), self.measured(name, quantity))]

    def release(self, name: str) -> None:
        self.release_models(name)
        self._values.pop(name, None)
        self._runs.pop(name, None)
        self.models.forget(name)

    def release_models(self, name: str) -> None:
        for sources in self._runs.get(name, ()):
            sources.release_model()

    def _over_seeds(self, runs: list[Sources], quantity: Quantity) -> Measured:
        results = []
        with progress(f"{runs[0].files.name}: {quantity.id} for each seed", len(runs)) as advance:
            for sources in runs:
                result = self._measure(sources, quantity)
                sources.release_model()
                if result.number is None:
                    return replace(result, note=f"for seed {sources.files.seed}, {result.note or 'it is null'}")
                results.append(result)
                if result.samples != results[0].samples:
                    return Measured(
                        None, result.source, note=f"seed {sources.files.seed} has other samples than the first"
                    )
                advance(1)
        first, values = results[0], tuple(result.number for result in results if result.number is not None)
        by_seed = {str(sources.files.seed): float(value) for sources, value in zip(runs, values, strict=True)}
        details = first.details
        if quantity.metric and quantity.metric.judge:
            from .judged import usage_over_seeds  # slow to import

            details = usage_over_seeds({run.files.seed: own.details for run, own in zip(runs, results, strict=True)})
        return replace(
            first,
            number=mean_over_seeds(values),
            note=f"mean of {len(runs)} seeds"
            + (f"; {first.note}" if all(r.note == first.note != "" for r in results) else ""),
            details=details.adding(seeds=by_seed),
            remarks=tuple(remark for result in results for remark in result.remarks),
            runs=tuple(run for result in results for run in result.runs) if all(r.runs for r in results) else (),
            seed_values=values,
            graded=tuple(run for result in results for run in result.graded) if all(r.graded for r in results) else (),
        )

    def _measure(self, sources: Sources, quantity: Quantity) -> Measured:
        try:
            if quantity.metric:
                return metric_value(sources, self._baseline, quantity, quantity.metric)
            return measure(sources, str(quantity.measurement), quantity.protocol)
        except NotMeasured:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
            return Measured(None, "", note=describe_error(error))
