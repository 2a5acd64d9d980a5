"""The sorts of constraint. To add one, write a subclass of `Rule`, and list it in `RULES`."""

from collections.abc import Sequence

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.engine.task.candidates import Candidates

from .comparison import FixedLimit, PairedValues
from .each import EachSlice
from .parity import SameOutputs
from .rule import AnyRule, Rule
from .timing import PairedTiming

# A constraint belongs to the first that fits it.
RULES: tuple[type[Rule], ...] = (EachSlice, PairedTiming, PairedValues, FixedLimit)


def rule_for(
    constraint: Constraint, contract: TaskContract, candidates: Candidates, sooner: Sequence[type[Rule]] = ()
) -> Rule:
    """`sooner`: more sorts, which are tried first."""
    rules = (sort(constraint, contract, candidates) for sort in (*sooner, *RULES))
    return next(rule for rule in rules if rule.fits())


def rules_of(
    contract: TaskContract,
    candidates: Candidates,
    sooner: Sequence[type[Rule]] = (),
    of_outputs: type[SameOutputs] = SameOutputs,
) -> dict[str, AnyRule]:
    """The contract's rules, by the ids of their checks."""
    rules: list[AnyRule] = [rule_for(each, contract, candidates, sooner) for each in contract.constraints]
    rules += [of_outputs(parity, contract, candidates) for parity in contract.parities]
    named: dict[str, AnyRule] = {}
    for number, rule in enumerate(rules, 1):
        named[f"{rule.name}#{number}" if rule.name in named else rule.name] = rule
    return named
