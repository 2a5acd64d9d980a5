"""task.yaml and the files that it names: what loads, and how the rest is refused."""

import hashlib
import json
import shutil

import pytest
import yaml

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

from support.contracts import DECLARED, HEALTH, OURS, PACKAGE, RUBRIC, TERM


@pytest.fixture
def package(project):
    for name, text in PACKAGE.items():
        project.write(name, text.encode())
    return project


@pytest.fixture
def refusal(capsys):
    def check(path="task.yaml"):
        assert main(["check", str(path)]) == 1
        return capsys.readouterr().out

    return check


def loaded(path):
    return load(path, WorkingTree(), known_names())


def test_a_package_runs_with_only_a_companion_added(package):
    package.write("truth.csv", "id,kind\nx,a\ny,b\nz,b\nw,b\n")
    package.write("out/good.json", '{"x": 1, "y": 0, "z": 0, "w": 1}')
    package.write("out/flat.json", '{"x": 0, "y": 0, "z": 0, "w": 0}')
    package.write("cost.py", "def cost(y_true, y_pred): return 4")
    package.write(
        "task.pytest.yaml",
        """
        data: {path: truth.csv}
        secondary_metrics: [{id: cost, function: "cost.py:cost"}]
        candidates: {run: {predictions: "out/*.json"}}
        gate: any
        """,
    )
    run = package.run()
    assert (run.code, run.statuses) == (0, {"run-flat": "invalid", "run-good": "eligible"})
    assert (run.candidate("run-good")["score"], run.value("run-good", "price")) == (0.75, 4)
    assert loaded(package.path / "task.yaml").quantities["ms"].protocol.dtype == "int64"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("task.yaml", "objective", "objectve", ":14: unknown key `objectve`; did you mean `objective`?"),
        ("task.yaml", "{module:", "{file: x.py, module:", ":9: `implementation` needs exactly one of `file` and"),
        ("task.yaml", "health.yaml}", "health.yaml, none: true}", ":11: `task_health` takes `config` or `none`"),
        ("task.yaml", "{config: declared/health.yaml}", "{none: false}", ":11: `task_health` needs `roster`"),
        ("task.yaml", "declared/health.yaml", "2024", ":11: cannot read `2024`"),
        ("task.yaml", "declared/accuracy.json", "2024", ":5: cannot read `2024`"),
        ("task.yaml", "declared/accuracy.json", '"\\0"', ":5: `declaration` must not be blank or hold a NUL"),
        ("task.yaml", "cost.json", "accuracy.json", ":8: the metric `accuracy` is declared twice"),
        ("task.yaml", "{own:", "{other:", ":8: the declaration needs the scoreability contract `own`"),
        ("task.yaml", "extension: .json", "extension: json", ":13: `extension` must be an extension with its lead"),
        ("task.yaml", "evaluation/v1", "evaluation/v2", ":16: `schema_version` must be 'siderius.evaluation/v1'"),
        ("task.yaml", "id: price", "id: quality", ":19: the id `quality` is already taken"),
        ("task.yaml", "id: price", "id: 1st", ":19: `id` must be a letter, then"),
        ("task.yaml", "metric: cost", "metric: accuracy", ":19: `price` is the same metric as `quality`"),
        ("task.yaml", "metric: cost", "metric: costs", ":19: no metric `costs` is declared; did you mean `cost`?"),
        ("task.yaml", "meaning: Price", "meaning: ' '", ":19: `meaning` must not be blank"),
        ("task.yaml", "meaning: Price", "direction: lower", ":19: entry 2 of `components` has kind `metric`, which t"),
        ("task.yaml", "upper: 1}}", "upper: 0}}", ":18: `range` needs `lower` below `upper`"),
        ("task.yaml", "kind: rubric,", "kind: rubrik,", ":21: unknown kind `rubrik`; did you mean `rubric`?"),
        ("task.yaml", ", protocol: {input_shape: [1]}", "", ":20: `inference_latency_ms` needs a `protocol`"),
        ("task.yaml", "inference_latency_ms", "model_bytes", ":20: `model_bytes` takes no `protocol`"),
        ("task.yaml", "inference_latency_ms", "latency", ":20: unknown measurement `latency`"),
        ("task.yaml", "[1]}", "[0]}", ":20: entry 1 of `input_shape` must be greater than or equal to 1"),
        ("task.yaml", "[1]}", "[1], warmup: 1001}", ":20: `warmup` must be less than or equal to 1000"),
        ("task.yaml", "[1]}", "[1], repeats: 2.5}", ":20: `repeats` must be a whole number"),
        ("task.yaml", "v1}}", "v2}}", ":21: rubric `clear` version `v2` is not declared"),
        ("task.yaml", "v1}}", f"v1, sha256: {'0' * 64}}}}}", ":21: rubric `clear` has the digest"),
        ("task.yaml", "rubric.yaml}", "rubric.yaml}, {config: declared/rubric.yaml}", ":12: rubric `clear` version"),
        ("task.yaml", "component: price", "component: style", ":24: `style` is of kind `rubric`, which gives no num"),
        ("task.yaml", "component: price", "component: prize", ":24: unknown component `prize`; did you mean `price`"),
        ("task.yaml", 'price, op: "<", threshold: 9', 'quality, op: "<", threshold: 0.5', ":24: no value can meet"),
        ("task.yaml", '"<"', '"=="', ":24: `op` must be '>=', '>', '<=' or '<'"),
        ("task.yaml", "threshold: 9", 'threshold: "9"', ":24: `threshold` must be a number or `baseline`"),
        ("task.yaml", "    guidance: Prefer simple models.\n", "", ":25: `selection` has kind `rubric_balance`, whi"),
        ("task.yaml", "weighted_sum", "product", ":32: `family` must be 'weighted_sum'"),
        ("task.yaml", "weight: 3", "weight: 0", ":35: `weight` must be greater than 0"),
        ("task.yaml", "weight: 3", "weight: true", ":35: `weight` must be a number"),
        ("task.yaml", ", out_of_range: clip", "", ":35: entry 1 of `terms` needs the key `out_of_range`"),
        ("task.yaml", TERM, TERM * 2, ":36: `quality` has two terms"),
        (
            "task.yaml",
            "  components:",
            "  component_kinds: {x: {module: m, symbol: s}}\n  components:",
            ":17: a custom",
        ),
        (DECLARED, '"higher"', '"up"', ":2: `direction` must be 'higher' or 'lower'"),
        (DECLARED, '"aggregation": "mean", ', "", ":1: the file needs the key `aggregation`"),
        (DECLARED, '"transform"', '"transforms"', ":2: unknown key `transforms`"),
        (DECLARED, '"accuracy"', '" accuracy"', ":1: `id` must be text without outer whitespace"),
        (RUBRIC, "scale_max: 5", "scale_max: 1", ":1: the file needs a `scale_max` that is 1 to 100 above"),
        (RUBRIC, "weight: 1", "weight: 101", ":6: `weight` must be less than or equal to 100"),
        (HEALTH, "blocking", "observational", ":7: `disposition` must be 'blocking' or 'recording'"),
        (HEALTH, "{min_distinct_symbols", "{min_distinct", ":8: `categorical_distinct_symbols` has no parameter"),
        (HEALTH, "symbols: 2", "symbols: .nan", ":8: `min_distinct_symbols` must be a finite number"),
        (HEALTH, "{min_distinct_symbols", "{on_fail", ":8: `on_fail` cannot be set in `parameters`"),
        (HEALTH, "{min_distinct_symbols", "{aggregation", ":8: unknown aggregation `2`"),
        (HEALTH, "encoding_family: class_index, ", "", ":1: `facts` has `symbol_cardinality`, which needs"),
        (HEALTH, "../plugin.py", "/plugin.py", ":2: `ref` must be a path relative to the health file"),
        (HEALTH, "views}", "views}, {provider_id: views}", ":3: the provider `views` is listed twice"),
        (HEALTH, "blocking", "blocking\n    uses_health_peek_files: true", ":5: `uses_health_peek_files` needs"),
        (HEALTH, "roster:", "roster:\n  - {gate_id: varied, check: x, disposition: blocking}", ":6: the gate `varied`"),
    ],
)
def test_siderius_refusals(package, refusal, file, old, new, message):
    assert PACKAGE[file].count(old) == 1
    package.write(file, PACKAGE[file].replace(old, new).encode())
    assert file + message in refusal()


