"""validation.yaml and verifiers.yaml to a contract."""

from itertools import pairwise
from pathlib import Path

from pytest_evalcontract.contract.candidates import required_names
from pytest_evalcontract.contract.common import ValidationCandidate
from pytest_evalcontract.contract.discovery import CLIO_FOLDER, SUFFIXES, root_of
from pytest_evalcontract.contract.doubts import Names, assumption_faults
from pytest_evalcontract.contract.errors import repeats
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.idle import idle_in_validation
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.contract.yaml.document import Map, Seq
from pytest_evalcontract.text.wording import suggest_name

from .schema import CATALOG_TIMEOUT_MS, Artifact, ValidationFile, Verifier, VerifiersFile

_VERSION_1_KEYS = ("id", "description", "command", "cwd", "timeoutMs", "tags")
_WORKING_TREE = "working-tree"


def compile_validation(path: Path, trees: list[Map], reading: Reading) -> ValidationContract:
    root = root_of(path)
    if path.stem == "verifiers":
        trees[0] = _catalog(trees[0], reading)
    else:
        # Discovery leaves each of these to this contract, so one that is not read here would never run.
        folders = dict.fromkeys([root / CLIO_FOLDER, path.parent])
        for catalog in (folder / f"verifiers{suffix}" for folder in folders for suffix in SUFFIXES):
            if reading.files.is_file(catalog) and (tree := reading.document(catalog)) is not None:
                trees[1:1] = [_catalog(tree, reading), *reading.companions(catalog)]
    tree = reading.merged(*trees)
    spec = reading.required(ValidationFile, tree)
    candidates = spec.candidates or {_WORKING_TREE: reading.required(ValidationCandidate, Map(tree.at))}
    required = required_names(spec, candidates, {}, reading)
    _check_experiment(spec, reading)
    for check in spec.checks:
        _check_verifier(check, reading)
    for artifact in spec.artifacts:
        _check_artifact(artifact, reading)
    reading.faults += repeats("check", ((check.id, check.at) for check in spec.checks))
    reading.faults += repeats("artifact", ((artifact.path, artifact.at) for artifact in spec.artifacts))
    reading.faults += idle_in_validation(spec)
    subjects: Names = {"CANDIDATE": candidates, "CHECK": [check.id for check in spec.checks]}
    reading.faults += assumption_faults(tree, "validation", subjects)
    reading.stop_on_faults()

    spec = spec.model_copy(update={"checks": sorted(spec.checks, key=lambda check: check.id)})
    return ValidationContract(
        path=path,
        root=root,
        files=tuple(dict.fromkeys(reading.paths)),
        identity=digest(spec.written(exclude={"candidates", "dead_ends", "assume"})),
        candidates=candidates,
        baseline=spec.baseline,
        gate=spec.gate,
        required=required,
        pass_env=tuple(spec.pass_env),
        advice=_advice(spec, reading.files.is_file(root / "VALIDATION.md")),
        assume=spec.assume,
        spec=spec,
    )


def _catalog(tree: Map, reading: Reading) -> Map:
    """verifiers.yaml without its `version`, which says what its checks may hold."""
    header = Map(tree.at)
    for key in tree.keys() & {"version", "checks"}:
        header.put(key, Seq() if key == "checks" else tree[key], tree.places[key])
    catalog = reading.node(VerifiersFile, header)
    if catalog and catalog.version == 1 and isinstance(tree["checks"], Seq):
        for check in tree["checks"]:
            for key in check.keys() - _VERSION_1_KEYS if isinstance(check, Map) else ():
                reading.fault(check.places[key], f"`{key}` needs `version: 2`")
    tree = tree.clone()
    tree.pop("version", None)
    return tree


def _check_verifier(check: Verifier, reading: Reading) -> None:
    if (at := check.place("timeoutMs")).file.stem == "verifiers" and check.timeout_ms > CATALOG_TIMEOUT_MS:
        reading.fault(
            at,
            f"`timeoutMs` must be at most {CATALOG_TIMEOUT_MS:,} in {at.file.name}; a check in validation.yaml "
            "or in a companion may run for 24 hours",
        )
    reading.faults += repeats("constraint", ((str(rule), rule.at) for rule in check.constraints))


def _check_artifact(artifact: Artifact, reading: Reading) -> None:
    if artifact.ignore and not artifact.reference:
        reading.fault(artifact.place("ignore"), "`ignore` leaves variables out of a comparison; add `reference`")
    for name, bounds in artifact.numerical_tolerances.keys.items() if artifact.numerical_tolerances else ():
        if artifact.ignores(name):
            reading.fault(bounds.at, f"`keys` gives bounds to `{name}`, which `ignore` leaves out; remove one")


def _check_experiment(spec: ValidationFile, reading: Reading) -> None:
    objective = spec.objective
    if objective:
        check = next((check for check in spec.checks if check.id == objective.check), None)
        if check is None:
            hint = suggest_name(objective.check, [check.id for check in spec.checks])
            reading.fault(objective.place("check"), f"there is no check `{objective.check}`{hint}")
        elif check.kind == "reproduce" or check.runs or check.proof is not None:
            reading.fault(objective.place("check"), "a check with `runs`, `proof` or kind `reproduce` is no objective")
    if spec.thresholds is None:
        return
    tiers = list(spec.thresholds.tiers().values())
    falling = objective is not None and objective.direction == "lower" and tiers[0].kind == "value"
    if len({tier.kind for tier in tiers}) > 1:
        reading.fault(spec.thresholds.at, "the thresholds must all be ratios, all improvements or all values")
    elif tiers[0].kind == "ratio" and tiers[0].amount <= 0:
        reading.fault(spec.thresholds.at, "a ratio must be above 0x")
    elif objective and any(b.amount > a.amount if falling else b.amount < a.amount for a, b in pairwise(tiers)):
        reading.fault(spec.thresholds.at, "`minimum`, `target` and `stretch` must each ask more than the one before")


def _advice(spec: ValidationFile, has_page: bool) -> tuple[str, ...]:
    prose = [
        ("task", spec.task),
        ("outcome", spec.outcome),
        ("environment", spec.environment and spec.environment.notes),
        *(("validator", text) for text in spec.validators),
        *spec.verdicts.items(),
        ("notes", spec.notes),
        ("page", has_page and "VALIDATION.md"),
    ]
    return tuple(f"{label}: {str(text).strip()}" for label, text in prose if text)
