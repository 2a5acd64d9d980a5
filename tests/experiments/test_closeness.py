import math
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.contract.validation.schema import CheckTolerance
from pytest_evalcontract.verdict.closeness import ArrayComparison, mismatch
from pytest_evalcontract.verdict.payload import compare_payloads, parse_payload


def within(**tolerance):
    return Closeness.model_validate(tolerance)


ANY = {"combine": "any"}
UPSTREAM = [
    ("101", "100", {"relative": 0.01}, None),
    ("1.01", "1", {"relative": 0.01}, "relative"),
    ("1", "2", {"relative": 0.5}, None),
    ("2", "1", {"relative": 0.5}, "relative"),
    ("1.5", "1", {"absolute": 0.5}, None),
    ("1000.5", "1000", {"relative": 1e-3, "absolute": 0.1}, "absolute"),
    ("1000.5", "1000", {"relative": 1e-3, "absolute": 0.1} | ANY, None),
    ("101.5", "100", {"relative": 0.01, "absolute": 1} | ANY, "absolute, relative"),
    ("1e-12", "0", {"relative": 1e-6, "absolute": 1e-9}, "relative"),
    ("1e-12", "0", {"relative": 1e-6, "absolute": 1e-9} | ANY, None),
    ("-0.0", "0", {"relative": 0, "ulp": 0}, None),
    ("0.30000000000000004", "0.3", {"ulp": 1}, None),
    ("5e-324", "-5e-324", {"ulp": 1}, "ulp"),
    ("1e308", "-1e308", {"relative": 2}, None),
    ("1e999", "1e999", {"absolute": 1}, "not-finite"),
    ("1e999", "1e999", {"absolute": 1, "nonFinite": "match"}, None),
    ("[1]", "1", {"absolute": 1}, "shape-mismatch"),
    ("[1, 2]", "[1]", {"absolute": 1}, "length-mismatch"),
    ('1, "y": 1', "1", {"absolute": 1}, "missing-reference"),
    ("[]", "[]", {"absolute": 1}, "unjudgeable"),
]


@pytest.mark.parametrize(("actual", "reference", "tolerance", "reason"), UPSTREAM, ids=map(str, range(1, 21)))
def test_upstream_case(actual, reference, tolerance, reason):
    payloads = (parse_payload(f'{{"x": {side}}}', logs=False) for side in (actual, reference))
    faults = compare_payloads(*payloads, CheckTolerance.model_validate(tolerance))
    assert [f"{reason}:" in fault for fault in faults] == ([True] if reason else [])


def plainly_close(a, r, tolerance):
    def rank(x):
        return int(math.copysign(1, x)) * struct.unpack("q", struct.pack("d", abs(x)))[0]

    if not (math.isfinite(a) and math.isfinite(r)):
        return tolerance.non_finite == "match" and (a == r or (math.isnan(a) and math.isnan(r)))
    if r == 0:
        relative = 0 if a == 0 else math.inf
    else:
        relative = abs(a - r) / abs(r) if math.isfinite(a - r) else abs(a / r - 1)
    gaps = {"absolute": abs(a - r), "relative": relative, "ulp": abs(rank(a) - rank(r))}
    held = [gaps[name] <= bound for name, bound in tolerance.bounds().items()]
    return all(held) if tolerance.combine == "all" else any(held)


NUMBERS = st.floats() | st.sampled_from([0.0, -0.0, 1.0, 5e-324, 1e308, -1e308, math.inf, math.nan])
NEIGHBOURS = st.builds(lambda x, k: (x * (1 + k * 2.0**-52), x), NUMBERS, st.integers(-4, 4))
BOUNDS = st.sampled_from([0, 2.0**-52, 0.5, 2]) | st.floats(0, 1e308)
TOLERANCES = st.builds(
    lambda bounds, combine, non_finite: within(**bounds, combine=combine, nonFinite=non_finite),
    st.fixed_dictionaries(
        {}, optional={"absolute": BOUNDS, "relative": BOUNDS, "ulp": st.integers(0, 4) | st.just(2**53 - 1)}
    ).filter(bool),
    st.sampled_from(["all", "any"]),
    st.sampled_from(["fail", "match"]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.tuples(NUMBERS, NUMBERS) | NEIGHBOURS, min_size=1, max_size=8), TOLERANCES)
def test_agrees_with_the_rule_stated_plainly(pairs, tolerance):
    expected = [plainly_close(a, r, tolerance) for a, r in pairs]
    assert [mismatch("x", a, r, tolerance) is None for a, r in pairs] == expected
    comparison = ArrayComparison("x", tolerance)
    comparison.add(*np.array(pairs).T)
    assert comparison.differing == expected.count(False)


