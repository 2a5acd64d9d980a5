"""`data.test_sets`: values, rules and reports over several sets."""

import json

import numpy as np
import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

from support.trials import ALLOWANCE, Sets, mean_pass_rate

SETS = {"clean": {"path": "clean.csv"}, "night": {"path": "night.csv", "share": 3}}
IDS = {"clean": np.arange(100), "night": np.arange(100, 140)}
FLOOR = {"component": "accuracy", "op": ">=", "threshold": 0.8}
PAIRED = FLOOR | {"threshold": "baseline"}
PAIR = {"candidates": {name: {"predictions": f"{name}-{{set}}.csv"} for name in ("main", "pr")}, "baseline": "main"}
MODEL = """
def build(seed=0):
    with open("builds.log", "a") as log:
        print(seed, file=log)
    return seed

def predict(seed, rows):
    with open("rows.log", "a") as log:
        print(len(rows), file=log)
    return [row % 2 if row % 10 > seed else 1 - row % 2 for row in map(int, rows["id"])]
"""
RUNS = {"model": "m.py:build", "predict": "m.py:predict"}


def contract(*rules, sets=SETS, data=None, selection=None, **keys):
    section = {"constraints": list(rules)} | ({"selection": selection} if selection else {})
    return json.dumps(
        {
            "metric": {"id": "accuracy"},
            "data": {"id": "id", "label": "label", "test_sets": sets} | (data or {}),
            "candidates": {"pr": {"predictions": "pr-{set}.csv"}},
            **({"evaluation": section} if rules or selection else {}),
            **keys,
        },
        indent=1,
    )


def answer(project, name, ids=IDS, **wrong):
    """It is wrong on so many of each set's first rows."""
    for own, count in wrong.items():
        rows = ids[own]
        project.csv(f"{name}-{own}.csv", id=rows, prediction=(rows + (np.arange(len(rows)) < count)) % 2)


