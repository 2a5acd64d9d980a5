"""What a run remarks on besides its outcomes: doubts, which block, and notes, which do not."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

from pytest_evalcontract.text.wording import suggest_name

from .errors import Fault
from .yaml.document import Map

Subject = Literal["CANDIDATE", "COMPONENT", "FILE", "CHECK", "NAME", "STATUS", "DIGEST"]
Names = Mapping[Subject, Collection[str]]


class _Meaning(NamedTuple):
    contract: Literal["task", "validation", "both"]
    subject: Subject | None  # what follows the colon
    noticed: str
    remedy: str


class Assumption(_Meaning, Enum):
    """Each kind of doubt, named for what a user who lifts it under `assume` says is true."""

    DIRECTION_IS_MEANT = (
        "task",
        "COMPONENT",
        "A rule's `op` demands a worse value and is no part of a range, or `direction` contradicts a built-in metric.",
        "Turn the `op` round, or remove `direction`.",
    )
    ARMS_DIFFER = (
        "both",
        "CANDIDATE",
        "A candidate is compared with itself: the other arm has the same entry, or its `git` is the change's commit.",
        "Give the baseline `git: origin/main`, or files of its own.",
    )
    BASELINE_IS_SOUND = (
        "task",
        "CANDIDATE",
        "The baseline or a reference has more broken answers than the candidate, and enough to explain the pass.",
        "Make its answers again.",
    )
    SAME_SCALE = (
        "task",
        "COMPONENT",
        "A percentage seems to be compared with a share.",
        "Write the values and the threshold on one scale.",
    )
    SAME_SAMPLES = (
        "task",
        "CANDIDATE",
        "Finished values differ in their number of samples, shots or task version, or nothing shows their samples.",
        "Evaluate both arms in one way, and keep the samples.",
    )
    SAME_LOAD = (
        "task",
        "CANDIDATE",
        "`call_ms` is compared between arms of different `concurrency`.",
        "Give both the same.",
    )
    INDEPENDENT_ROWS = (
        "task",
        None,
        "Under `confidence`, one input stands in many rows, or a log declares clusters that are not used.",
        "Set `data.cluster`.",
    )
    SEEDS_ARE_USED = (
        "task",
        "CANDIDATE",
        "Under `confidence`, every seed gave the same result.",
        "Pass `{seed}` on to training or sampling.",
    )
    OTHER_LABELS_ARE_NEGATIVE = (
        "task",
        "CANDIDATE",
        "Answers that are no class, such as an error's text, cost nothing in `precision`, `f1` or a rate.",
        "Mend the answers, or list real classes in `data.classes`.",
    )
    LABELS_ARE_CLASSES = (
        "task",
        None,
        "A label that is never predicted, such as -100, looks like the mark of an unlabelled row.",
        "Set `data.ignore`, or list `data.classes`.",
    )
    TRUTH_IS_READ_AS_MEANT = (
        "task",
        None,
        "The truth of a text metric spells lists or records, and the answers suggest another reading.",
        "Give the right answers a column of their own, or set `data.task: raw`.",
    )
    METRIC_SUITS_THE_TEXT = (
        "task",
        "COMPONENT",
        "A metric counts words in text without spaces, or `bleu` meets no truth of four words.",
        "Set `tokenize`, or use `chrf` or `cer`.",
    )
    FUNCTION_TAKES_LABELS = (
        "task",
        "COMPONENT",
        "A metric's function names its second parameter for scores, and is given labels.",
        "Set the metric's `input`.",
    )
    JUDGE_IS_IMPARTIAL = (
        "task",
        "CANDIDATE",
        "A judge is the model that the candidate's `produced_by` names.",
        "Use another model as the judge.",
    )
    ARGUMENTS_ARE_OPTIONAL = (
        "task",
        None,
        "The data has per-sample arguments that no candidate takes.",
        "List them in `row_kwargs`.",
    )
    CHECKPOINT_IS_USED = (
        "task",
        "CANDIDATE",
        "Nothing is seen to read the candidate's `checkpoint`.",
        "Load it from a `checkpoint` parameter, or pass it to the command.",
    )
    WEIGHTS_ARE_MEANT = (
        "task",
        "CANDIDATE",
        "A checkpoint holds several sets of weights, such as `model` and `model_ema`.",
        "Save the set that you ship alone, or load it in the builder.",
    )
    STATUS_MEANS_SUCCESS = (
        "task",
        "STATUS",
        "A file of finished values has a `status` or `state` that is no word for success.",
        "Run the job again, or have it write `success`.",
    )
    METRICS_ARE_RECOMPUTED = (
        "task",
        "CANDIDATE",
        "An Inspect log's scores were edited, and it does not show whether its metrics followed.",
        "Run the evaluation again.",
    )
    RESULTS_ARE_CURRENT = (
        "task",
        "DIGEST",
        "Git shows that the data or the checkpoint changed after a file of results did.",
        "Make the results again.",
    )
    REPLAY_IS_CURRENT = (
        "task",
        "DIGEST",
        "Under `--eval-replay`, the system has changed since it gave the saved answers.",
        "Run it again.",
    )
    ARTIFACT_IS_CURRENT = (
        "validation",
        "FILE",
        "The contract has checks, and none of them wrote the artifact, or a chunk of it.",
        "Have a check write it.",
    )
    REFERENCE_IS_INDEPENDENT = (
        "validation",
        "FILE",
        "A reference was written during the run, and git does not hold it so.",
        "Commit a reference that you trust, and keep the checks from writing it.",
    )
    EDITS_DO_NOT_MATTER = (
        "validation",
        "CHECK",
        "A `reproduce` check ran on HEAD, and the working tree has uncommitted edits.",
        "Commit them.",
    )
    SCOPE_IS_KEPT = (
        "validation",
        None,
        "No revision is given to measure `scope` from, and commits are outside it or no main branch shows them.",
        "Give the baseline `git`, or run with `--eval-protect`.",
    )
    LATER_CHANGES_DO_NOT_MATTER = (
        "validation",
        "CANDIDATE",
        "An experiment's candidate lacks changes that the baseline has made since they parted.",
        "Merge the baseline into it.",
    )
    VALUES_MAY_BE_MISSING = (
        "validation",
        "NAME",
        "In an artifact or a check, which is the NAME, a variable has no finite value, or gaps that would pass unseen.",
        "Check that the run, and the reference's run, succeeded.",
    )
    RESULTS_ARE_COMPARED = (
        "validation",
        "FILE",
        "An artifact's `ignore` leaves only what may be coordinates.",
        "Ignore less.",
    )
    EXISTENCE_IS_ENOUGH = (
        "validation",
        "FILE",
        "An artifact was not opened, because an extra is not installed.",
        "Install the extra.",
    )
    FILE_IS_UNCHANGED = (
        "both",
        "FILE",
        "Under `--eval-protect`, a protected file is not in git, and no digest pins it.",
        "Commit it, pin it with `data.sha256` or `inputs`, or list its DVC file under `protect`.",
    )
    ROWS_ARE_COMPLETE = (
        "task",
        None,
        "Under `--eval-protect`, only a `scores` table that is not in git says which rows there are.",
        "Add `data.path` with the ids, or a baseline with `scores`.",
    )
    HOOKS_DROP_NO_CANDIDATE = (
        "task",
        None,
        "Under `--eval-protect`, a hook that supplies candidates fails at the merge base.",
        "List the candidates in the contract, or have the hook use only committed files.",
    )
    SUBMODULE_KEEPS_ITS_CONTRACTS = (
        "both",
        "FILE",
        "Under `--eval-protect`, a submodule is changed, and the clone lacks its old commit.",
        "Fetch that commit.",
    )
    RULES_ARE_CURRENT = (
        "both",
        None,
        "The revision of `--eval-protect` has changed the rules or a protected file since the branch left it.",
        "Merge it into the branch.",
    )

    @property
    def word(self) -> str:
        """As it is written under `assume`."""
        return self.name.lower()


@dataclass(frozen=True)
class Note:
    """Worth knowing, but it cannot have turned a red verdict green. Anything that can is a `Doubt`."""

    message: str
    broken_share: float = 0.0  # of the answers, if it is about broken ones; in a baseline, they lower the bar


@dataclass(frozen=True)
class Doubt:
    """Something that could have turned a red verdict green. The message ends with the remedy."""

    assumption: Assumption
    message: str
    subject: str | None = None  # by default, the candidate or the component of the check that it is found in

    def key(self, candidate: str | None = None, component: str | None = None) -> str:
        """The key under `assume` that lifts it."""
        kind = self.assumption
        if kind.subject is None:
            return kind.word
        subject = self.subject or {"CANDIDATE": candidate, "COMPONENT": component}[kind.subject]
        return f"{kind.word}:{subject}"


Remark = Note | Doubt


def assumption_faults(tree: Map, kind: str, names: Names) -> Iterator[Fault]:
    """In the key `assume`. `names`: all that the contract has of a sort of subject; a sort left out can be anything."""
    assumed = tree.get("assume")
    for key, at in assumed.places.items() if isinstance(assumed, Map) else ():
        if fault := _fault(key, kind, names):
            yield Fault(at, fault)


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
