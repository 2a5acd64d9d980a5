"""`extends`: the files that a contract inherits from, merged under its own."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.discovery import root_of
from pytest_evalcontract.contract.errors import Location, format_path
from pytest_evalcontract.contract.model import Replaced
from pytest_evalcontract.contract.reading import Reading, resolve_path
from pytest_evalcontract.contract.yaml.document import Map, Seq, Spelled, plain_values

from .includes import file_name, with_includes
from .siderius import Declaration

DEPTH = 16  # a longer chain of files is refused

# These lists add up. Any other is one value.
_NAMED_BY = {"secondary_metrics": "id", "components": "id", "roster": "gate_id", "terms": "component"}
_ADDED = {*_NAMED_BY, "constraints", "rubrics", "references", "protect", "private", "pass_env"}
# A mapping with another value under this key is another thing, and inherits nothing.
_SORTED_BY = {"metric": "id", "selection": "kind", "deterministic_ranking": "kind"}

# Where paths stand. A health check's `function` starts at its own file as it is.
_DATA, _METRICS = ("data", "data.test_sets.*"), ("metric", "secondary_metrics.*")
PATHS = (
    *(f"{data}.{key}" for data in _DATA for key in ("path", "public")),
    *(f"{metric}.{key}" for metric in _METRICS for key in ("declaration", "judge.check.path")),
    *(f"candidates.*.{key}" for key in ("predictions", "metrics", "scores", "checkpoint", "cache.*")),
    *(f"{section}.config" for section in ("rubrics.*", "task_health", "task_config")),
    "protect.*",
)
CODE = (
    *(f"{metric}.{key}" for metric in _METRICS for key in ("function", "finish")),
    *("candidates.*.model", "candidates.*.predict", "evaluation.components.*.protocol.inputs"),
)
COMMANDS = ("candidates.*.command", "candidates.*.setup", "evaluator.command", "evaluator.validate")


@dataclass
class Inheritance:
    """Reads one contract's files into one tree."""

    root: Path
    reading: Reading
    declarations: dict[str, Declaration] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)  # all that were read for the sake of `extends`
    replaced: list[Replaced] = field(default_factory=list)
    _known: dict[Path, Map | None] = field(default_factory=dict)

    def resolved(self, trees: Sequence[Map], chain: Sequence[Path]) -> Map:
        """`trees`: a file and its companions. `chain`: the files that lead to it, and itself."""
        own = self.reading.merged(*(with_includes(tree, self.root, self.reading, self.declarations) for tree in trees))
        parents = [self._parent(path, at, chain) for path, at in self._extended(own)]
        if None in parents:
            self.reading.stop_on_faults()  # whatever that file would have given would be reported as missing
        # Each is overridden first, so that this file can settle what two of them disagree on.
        layers = [_Overriding(self.replaced).merged(parent, own) for parent in parents if parent is not None]
        merged, *others = layers or [own]
        for other in others:
            merged = _Joining(self.reading).merged(merged, other)
        return merged

    def _extended(self, tree: Map) -> list[tuple[Path, Location]]:
        if "extends" not in tree:
            return []
        named = tree["extends"]
        entries = list(named.placed()) if isinstance(named, Seq) else [(named, tree.places["extends"])]
        if not (entries and all(file_name(entry) for entry, _ in entries)):
            self.reading.fault(tree.places["extends"], "`extends` must be a file or a list of files")
            self.reading.stop_on_faults()
        return [(resolve_path(root_of(at.file), str(file_name(entry))), at) for entry, at in entries]

    def _parent(self, path: Path, at: Location, chain: Sequence[Path]) -> Map | None:
        if path in chain:
            cycle = " -> ".join(format_path(file, self.root) for file in (*chain[chain.index(path) :], path))
            self.reading.fault(at, f"`extends` makes a cycle: {cycle}")
            return None
        if len(chain) > DEPTH:
            self.reading.fault(at, f"`extends` is nested deeper than the limit of {DEPTH} files")
            return None
        if path not in self._known:
            read_before = len(self.reading.paths)
            self._known[path] = self._read(path, at, chain)
            self.files += self.reading.paths[read_before:]
        return self._known[path]

    def _read(self, path: Path, at: Location, chain: Sequence[Path]) -> Map | None:
        if (tree := self.reading.document(path, at)) is None:
            return None
        if not tree:
            self.reading.fault(at, f"`{path.name}` is empty, so there is nothing to inherit")
            return None
        trees = [self._with_paths_from(root_of(path), each) for each in (tree, *self.reading.companions(path))]
        inherited = self.resolved(trees, [*chain, path]).clone()
        for key in ("extends", "assume"):
            inherited.pop(key, None)
        return inherited

    def _with_paths_from(self, folder: Path, tree: Map) -> Map:
        """The tree with each of its paths starting at the contract's folder."""

        def path(name: str) -> str:
            return name if posixpath.isabs(name) else format_path(resolve_path(folder, name), self.root)

        def code(reference: str) -> str:
            home, _, name = reference.rpartition(":")
            return f"{path(home)}:{name}" if home.endswith(".py") else reference

        def word(text: str) -> str:
            option, sign, name = text.rpartition("=")
            is_path = not {".", "/"}.isdisjoint(name.strip(".")) and self.reading.files.glob(folder, name) == [name]
            moved = path(name) if "/" in path(name) else f"./{path(name)}"
            return f"{option}{sign}{moved}" if is_path else text

        if folder != self.root:
            for places, edit in (PATHS, path), (CODE, code), ([f"{place}.*" for place in COMMANDS], word):
                for place in places:
                    tree = _edited(tree, place.split("."), edit)
        return tree


