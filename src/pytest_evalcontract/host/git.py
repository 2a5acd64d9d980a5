"""Reading a git repository. Nothing here changes its working tree, index or branches."""

import errno
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_evalcontract.contract.reading import resolve_path

from .commands import format_tail
from .errors import EvidenceError
from .files import WorkingTree
from .once import cached_outcome

# Set inside git's own hooks, where they would point us at the user's index.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# For work on an index of our own, which must leave nothing in the repository and start nothing of the user's.
_APART = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_LINK = "120000"
_SUBMODULE = "160000"
_MOST_LINKS = 40


def _git(cwd: Path, *args: str, env: Mapping[str, str] | None = None, fine: int = 0) -> bytes:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
    try:
        result = subprocess.run(
            ["git", "-c", "submodule.recurse=false", *args],
            cwd=cwd,
            env={**inherited, **quiet, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise EvidenceError(f"git cannot start: {error.strerror}; install git") from None
    if result.returncode not in (0, fine):
        raise EvidenceError(f"git failed{format_tail(result.stderr.decode(errors='replace'))}")
    return result.stdout


def _names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


class Repository:
    def __init__(self, inside: Path) -> None:
        try:
            top = Path(os.fsdecode(_git(inside, "rev-parse", "--show-toplevel")).removesuffix("\n"))
        except EvidenceError as error:
            raise EvidenceError(f"this needs a git repository; run it in a clone. {error}") from None
        # Spelled as the caller spells it, where links allow that.
        self.root = next((folder for folder in (inside, *inside.parents) if folder.resolve() == top), top)

    def commit(self, revision: str) -> str:
        name = re.split(r"[~^]|@\{", revision)[0]
        # Git prefers a tag, so one called `origin/main` would quietly stand in for the branch.
        refs = self._refs(*(f"refs/{kind}/{name}" for kind in ("tags", "heads", "remotes")))
        if len(set(refs.values())) > 1:
            raise EvidenceError(f"the revision `{name}` is ambiguous; write `{'` or `'.join(refs)}`")
        try:
            return self._text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except EvidenceError:
            raise EvidenceError(f"the revision `{revision}` is unknown; {self._how_to_get(name)}") from None

    def merge_base(self, revision: str, other: str = "HEAD") -> str:
        commits = self.commit(revision), self.commit(other)
        try:
            return self._text("merge-base", *commits)
        except EvidenceError:
            raise EvidenceError(
                f"`{revision}` and `{other}` have no merge base; {self._remedy('git fetch origin')}"
            ) from None

    def main_branch(self) -> str | None:
        """The remote's default branch, or else one with a usual name, if it shares history with HEAD."""
        for name in ("origin/HEAD", "origin/main", "origin/master", "main", "master"):
            with suppress(EvidenceError):
                self.merge_base(name)
                return name
        return None

    def holds(self, path: Path) -> bool:
        """Whether HEAD has this file or folder as it is on disk."""
        head = self.commit("HEAD")
        return bool(self.last_change(path, head)) and not any(file.is_relative_to(path) for file in self.changed(head))

    def changed(self, base: str, commit: str | None = None) -> dict[Path, bool]:
        """What differs from `base` in a commit or else the working tree, and whether each file is new."""
        states = self._differences(base, commit)
        if commit is None:
            states = dict.fromkeys(self._names("ls-files", "-z", "--others", "--exclude-standard"), "A") | states
        return {self.root / name: state == "A" for name, state in states.items()}

    def differ(self, revision: str, other: str | None = None) -> bool:
        """Whether a revision's files differ from another's, or else from the tracked ones of the working tree."""
        return bool(self._differences(self.commit(revision), other and self.commit(other)))

    def edited(self) -> list[Path]:
        """The tracked files that differ from HEAD."""
        return [self.root / name for name in self._differences(self.commit("HEAD"), None)]

    def last_change(self, path: Path, revision: str) -> str:
        """The newest commit of the revision that changed a file or folder. It is empty if none did."""
        return self._text("rev-list", "-1", self.commit(revision), "--", str(path))

    def oldest_first(self, commits: set[str]) -> list[str]:
        """Those of these full hashes that the clone has, each after its ancestors."""
        hashes = sorted(commit for commit in commits if re.fullmatch("[0-9a-f]{40,64}", commit))
        history = self._text("rev-list", "--date-order", "--reverse", "--ignore-missing", *hashes) if hashes else ""
        return [commit for commit in history.split() if commit in commits]

    def last_edit(self, path: Path, revision: str) -> str:
        """As `last_change`, but a file that was only moved is followed back."""
        commit = self.last_change(path, revision)
        if not commit:
            return commit
        moves = self._names(
            "diff-tree", "-r", "-z", "--no-commit-id", "--name-status", "-M100%", "--diff-filter=R", commit
        )
        origins = {self.root / new: self.root / old for old, new in zip(moves[1::3], moves[2::3], strict=True)}
        return self.last_edit(origins[path], f"{commit}^") if path in origins else commit

    def tracked(self, folder: Path) -> list[Path]:
        """The files under it that git does not ignore."""
        names = self._names("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", str(folder))
        return [self.root / name for name in names]

    def indexed(self) -> list[Path]:
        """The files that are committed or added, also within submodules."""
        return [self.root / name for name in self._names("ls-files", "-z", "--recurse-submodules")]

    def export(self, commit: str, folder: Path) -> None:
        """Writes the commit's files, through an index of their own."""
        folder.mkdir(parents=True, exist_ok=True)
        env = {"GIT_INDEX_FILE": str(folder.with_name(f"{folder.name}.index")), "GIT_WORK_TREE": str(folder)}
        env["GIT_DIR"] = self._text("rev-parse", "--absolute-git-dir")
        _git(folder, *_APART, "-c", "core.sparseCheckout=false", "read-tree", "--reset", "-u", commit, env=env)

    def superproject(self) -> "Repository | None":
        """The repository of which this one is a submodule."""
        return Repository(self.root.parent) if self._text("rev-parse", "--show-superproject-working-tree") else None

    def at(self, commit: str) -> "Revision":
        return Revision(self, commit)

    def _differences(self, base: str, commit: str | None) -> dict[str, str]:
        """Only `git diff` tells a changed file from a touched one. It refreshes the index, so it is given a copy."""
        with tempfile.TemporaryDirectory(prefix="evalcontract-") as folder:
            index = Path(folder, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(self.root / self._text("rev-parse", "--git-path", "index"), index)
            env = {"GIT_INDEX_FILE": str(index)}
            if commit is None:
                self._unmark(env)
            diff = ("-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-status", "--no-renames")
            sides = ("--ignore-submodules=untracked", base, *filter(None, [commit]), "--")
            fields = _names(_git(self.root, *_APART, *diff, *sides, env=env))
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def _unmark(self, env: Mapping[str, str]) -> None:
        """A file that is marked to be overlooked runs as it is on disk all the same, so our index drops the marks."""
        marked = [entry[2:] for entry in self._names("ls-files", "-vz") if entry[0] in "hSs"]
        if present := [name for name in marked if (self.root / name).exists()]:
            for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
                _git(self.root, *_APART, "update-index", flag, "--", *present, env=env)

    def _refs(self, *names: str) -> dict[str, str]:
        """Those that exist, and their commits."""
        lines = self._text("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", *names).splitlines()
        return {words[0]: words[-1] for words in map(str.split, lines) if words[0] in names}

    def _how_to_get(self, name: str) -> str:
        remote, _, branch = name.partition("/")
        if not name:
            return "give a branch, a tag or a commit"
        if name == "HEAD" or re.fullmatch(r"[0-9a-f]{7,}", name):
            return self._remedy("git fetch origin")
        if branch and remote in ("origin", *self._text("remote").split()):
            return self._remedy(f"git fetch {remote} {branch}:refs/remotes/{name}")
        if self._refs(f"refs/remotes/origin/{name}") and not self._refs(f"refs/heads/{name}"):
            return f"this clone has it only as `origin/{name}`; write that"
        return self._remedy(f"git fetch origin {name}:{name}")

    def _remedy(self, fetch: str) -> str:
        if self._text("rev-parse", "--is-shallow-repository") == "true":
            fetch = fetch.replace("fetch", "fetch --unshallow")
            return f"this clone is shallow: run `{fetch}` (with actions/checkout, set `fetch-depth: 0`)"
        return f"check its spelling, or run `{fetch}`"

    def _text(self, *args: str) -> str:
        return os.fsdecode(_git(self.root, *args)).strip()

    def _names(self, *args: str) -> list[str]:
        return _names(_git(self.root, *args))


class _Entry(NamedTuple):
    """A file, link or submodule of a commit."""

    mode: str
    id: str
    home: Path  # the repository that stores it


class Revision:
    """A commit's files under the working tree's paths, with those of the commits at which it pins its submodules."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository, self.commit = repository, commit

    @cached_property
    def _own_entries(self) -> dict[Path, _Entry]:
        root, entries = self.repository.root, {}
        for row in self.repository._names("ls-tree", "-rz", self.commit):
            fields, name = row.split("\t", 1)
            mode, _, object_id = fields.split()
            entries[root / name] = _Entry(mode, object_id, root)
        return entries

    @cached_property
    def submodules(self) -> "dict[Path, Revision]":
        """Those that are checked out and have the pinned commit, the outer ones first."""
        found: dict[Path, Revision] = {}
        for path, entry in self._own_entries.items():
            if entry.mode == _SUBMODULE and (path / ".git").exists():
                with suppress(EvidenceError):
                    repository = Repository(path)
                    inner = repository.at(repository.commit(entry.id))
                    found |= {path: inner} | inner.submodules
        return found

    @cached_property
    def unread_submodules(self) -> set[Path]:
        """Those of whose files nothing is known."""
        return {path for path in self.paths if self._entries[path].mode == _SUBMODULE}

    @cached_property
    def links(self) -> set[Path]:
        return {path for path, entry in self._entries.items() if entry.mode == _LINK}

    @cached_property
    def _entries(self) -> dict[Path, _Entry]:
        return {path: entry for part in self._parts for path, entry in part._own_entries.items()}

    @property
    def _parts(self) -> "list[Revision]":
        return [self, *self.submodules.values()]

    @cached_property
    def paths(self) -> set[Path]:
        return self._entries.keys() - self.submodules.keys()

    def changed_since(self) -> set[Path]:
        """What differs in the working tree. A submodule that can be read is compared file by file."""
        changed = {path for part in self._parts for path in part.repository.changed(part.commit)}
        return changed - self.submodules.keys()

    @cached_outcome
    def holding(self, pattern: str) -> list[Path]:
        """The Python files that hold a regular expression, here or in the working tree."""
        search, env, found = ("grep", "-lzE", "--no-color", "-e", pattern), {"GIT_LITERAL_PATHSPECS": "0"}, set()
        for part in self._parts:
            # `--untracked` passes over a file that is both committed and ignored.
            for place in (part.commit, "--untracked", "--no-untracked"):
                names = _names(_git(part.repository.root, *search, place, "--", "*.py", env=env, fine=1))
                found |= {part.repository.root / name.removeprefix(f"{part.commit}:") for name in names}
        return sorted(found)

    def export(self, folder: Path) -> None:
        for part in self._parts:
            part.repository.export(part.commit, folder / part.repository.root.relative_to(self.repository.root))

    @cached_property
    def folders(self) -> set[Path]:
        return {folder for parent in {path.parent for path in self.paths} for folder in (parent, *parent.parents)}

    def id_of(self, path: Path) -> str | None:
        return self._entries[path].id if path in self._entries else None

    def read(self, path: Path, most: int) -> bytes:
        if not self.is_file(path):
            raise FileNotFoundError(errno.ENOENT, f"it is not in commit {self.commit[:12]}")
        return self._content(self._followed(path))[:most]

    def is_file(self, path: Path) -> bool:
        return self._mode(self._followed(path)).startswith("100")

    def glob(self, folder: Path, pattern: str) -> list[str]:
        """With today's matches: checkpoints and other outputs are in no commit, and belong to every revision alike."""
        before, _, after = str(resolve_path(folder, pattern)).partition("*")
        visible = r"(?!\.)" if before.endswith("/") else ""
        shape = re.compile(f"{re.escape(before)}{visible}([^/]+){re.escape(after)}")
        matches = filter(None, (shape.fullmatch(str(path)) for path in self.paths | self.folders))
        return sorted({*(pattern.replace("*", match[1]) for match in matches), *WorkingTree().glob(folder, pattern)})

    def _content(self, path: Path) -> bytes:
        entry = self._entries[path]
        return _git(entry.home, "cat-file", "blob", entry.id)

    def _mode(self, path: Path) -> str:
        return self._entries[path].mode if path in self._entries else ""

    def _followed(self, path: Path) -> Path:
        for _ in range(_MOST_LINKS):
            link = next((part for part in (path, *path.parents) if self._mode(part) == _LINK), None)
            if link is None:
                break
            path = resolve_path(link.parent, os.fsdecode(self._content(link))) / path.relative_to(link)
        return path