def test_a_custom_kind_loads_but_gives_no_number(package, refusal):
    kinds = (
        "  component_kinds: {energy: {file: plugin.py, symbol: E}}\n  components:\n    - {kind: energy, id: e, w: 1}"
    )
    text = PACKAGE["task.yaml"].replace("  components:", kinds)
    assert "energy `e`" in loaded(package.write("task.yaml", text)).advice
    package.write("task.yaml", text.replace("component: price", "component: e"))
    assert "`e` is of kind `energy`, which gives no number" in refusal()


def test_an_operator_against_the_direction_loads_and_is_a_doubt(package, refusal):
    text = PACKAGE["task.yaml"].replace('price, op: "<"', 'price, op: ">"')
    package.write("task.yaml", text + "candidates: {a: {metrics: a.json}}")
    assert "direction_is_meant:price" in refusal()


def test_identity_follows_the_published_recipe(package):
    def sha256(value, **options):
        return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), **options).encode()).hexdigest()

    rubric = yaml.safe_load(PACKAGE[RUBRIC].replace("weight: 1", "weight: 1.0"))
    pinned = {"id": "clear", "version": "v1", "sha256": sha256(rubric, ensure_ascii=False)}
    text = PACKAGE["task.yaml"]
    for number in ("lower: 0", "upper: 1", "weight: 3", "threshold: 9"):
        text = text.replace(number, number + ".0")
    section = yaml.safe_load(text)["evaluation"]
    del section["schema_version"]
    section["selection"]["rubric"] = pinned
    resolved = {
        "quality": {"metric": {"id": "accuracy", "direction": "higher", "aggregation": "mean", "scoreability": {}}},
        "price": {"metric": json.loads(PACKAGE["declared/cost.json"])},
        "ms": {"measurement": "inference_latency_ms", "version": "1"},
        "style": {"rubric": pinned},
    }
    components = {name: {"kind_version": "1", "resolved": value} for name, value in resolved.items()}
    expected = sha256({"declaration": section, "component_kinds": {}, "components": components})
    assert loaded(package.path / "task.yaml").identity == expected

    same = "# A comment\n" + text.replace("[1]}", "[1], warmup: 10}").replace(
        "v1}}", f"v1, sha256: {pinned['sha256']}}}}}"
    )
    assert loaded(package.write("task.yaml", same)).identity == expected
    assert loaded(package.write("task.yaml", text.replace("0.5", "0.51"))).identity != expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9", "0.9, tolerance: {absolute: .nan}", ":5: `absolute` must be a finite number, not `.nan`"),
        ("0.9", "0.9, tolerance: {absolute: -1}", ":5: `absolute` must be greater than or equal to 0"),
        ("0.9", "0.9, tolerance: .nan", ":5: `tolerance` must be a mapping"),
        ("0.9", "0.9, tolerance: 1e-6", ":5: `tolerance` must be a mapping such as {absolute: 0.01}"),
        ("0.9", "0.9, tolerance: {}", ":5: `tolerance` needs at least one of"),
        ("0.9", "yes", ":5: `threshold` must be a number or `baseline`, not the text `yes`"),
        ("0.9", "true", ":5: `threshold` must be a number"),
        ("0.9", "1e999", ":5: `threshold` must be a finite number"),
        ("0.9", "baseline", ":5: `threshold: baseline` needs the top-level key `baseline`"),
        ("0.9", "0.9, factor: 0.95", ":5: entry 1 of `constraints` has a fixed threshold, which takes no `factor`"),
        ("0.9", "0.9, threshold: 0.1", ":5: duplicate key `threshold`, first set on line 5"),
        ("0.9", "!!python/object/apply:exit []", ":5: YAML tags such as"),
        ('">="', ">=", ":5: invalid YAML: found character that cannot start any token"),
        ("constraints", "constriants", ":4: unknown key `constriants`; did you mean `constraints`?"),
        ("  constraints:\n    -", "constraints:\n  -", ":3: `evaluation` is empty"),
        ("id: accuracy", "id: acuracy", ":1: `acuracy` is no built-in metric, so it needs `direction`; did you mean"),
        ("id: accuracy", "id: accuracy, kwargs: {a: 1}", ":1: `accuracy`: it takes no `a` in `kwargs`"),
        ("\ndata", "\nsecondary_metrics: [{id: mae}]\ndata", ":2: `mae` is a regression metric, but the task is cla"),
        ("label: label", "label: id", ":2: `label` and `id` name the same column"),
        ("label: label", "label: y, features: [y]", ":2: `y` is the label or private"),
        ("label: label", "label: y, classes: [a, b], positive: c", ":2: `c` is no class"),
        ("a.csv}", "a.csv, predict: 'p.py:f'}", ":7: `a` has two sources of predictions"),
        ("a.csv", "'*.csv'", ":7: `*.csv` matches no file"),
        ("a.csv", "*.csv", ":7: invalid YAML"),
        ("a.csv}", "a.csv}\ngate: [b]", ":8: `b` is not a candidate"),
        ("a.csv}", "a.csv}\nbaseline: b", ":8: `b` is not a candidate"),
        ("a.csv}", "a.csv}\n---\ngate: any", ":8: a second YAML document starts here"),
        # Left blank, each of these would check less than its author meant.
        ("a.csv}", "a.csv, git: }", ":7: `git` is empty"),
        ("a.csv}", "a.csv, checkpoint: }", ":7: `checkpoint` is empty"),
        ("id: accuracy", "id: accuracy, by: ", ":1: `by` is empty"),
        ("id: id", "id: ", ":2: `id` is empty"),
        ("0.9", "baseline, confidence: ", ":5: `confidence` is empty"),
        ("  constraints", "  selection:\n  constraints", ":4: `selection` is empty"),
    ],
)
def test_refusals_of_our_keys(project, refusal, old, new, message):
    assert OURS.count(old) == 1
    project.write("task.yaml", OURS.replace(old, new))
    assert "task.yaml" + message in refusal()


