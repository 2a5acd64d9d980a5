"""A committed `metrics` file that is older than the data that it claims to describe."""

from pathlib import Path

from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.git import Repository

from .sources.files import CandidateFiles


def stale_metrics(files: CandidateFiles) -> list[str]:
    """A warning where git shows that the data changed after the file did. File times prove nothing in a clone."""
    entry, data, root = files.entry, files.contract.data, files.contract.root
    if not (entry.metrics and data and data.has_file):
        return []
    try:
        repository, metrics = Repository(root), resolve_path(root, entry.metrics)
        commit = repository.last_change(metrics, entry.git or "HEAD")
        if not commit or (not entry.git and _any_under(metrics, list(repository.changed(commit)))):
            return []  # the file has been written since, or was never committed
        changed = _changed_content(repository, commit)
    except EvidenceError:
        return []  # outside a repository, git shows nothing
    return [
        f"{name} changed after {entry.metrics} did (commit {commit[:12]}), so those values may be of other data; "
        "compute them again"
        for name in dict.fromkeys(filter(None, (data.path, data.public)))
        if _any_under(resolve_path(root, name), changed)
    ]


def _changed_content(repository: Repository, commit: str) -> list[Path]:
    """The files that differ from the commit's, without those that were only moved or that git does not track."""
    then, now = repository.at(commit), repository.at(repository.commit("HEAD"))
    known = {None, *map(then.id_of, then.paths)}
    edited = set(repository.edited())
    return [
        path
        for path, is_new in repository.changed(commit).items()
        if not is_new or path in edited or now.id_of(path) not in known
    ]


def _any_under(place: Path, paths: list[Path]) -> bool:
    return any(path.is_relative_to(spelling) for spelling in {place, place.resolve()} for path in paths)
