"""The sorts of constraint. To add one, write a subclass of `Rule`, and list it in `RULES`."""

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.engine.task.candidates import Candidates

from .comparison import FixedLimit, PairedValues
from .each import EachSlice
from .parity import SameOutputs
from .rule import AnyRule, Rule
from .timing import PairedTiming

# A constraint belongs to the first that fits it.
RULES: tuple[type[Rule], ...] = (EachSlice, PairedTiming, PairedValues, FixedLimit)


def rules_of(contract: TaskContract, candidates: Candidates) -> dict[str, AnyRule]:
    """The contract's rules, by the ids of their checks."""
    rules: list[AnyRule] = []
    for constraint in contract.constraints:
        sorts = (sort(constraint, contract, candidates) for sort in RULES)
        rules.append(next(rule for rule in sorts if rule.fits()))
    rules += [SameOutputs(parity, contract, candidates) for parity in contract.parities]
    named: dict[str, AnyRule] = {}
    for number, rule in enumerate(rules, 1):
        named[f"{rule.name}#{number}" if rule.name in named else rule.name] = rule
    return named