def test_pytest_lists_all_faults_of_all_files(package):
    package.write(
        "task.yaml", PACKAGE["task.yaml"].replace("constraints", "constriants").replace("weight: 3", "weight: yes")
    )
    package.write(HEALTH, PACKAGE[HEALTH].replace("blocking", "soft"))
    package.write("task.pytest.yaml", b"\ngate: most")
    run = package.run()
    assert run.code != 0
    assert "Traceback" not in run.text
    for place in (
        "task.yaml:22: unknown key",
        "task.yaml:35: `weight`",
        f"{HEALTH}:7: `disp",
        "task.pytest.yaml:2: `gate`",
    ):
        assert place in run.text


def test_numbers_follow_yaml_1_2_and_text_keeps_its_spelling(project):
    text = OURS.replace("0.9", "0.9, tolerance: {absolute: 1e-6, relative: 1.0e3}").replace(
        "a.csv", "1.10, git: 695e0514"
    )
    contract = loaded(project.write("task.yaml", text.replace("label: label", "label: y, classes: [no, on, 010]")))
    assert contract.constraints[0].tolerance.bounds() == {"absolute": 1e-6, "relative": 1000}
    assert contract.data.classes == ["no", "on", "010"]
    assert (contract.candidates["a"].git, contract.candidates["a"].predictions) == ("695e0514", "1.10")
    assert yaml.safe_load("[1e-6, no, 010]") == ["1e-6", False, 8]


