"""The files by which a contract judges (truth data, references and code), and the places that it may write to."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.model import Contract, TaskContract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.validation import scope
from pytest_evalcontract.host.guard.sitecustomize import project_part
from pytest_evalcontract.host.user_code import file_of, fixture_of

HOOKS = "pytest_evalcontract_(candidates|metrics|health_checks)"
CANDIDATES_HOOK = "pytest_evalcontract_candidates"
CLOCK_OPTION = "benchmark[-_]timer"
_WORD = re.compile(r"[\w.][\w./-]*")
_OUTPUT_OPTION = re.compile(r"-o|--(out|output|log|report|junit)([-_]?(file|path|dir|xml))?")


def judging_files(
    contract: Contract, top: Path, earlier: Collection[Path] = (), hooks: Collection[Path] = ()
) -> dict[Path, str]:
    """Each file or folder, and its part in the verdict.

    `earlier`: the files of an older revision, since deleting one is a change too. `hooks`: those that name our HOOKS.
    """
    if isinstance(contract, TaskContract):
        return TaskFiles(contract, top, earlier).judges(hooks)
    assert isinstance(contract, ValidationContract)
    # Imports are not followed: a check imports the very code that is under test.
    spec, named = contract.spec, [*scope.named_files(contract), *scope.references(contract)]
    found = dict.fromkeys(named, "a check relies on it")
    for check in (check for check in spec.checks if "pytest" in check.command):
        folders = {
            folder for path in (*named, resolve_path(contract.root, check.cwd)) for folder in _up_from(path, top)
        }
        conftests = sorted(folder / "conftest.py" for folder in folders)
        found |= {path: "a check's pytest loads it" for path in conftests if path in earlier or os.path.isfile(path)}  # noqa: PTH113
    return {path: part for path, part in found.items() if not scope.covered(contract, path)}


def may_be_loaded(path: Path, contract: Contract, top: Path) -> bool:
    """Any module but a test may be loaded as a plugin; a conftest.py counts in its own folder only."""
    if path.name == "conftest.py":
        return contract.root.is_relative_to(path.parent)
    return not path.name.startswith("test_") and "pytest_evalcontract" not in path.relative_to(top).parts


def parsed(source: bytes) -> ast.Module | None:
    # A project's `filterwarnings = error` would turn a doubtful escape into a file that seems to import nothing.
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
    return None


def _up_from(path: Path, top: Path) -> list[Path]:
    return [folder for folder in (path, *path.parents) if folder.is_relative_to(top)]


class TaskFiles:
    """Finds a task's files by reading its code, never by running it."""

    def __init__(self, contract: TaskContract, top: Path, earlier: Collection[Path] = ()) -> None:
        self._contract, self._top, self._earlier = contract, top, earlier
        folders = _up_from(contract.root, top)
        self._conftests = [path for folder in folders if self._is_file(path := folder / "conftest.py")]
        importable = [top / part for entry in sys.path if (part := project_part(entry, str(top)))]
        self._roots = [*(place for folder in folders for place in (folder, folder / "src")), *importable]

    def judges(self, hooks: Collection[Path]) -> dict[Path, str]:
        found: dict[Path, str] = {}
        for paths, part in self._named(hooks):
            found = dict.fromkeys(paths, part) | found
        return self._with_dependencies(found)

    def clock(self, module: str | None, setters: Collection[Path]) -> dict[Path, str]:
        """The project's own files behind the clock: its `module`, and those `setters` that pytest may load."""
        found = dict.fromkeys(self._loaded(setters), "it may choose the clock")
        found |= dict.fromkeys(self._modules(module, self._roots) if module else (), "it is the clock")
        return self._with_dependencies(found)

    def code(self, reference: str | None, modules: Iterable[Path]) -> list[Path]:
        """The file of a function that the contract names, these modules, and all of the project that they import."""
        return list(self._with_dependencies(dict.fromkeys([*self._code(reference, self._contract.root), *modules], "")))

    def evaluator(self) -> list[Path]:
        """What the evaluator's command names, and all of the project that those files import."""
        words = [word for part in self._contract.parts if part.evaluator for word in part.evaluator.command]
        return self.code(None, self._command(words))

    def _with_dependencies(self, found: dict[Path, str]) -> dict[Path, str]:
        """Adds what the files import or name, and so on."""
        waiting = list(found)
        for path in waiting:
            new = [other for other in dict.fromkeys(self._imported(path)) if other not in found]
            found |= dict.fromkeys(new, f"{format_path(path, self._top)} imports it")
            named = [other for other in self._joined(_texts(path), path.parent) if other not in found]
            found |= dict.fromkeys(named, f"{format_path(path, self._top)} names it")
            waiting += new + named
        return found

    def _named(self, hooks: Collection[Path]) -> Iterator[tuple[Iterable[Path], str]]:
        contract, root = self._contract, self._contract.root
        for data in filter(None, (part.data for part in contract.parts)):
            yield [resolve_path(root, name) for name in (data.path, data.public) if name], "the data"
        for q in contract.quantities.values():
            for reference in q.metric.code if q.metric else ():
                yield self._code(reference, root), f"it computes {q.id}"
            yield self._code(q.protocol.inputs if q.protocol else None, root), f"it gives the inputs of {q.id}"
            yield self._given(q.metric.kwargs.values() if q.metric else ()), f"{q.id} is given it"
            if q.metric and q.metric.judge and q.metric.judge.check:
                yield [resolve_path(root, q.metric.judge.check.path)], f"it checks the judge of {q.id}"
        for gate in (gate for gate in contract.roster if gate.function):
            yield self._code(gate.function, contract.folder_of(gate.place("function"))), f"it checks {gate.gate_id}"
            yield self._given(gate.parameters.values()), f"{gate.gate_id} is given it"
        for evaluator in filter(None, (part.evaluator for part in contract.parts)):
            yield self._command([*evaluator.command, *(evaluator.validate_command or ())]), "the evaluator's"
        yield self._loaded(hooks), "it has a hook"
        for name in contract.yardsticks:
            role = "the baseline's" if name == contract.baseline else f"the reference {name}'s"
            yield [path for path in self._files_of(name) if path not in self.under_test], role

    @cached_property
    def under_test(self) -> set[Path]:
        """Those that the required candidates name."""
        return {path for name in self._contract.required for path in self._files_of(name)}

    def _files_of(self, name: str) -> list[Path]:
        return [path for entry in self._contract.entries_of(name) for path in self._sources(entry)]

    def _mentioned(self, values: Iterable[object], folder: Path) -> list[Path]:
        """The committed files that these values spell out, apart from those under test."""
        return [path for path in self._spelled(values, folder) if path not in self.under_test]

    def _joined(self, texts: list[str], folder: Path) -> list[Path]:
        """As `_mentioned`, but code may join a path from several of its strings, and start it at any folder above."""
        steps = {text.lstrip("/") for text in texts if Path(text).name in self._names_in_paths}
        homes = list(dict.fromkeys([*_up_from(folder, self._top), self._contract.root]))
        for home in homes:
            homes += sorted({resolve_path(home, step) for step in steps} & self._earlier_folders - set(homes))
        joined = (path for home in homes for path in self._mentioned(sorted(steps), home))
        return list(dict.fromkeys([*self._mentioned(texts, folder), *joined]))

    @cached_property
    def _earlier_folders(self) -> set[Path]:
        return {folder for parent in {path.parent for path in self._earlier} for folder in _up_from(parent, self._top)}

    @cached_property
    def _names_in_paths(self) -> set[str]:
        return {path.name for path in (*self._earlier, *self._earlier_folders)}

    def _given(self, values: Iterable[object]) -> list[Path]:
        """What a function's arguments name. Unlike a string in its code, that may be a folder, or outside git."""
        values = list(_leaves(list(values)))
        root, tested = self._contract.root, self.under_test
        paths = (resolve_path(root, value) for value in values if isinstance(value, str))
        others = [
            path
            for path in paths
            if os.path.exists(path) and not any(inner.is_relative_to(path) for inner in (root, *tested))  # noqa: PTH110
        ]
        return [*self._mentioned(values, root), *others]

    def _spelled(self, values: Iterable[object], folder: Path) -> list[Path]:
        names = (value for value in values if isinstance(value, str) and "\0" not in value)
        paths = (resolve_path(home, name) for name in names for home in (folder, self._contract.root, self._top))
        return list(dict.fromkeys(path for path in paths if path in self._earlier))

    def _loaded(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if may_be_loaded(path, self._contract, self._top)]

    def _sources(self, entry: Candidate) -> Iterator[Path]:
        root = self._contract.root
        if not entry.git:
            yield from (resolve_path(root, name) for name in entry.named_files)
            yield from (*self._code(entry.model, root), *self._code(entry.predict, root))
            yield from (*self._command(entry.command or ()), *self._spelled(entry.kwargs.values(), root))

    def _code(self, reference: str | None, folder: Path) -> list[Path]:
        if name := file_of(reference):
            return [resolve_path(folder, name)]
        if fixture_of(reference):
            return self._conftests
        return self._modules(reference.rpartition(":")[0], [folder, *self._roots]) if reference else []

    def _command(self, argv: Iterable[str]) -> Iterator[Path]:
        root, before = self._contract.root, None
        for word in argv:
            path = resolve_path(root, word.rpartition("=")[2])
            in_project = project_part(str(path.parent), str(self._top)) is not None if "\0" not in word else False
            if before == "-m":
                yield from self._modules(f"{word}.__main__", self._roots)
            elif in_project and (self._is_file(path) or (os.path.isdir(path) and not root.is_relative_to(path))):  # noqa: PTH112
                yield path
            elif before == "-c":  # a shell's script
                yield from self._spelled(_WORD.findall(word), root)
            before = word

    def _imported(self, path: Path) -> Iterator[Path]:
        if path.suffix != ".py" or not path.is_file():
            return
        home = path.parent
        while self._is_file(home / "__init__.py") and home != home.parent:
            yield home / "__init__.py"
            home = home.parent
        roots = [path.parent, home, *self._roots]
        if b"sys.path" in path.read_bytes():  # any folder that it names may be put there
            roots += [
                resolve_path(base, text)
                for text in _texts(path)
                if _WORD.fullmatch(text)
                for base in _up_from(path.parent, self._top)
            ]
        for node in ast.walk(parsed(path.read_bytes()) or ast.Pass()):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, prefix = getattr(node, "level", 0), getattr(node, "module", None)
                places = path.parents[level - 1 : level] if level else roots
                for alias in node.names:
                    yield from self._modules(f"{prefix}.{alias.name}" if prefix else alias.name, places)
            elif _names_modules(node):
                texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
                yield from (file for text in texts for file in self._modules(str(text), roots))

    def _modules(self, module: str, roots: Iterable[Path]) -> list[Path]:
        """Every file that could answer the import, so that one which shadows a library is seen too."""
        parts = module.split(".")
        stems = [root.joinpath(*parts[:length]) for root in roots for length in range(1, len(parts) + 1)]
        return [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py") if self._is_file(path)]

    def _is_file(self, path: Path) -> bool:
        return path in self._earlier or os.path.isfile(path)  # noqa: PTH113 (Path's raises on a word too long for a name)


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _texts(path: Path) -> list[str]:
    """The strings of a module, or the words of a shell script."""
    if path.suffix not in (".py", ".sh") or not path.is_file():
        return []
    if path.suffix == ".sh":
        return _WORD.findall(path.read_text(errors="replace"))
    nodes = ast.walk(parsed(path.read_bytes()) or ast.Pass())
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def _names_modules(node: ast.AST) -> bool:
    """`pytest_plugins = [...]` and `import_module("...")`."""
    if isinstance(node, ast.Assign):
        return any(getattr(target, "id", None) == "pytest_plugins" for target in node.targets)
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", None)) == "import_module"


def possible_outputs(contract: Contract) -> set[Path]:
    """The folders that a command is given, the files after an option such as `--output`, and a check's built program.

    What the contract declares as data, an input, a reference or a candidate's file is never among them.
    """
    found = set()
    for argv, cwd in (command for part in contract.parts for command in _commands(part)):
        for before, word in pairwise(argv):
            option, _, name = word.partition("=") if word.startswith("-") else (before, "", word)
            path = resolve_path(cwd, name)
            if name and (os.path.isdir(path) or _OUTPUT_OPTION.fullmatch(option)):  # noqa: PTH112 (never raises)
                found.add(path)
    if isinstance(contract, ValidationContract):
        found |= {resolve_path(cwd, argv[0]) for argv, cwd in _commands(contract)}
    return found - {path for part in contract.parts for path in _declared_inputs(part)}


def _commands(contract: Contract) -> Iterator[tuple[Sequence[str], Path]]:
    if isinstance(contract, ValidationContract):
        yield from ((check.command, resolve_path(contract.root, check.cwd)) for check in contract.spec.checks)
    elif isinstance(contract, TaskContract):
        yield from ((candidate.command or (), contract.root) for candidate in contract.candidates.values())
        if contract.evaluator:
            yield contract.evaluator.command, contract.root
            yield contract.evaluator.validate_command or (), contract.root


def _declared_inputs(contract: Contract) -> list[Path]:
    if isinstance(contract, ValidationContract):
        inputs = [*contract.spec.inputs, *(entry for check in contract.spec.checks for entry in check.inputs)]
        return [*scope.references(contract), *(resolve_path(contract.root, entry.path) for entry in inputs)]
    assert isinstance(contract, TaskContract)
    names = [contract.data.path, contract.data.public] if contract.data else []
    for candidate in contract.candidates.values():
        names += [candidate.predictions, candidate.metrics, candidate.checkpoint]
    return [resolve_path(contract.root, name) for name in names if name]
