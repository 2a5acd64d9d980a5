"""Whether the values of two files can be compared, whatever tool wrote them and whatever the metric."""

from collections import Counter
from collections.abc import Mapping

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .reported import SAMPLE_COUNT, Basis, Reported, ReportedValues, Sample

_SHOWN_DIFFERENCES = 5


def require_comparable(
    ours: ReportedValues | None, theirs: ReportedValues | None, key: str, *, paired: bool
) -> list[Remark]:
    """Refuses values of other samples, targets or scoring than the baseline's, and returns any remarks.

    `paired`: the samples are about to be matched by id. What only one of the files says cannot be checked.
    """
    if not (ours and theirs and (our_value := ours.get(key)) and (their_value := theirs.get(key))):
        return []
    if ours.is_flat or theirs.is_flat:
        return _other_context(key, _counted(our_value), _counted(their_value))
    if ours.format != theirs.format:
        raise EvidenceError(f"it was scored by {ours.format} and the baseline by {theirs.format}; use one tool")
    our_basis, their_basis = our_value.basis, their_value.basis
    if our_basis.samples is not None and their_basis.samples is not None:
        remarks = _require_same_samples(our_basis.samples, their_basis.samples, paired)
    else:
        remarks = _require_same_unlisted_samples(our_basis, their_basis)
    if differences := _differences(our_basis.scoring, their_basis.scoring):
        raise EvidenceError(f"it was not scored in the same way as the baseline: {differences}")
    return remarks + _other_context(key, our_basis.context, their_basis.context)


def _counted(value: Reported) -> Mapping[str, str | bytes]:
    """A flat file says at most how many samples it had."""
    return {**value.basis.context, SAMPLE_COUNT: str(value.support)} if value.support else value.basis.context


def _other_context(key: str, ours: Mapping[str, str | bytes], theirs: Mapping[str, str | bytes]) -> list[Remark]:
    shared = [name for name in ours if name in theirs]
    differences = _differences({name: ours[name] for name in shared}, {name: theirs[name] for name in shared})
    message = f"`{key}` may not measure what the baseline's does: {differences}; evaluate both in one way"
    return [Doubt(Assumption.SAME_SAMPLES, message)] if differences else []


def _require_same_samples(ours: Mapping[str, Sample], theirs: Mapping[str, Sample], paired: bool) -> list[Remark]:
    if Counter(ours.values()) == Counter(theirs.values()):
        if paired and ours != theirs:
            raise EvidenceError(
                "it has the baseline's samples under other ids, so `confidence` cannot pair them; give each sample "
                "an id of its own, or keep their order"
            )
        return []
    if odd := sorted(ours.keys() ^ theirs.keys()):
        raise EvidenceError(
            f"it was not scored on the same samples as the baseline ({len(ours):,} against {len(theirs):,}); "
            f"only one has {join_names(odd)}"
        )
    if changed := [name for name, sample in ours.items() if sample.target != theirs[name].target]:
        raise EvidenceError(
            f"it was not scored on the same samples as the baseline: {len(changed):,} of {len(ours):,} have another "
            f"target or document ({join_names(changed)}); run both on the same data"
        )
    reworded = [name for name, sample in ours.items() if sample.input != theirs[name].input]
    cause = f"{len(reworded):,} of {len(ours):,} samples have the baseline's target but another input"
    return [Note(f"{cause} ({join_names(reworded)}); the comparison holds only if they ask the same")]


def _require_same_unlisted_samples(ours: Basis, theirs: Basis) -> list[Remark]:
    if ours.count is not None and theirs.count is not None and ours.count != theirs.count:
        raise EvidenceError(
            f"it was not scored on the same samples as the baseline ({ours.count:,} against {theirs.count:,})"
        )
    if ours.fingerprint and ours.fingerprint == theirs.fingerprint:
        return []
    if differences := _differences(ours.origin, theirs.origin):
        raise EvidenceError(
            f"its samples come from elsewhere than the baseline's: {differences}; if they are the same, "
            f"{ours.how_to_list}"
        )
    cause = "nothing shows that it was scored on the baseline's samples"
    if ours.fingerprint and theirs.fingerprint:
        cause += ": their hashes differ, as they also do with other prompts or another number of GPUs"
    return [Doubt(Assumption.SAME_SAMPLES, f"{cause}; {ours.how_to_list}")] if ours.how_to_list else []


def _differences(ours: Mapping[str, str | bytes], theirs: Mapping[str, str | bytes]) -> str:
    said = []
    for name in dict.fromkeys([*ours, *theirs]):
        our_value, their_value = ours.get(name, "not set"), theirs.get(name, "not set")
        if our_value == their_value:
            continue
        if isinstance(our_value, bytes) or isinstance(their_value, bytes):
            said.append(f"{name} differs")
        else:
            said.append(f"{name} is {our_value[:100]}, and the baseline's is {their_value[:100]}")
    more = f"; and {len(said) - _SHOWN_DIFFERENCES:,} more" if len(said) > _SHOWN_DIFFERENCES else ""
    return "; ".join(said[:_SHOWN_DIFFERENCES]) + more
