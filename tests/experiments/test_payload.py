import json
import math
import re

import pytest

from pytest_evalcontract.contract.validation.schema import CheckTolerance
from pytest_evalcontract.verdict.payload import (
    PayloadError,
    compare_payloads,
    declared_faults,
    json_object,
    parse_payload,
)


def payload(**entries):
    return parse_payload(json.dumps(entries), logs=False, nested=True)


def compared(actual, reference, **tolerance):
    return compare_payloads(actual, reference, CheckTolerance.model_validate(tolerance))


def test_all_numbers_are_doubles():
    found = parse_payload(f'{{"a": 9007199254740993, "b": [1, 2.5], "c": 1e999, "d": {"9" * 5000}}}', logs=False)
    assert [None if each.value.ndim else each.value for each in found.values()] == [2.0**53, None, math.inf, math.inf]
    assert found["b"].value.tolist() == [1, 2.5]


@pytest.mark.parametrize("read", [parse_payload, json_object])
@pytest.mark.parametrize("log", ["step 1", "NaN seen"])
def test_log_lines_may_surround_output_but_not_a_reference(read, log):
    text = f'{log}\n{{"a": 1}}\ndone'
    assert list(read(text, logs=True)) == ["a"]
    with pytest.raises(PayloadError, match="JSON"):
        read(text, logs=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "the text is empty"),
        ('{"a": 1}\n{"a": 2}', "keep braces out of log lines"),
        ('[{"a": 1}]', "not an array"),
        ('{"a": 1, "a": 2}', "the key `a` appears more than once"),
        ('{"a": NaN}', "`NaN` is not a JSON number"),
        ('{"a": -Infinity}', "`-Infinity` is not a JSON number"),
        ('{"a": "1"}', "`a` must be a number or a flat array of numbers, but holds text"),
        ('{"a": [1, true]}', "holds a boolean"),
        ('{"a": null}', "holds null"),
        ('{"a": [[1]]}', "holds an array"),
        ('{"a": {"value": 1}}', "holds an object"),
        pytest.param('{"a": ' + "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps(dict.fromkeys(range(4097), 0)), "4,097 keys are over the limit", id="keys"),
        pytest.param(json.dumps({"a": [0] * 10**6, "b": 0}), "1,000,001 numbers are over the limit", id="numbers"),
    ],
)
def test_refused(text, message):
    with pytest.raises(PayloadError, match=re.escape(message)):
        parse_payload(text, logs=True)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ([[1], [1, 2]], "not rectangular"),
        ([[1], 2], "holds an array"),
        ({"units": "m"}, "must hold `value`"),
        ({"value": 1, "unit": "m"}, "only `units`"),
        ({"value": 1, "units": None}, "`units` as text"),
        (json.loads("[" * 17 + "]" * 17), "16 dimensions"),
    ],
)
def test_refused_when_nested(entry, message):
    with pytest.raises(PayloadError, match=message):
        payload(a=entry)


def test_json_object_has_no_rule_on_values():
    found = json_object('{"a": {"b": [null, "x", 3]}, "c": NaN}', logs=False)
    assert found["a"] == {"b": [None, "x", 3]}
    assert math.isnan(found["c"])


def test_every_mismatch_is_listed():
    faults = compared(
        payload(a=2, extra=1, t={"value": 1, "units": "ms"}, m=[[1, 2]]),
        payload(a=1, gone=1, t={"value": 1, "units": "s"}, m=[[1], [2]]),
        absolute=0,
    )
    assert [fault.split(": ")[:2] for fault in faults] == [
        ["a", "absolute"],
        ["gone", "missing-actual"],
        ["t", "units"],
        ["m", "shape-mismatch"],
        ["extra", "missing-reference"],
    ]


def test_a_keys_bounds_replace_the_checks():
    [fault] = compared(payload(a=2, b=2), payload(a=1, b=1), absolute=0, keys={"a": {"relative": 1}})
    assert fault.startswith("b: absolute")
    infinite = payload(a=1) | parse_payload('{"b": 1e999}', logs=False)
    assert compared(infinite, infinite, absolute=0, nonFinite="match", keys={"b": {"ulp": 0}}) == []
    [fault] = compared(payload(a=1), payload(a=1), absolute=0, keys={"typo": {"ulp": 0}})
    assert "typo: missing-reference: `tolerance.keys` names it" in fault


def test_comparing_nothing_fails():
    [fault] = compared({}, {}, absolute=1)
    assert "nothing was compared" in fault


def test_declared_units_and_shapes():
    found = payload(t={"value": [[1, 2]], "units": "K"}, n=1)
    assert declared_faults(found, {"t": "K"}, {"t": [1, 2], "n": []}) == []
    assert declared_faults(found, {"t": "C", "n": "m"}, {"n": [1], "gone": []}) == [
        "t: units: `K`, but the check declares `C`",
        "n: units: no units, but the check declares `m`",
        "n: shape-mismatch: a scalar, but the check declares an array of shape [1]",
        "gone: missing-actual: `shapes` names it, but it is absent",
    ]