def test_an_unquoted_operator_gets_its_remedy(project, refusal):
    project.write("task.yaml", OURS.replace('">="', ">="))
    assert 'quote the operator, as in op: ">="' in refusal()


def test_anchors_and_merge_keys(project):
    text = OURS.replace(" a: {", " a: &a {device: cuda, ") + "  b: {<<: *a, predictions: b.csv}"
    candidate = loaded(project.write("task.yaml", text)).candidates["b"]
    assert (candidate.device, candidate.predictions) == ("cuda", "b.csv")


def test_a_companion_merges_by_id_and_appends_the_rest(package):
    package.write(
        "task.pytest.yaml",
        """
        data: {path: truth.csv, id: null}
        task_health:
          roster: [{gate_id: varied, reason: Why}, {gate_id: new, function: "c.py:f", disposition: recording}]
        evaluation:
          components: [{id: ms, protocol: {device: cpu}}]
          constraints: [{component: ms, op: "<", threshold: 5}]
        """,
    )
    contract = loaded(package.path / "task.yaml")
    assert [(gate.gate_id, gate.reason) for gate in contract.roster] == [("varied", "Why"), ("new", None)]
    assert list(map(str, contract.constraints)) == ["quality >= 0.5", "price < 9", "ms < 5"]
    assert contract.quantities["ms"].protocol.device == "cpu"
    assert (contract.data.id, contract.data.label, contract.data.classes) == (None, "kind", ["b", "a"])


