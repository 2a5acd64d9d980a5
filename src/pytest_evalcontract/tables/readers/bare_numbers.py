"""Numbers without a header, as `numpy.savetxt` writes them. They are read like the array that they came from."""

import re

import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.tables import VALUE, Table

# Whole numbers are left out: pandas names the columns of an array 0, 1 and so on, so those may well be a header.
_DECIMAL = re.compile(r"[-+]?(\d+\.\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+)")
_CELL = r"[^\s,;]+"


def starts_with_numbers(line: str) -> bool:
    cells = re.findall(_CELL, line)
    return bool(cells) and all(map(_DECIMAL.fullmatch, cells))


def read_bare_numbers(name: str, text: str) -> Table:
    """One value a line, or one list of scores."""
    rows = (
        pl.DataFrame({"text": text.split("\n")})
        .with_row_index("line", offset=1)
        .select("line", cells=pl.col("text").str.extract_all(_CELL))
        .filter(pl.col("cells").list.len() > 0)
    )
    cells, lines = rows["cells"].alias(VALUE), rows["line"]
    counts = cells.list.len()
    if len(uneven := (counts != counts[0]).arg_true()):
        raise EvidenceError(
            f"{name}:{lines[uneven[0]]}: {counts[uneven[0]]} values, where line {lines[0]} has {counts[0]}"
        )
    values = cells.list.first() if counts[0] == 1 else cells.cast(pl.List(pl.Float64), strict=False)
    doubt = " (the file has no header, only numbers)"
    return Table(name, values.to_frame().lazy(), {VALUE: VALUE}, lines, separator=",", doubt=doubt)
