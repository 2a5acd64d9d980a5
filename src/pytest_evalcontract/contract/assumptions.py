"""The key `assume`, checked against the rest of its contract."""

from collections.abc import Collection, Mapping

from pytest_evalcontract.text.wording import suggest_name

from .doubts import Assumption, Subject
from .errors import Location
from .reading import Reading
from .yaml.document import Map

Names = Mapping[Subject, Collection[str]]


def check_assumptions(tree: Map, kind: str, names: Names, reading: Reading) -> None:
    """`names`: all that the contract has of a sort of subject. A sort that is left out can be anything."""
    assumed = tree.get("assume")
    places: Mapping[str, Location] = assumed.places if isinstance(assumed, Map) else {}
    for key, at in places.items():
        if fault := _fault(key, kind, names):
            reading.fault(at, fault)


def _fault(key: str, kind: str, names: Names) -> str | None:
    word, _, subject = key.partition(":")
    possible = {each.word: each for each in Assumption if each.contract in (kind, "both")}
    if word not in possible:
        return f"a {kind} contract has no assumption `{word[:80]}`{suggest_name(word, possible)}"
    sort = possible[word].subject
    if sort is None:
        return f"`{word}` takes nothing after it; write `{word}: YOUR REASON`" if ":" in key else None
    if not subject:
        return f"`{word}` must say what it is about; write `{word}:{sort}: YOUR REASON`, as the doubt's message does"
    if sort in names and subject not in names[sort]:
        return (
            f"`{word}` names no {sort.lower()} of this contract: `{subject[:80]}`{suggest_name(subject, names[sort])}"
        )
    return None
