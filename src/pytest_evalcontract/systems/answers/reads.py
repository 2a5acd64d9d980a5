"""The files that a system's answers are known to depend on, each with its content at the time."""

import ast
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.inventory import UNKNOWN, content_of, content_of_all, top_of_project, without_litter
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.watching import Seen

from .fingerprint import listed_files

_FILE_NAME = re.compile(r"[\w./~-]{1,255}\.[A-Za-z]\w{0,11}")


class Reads:
    """Files of the project go by their paths from the contract's folder, so that they are found in any checkout."""

    def __init__(self, files: CandidateFiles, mentioned: Callable[[], Iterable[Path]]) -> None:
        self._files, self._mentioned = files, mentioned
        self._recorded: dict[Path, str] = {}

    def are_unchanged(self, reads: Mapping[str, str]) -> bool:
        return all(self._content_now(name) == content for name, content in reads.items())

    def record(self, seen: Seen, started_ns: int) -> dict[str, str]:
        """What it wrote itself is a result, and no input."""
        new = set(map(Path, seen.read)) - self._recorded.keys()
        new |= {path for module in new if module.suffix == ".py" for path in self._named_in(module)}
        if seen.started:
            new |= self._listed().keys()  # another process may read any of them
        for path in filter(self._is_an_input, new - self._recorded.keys()):
            self._recorded[path] = content_of(path)
            with suppress(OSError):
                if path.is_file() and path.stat().st_mtime_ns >= started_ns:
                    self._recorded[path] = UNKNOWN
        read = {self._name(path): content for path, content in self._recorded.items() if str(path) not in seen.written}
        return self._pointed_to(started_ns) | read

    @cached_outcome
    def _pointed_to(self, started_ns: int) -> dict[str, str]:
        """A name that ends in a slash stands for all in a folder. Where the system writes, the older files count."""
        found = {}
        for place in filter(self._is_an_input, self._mentioned()):
            with suppress(OSError):
                files = self._files_in(place)
                older = [path for path in files if path.stat().st_mtime_ns < started_ns]
                if place.is_dir() and older == files:
                    found[f"{self._name(place)}/"] = content_of_all(place, files)
                else:
                    found |= {self._name(path): content_of(path) for path in older}
        return found

    def _files_in(self, place: Path) -> list[Path]:
        ours = (f"{self._files.run.report}/", f"{self._files.run.cache}/")
        return [path for path in without_litter(place) if not str(path).startswith(ours)]

    @cached_outcome
    def _content_now(self, name: str) -> str:
        path = resolve_path(self._files.tree().root, name)
        try:
            return content_of_all(path, self._files_in(path)) if name.endswith("/") else content_of(path)
        except OSError:
            return "unreadable"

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
