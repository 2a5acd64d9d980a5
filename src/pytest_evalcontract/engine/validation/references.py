"""What a validation contract's results are compared with, watched from before its first command."""

from collections.abc import Iterator
from pathlib import Path

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import stamp, watch
from pytest_evalcontract.host.git import Repository

from . import scope


class References:
    def __init__(self, contract: ValidationContract) -> None:
        self._root = contract.root
        self._stamps = {path: stamp(path) for path in scope.references(contract)}
        self.existing = {path: watch(path) for path, was_there in self._stamps.items() if was_there}

    def changed(self) -> list[Path]:
        """Those that were there, and now have other bytes."""
        return [path for path, has_changed in self.existing.items() if has_changed()]

    def doubts_about(self, *names: str | None) -> Iterator[Doubt]:
        """One that is written again with the same bytes may be what the last run wrote."""
        for name in filter(None, names):
            path = resolve_path(self._root, name)
            if stamp(path) != self._stamps[path] and not self._is_committed(path):
                message = (
                    f"the reference {name} was written during this run, so the code may be compared with itself; "
                    "commit a reference that you trust, and keep the checks from writing it"
                )
                yield Doubt(Assumption.REFERENCE_IS_INDEPENDENT, message, name)

    def _is_committed(self, path: Path) -> bool:
        try:
            return Repository(self._root).holds(path)
        except EvidenceError:
            return False
