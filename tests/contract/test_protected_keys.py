"""Every key of a contract is either protected or on the stated list of free ones."""

from typing import get_args

import pytest

from pytest_evalcontract.contract import meaning
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import changes
from pytest_evalcontract.contract.task.schema import SetData, TaskFile
from pytest_evalcontract.contract.task.siderius import ConfigFile
from pytest_evalcontract.contract.validation.schema import ValidationFile
from pytest_evalcontract.contract.yaml.fields import Node
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

CONTRACT = """
metric: {id: accuracy}
secondary_metrics:
  - id: good
    judge:
      rubric: {id: r, version: v1}
      panel: [{base_url: "http://127.0.0.1/v1", model: m, price_per_million_tokens: {input: 1, output: 2}}]
      check: {path: known.csv, min_kappa: 0.6}
    scoreability_contracts: {own: {symbol: s, module: m}}
rubrics: [{config: rubric.yaml}]
data: {path: truth.csv, id: id, label: label}
evaluator: {command: [score, "{predictions}"]}
task_health:
  facts: {encoding_family: symbols, symbol_cardinality: 3}
  roster: [{gate_id: alive, check: categorical_distinct_symbols, disposition: blocking}]
evaluation:
  components:
    - {kind: measurement, id: ms, measurement: inference_latency_ms, direction: lower, protocol: {batch_size: 1}}
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.01}}
    - {outputs: baseline, tolerance: {relative: 0.001}}
  selection:
    kind: rubric_balance
    rubric: {id: r, version: v1}
    guidance: Prefer small models.
    deterministic_ranking:
      kind: formula
      formula:
        family: weighted_sum
        params: {terms: [{component: accuracy, weight: 1, lower: 0, upper: 1, out_of_range: clip}]}
candidates: {main: {predictions: main.csv}, pr: {predictions: pr.csv}}
baseline: main
"""
RUBRIC = """
{schema_version: siderius.rubric/v1, id: r, version: v1, scale_min: 1, scale_max: 5,
 criteria: [{name: right, description: Is it right?, weight: 1}]}
"""


def schemas_within(schema):
    """The schema, and those that its protected keys can hold."""
    found = {schema}
    waiting = [
        field.annotation for key, field in schema.model_fields.items() if key not in meaning.FREE.get(schema, ())
    ]
    for annotation in waiting:
        waiting += get_args(annotation)
        if isinstance(annotation, type) and issubclass(annotation, Node):
            found |= schemas_within(annotation)
    return found


def nodes_within(value):
    if isinstance(value, Node):
        yield value
        value = [part for key, part in value if key not in meaning.FREE.get(type(value), ())]
    if isinstance(value, dict):
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from nodes_within(part)


@pytest.fixture
def loaded(project):
    project.write("rubric.yaml", RUBRIC)
    project.write("other.yaml", RUBRIC.replace("scale_max: 5", "scale_max: 9"))
    project.write("shared.yaml", "pass_env: [A]")
    project.write("health.yaml", "roster: [{gate_id: more, check: own, disposition: blocking}]")
    return lambda text=CONTRACT: load(project.write("task.yaml", text), WorkingTree(), known_names())