def truth(project, ids=IDS, rows_a_site=20):
    for name, rows in ids.items():
        project.csv(f"{name}.csv", id=rows, label=rows % 2, site=rows // rows_a_site)


@pytest.fixture
def sets(project):
    truth(project)
    answer(project, "pr", clean=4, night=10)
    answer(project, "main", clean=6, night=2)
    project.write("m.py", MODEL)
    return project


def evaluated(project, *rules, args=(), **keys):
    project.write("task.yaml", contract(*rules, **keys))
    return project.evaluate(*args)


def test_a_value_is_the_mean_of_the_sets_by_share_and_not_by_rows(sets):
    run = evaluated(sets, FLOOR | {"threshold": 0.8025})
    assert (run.code, run.value("pr", "accuracy")) == (0, 0.8025)  # exactly at the limit
    assert run.check("pr", "metric:accuracy")["details"]["sets"] == {"clean": 0.96, "night": 0.75}
    assert run.candidate("pr")["values"]["accuracy"]["support"] == 140
    assert run.contract["rules"]["shares"] == {"clean": 1, "night": 3}


def test_a_failed_mean_names_the_set_and_the_rows_at_fault(sets):
    run = evaluated(sets, PAIRED, **PAIR)
    message = run.check("pr", "accuracy>=baseline")["message"]
    assert "worst set  night: 0.75 against 0.95, with 75.0% of the mean" in message
    assert "changes/task/night/pr.csv" in message
    assert len((run.folder / "changes/task/night/pr.csv").read_text().splitlines()) == 1 + 8


def test_each_set_must_hold_by_itself(sets):
    run = evaluated(sets, FLOOR, FLOOR | {"each": "set"})
    assert run.check("pr", "accuracy>=0.8")["outcome"] == "passed"
    check = run.check("pr", "accuracy>=0.8[each=set]")
    assert check["message"].startswith("accuracy >= 0.8 in each set does not hold (worst in set = night)")
    assert check["details"]["tables"][0]["rows"] == [["night", 40, 0.75, "failed"], ["clean", 100, 0.96, "passed"]]
    assert run.code == 1


@pytest.mark.parametrize(("cells", "is_refused"), [(["dusk", "dawn"] * 20, True), (["night"] * 40, False)])
def test_a_column_named_set_is_not_mistaken_for_the_sets(sets, cells, is_refused):
    sets.csv("night.csv", id=IDS["night"], label=IDS["night"] % 2, set=cells)
    run = evaluated(sets, FLOOR | {"threshold": 0.7, "each": "set"})
    refusal = "`each: set` means the test sets, but night.csv also has a column of that name"
    assert (run.code != 0, refusal in run.text) == (is_refused, is_refused), run.text


def test_other_slices_are_taken_within_each_set(sets):
    run = evaluated(sets, FLOOR | {"threshold": 0.6, "each": ["set", "site"]})
    message = run.check("pr", "accuracy>=0.6[each=set,site]")["message"]
    assert "does not hold (worst in set = night, site = 5)\n  sets       1 failed, 1 passed" in message


def test_one_of_many_sets_fails_only_if_chance_cannot_explain_it(project):
    ids = {f"s{number}": np.arange(400) + 400 * number for number in range(8)}
    truth(project, ids)
    rule, sets = FLOOR | {"each": "set", "confidence": 0.95}, {name: {"path": f"{name}.csv"} for name in ids}
    for wrong, outcome in (97, "inconclusive"), (120, "failed"):
        answer(project, "pr", ids, **dict.fromkeys(ids, 20) | {"s3": wrong})
        check = evaluated(project, rule, sets=sets).check("pr", "accuracy>=0.8[each=set]")
        assert check["outcome"] == outcome
        assert check["comparison"]["high"] < 0  # alone, it would fail


def test_a_candidate_that_lacks_a_set_is_invalid_and_not_ranked(sets):
    answer(sets, "best", clean=0)
    run = evaluated(sets, candidates={"run": {"predictions": "*-{set}.csv"}}, gate="any")
    assert run.ranks == {"run-best": None, "run-main": 1, "run-pr": 2}
    assert run.statuses["run-best"] == "invalid"
    assert "in the set `night`, best-night.csv" in run.candidate("run-best")["reasons"][0]


def test_a_set_without_a_value_leaves_the_mean_without_one(sets):
    sets.write("clean.json", '{"accuracy": 0.9}')
    sets.write("night.json", '{"accuracy": null}')
    run = evaluated(sets, FLOOR, candidates={"pr": {"metrics": "{set}.json"}})
    assert (run.code, run.value("pr", "accuracy")) == (1, None)
    assert "accuracy has no value: in the set `night`" in run.text


def test_sets_may_differ_in_task_and_columns(sets):
    sets.csv("prices.csv", key=["a", "b"], price=[1.5, 4])
    sets.csv("pr-prices.csv", key=["b", "a"], prediction=[5, 1.5])
    run = evaluated(
        sets,
        {"component": "mae", "op": "<=", "threshold": 0.5, "each": "set"},
        sets=SETS | {"prices": {"path": "prices.csv", "id": "key", "label": "price"}},
        metric={"id": "accuracy", "test_sets": ["clean", "night"]},
        secondary_metrics=[{"id": "mae", "test_sets": "prices"}],
    )
    assert (run.code, run.value("pr", "accuracy"), run.value("pr", "mae")) == (0, 0.8025, 0.5)


def test_a_column_that_is_private_in_one_set_stays_out_of_the_report(sets):
    sets.csv("night.csv", id=IDS["night"], label=IDS["night"] % 2, site=["SECRET"] * 20 + ["HIDDEN"] * 20)
    private = SETS | {"night": SETS["night"] | {"private": ["site"]}}
    run = evaluated(sets, PAIRED | {"each": "site"}, sets=private, **PAIR)
    assert run.code == 1
    assert "SECRET" not in json.dumps(run.report) + run.text


def test_sets_that_share_a_file_hide_each_others_labels(sets):
    sets.write("seen.py", "def predict(rows):\n    assert rows.columns == ['id']\n    return [0] * len(rows)\n")
    both = {name: {"path": "clean.csv"} | own for name, own in {"parity": {}, "site": {"label": "site"}}.items()}
    run = evaluated(sets, sets=both, candidates={"pr": {"predict": "seen.py:predict", "isolate": False}})
    assert run.check("pr", "metric:accuracy")["details"]["sets"] == {"parity": 0.5, "site": 0.2}


def test_samples_of_a_row_are_one_piece_of_evidence_and_the_worst_sets_misses_are_listed(sets):
    rule, selection = FLOOR | {"threshold": 0.6, "confidence": 0.95}, {"kind": "primary", "confidence": 0.95}
    once = evaluated(sets, rule).check("pr", "accuracy>=0.6")["comparison"]
    for name in SETS:
        header, *lines = (sets.path / f"pr-{name}.csv").read_text().splitlines()
        sets.write(f"pr-{name}.csv", "\n".join([header, *lines * 3]))
    run = evaluated(sets, rule, samples=3, selection=selection)
    assert run.check("pr", "accuracy>=0.6")["comparison"]["low"] == pytest.approx(once["low"])
    assert run.candidate("pr")["behind"] is False
    sets.write("pr-night.csv", "\n".join([header, *lines * 2, *(f"{row},{row % 2}" for row in IDS["night"])]))
    assert "see evalcontract-report/changes/task/night/" in sets.evaluate().check("pr", "metric:accuracy")["message"]


def test_outputs_are_compared_in_every_set(sets):
    for name, shift in ("main", 0), ("pr", 0.5):
        for own, rows in IDS.items():
            sets.csv(f"{name}-{own}.csv", id=rows, prediction=rows + 0.25 + shift * (own == "night"))
    run = evaluated(sets, {"outputs": "baseline"}, metric={"id": "mae"}, **PAIR)
    assert "outputs == baseline does not hold in the set `night`" in run.text
    assert (
        evaluated(sets, {"outputs": "baseline", "tolerance": {"absolute": 1}}, metric={"id": "mae"}, **PAIR).code == 0
    )


def half_width(project, ids, **data):
    truth(project, ids, rows_a_site=10)
    answer(project, "main", ids, **dict.fromkeys(ids, 0))
    answer(project, "pr", ids, **dict.fromkeys(ids, 20))
    sets, rule = {name: {"path": f"{name}.csv"} for name in ids}, PAIRED | {"confidence": 0.95}
    comparison = evaluated(project, rule, sets=sets, data=data, **PAIR).check("pr", "accuracy>=baseline")["comparison"]
    return comparison["low"] and comparison["difference"] - comparison["low"]


@pytest.mark.parametrize("data", [{}, {"cluster": "site"}], ids=["rows", "clusters"])
def test_copies_of_a_set_are_no_more_evidence_but_new_rows_are(project, data):
    rows = np.arange(200)
    one = half_width(project, {"a": rows}, **data)
    assert half_width(project, dict.fromkeys("abcd", rows), **data) == pytest.approx(one)
    assert half_width(project, {name: rows + 200 * n for n, name in enumerate("abcd")}, **data) < 0.55 * one


def test_ids_that_join_clusters_are_named_as_the_cause(project):
    rows = np.arange(200)
    half_width(project, {"a": rows, "b": rows}, cluster="site")
    project.csv("b.csv", id=rows, label=rows % 2, site=rows % 20)
    assert "the ids that the set `a` shares with other sets join its rows into 1 clusters" in project.evaluate().text


def test_the_worst_group_of_each_set_has_bounds_of_its_own(sets):
    rule = FLOOR | {"threshold": 0.2, "confidence": 0.95}
    check = evaluated(sets, rule, metric={"id": "accuracy", "by": "site"}).check("pr", "accuracy>=0.2")
    assert (check["outcome"], check["comparison"]["value"]) == ("passed", 0.575)
    assert check["comparison"]["method"] == "2 sets bounded apart, sharing the error"


def test_finished_values_take_confidence_only_over_seeds(sets):
    for seed in range(3):
        for name in SETS:
            sets.write(f"{name}{seed}.json", json.dumps({"accuracy": 0.9 + seed / 100}))
    rule, entry = FLOOR | {"confidence": 0.95}, {"pr": {"metrics": "{set}{seed}.json"}}
    comparison = evaluated(sets, rule, candidates=entry, seeds=[0, 1, 2]).check("pr", "accuracy>=0.8")["comparison"]
    assert comparison["low"] == pytest.approx(0.11 - 2.919986 * 0.01 / 3**0.5)  # the sets do not multiply the seeds
    run = evaluated(sets, rule, candidates={"pr": {"metrics": "{set}0.json"}})
    assert "`confidence` needs its results row by row" in run.text


def test_a_mean_at_the_limit_seldom_passes_although_a_small_set_shows_no_loss():
    assert mean_pass_rate(Sets((100, 1000), losing=(1, 0)), ALLOWANCE, 20) <= 0.05


def test_each_seeds_model_is_built_once_for_all_sets(sets):
    entry = RUNS | {"kwargs": {"seed": "{seed}"}, "isolate": False}
    run = evaluated(sets, FLOOR | {"threshold": 0.7, "confidence": 0.8}, candidates={"pr": entry}, seeds=[0, 1, 2])
    assert (run.code, run.value("pr", "accuracy")) == (0, 0.8)
    assert run.check("pr", "metric:accuracy")["details"]["seeds"] == {"0": 0.9, "1": 0.8, "2": 0.7}
    assert (sets.path / "builds.log").read_text().split() == ["0", "1", "2"]


def test_a_git_baseline_meets_todays_sets_and_both_can_be_replayed(sets):
    sets.write(".gitignore", "*.log\n*-report/\n")
    keys = {"candidates": {"main": RUNS | {"git": "main"}, "pr": RUNS}, "baseline": "main"}
    sets.commit()
    sets.write("m.py", MODEL.replace("seed=0", "seed=1"))
    for args in (), ("--eval-replay=first-report",):
        sets.write("task.yaml", contract(PAIRED, **keys))
        run = sets.evaluate(*args, report="second-report" if args else "first-report")
        assert (run.value("main", "accuracy"), run.value("pr", "accuracy")) == (0.9, 0.8)
    assert (sets.path / "builds.log").read_text().split() == ["1"]


def test_in_no_set_does_a_change_get_the_cached_answers_of_main(sets):
    sets.write(".gitignore", "*.log\n*-report/\n")
    sets.write("m.py", MODEL.replace("> seed", "> int(open('knob.txt').read())"))
    sets.write("knob.txt", "0")
    sets.commit()
    sets.write("knob.txt", "4")
    entry = RUNS | {"cache": ["m.py"]}
    run = evaluated(sets, PAIRED, candidates={"main": entry | {"git": "main"}, "pr": entry}, baseline="main")
    assert run.check("pr", "metric:accuracy")["details"]["sets"] == {"clean": 0.5, "night": 0.5}


def test_the_cache_asks_only_about_a_new_set_and_arms_that_share_it_need_no_interval(sets):
    sets.write(".gitignore", "*.log\n*-report/\n")
    entry = RUNS | {"cache": True}
    assert evaluated(sets, candidates={"pr": entry}).code == 0
    sets.commit()
    truth(sets, {"new": np.arange(200, 230)})
    keys = {"candidates": {"main": entry | {"git": "main"}, "pr": entry}, "baseline": "main"}
    run = evaluated(sets, PAIRED | {"confidence": 0.95}, sets=SETS | {"new": {"path": "new.csv"}}, **keys)
    assert run.code == 0, run.text
    assert "pr: 170 of 170 rows reused" in run.text
    assert "main: 140 of 170 rows reused" in run.text
    assert run.check("pr", "accuracy>=baseline")["comparison"]["method"] == "exact"


def test_shards_and_trials_take_each_sets_rows(sets):
    candidates = {"pr": RUNS | {"shards": 2}}
    assert evaluated(sets, candidates=candidates).value("pr", "accuracy") == 0.9
    assert (sets.path / "rows.log").read_text().split() == ["50", "20", "50", "20"]
    assert (sets.path / "builds.log").read_text().split() == ["0"]
    run = sets.evaluate("--eval-rows=10")
    assert (run.report["status"], run.candidate("pr")["values"]["accuracy"]["support"]) == ("partial", 20)
    assert "--eval-rows=failed cannot take a mean over `test_sets`" in sets.evaluate("--eval-rows=failed").text


def test_workers_and_merged_jobs_give_the_verdict_of_one_run(sets, capsys):
    candidates = PAIR["candidates"] | {"model": RUNS}
    selection = {"kind": "primary", "confidence": 0.95}
    whole = evaluated(sets, FLOOR | {"threshold": 0.5, "each": "set"}, candidates=candidates, selection=selection)

    def facts(report):
        return [[c[key] for key in ("name", "rank", "behind", "values")] for c in report["contracts"][0]["candidates"]]

    assert [behind for _, _, behind, _ in facts(whole.report)] == [False, True, False]
    assert facts(sets.run("-n2", process=True).report) == facts(whole.report)
    assert (sets.path / "builds.log").read_text().split() == ["0", "0"]
    for job, names in ("a", ["main"]), ("b", ["pr", "model"]):
        sets.run(*(f"task.yaml::{name}" for name in names), "--eval-allow-incomplete", report=job)
    assert main(["merge", "a", "b", "--output", "both"]) == 0, capsys.readouterr()
    assert facts(json.loads((sets.path / "both/report.json").read_text())) == facts(whole.report)


def test_every_format_has_the_leaderboard(sets):
    pytest.importorskip("jinja2")
    selection = {"kind": "primary", "confidence": 0.95}
    run = evaluated(sets, candidates=PAIR["candidates"], selection=selection, args=["--eval-html=page.html"])
    assert (
        "  accuracy by test set; * marks the best of a column:\n"
        "    rank  candidate  clean (share 1)  night (share 3)      mean  against the winner\n"
        "    1     main                  0.94           * 0.95  * 0.9475  winner\n"
        "    2     pr                  * 0.96             0.75    0.8025  behind\n"
    ) in run.text
    assert r"| 2 | pr | \* 0.96 | 0.75 | 0.8025 | behind |" in (run.folder / "report.md").read_text()
    page = (sets.path / "page.html").read_text()
    assert 'data-label="clean (share 1)"><b>* 0.96</b>' in page
    assert page.count('data-label="against the winner">behind<') == 2


def test_removing_a_set_or_changing_a_share_or_its_rows_needs_a_review(sets):
    sets.write("task.yaml", contract())
    sets.commit()
    sets.git("checkout", "-qb", "feature")
    protect = ["--eval-protect=main"]
    assert evaluated(sets, sets=dict(reversed(SETS.items())), args=protect).code == 0
    assert (
        "test set night: path night.csv -> (none)" in evaluated(sets, sets={"clean": SETS["clean"]}, args=protect).text
    )
    assert (
        "test set night: share 3.0 -> 1.0"
        in evaluated(sets, sets=SETS | {"night": {"path": "night.csv"}}, args=protect).text
    )
    truth(sets, {"night": IDS["night"][10:]})
    assert "night.csv is changed (the data" in evaluated(sets, args=protect).text


def test_each_set_may_be_pinned(sets):
    run = evaluated(sets, sets=SETS | {"night": SETS["night"] | {"sha256": "0" * 64}})
    assert run.code == 1
    assert "night.csv has the SHA-256" in run.text


SIZE = {"components": [{"kind": "measurement", "id": "size", "measurement": "model_bytes", "direction": "lower"}]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (contract(candidates={"pr": {"predictions": "pr.csv"}}), "`pr` would give every test set the same `predict"),
        (contract(data={"path": "more.csv"}), "`path` has no effect here: every test set has its own; to count that"),
        (contract(metric={"id": "accuracy", "test_sets": "clean"}), "no metric is taken in the set `night`"),
        (contract(secondary_metrics=[{"id": "f1", "test_sets": "nigth"}]), "did you mean `night`?"),
        (contract(sets={"night": SETS["night"]}), "`share` has no effect here"),
        (contract(sets={"a": {"path": "a.csv", "share": 0}}), "`share` must be greater than 0"),
        (contract(sets={"a": {"label": "x"}}), "`data` needs `path`"),
        (contract(sets={"../a": {"path": "a.csv"}}), "must be up to 60 letters, digits"),
        (contract(FLOOR, stop_early=True), "`stop_early` cannot be used with `test_sets`"),
        (contract(sets={}), "`test_sets` is too short"),
        (contract(sets={"a": {"path": "a.csv", "test_sets": {}}}), "unknown key `test_sets`"),
        (contract(FLOOR | {"each": "set", "min_rows": 5}), "test sets are never pooled"),
        (contract(candidates={"pr": {"checkpoint": "{set}.onnx"}}, evaluation=SIZE), "`size` is measured once, but"),
    ],
    ids=lambda value: "" if value.startswith("{") else value,
)
def test_what_would_be_dropped_or_misread_is_refused(project, text, expected):
    with pytest.raises(ContractError) as raised:
        load(project.write("task.yaml", text), WorkingTree(), known_names())
    assert expected in str(raised.value)
