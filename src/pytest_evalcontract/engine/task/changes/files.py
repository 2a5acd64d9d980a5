"""The files under `changes/`, which hold what report.json must not: the truth, the answers and the other columns."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import polars as pl

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.explain.listing import Listing
from pytest_evalcontract.host.change_files import write_pair
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.verdict.changes import FOLDER, RowsFile

_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,59}")


def file_name(contract: TaskContract, run: Run, candidate: str, metric: str, rival: str) -> str:
    """Such as `changes/task/pr.csv`. Any other metric than the primary is named too, and so is a reference."""
    names = [candidate]
    if rival != contract.baseline:
        names += [metric, rival]
    elif metric != contract.primary:
        names.append(metric)
    folders = PurePosixPath(run.shown(contract.path).removesuffix(".yaml")).parts
    return "/".join([FOLDER, *map(_plain, folders), ".".join(map(_plain, names)) + ".csv"])


def _plain(name: str) -> str:
    """Safe on any file system. The digest keeps apart names that would otherwise become one."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return f"{re.sub('[^A-Za-z0-9_]+', '-', name).strip('-')[:40]}_{digest([name])[:8]}"


def redacted(column: pl.Series, environments: Sequence[Mapping[str, str]]) -> pl.Series:
    """One look at all of a column's text spares most columns a look at each cell."""
    for environment in environments if any(environments) else environments[:1]:
        whole = column.unique().str.join("\n").item()
        if redact(whole, environment) != whole:
            column = pl.Series(column.name, redact(column.to_list(), environment), pl.String)
    return column


def write_rows(run: Run, path: str, listing: Listing, worse: int) -> RowsFile | None:
    """None if they cannot be written. The rest of the advice stands without them."""
    examples = listing.examples(worse).model_dump_json()
    try:
        write_pair(run.report / path, listing.csv(), examples)
    except OSError:
        return None
    sha256 = hashlib.sha256(examples.encode()).hexdigest()
    return RowsFile(folder=run.shown(run.report), path=path, rows=len(listing.own["id"]), examples_sha256=sha256)
