"""Which source gives a metric, as a table."""

import pytest

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.task.routing import Offer, Route, route

JUDGE = {"rubric": {"id": "r", "version": "v1"}, "panel": [{"base_url": "http://127.0.0.1/v1", "model": "m"}]}
ENTRIES = {
    "plain": {},
    "function": {"function": "own.py:f"},
    "judge": {"judge": JUDGE},
    "key": {"key": "k"},
    "where": {"where": {"site": "n"}},
    "p95": {"statistic": "p95"},
    "by": {"by": "site"},
}
TABLE = """
entry     name      predictions  finished  label  route
plain     built-in  named        -         yes    BUILT_IN
plain     built-in  model        -         yes    BUILT_IN
plain     built-in  model        without   yes    BUILT_IN
plain     built-in  named        without   yes    BUILT_IN
plain     built-in  -            with      yes    FINISHED
plain     built-in  model        with      yes    FINISHED
plain     built-in  named        with      no     FINISHED
plain     built-in  named        with      yes    TWO_SOURCES
plain     built-in  named        -         no     NO_LABEL
plain     built-in  named        without   no     ABSENT
plain     built-in  -            without   yes    ABSENT
plain     built-in  -            -         yes    NO_SOURCE
plain     hook      named        -         yes    HOOK
plain     hook      named        with      yes    TWO_SOURCES
plain     hook      named        -         no     NO_LABEL
plain     unknown   named        with      yes    FINISHED
plain     unknown   named        without   yes    ABSENT
plain     unknown   named        -         yes    UNKNOWN
function  built-in  named        -         yes    FUNCTION
function  hook      model        -         no     FUNCTION
function  unknown   named        with      no     TWO_SOURCES
function  unknown   model        with      yes    NEEDS_ROWS
function  unknown   -            -         yes    NO_SOURCE
judge     unknown   named        -         no     JUDGE
judge     unknown   -            with      no     NEEDS_ROWS
key       built-in  named        with      yes    FINISHED
key       built-in  named        without   yes    ABSENT
key       built-in  named        -         yes    NO_SOURCE
where     built-in  named        -         yes    BUILT_IN
where     built-in  -            with      yes    NEEDS_ROWS
by        built-in  model        with      yes    NEEDS_ROWS
where     built-in  -            with_rows yes    FINISHED
p95       unknown   -            with_rows no     FINISHED
p95       unknown   -            with      no     NEEDS_ROWS
"""


@pytest.mark.parametrize("row", [" ".join(line.split()) for line in TABLE.strip().splitlines()[1:]])
def test_route(row):
    entry, name, predictions, finished, label, expected = (None if cell == "-" else cell for cell in row.split())
    offer = Offer(
        predictions=predictions,
        finished=finished,
        has_label=label == "yes",
        has_hook=name == "hook",
        built_in=name == "built-in",
    )
    assert route(MetricEntry.model_validate({"id": "m", **ENTRIES[entry]}), offer) is Route[expected]


@pytest.mark.parametrize(
    ("entry", "offer", "expected"),
    [
        ("by", Offer(scores="with"), Route.SCORES),
        ("plain", Offer(scores="without"), Route.ABSENT),
        ("plain", Offer(scores="with", finished="with"), Route.TWO_SOURCES),
        ("plain", Offer("named", scores="with", has_label=True, built_in=True), Route.TWO_SOURCES),
        ("function", Offer(scores="with"), Route.NEEDS_ROWS),
        ("key", Offer("named", is_beside_predictions=True), Route.BESIDE),
        ("key", Offer("named", "with", is_beside_predictions=True), Route.FINISHED),
        ("plain", Offer("named", is_beside_predictions=True), Route.UNKNOWN),
        ("plain", Offer(finished="with", is_weighted=True), Route.NEEDS_ROWS),
        ("plain", Offer(finished="with_rows", is_weighted=True), Route.FINISHED),
    ],
)
def test_route_of_numbers_for_each_row(entry, offer, expected):
    assert route(MetricEntry.model_validate({"id": "m", **ENTRIES[entry]}), offer) is expected