def test_message_shows_the_worst_element():
    assert mismatch(
        "u", [[1000.25, 1000], [1000.5, 1000]], np.full((2, 2), 1000.0), within(absolute=0.1, relative=1e-3)
    ) == (
        "u: absolute: differs from the reference in 2 of 4 elements, worst at [1, 0]\n"
        "  actual     1000.5\n"
        "  reference  1000.0\n"
        "  difference absolute 0.5, relative 0.0005\n"
        "  allowed    absolute 0.1 and relative 0.001\n"
        "  note       `combine: any` would have passed"
    )


def test_near_miss_shows_enough_digits():
    assert "relative 0.01000000000000001" in mismatch("x", 1.01, 1, within(relative=0.01))


@pytest.mark.parametrize("order", "CF")
def test_blocks_add_up(order):
    reference = np.zeros((300, 400), order=order)
    actual = reference.copy(order)
    actual[3, 4], actual[250, 399], actual[299, 0] = 1, 3, 2
    comparison = ArrayComparison("u", within(absolute=0))
    for start in (0, 150):
        comparison.add(*(side[start : start + 150].copy(order) for side in (actual, reference)), (start, 0))
    assert "3 of 120,000 elements, worst at [250, 399]" in comparison.fault()


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8"])
def test_ulp_counts_steps_of_the_data_type(dtype):
    one = np.ones(1, dtype)
    after = np.nextafter(one, one + 1).astype(dtype)
    assert mismatch("x", after, one, within(ulp=1)) is None
    assert "ulp 1\n" in mismatch("x", after, one, within(ulp=0))


def test_ulp_against_doubles_counts_doubles():
    assert "ulp 536,870,912" in mismatch("x", np.float32(1 + 2**-23), 1.0, within(ulp=1))


@pytest.mark.parametrize("tolerance", [{"absolute": 0.5}, {"relative": 0}, {"ulp": 0}])
@pytest.mark.parametrize("reference", [np.int64(2**62), np.uint64(2**62), 2.0**62])
def test_large_integers_are_not_rounded(reference, tolerance):
    assert "4611686018427387905" in mismatch("x", 2**62 + 1, reference, within(**tolerance))
    assert mismatch("x", 2**62 + 1, reference, within(absolute=1)) is None


def test_integers_do_not_wrap():
    assert "absolute 255" in mismatch("x", np.uint8(0), np.uint8(255), within(absolute=1))
    assert "absolute 1.84467e+19" in mismatch("x", np.uint64(2**64 - 1), -1, within(absolute=1))


def test_complex_numbers_use_the_modulus():
    assert mismatch("z", 3 + 4j, 0, within(absolute=5)) is None
    assert "absolute 5" in mismatch("z", 3 + 4j, 0, within(absolute=4.9))
    assert "z: ulp" in mismatch("z", 1 + 2j, 1 + 1j, within(ulp=9))
    assert "not-finite" in mismatch("z", complex(math.nan, 1), complex(math.nan, 2), within(ulp=0, nonFinite="match"))


def test_booleans_and_text_must_be_equal():
    assert "b: unequal" in mismatch("b", [True], [False], within(absolute=1))
    assert "t: unequal" in mismatch("t", ["a"], ["b"], within(absolute=1))
    assert "t: unjudgeable" in mismatch("t", ["1"], [1], within(absolute=1))


def test_a_masked_element_is_missing():
    masked = np.ma.masked_array([1, 2], [False, True])
    assert "`nonFinite: match` accepts those" in mismatch("m", masked, masked, within(absolute=0))
    assert mismatch("m", masked, masked, within(absolute=0, nonFinite="match")) is None
    assert "actual     missing" in mismatch("m", masked, [1, 2], within(absolute=0, nonFinite="match"))


@pytest.mark.parametrize("tolerance", [{"relative": 1e-9}, {"ulp": 4}])
@pytest.mark.parametrize("noise", [1.9e-13, math.nan])
@pytest.mark.parametrize("position", [1, 40_000])
def test_noise_beside_a_zero_does_not_hide_the_largest_difference(tolerance, noise, position):
    reference = np.ones(50_000)
    reference[0], reference[2] = 0, 1e12
    actual = reference.copy()
    actual[0], actual[2] = noise, np.nextafter(1e12, 2e12)  # the latter is farther off still, but within the bound
    actual[position] = 1.00000003
    message = mismatch("u", actual, reference, within(**tolerance))
    assert "worst at [0]" in message
    assert f"largest    absolute 3e-08 among those that fail, at [{position}]: 1.00000003 against 1.0" in message


def test_a_missing_date_is_missing():
    dates = np.array(["2020-01-01", "NaT"], "datetime64[D]")
    assert mismatch("t", dates, dates, within(absolute=0, nonFinite="match")) is None
    assert "`nonFinite: match` accepts those" in mismatch("t", dates, dates, within(absolute=0))
    assert "t: unequal" in mismatch("t", dates, dates[::-1], within(absolute=0, nonFinite="match"))
