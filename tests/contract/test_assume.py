"""`assume`, as it is checked when a contract loads."""

import pytest

from pytest_evalcontract.contract.doubts import Assumption
from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

CONTRACTS = {
    "task": "metric: {id: accuracy}\ncandidates: {pr: {metrics: pr.json}}\n",
    "validation": "checks: [{id: unit, description: A, command: [a], cwd: ., timeoutMs: 1}]\ncandidates: {pr: {}}\n",
}
SUBJECTS = {None: "", "CANDIDATE": ":pr", "COMPONENT": ":accuracy", "CHECK": ":unit"}


@pytest.fixture
def assuming(tmp_path):
    def loaded(kind, line):
        path = tmp_path / f"{kind}.yaml"
        path.write_text(f"{CONTRACTS[kind]}assume:\n  {line}\n")
        return load(path, WorkingTree(), known_names())

    return loaded


@pytest.mark.parametrize("kind", CONTRACTS)
def test_each_doubt_can_be_lifted_in_its_own_kind_of_contract_alone(assuming, kind):
    for each in Assumption:
        key = each.word + SUBJECTS.get(each.subject, ":out/any name.nc")
        if each.contract in (kind, "both"):
            assert assuming(kind, f"{key}: We checked.").assume == {key: "We checked."}
        else:
            with pytest.raises(ContractError, match=f":4: a {kind} contract has no assumption `{each.word}`"):
                assuming(kind, f"{key}: We checked.")


@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("task", "independent_row: Visits.", "has no assumption `independent_row`; did you mean `independent_rows`?"),
        ("task", "independent_rows:", "`independent_rows` needs your reason in words"),
        ("task", 'independent_rows: " "', "`independent_rows` needs your reason in words"),
        ("task", "independent_rows: true", "`independent_rows` needs your reason in words"),
        ("validation", "scope_is_kept: [a]", "`scope_is_kept` needs your reason in words"),
        ("task", "independent_rows:pr: Visits.", "`independent_rows` takes nothing after it"),
        ("task", "arms_differ: They do.", "must say what it is about; write `arms_differ:CANDIDATE: YOUR REASON`"),
        ("task", '"arms_differ:": They do.', "`arms_differ` must say what it is about"),
        ("task", "same_scale:acuracy: It is.", "no component of this contract: `acuracy`; did you mean `accuracy`?"),
        ("validation", "arms_differ:main: They do.", "`arms_differ` names no candidate of this contract: `main`"),
        ("validation", "edits_do_not_matter:units: Docs.", "no check of this contract: `units`; did you mean `unit`?"),
    ],
)
def test_a_faulty_assumption_is_refused_at_its_line(assuming, kind, line, message):
    with pytest.raises(ContractError) as refusal:
        assuming(kind, line)
    ((at, text),) = refusal.value.faults
    assert at.line == 4
    assert message in text


def test_a_list_of_names_is_no_way_round_the_reason(assuming):
    with pytest.raises(ContractError, match="`assume` must be a mapping, not a list"):
        assuming("task", "- independent_rows")


def test_a_task_may_name_a_candidate_that_a_hook_or_a_star_adds(assuming):
    assert "arms_differ:later" in assuming("task", "arms_differ:later: They do.").assume


@pytest.mark.parametrize("kind", CONTRACTS)
def test_a_reason_is_no_part_of_the_identity(assuming, kind):
    assert assuming(kind, "arms_differ:pr: One.").identity == assuming(kind, "{}").identity
