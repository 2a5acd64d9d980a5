"""Two task contracts that the tests of the loader start from."""

# A package that uses all of SIDERIUS's format. Its Python must never be imported.
PACKAGE = {
    "task.yaml": """\
task_data_path: {file: plugin.py, symbol: Rows, config: {id_column: id, label_column: kind, classes: [b, a]}}
dataset_profile: {config: declared/profile.json}
task_config: {config: declared/config.yaml}
metric:
  declaration: declared/accuracy.json
  implementation: {file: plugin.py, symbol: Accuracy}
secondary_metrics:
  - declaration: declared/cost.json
    implementation: {module: core.metrics, symbol: Cost}
    scoreability_contracts: {own: {file: plugin.py, symbol: Own}}
task_health: {config: declared/health.yaml}
rubrics: [{config: declared/rubric.yaml}]
deliverable: {prefix: p, extension: .json}
objective: {config: {loss_type: ce}}
evaluation:
  schema_version: siderius.evaluation/v1
  components:
    - {kind: metric, id: quality, metric: accuracy, meaning: Qualité, range: {lower: 0, upper: 1}}
    - {kind: metric, id: price, metric: cost, meaning: Price}
    - {kind: measurement, id: ms, measurement: inference_latency_ms, direction: lower, protocol: {input_shape: [1]}}
    - {kind: rubric, id: style, rubric: {id: clear, version: v1}}
  constraints:
    - {component: quality, op: ">=", threshold: 0.5}
    - {component: price, op: "<", threshold: 9}
  selection:
    kind: rubric_balance
    rubric: {id: clear, version: v1}
    guidance: Prefer simple models.
    deterministic_ranking:
      kind: formula
      formula:
        family: weighted_sum
        params:
          terms:
            - {component: quality, weight: 3, lower: 0, upper: 1, out_of_range: clip}
""",
    "plugin.py": "raise SystemExit('imported')",
    "declared/accuracy.json": """\
{"id": "accuracy",
\t"direction": "higher", "aggregation": "mean", "transform": null,
\t"scoreability": {"contract_id": "deliverable_presence"}}""",
    "declared/cost.json": """\
{"id": "cost", "direction": "lower", "aggregation": "sum", "scoreability": {"contract_id": "own", "least": 2}}""",
    "declared/config.yaml": "forward_contract: {model_io: {input: {dtype: {admissible: [uint8, int64]}}}}",
    "declared/rubric.yaml": """\
schema_version: siderius.rubric/v1
id: clear
version: v1
scale_min: 1
scale_max: 5
criteria: [{name: short, description: Bref é, weight: 1}]
""",
    "declared/health.yaml": """\
facts: {encoding_family: class_index, symbol_cardinality: 2}
plugins: [{kind: file, ref: ../plugin.py}]
providers: [{provider_id: views}]
roster:
  - gate_id: varied
    check: categorical_distinct_symbols
    disposition: blocking
    parameters: {min_distinct_symbols: 2}
""",
}
HEALTH, RUBRIC, DECLARED = "declared/health.yaml", "declared/rubric.yaml", "declared/accuracy.json"
TERM = "            - {component: quality, weight: 3, lower: 0, upper: 1, out_of_range: clip}\n"
OURS = """\
metric: {id: accuracy}
data: {path: truth.csv, id: id, label: label}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.9}
candidates:
  a: {predictions: a.csv}
"""