def _edited(value: Any, place: Sequence[str], edit: Callable[[str], str]) -> Any:
    """A copy, since aliases share their parts."""
    if not place:
        return edit(name) if (name := file_name(value)) and edit(name) != name else value
    step, *rest = place
    if isinstance(value, Map):
        copy = value.clone()
        copy.update({key: _edited(item, rest, edit) for key, item in value.items() if step in ("*", key)})
        return copy
    if isinstance(value, Seq) and step == "*":
        return Seq([(_edited(item, rest, edit), at) for item, at in value.placed()])
    return value


class _Merging:
    """Mappings are merged key by key, and lists entry by entry. A subclass says what becomes of a conflict."""

    def conflict(self, name: str, first: Location, second: Location) -> None:
        raise NotImplementedError

    def kept(self, name: str, first: Seq, second: Seq) -> list[tuple[Any, Location]]:
        """The entries of the first list that the second does not replace."""
        return list(first.placed())

    def merged(self, first: Map, second: Map, name: str = "") -> Map:
        result = first.clone()
        result.at = second.at
        is_arguments = not {"kwargs", "parameters"}.isdisjoint(name.split("."))
        for key, value in second.items():
            present, inner = first.get(key), f"{name}.{key}".lstrip(".")
            if isinstance(present, Map) and isinstance(value, Map) and (is_arguments or _is_alike(key, present, value)):
                value = self.merged(present, value, inner)
            elif isinstance(present, Seq) and isinstance(value, Seq) and key in _ADDED and not is_arguments:
                value = self._added(present, value, inner, _NAMED_BY.get(key, ""))
            elif key in first and present != value:
                self.conflict(inner, first.places[key], second.places[key])
            result.put(key, value, second.places[key])
        return result

    def _added(self, first: Seq, second: Seq, name: str, key: str) -> Seq:
        """An entry that the second list repeats stays repeated, for the schema to refuse."""
        entries = self.kept(name, first, second)
        unmatched = {repr(_name_of(entry, key)): index for index, (entry, _) in enumerate(entries)}
        for entry, at in second.placed():
            index = unmatched.pop(repr(_name_of(entry, key)), None)
            if index is None:
                entries.append((entry, at))
            elif isinstance(entry, Map) and key in entry:
                entries[index] = self.merged(entries[index][0], entry, f"{name}.{plain_values(entry[key])}"), at
        return Seq(entries)


@dataclass
class _Overriding(_Merging):
    """The second wins."""

    replaced: list[Replaced]

    def conflict(self, name: str, first: Location, second: Location) -> None:
        self.replaced.append(Replaced(f"`{name}`", first, second))

    def kept(self, name: str, first: Seq, second: Seq) -> list[tuple[Any, Location]]:
        if name != "evaluation.constraints":
            return list(first.placed())
        own = {_subject(entry): at for entry, at in second.placed() if isinstance(entry, Map)}
        kept = []
        for entry, at in first.placed():
            if isinstance(entry, Map) and (subject := _subject(entry)) in own:
                self.replaced.append(Replaced(f"the constraint on {subject}", at, own[subject]))
            else:
                kept.append((entry, at))
        return kept


@dataclass
class _Joining(_Merging):
    """Neither wins."""

    reading: Reading

    def conflict(self, name: str, first: Location, second: Location) -> None:
        place = first.shown(second.file.parent)
        self.reading.fault(second, f"`{name}` has another value in {place}; set it in the file that extends both")


def _is_alike(key: str, first: Map, second: Map) -> bool:
    sort = _SORTED_BY.get(key)
    return sort is None or sort not in first or sort not in second or first[sort] == second[sort]


def _name_of(entry: Any, key: str) -> Any:
    return plain_values(entry[key] if isinstance(entry, Map) and key in entry else entry)


def _subject(constraint: Map) -> str:
    """What a constraint must share with an inherited one to replace it."""
    said = plain_values(constraint)
    if "outputs" in said:
        return f"outputs == {said['outputs']}"
    threshold, each = constraint.get("threshold"), said.get("each") or []
    columns = sorted(map(str, each if isinstance(each, list) else [each]))
    limit = "a number" if isinstance(threshold, Spelled) else threshold
    return f"{said.get('component')} {said.get('op')} {limit}" + (f" in each {' and '.join(columns)}" if each else "")
