"""The parser of lists and records that were printed into cells."""

import numpy as np
import polars as pl
import pytest

from pytest_evalcontract.tables.printed_values import parse_number_lists, read_back
from pytest_evalcontract.text.printed import Unquoted, parse_printed

REFUSED = object()


@pytest.mark.parametrize(
    ("text", "literal", "word", "phrase"),
    [
        ("['a' \"it's\"]", *[["a", "it's"]] * 3),
        ("[u'a', np.str_('\\xe9')]", *[["a", "é"]] * 3),
        ("array(['a'], shape=(1,), dtype='<U1')", *[["a"]] * 3),
        ("[sci fi]", REFUSED, ["sci", "fi"], ["sci fi"]),
        ("[New York, Oslo]", REFUSED, REFUSED, ["New York", "Oslo"]),
        ("[(no genre), a:b]", REFUSED, REFUSED, ["(no genre)", "a:b"]),
        ("{O,O,B}", REFUSED, {"O", "B"}, ["O", "O", "B"]),
        ("[3.10, 7]", [3.1, 7], [3.1, 7], ["3.10", "7"]),
        ("[ 1 -2 007]", REFUSED, [1, -2, "007"], ["1", "-2", "007"]),
        ("[('a', 1)]", [("a", 1)], [("a", 1)], REFUSED),
        ("{'a': None}", *[{"a": None}] * 3),
        ('{"a": 1, "a": 2}', *[REFUSED] * 3),
        ("['a'b]", *[REFUSED] * 3),
        ("[1 2 ... 9]", *[REFUSED] * 3),
        ("[1] [2]", *[REFUSED] * 3),
        pytest.param("[" * 5000, *[REFUSED] * 3, id="deep"),
    ],
)
def test_what_stands_without_quotes_is_read_as_the_caller_says(text, literal, word, phrase):
    for unquoted, expected in zip(Unquoted, (literal, word, phrase), strict=True):
        if expected is REFUSED:
            with pytest.raises(ValueError, match=r"not a whole list|appears twice|left out a part"):
                parse_printed(text, unquoted)
        else:
            assert parse_printed(text, unquoted) == expected


@pytest.mark.parametrize("may_be_python", [True, False])
def test_a_record_with_a_repeated_key_stays_text(may_be_python):
    assert read_back('{"a": 1, "a": 2}', may_be_python=may_be_python) == '{"a": 1, "a": 2}'


def test_a_column_of_scores_is_read_as_its_cells_would_be():
    scores = np.array([1e-9, -0.25, 3, np.inf])
    cells = [str(scores), str(np.arange(40.0)), str(list(scores)), str(tuple(scores.tolist())), "[1, None]", "[null]"]
    expected = [list(parse_printed(cell, Unquoted.WORD)) for cell in cells]
    assert parse_number_lists(pl.Series(cells)).to_list() == expected
