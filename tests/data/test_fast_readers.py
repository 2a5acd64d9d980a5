"""The fast path for large text files gives what the careful readers give: the same table, or the same message."""

import json
import random

import pytest

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.readers import blocks, read_table

from support.tables import expect

CELLS = [
    "a",
    "7",
    "0.5",
    "é",
    " x ",
    "x^",
    "\ufeffy",
    '"a,b"',
    '"a\nb"',
    '"a\r\n\nb"',
    '"5"" disk"',
    '"a ""b"" ;"',
    "#",
]
ODD_CELLS = ["", '""', " ", "\u00a0", '5" disk', '"open', ' "a" ', '"a"b', "a,b", "a\rb", "\0", "id", "\udcff", "\n"]
KEYS = [
    "",
    " ",
    "é.*",
    "^x$",
    "*",
    "ID",
    " label",
    "Unnamed: 0",
    "column_0",
    "a/b",
    'a"b',
    "a\\b",
    "a\nb",
    "\0key",
    "0",
]
VALUES = {
    "integers": ["0", "-3", "999999999999999999", "null"],
    "numbers": ["1", "0.1", "-0.0", "1e-07", "2E5", "0.30000000000000004", "1.7976931348623157e30", "9007199254740993"],
    "texts": [
        '"a"',
        '""',
        '"é\u2028"',
        r'"\u00e9\n\"\\\/"',
        r'"\ud83d\ude00"',
        r'"\u0000"',
        '"1"',
        '"{\\"id\\":"',
        "null",
    ],
    "flags": ["true", "false", "null"],
    "scores": ["[0.1, 0.9]", "[1,0]", "[]", "[null, 1]", "null"],
    "tags": ['["a"]', "[]", '["b", null]'],
    "nested": ['{"a": 1}', '{"b": [1, "x"], "a": {}}', "[[1], [2.5]]", "[true]"],
}
ODD_VALUES = [
    *("NaN", "-0", "1e999", "01", "1.", "9" * 19, "9" * 40, "True", '"a\tb"', r'"\ud800"', r'"\x"', '"\udcff"', "[1,]"),
    *('{"a": 1, "a": 2}', '1, "id": 2', r'1, "\u0069d": 2', "1}", "1} {", "\n1", "\r1", "\t1"),
    *(value for values in VALUES.values() for value in values),
]


def delimited_text(rng):
    separator, odds = rng.choice(",,;\t"), rng.choice([0, 0, 0.03, 0.2])
    names = rng.choice([["id", "label"], ["label"], ["", "note", "id", "label"], ['"id"', "x", "LABEL"]])
    names = names + rng.sample(["", " ", "*", "id", "Unnamed: 0", "spare", '"a,b"'], rng.choice([0, 0, 1, 2]))
    rows = [separator.join(names)]
    for _ in range(rng.randint(1, 8)):
        cells = [rng.choice(ODD_CELLS if rng.random() < odds else CELLS) for _ in names]
        odd_rows = [[], names, cells[1:], [*cells, ""], [" "] * len(names)]
        rows.append(separator.join(rng.choice(odd_rows) if rng.random() < odds else cells))
    return framed(rng, [*rng.choice([[], [], ['A "title', ""], ["sep=;"]]), *rows])


def json_text(rng):
    odds, colon = rng.choice([0, 0, 0.03, 0.2]), rng.choice([":", ": "])
    kinds = {key: rng.choice(list(VALUES)) for key in ("id", "label", *rng.sample(KEYS, 2))}
    lines = []
    for _ in range(rng.randint(1, 30)):
        keys = list(kinds) if rng.random() < 0.8 else rng.sample(list(kinds), rng.randint(0, 4))
        values = [rng.choice(ODD_VALUES if rng.random() < odds / 3 else VALUES[kinds[key]]) for key in keys]
        names = [json.dumps(key, ensure_ascii=rng.random() < 0.5) for key in keys]
        record = "{" + ", ".join(name + colon + value for name, value in zip(names, values, strict=True)) + "}"
        lines.append(rng.choice(["", " ", "1", "[]", record[:-1], record * 2]) if rng.random() < odds / 3 else record)
    return framed(rng, lines)


def framed(rng, lines):
    end = rng.choice(["\n", "\n", "\r\n", "\r"])
    return rng.choice(["", "\ufeff"]) + end.join(lines) + end * rng.randint(0, 3)


def outcome(path):
    """Whether the fast path read the file, and all that can be seen of the result."""
    try:
        table = read_table(path, path.name, ["id", "label"])
        columns = [table.read([key]).to_series() for key in (*table.columns, *table.unnamed)]
    except EvidenceError as error:
        return False, str(error)
    places = [table.at(row) for row in range(table.height())]
    content = [(column.name, column.dtype, repr(column.to_list())) for column in columns]
    return isinstance(table, blocks.FastTable), (
        table.index,
        table.columns,
        table.separator,
        table.doubt,
        places,
        content,
    )


@pytest.mark.parametrize(("name", "make"), [("t.csv", delimited_text), ("t.jsonl", json_text)])
def test_both_paths_agree(tmp_path, monkeypatch, name, make):
    path, fast, refused, files = tmp_path / name, 0, 0, 200
    for seed in range(files):
        rng = random.Random(seed)
        path.write_bytes(make(rng).encode(errors="surrogateescape"))
        monkeypatch.setattr(blocks, "LEAST_BYTES", 2**30)
        _, careful = outcome(path)
        monkeypatch.setattr(blocks, "LEAST_BYTES", 0)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", rng.choice([10, 200, 2**20]))
        is_fast, result = outcome(path)
        assert result == careful, (seed, path.read_bytes())
        fast, refused = fast + is_fast, refused + isinstance(careful, str)
    assert fast > files / 4
    assert refused > files / 10


def test_a_fault_deep_in_a_large_file_keeps_its_line(project):
    rows = range(20_000)
    table = "id,prediction,note\n" + "".join(f'{row},{row % 2},"a\nnote"\n' for row in rows)
    lines = "".join(f'{{"id": {row}, "prediction": {row % 2}}}\n' for row in rows)
    cases = {
        "p.csv": (table, 1),
        "p.jsonl": (lines, 1),
        "empty.csv": (table.replace("\n19000,0", "\n19000,"), "empty.csv:38002: `prediction` is empty"),
        "long.csv": (table.replace("\n19000,0", "\n19000,0,5"), "long.csv:38002: more values than the header"),
        "key.jsonl": (
            lines.replace("19000,", '19000, "id": 1,'),
            "key.jsonl:19001: invalid JSON: the key `id` appears",
        ),
    }
    expect(project, cases, truth="id,label\n" + "".join(f"{row},{row % 2}\n" for row in rows))


def test_a_file_that_changes_between_two_columns_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LEAST_BYTES", 0)
    (path := tmp_path / "t.csv").write_text("id,site\na,north\n")
    table = read_table(path, "t.csv", ["id"])
    path.write_text("id,site\na,south\n")
    with pytest.raises(EvidenceError, match=r"t\.csv changed while the run was reading it"):
        table.read([table.need("site")])