def edited(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    return f"{value}-edited" if isinstance(value, str) or not value else None


# `rubrics` lists files, and their content is what is protected. A test set's keys are tried on their own.
SCHEMAS = sorted(schemas_within(TaskFile) - {ConfigFile, SetData}, key=lambda schema: schema.__name__)
FIELDS = {f"{schema.__name__}.{key}": (schema, key) for schema in SCHEMAS for key in schema.model_fields}
RESOLVED = {name for name, (schema, key) in FIELDS.items() if key in meaning.RESOLVED.get(schema, ())}
RESOLVED.add("MetricEntry.direction")  # a built-in's is known, so writing it out is no change
RESOLVED |= {"TaskFile.baseline", "TaskFile.gate"}
# These hold other keys, which are tried one by one.
RESOLVED |= {"TaskFile.evaluator", "TaskFile.task_health", "TaskFile.evaluation", "Health.roster", "Health.facts"}
RESOLVED |= {"EvaluationSection.constraints", "EvaluationSection.components", "EvaluationSection.selection"}
RESOLVED |= {"Selection.deterministic_ranking", "Ranking.formula", "Formula.params", "FormulaParams.terms"}

# The keys that are protected through what they resolve to, each with an edit that changes that.
EDITS = {
    "TaskFile.extends": ("baseline: main", "baseline: main\nextends: shared.yaml"),
    "TaskFile.metric": ("{id: accuracy}", "{id: accuracy, of: f1}"),
    "TaskFile.secondary_metrics": ("id: good", "id: fine"),
    "TaskFile.data": ("truth.csv", "easy.csv"),
    "TaskFile.evaluator": ("[score,", "[true,"),
    "TaskFile.rubrics": ("rubric.yaml", "other.yaml"),
    "TaskFile.candidates": (", pr: {predictions: pr.csv}", ", new: {predictions: pr.csv}"),
    "TaskFile.baseline": ("baseline: main", "baseline: pr"),
    "TaskFile.gate": ("baseline: main", "baseline: main\ngate: any"),
    "Constraint.component": ("{component: accuracy, op", "{component: good, op"),
    "Constraint.op": ('">="', '">"'),
    "Term.component": ("{component: accuracy, weight", "{component: good, weight"),
    "HealthGate.gate_id": ("gate_id: alive", "gate_id: other"),
    "TaskFile.task_health Health.roster": ("blocking", "recording"),
    "TaskFile.evaluation EvaluationSection.constraints": ("0.01", "0.5"),
    "MetricEntry.direction": ("{id: accuracy}", "{id: accuracy, direction: lower}"),
    "Health.config": ("task_health:", "task_health:\n  config: health.yaml"),
    "Health.none": ("roster: [{gate_id: alive", "none: true #"),
    "Health.facts": ("symbol_cardinality: 3", "symbol_cardinality: 4"),
    "EvaluationSection.components Component.id": ("id: ms", "id: time"),
    "Component.kind Component.metric": ("measurement, id: ms,", "metric, id: ms, metric: good} #"),
    "Component.measurement": ("inference_latency_ms", "forward_flops"),
    "Component.direction": ("direction: lower", "direction: higher"),
    "Component.protocol": ("batch_size: 1", "batch_size: 2"),
    "EvaluationSection.selection Selection.deterministic_ranking Ranking.formula Formula.params FormulaParams.terms": (
        "weight: 1",
        "weight: 2",
    ),
    "Ranking.kind Formula.family": (
        CONTRACT[CONTRACT.index("kind: formula") :].partition("\ncand")[0],
        "kind: primary",
    ),
    "Selection.kind": (
        CONTRACT[CONTRACT.index("kind: rubric_balance") :].partition("\ncand")[0],
        "kind: primary",
    ),
    "Candidate.predictions Candidate.predict": ("{predictions: pr.csv}", '{predict: "m.py:f"}'),
    "Candidate.model": ("{predictions: pr.csv}", '{predictions: pr.csv, model: "m.py:f"}'),
    "Candidate.command": ("{predictions: pr.csv}", '{command: [run, "{output}"]}'),
    "Candidate.metrics": ("{predictions: pr.csv}", "{metrics: pr.json}"),
    "Candidate.scores": ("{predictions: pr.csv}", "{predictions: pr.csv, scores: pr.csv}"),
}


@pytest.mark.parametrize("name", [name for name in FIELDS if name not in RESOLVED])
def test_an_edit_is_seen_unless_its_key_is_listed_as_free(loaded, name):
    schema, key = FIELDS[name]
    old, new = loaded(), loaded()
    node = next(node for node in nodes_within([new.candidates["pr"], new.data, new.spec]) if type(node) is schema)
    vars(node)[key] = edited(getattr(node, key))
    assert bool(changes(old, new)) != (key in meaning.FREE.get(schema, ()))


@pytest.mark.parametrize("names", EDITS)
def test_an_edit_to_what_a_key_resolves_to_is_seen(loaded, names):
    # An evaluator and a `metrics` file exclude each other.
    text = CONTRACT.replace("evaluator:", "#") if names == "Candidate.metrics" else CONTRACT
    assert changes(loaded(text), loaded(text.replace(*EDITS[names])))


@pytest.mark.parametrize("key", SetData.model_fields)
def test_an_edit_to_a_test_set_is_seen(loaded, key):
    text = CONTRACT.replace("path: truth.csv", "test_sets: {a: {path: truth.csv}, b: {path: truth.csv}}")
    old, new = loaded(text), loaded(text)
    if key == "share":
        new = loaded(text.replace("b: {", "b: {share: 2, "))
    else:
        vars(new.test_sets["b"].data)[key] = edited(getattr(new.test_sets["b"].data, key))
    (change,) = changes(old, new)
    assert change.startswith(f"test set b: {key}")


def test_every_resolved_key_is_tried():
    assert {name for names in EDITS for name in names.split()} == RESOLVED


@pytest.mark.parametrize(
    "schema", sorted({*meaning.RESOLVED} & {*SCHEMAS}, key=str), ids=lambda schema: schema.__name__
)
def test_a_key_that_no_list_names_is_protected(loaded, monkeypatch, schema):
    """As a new key would be: `written` stands in for the schema that has gained it."""
    old, new, written = loaded(), loaded(), Node.written
    gained = [node for node in nodes_within([new.candidates["pr"], new.spec]) if type(node) is schema]

    def with_new_key(node, exclude=None):
        return written(node, exclude) | ({"new_key": 1} if node is gained[0] else {})

    monkeypatch.setattr(Node, "written", with_new_key)
    (change,) = changes(old, new)
    assert change.endswith("new_key (none) -> 1")


SMALL = """
metric: {id: accuracy}
data: {path: truth.csv, label: label}
candidates: {pr: {predictions: pr.csv}}
pass_env: [A, B]
protect: [a, b]
evaluation:
  constraints: [{component: accuracy, op: ">=", threshold: 0.5}, {component: accuracy, op: ">=", threshold: 0.6}]
"""
FORMULA = """{kind: formula, formula: {family: weighted_sum, params: {terms: [
    {component: accuracy, weight: 1, lower: 0, upper: 1, out_of_range: clip}]}}}"""
BALANCE = f"{{kind: rubric_balance, rubric: {{id: r, version: v1}}, guidance: Any., deterministic_ranking: {FORMULA}}}"
RUBRICS = "rubrics: [{config: rubric.yaml}]"
RESPELT = {
    "the default gate": (SMALL, SMALL + "gate: all"),
    "no health checks": (SMALL, SMALL + "task_health: {none: true}"),
    "the default ranking": (SMALL, SMALL + "  selection: {kind: primary}"),
    "a known direction": (SMALL, SMALL.replace("{id: accuracy}", "{id: accuracy, direction: higher}")),
    "a component that renames nothing": (
        SMALL,
        SMALL + "  components: [{kind: metric, id: accuracy, metric: accuracy}]",
    ),
    "the order of lists": (SMALL, SMALL.replace("A, B", "B, A").replace("a, b", "b, a")),
    "the order of rules": (SMALL, SMALL.replace("0.5", "X").replace("0.6", "0.5").replace("X", "0.6")),
    "a roster in its own file": (
        SMALL + "task_health: {roster: [{gate_id: more, check: own, disposition: blocking}]}",
        SMALL + "task_health: {config: health.yaml}",
    ),
    "advice around a formula": (
        f"{SMALL}  selection: {FORMULA}\n{RUBRICS}",
        f"{SMALL}  selection: {BALANCE}\n{RUBRICS}",
    ),
}


@pytest.mark.parametrize("name", RESPELT)
def test_another_spelling_is_no_change(loaded, name):
    assert changes(*map(loaded, RESPELT[name])) == []


@pytest.mark.parametrize(
    ("addition", "change"),
    [
        ("gate: any", "gate all -> any"),
        ("assume: {independent_rows: Each is a visit.}", "assume: independent_rows (none) -> Each is a visit."),
        (f"  selection: {FORMULA}", "term accuracy: weight (none) -> 1.0"),
    ],
)
def test_a_change_is_named_in_the_contracts_words(loaded, addition, change):
    assert change in changes(loaded(SMALL), loaded(SMALL + addition))


VALIDATION = """
runtime: {kind: local}
environment: {tools: {cc: {command: [cc], contains: "1"}}}
artifacts: [{path: a.npy, reference: b.npy, numerical_tolerances: {ulp: 1}, ranges: {t: {lower: 0}}}]
objective: {check: a, metric: ms, direction: lower}
thresholds: {minimum: 1}
metrics: {ms: {semantics: absolute, tolerance: 1}}
inputs: [{path: mesh, sha256: TODO}]
candidates: {pr: {}}
checks:
  - {id: a, description: A, command: [a], cwd: ., timeoutMs: 1, kind: perf-budget,
     budget: {wallTimeMs: 1, tolerance: {relative: 1}},
     constraints: [{component: ms, op: "<", threshold: 1, tolerance: {absolute: 1}}]}
  - {id: b, description: B, command: [b], cwd: ., timeoutMs: 1, kind: reproduce, inputs: [{path: mesh, sha256: TODO}],
     compare: {reference: b.json}, tolerance: {ulp: 1}, seed: {env: SEED, value: 1}}
"""


@pytest.mark.parametrize("schema", sorted(schemas_within(ValidationFile), key=str), ids=lambda schema: schema.__name__)
def test_an_edit_to_a_validation_contract_is_seen_unless_its_key_is_listed_as_free(project, schema):
    path = project.write("validation.yaml", VALIDATION)
    for key in schema.model_fields.keys() - meaning.RESOLVED.get(schema, set()) - {"gate"}:
        old, new = (load(path, WorkingTree(), known_names()) for _ in range(2))
        node = next(node for node in nodes_within(new.spec) if type(node) is schema)
        vars(node)[key] = edited(getattr(node, key))
        assert bool(changes(old, new)) != (key in meaning.FREE.get(schema, ())), key


def test_the_lists_name_real_keys_once():
    for schema in {*meaning.FREE, *meaning.RESOLVED}:
        free, resolved = meaning.FREE.get(schema, set()), meaning.RESOLVED.get(schema, set())
        assert free | resolved <= schema.model_fields.keys()
        assert not free & resolved
