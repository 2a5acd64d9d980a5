"""The files that a worker's answers were seen to depend on, each with its content at the time."""

import ast
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.inventory import UNKNOWN, content_of, top_of_project
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.watching import Seen

from .fingerprint import listed_files

_FILE_NAME = re.compile(r"[\w./~-]{1,255}\.[A-Za-z]\w{0,11}")


class Reads:
    """Files of the project go by their paths from the contract's folder, so that they are found in any checkout."""

    def __init__(self, files: CandidateFiles) -> None:
        self._files = files
        self._recorded: dict[Path, str] = {}

    def are_unchanged(self, reads: Mapping[str, str]) -> bool:
        return all(self._content_now(name) == content for name, content in reads.items())

    def record(self, seen: Seen, started_ns: int) -> dict[str, str]:
        """What it wrote itself is a result, and no input."""
        new = set(map(Path, seen.read)) - self._recorded.keys()
        new |= {path for module in new if module.suffix == ".py" for path in self._named_in(module)}
        if any(Path(word).is_relative_to(self._top()) and os.path.isfile(word) for word in seen.run):  # noqa: PTH113
            new |= self._listed().keys()  # a script of the project may read any of them
        for path in filter(self._is_an_input, new - self._recorded.keys()):
            self._recorded[path] = content_of(path)
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime_ns >= started_ns:
                    self._recorded[path] = UNKNOWN
        return {self._name(path): content for path, content in self._recorded.items() if str(path) not in seen.written}

    @cached_outcome
    def _content_now(self, name: str) -> str:
        return content_of(resolve_path(self._files.tree().root, name))

    def _name(self, path: Path) -> str:
        return format_path(path, self._files.tree().root) if path.is_relative_to(self._top()) else str(path)

    def _is_an_input(self, path: Path) -> bool:
        """The checkpoint is part of the fingerprint already, and a row's file of that row's key."""
        files = self._files
        checkpoint = resolve_path(files.tree().root, files.entry.checkpoint) if files.entry.checkpoint else None
        if (checkpoint and path.is_relative_to(checkpoint)) or path in files.samples.given_files():
            return False
        is_scratch = path.parent == Path(tempfile.gettempdir()) or path.is_relative_to(files.run.scratch)
        return path.is_relative_to(self._top()) or not is_scratch

    def _named_in(self, module: Path) -> Iterator[Path]:
        """Native code, such as polars', reads unseen. The files that the code spells out stand in for those."""
        if not module.is_relative_to(self._top()):
            return
        with suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse(module.read_bytes()))
            texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
            names, tree = set(filter(_FILE_NAME.fullmatch, texts)), self._files.tree()
            starts = {module.parent, tree.root, tree.place(Path.cwd())}
            yield from (resolve_path(start, name) for start in starts for name in names)
            yield from (path for path in self._listed() if path.name in names)

    @cached_outcome
    def _top(self) -> Path:
        tree = self._files.tree()
        return tree.top if isinstance(tree, Checkout) else top_of_project(tree.root)

    @cached_outcome
    def _listed(self) -> dict[Path, str]:
        root = self._files.tree().root
        return {resolve_path(root, name): content for name, content in listed_files(self._files).items()}
