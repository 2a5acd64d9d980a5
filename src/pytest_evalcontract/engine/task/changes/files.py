"""The files under `changes/` that list rows: their names, and how they are written."""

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

from .question import Question

_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,59}")


def file_name(question: Question, contract: TaskContract, run: Run) -> str:
    """Such as `changes/task/pr.csv`, for the primary metric against the baseline on all rows. All else is named."""
    names = [question.candidate]
    if question.rival is None or question.rival != contract.baseline:
        names += [question.quantity.id, question.against]
    elif question.quantity.id != contract.primary:
        names.append(question.quantity.id)
    if question.within:
        names.append(", ".join(piece.name for piece in question.within))
    folders = PurePosixPath(run.shown(contract.path).removesuffix(".yaml")).parts
    folders += (contract.set_name,) if contract.set_name else ()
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


def write_rows(run: Run, path: str, listing: Listing) -> RowsFile | None:
    """None if they cannot be written. The rest of the advice stands without them."""
    examples = listing.examples().model_dump_json()
    try:
        write_pair(run.report / path, listing.csv(), examples)
    except OSError:
        return None
    sha256 = hashlib.sha256(examples.encode()).hexdigest()
    return RowsFile(folder=run.shown(run.report), path=path, rows=len(listing.own["id"]), examples_sha256=sha256)