@pytest.mark.parametrize(
    ("companion", "message"),
    [
        ("metric: {direction: lower}", "`direction` is already set in accuracy.json:2"),
        ("task_health: {roster: [{gate_id: varied, disposition: recording}]}", "`disposition` is already set in heal"),
        ("evaluation: {components: [{id: ms, protocol: {input_shape: [2]}}]}", "`input_shape` is already set in task"),
    ],
)
def test_a_companion_never_overrides(package, refusal, companion, message):
    package.write("task.pytest.yaml", companion)
    assert f"task.pytest.yaml:1: {message}" in refusal()


def test_stars_expand_in_name_order_and_pair_by_their_text(project, refusal):
    for text in ("b", "a[1]", ""):
        project.write(f"out/p{text}.csv", "")
        project.write(f"out/m{text}/w.pt", "")
    path = project.write("task.yaml", OURS.replace("a.csv", "out/p*.csv, checkpoint: ./out/m*/w.pt") + "gate: [a]")
    contract = loaded(path)
    assert contract.required == tuple(contract.candidates) == ("a", "a-a[1]", "a-b")
    assert (contract.candidates["a-b"].predictions, contract.candidates["a-b"].checkpoint) == (
        "out/pb.csv",
        "./out/mb/w.pt",
    )
    project.write("out/pc.csv", "")
    assert "task.yaml:7: `./out/m*/w.pt` has no match for c" in refusal()


@pytest.mark.parametrize(
    ("manifest", "primary"),
    [
        ("csv_classification/task.yaml", "balanced_accuracy"),
        ("phyts_project8/compositions/regression.yaml", "r2"),
        ("synthetic_masked_regression/configs/task_composition/synthetic_masked_regression.yaml", "masked_mse"),
        ("synthetic_masked_regression/examples/synthetic_masked_regression/modular/composition.yaml", "masked_mse"),
    ],
)
def test_real_packages_load(samples, manifest, primary):
    assert loaded(samples / "siderius" / manifest).primary == primary


def test_the_real_package_that_lacks_a_declaration_is_refused_for_that(samples, refusal):
    (fault,) = refusal(samples / "siderius/quickstart_classification_keras/task.yaml").splitlines()
    assert "cannot read `metric_balanced_accuracy.json`" in fault


def test_the_real_csv_template_ranks_predictions(samples, project):
    shutil.copytree(samples / "siderius/csv_classification", project.path / "iris")
    (project.path / "iris").chmod(0o755)
    project.csv("iris/validation.csv", sample_id="wxyz", label=["setosa", "setosa", "versicolor", "virginica"])
    for name, indexes in {"best": [0, 0, 1, 2], "next": [0, 1, 1, 2], "flat": [0, 0, 0, 0]}.items():
        project.write(f"iris/{name}.json", json.dumps(dict(zip("wxyz", indexes, strict=True))))
    project.write(
        "iris/task.pytest.yaml", "data: {path: validation.csv}\ncandidates: {m: {predictions: '*.json'}}\ngate: any"
    )
    run = project.run()
    assert (run.code, run.ranks) == (0, {"m-best": 1, "m-next": 2, "m-flat": None})
    assert (run.value("m-next", "balanced_accuracy"), run.statuses["m-flat"]) == (5 / 6, "invalid")
