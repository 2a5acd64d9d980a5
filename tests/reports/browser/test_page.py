"""The page of `--eval-html`."""

from itertools import combinations, product, repeat

import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.validation.schema import Objective, Threshold
from pytest_evalcontract.report.model import Provenance, contract_report, report_of
from pytest_evalcontract.report.page.html import render
from pytest_evalcontract.report.text import one_line
from pytest_evalcontract.verdict.experiment import Design
from pytest_evalcontract.verdict.records import Check, Component, Plan, Record, Value

from support.browser import CUT, box_of, is_on_first_screen, page_of_run, words, write_arms
from support.reporting import AWKWARD, awkward_project, sweep
from support.reviews import FORMULA, contract_of, crowd, review, write_regional_gate


def contrast(page, selector, ink):
    def luminance(target, name):
        colour = page.locator(target).first.evaluate(f"node => getComputedStyle(node).{name}")
        parts = [((int(part) / 255 + 0.055) / 1.055) ** 2.4 for part in colour[4:-1].split(",")]
        return 0.2126 * parts[0] + 0.7152 * parts[1] + 0.0722 * parts[2] + 0.05

    low, high = sorted([luminance(selector, ink), luminance(".card", "backgroundColor")])
    return high / low


def test_the_page_shows_each_part_in_light_and_dark(visit):
    page = visit(render(sweep(["a", "b", "c"], gate="all")))
    assert page.inner_text("body").split()[1] == "Failed"
    assert page.locator("h3").all_inner_texts() == [
        "Why",
        "Ranking",
        "How the ranking was decided",
        "Margins",
        "Trade-offs",
        "Each term's share of the score",
        "Distribution of latency",
        "Confusion matrices",
    ]
    assert "does not hold" in page.inner_text(".ranking tr:has(.rejected)")
    assert page.inner_text(".margins tbody .name") == "c"  # it blocks, so it comes first
    cells = page.locator(".margins tbody tr").nth(1).locator(".n").all_inner_texts()
    assert cells == ["+0.02", "0.85", "0.84", ">= 0.83", "+0.01", "0 to +0.03"]
    for outcome, allowed in (("passed", True), ("failed", False)):
        left = page.locator(f".gauge.{outcome} i").first.evaluate("node => parseFloat(node.style.left)")
        assert (left > 50) == allowed
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for selector, ink in (("svg text", "fill"), (".key", "color"), (".rejected", "color"), (".eligible", "color")):
            assert contrast(page, selector, ink) >= 4.5
    assert len(backgrounds) == 2


def test_a_thousand_candidates(visit):
    source = render(sweep([f"run-{number}" for number in range(1000)]))
    page = visit(source)
    assert page.locator(".ranking tbody tr").count() == 1000
    assert page.locator(".ranking tbody tr").first.get_attribute("class") == "winner"
    assert "Of 1,000 candidates, 12 are shown" in page.inner_text("main")
    assert page.evaluate("document.body.scrollHeight") < 10 * 700
    assert len(source) < 2_000_000


def test_users_text_stays_text(project, visit):
    awkward_project(project)
    project.run("--eval-html=page.html")
    page = visit((project.path / "page.html").read_text())
    assert page.title() == "Evaluation contracts: failed"
    assert page.locator("script, img, [onmouseover]").count() == 0
    for name in AWKWARD:
        assert one_line(name).replace("\\n", "\n") in page.text_content(".ranking")
    assert AWKWARD[0] in page.locator(".matrix th").evaluate_all("nodes => nodes.map(node => node.title)")
    assert AWKWARD[0] in page.text_content(".matrix")
    assert AWKWARD[0] in page.text_content(".why")


def test_a_plot_shows_names_as_they_are_written(visit):
    names = ["$\\frac{$", "<b>#0000a1</b>", "模型 $x$"]
    assert set(names) <= set(visit(render(sweep(names))).locator("svg text").all_text_contents())


def test_an_experiment_beside_a_broken_contract(project, visit):
    main(["init", "--template=experiment"])
    project.write("broken/task.yaml", "metric: {id: accuracy}\nbasline: main\n")
    project.run("--continue-on-collection-errors", "--eval-html=page.html")
    broken, experiment = visit((project.path / "page.html").read_text()).locator("article").all_inner_texts()
    assert "broken/task.yaml:2: unknown key `basline`" in broken
    for said in ("confirmed (target)", "Distribution of steps", "Advice (not checked)", "check:bench"):
        assert said in experiment


def test_each_failure_comes_first_and_a_by_rule_names_both_groups(project, screens):
    names = "accuracy", "macro_f1", "worst_region"
    write_regional_gate(project, *(f'component: {name}, op: ">=", threshold: baseline' for name in names))
    for page in screens(page_of_run(project)):
        accuracy, _, region = words(page, ".figures")
        assert accuracy == "value 0.83 200 rows baseline 0.88 allowed >= 0.88 short by 0.05"
        assert is_on_first_screen(page, ".figures")
        for text in (region, words(page, ".margins tbody tr")[2]):
            assert "0.76 worst group: region = east" in text
            assert "0.8 worst group: region = west" in text
        assert "winner" not in page.inner_text("main")


def test_slices_references_and_seeds(project, screens):
    more = """
seeds: [0, 1]
references: [last_release]
candidates: {main: {predictions: main.csv}, last_release: {predictions: main.csv}, pr: {predictions: "pr{seed}.csv"}}
"""
    rule = 'component: accuracy, op: ">=", threshold: '
    write_regional_gate(project, rule + "last_release", rule + "baseline, each: region", more=more, seeds=(0, 1))
    for page in screens(page_of_run(project)):
        reference, each = words(page, ".figures")
        assert reference.startswith("value 0.8275 mean of 2 seeds; 200 rows last_release 0.88")
        assert each.startswith("value 0.755 region = east, 100 rows baseline 0.96")
        assert "region = east 100 0.755 0.96 failed" in words(page, ".rows tr")
        assert "pr accuracy 0.83 0.825" in words(page, ".rows tr")
        assert words(page, ".caption")[0] == "pr[seed=0]"


def test_the_required_candidate_comes_first_and_in_full(screens):
    for page in screens(render(crowd())):
        assert "pr must be eligible" in page.inner_text(".gate")
        assert "60 eligible, 1 rejected" in page.inner_text(".gate")
        assert "pr (required)" in words(page, ".ranking tbody tr")[0]
        assert is_on_first_screen(page, ".ranking .rejected")
        assert page.locator(".star, .winner").count() == 0
        assert words(page, ".caption")[0] == page.text_content("details h4") == "pr"
        assert "pr" in page.locator("svg").first.locator("text").all_text_contents()


def test_matrices_that_are_left_out_say_so(project, screens):
    project.csv("data.csv", id=range(40), label=[f"c{number}" for number in range(40)])
    project.csv("pr.csv", id=range(40), prediction=[f"c{number}" for number in range(40)])
    contract = "metric: {id: accuracy}\ndata: {path: data.csv, id: id, label: label}\n"
    project.write("task.yaml", contract + "candidates: {pr: {predictions: pr.csv}}")
    for page in screens(page_of_run(project)):
        assert "There is no matrix for pr: 40 labels are too many to draw." in page.inner_text("main")


def test_a_matrix_that_is_too_wide_gives_way_to_its_mistakes(screens):
    counts = [[1200 if row == column else row * (column == 0) for column in range(16)] for row in range(16)]
    confusion = {"labels": [f"class {number}" for number in range(16)], "counts": counts}
    for page in screens(render(review({"pr": (0.9, 1)}, details={"confusion": confusion}))):
        is_phone = page.viewport_size["width"] == 390
        assert page.is_visible(".matrix") != is_phone
        for said in ("15 of class 15 became class 0", "7 rarer mistakes, of 28 rows, are in report.json"):
            assert (said in page.inner_text("main")) == is_phone


def test_a_formula_says_why_the_less_accurate_model_won(screens):
    for page in screens(render(review({"fast": (0.85, 14), "exact": (0.95, 49.87)}, terms=FORMULA))):
        assert words(page, ".prose pre")[1:] == [
            "fast leads exact by 0.225: 0.675 against 0.45",
            "to win, exact would need latency below 22 (it has 49.87)",
            "exact has a better accuracy than fast (0.95 against 0.85), but only the score ranks",
            "the latency of exact is 49.87, which is clipped and counts as 40",
        ]
        assert "ranked by a score, the weighted mean of accuracy (weight 1" in page.inner_text(".prose")
        assert "49.87" in words(page, ".ranking .n")
    page.add_style_tag(content=".fit { container: none }")  # without stacking, the phone does cut a number
    assert "1,234,567" in page.evaluate(CUT)


def test_a_tie_gives_its_rule_and_a_near_tie_its_digits(screens):
    for page in screens(render(review({"a": (0.90000002, 1), "b": (0.90000002, 2), "c": (0.90000001, 3)}))):
        assert words(page, ".ranking [data-label=accuracy]") == ["0.90000002", "0.90000002", "0.90000001"]
        assert "a, b tie exactly" in page.inner_text(".prose")
        assert "a wins because it is declared first" in page.inner_text(".prose")


def test_long_names_stay_distinct_and_wrap(screens):
    names = [f"resnet50_imagenet_finetuned_lr{rate}_warmup500_cosine_batch256_augmented_final" for rate in (1, 3, 5)]
    values = {name: (0.85 + number / 50, 10 + 9 * number) for number, name in enumerate(names)}
    for page in screens(render(review(values, terms=FORMULA))):
        for plot in page.locator("svg").all():
            labels = [text.removeprefix("★ ") for text in plot.locator("text").all_text_contents() if "…" in text]
            assert sorted(labels) == [f"…lr{rate}_…" for rate in (1, 3, 5)]


def test_a_candidate_that_lacks_a_gpu_is_marked_as_not_run(screens):
    for page in screens(render(review({"cpu": (0.9, 5), "gpu": (0.95, None)}))):
        assert words(page, ".ranking .pill") == ["eligible", "not run"]
        assert "○ not run" in words(page, ".key span")
        assert "✕ out" not in words(page, ".key span")
        assert page.locator("main .rejected, svg use[style*='--failed']").count() == 0


@pytest.mark.parametrize(
    ("minimum", "gain", "allowed"),
    [(Threshold("ratio", 5, "5x"), "467x", ">= 5x"), (Threshold("improvement", 0.1, "10%"), "99.8%", ">= 10%")],
)
def test_a_gain_has_its_unit(screens, monkeypatch, minimum, gain, allowed):
    monkeypatch.setattr(Design, "tiers", {"minimum": minimum})
    objective = Objective.model_construct(metric="solve_ms", direction="lower", trials=8, max_trials=None)
    found = Design(objective, None).run(repeat((2.0, 934.2)))
    check = Check(candidate="new", id="objective", stage="constraint", component="solve_ms", file="v.yaml", line=1)
    ruling = {"outcome": found.outcome, "message": found.message, "comparison": found.comparison}
    record = Record(candidate="new", check="objective", value=Value(value=2), **ruling)
    ranking = {"primary": "solve_ms", "components": [Component(id="solve_ms", direction="lower")]}
    rules = Plan(path="v.yaml", kind="validation", candidates=["new"], required=["new"], checks=[check], **ranking)
    for page in screens(render(report_of([contract_report(rules, [record])], Provenance()))):
        assert words(page, ".margins [data-label=value]")[0].split()[0] == gain
        assert words(page, ".margins [data-label=allowed]") == [allowed]
        assert page.inner_text(".answer").endswith(f"at {gain}")


def test_the_failed_contract_is_the_first_of_six(screens):
    values = {"a": (0.9, 1), "b": (0.9, None), "c": (0.9, 1), "d": (0.9, 1), "e": (0.9, 1), "f": (0.7, 1)}
    contracts = [contract_of({"pr": own}, path=f"{name}/task.yaml", terms=FORMULA) for name, own in values.items()]
    for page in screens(render(report_of(contracts, Provenance()), "changes/index.html")):
        assert words(page, "h2")[:3] == ["f/task.yaml failed", "b/task.yaml partial", "a/task.yaml passed"]
        assert words(page, ".why")[0].startswith("Why pr: accuracy >= 0.8 does not hold")
        assert is_on_first_screen(page, ".figures")


SIXTY = [
    f"resnet_bs{batch}_lr{rate}e-4_wd{decay}_aug"
    for batch, rate, decay in product((128, 256, 512), range(1, 6), ("01", "05", "10", "20"))
]


def test_the_ranking_of_sixty_is_near_the_top_in_spite_of_a_baseline(project, screens):
    labels = ["a", "b"] * 50
    answers = {name: ["b"] * (2 + place) + labels[2 + place :] for place, name in enumerate(reversed(SIXTY))}
    write_arms(project, labels, answers | {"main": ["b"] * 20 + labels[20:]})
    for page in screens(page_of_run(project)):
        ranking = page.locator(".card:has(.ranking)")
        assert ranking.bounding_box()["y"] < page.viewport_size["height"]
        assert f"come before {SIXTY[-1]}, which is ranked first" in ranking.inner_text()
        assert page.locator(".changes[open]").count() <= 3


def test_plots_of_sixty_give_whole_names_and_mark_the_winner(screens):
    values = {name: (0.81 + place * 37 % 60 / 400, 5 + place * 7 % 31) for place, name in enumerate(SIXTY)}
    report = review(values, terms=FORMULA)
    winner = report.contracts[0].winner
    for page in screens(render(report)):
        trade_off, distribution = (page.locator(f"[aria-label$=' {end}']") for end in ("against latency", "of latency"))
        for plot in trade_off, distribution:
            labels = plot.locator("text", has_text="resnet")
            assert f"★ {winner}" in labels.all_text_contents()
            assert {text.removeprefix("★ ") for text in labels.all_text_contents()} <= set(SIXTY)
        assert "Of 60 candidates, only the winner" in page.inner_text("main")
        trade_off.evaluate("node => node.closest('.card').scrollIntoView()")


@pytest.mark.parametrize(("fallen", "more"), [(8, 0), (25, 15)])
def test_each_cut_list_of_a_fall_says_what_it_leaves_out(project, screens, fallen, more):
    labels = [f"class{row % 40}" for row in range(400)]
    answers = [f"class{30 + row // 40}" if row % 40 < fallen else label for row, label in enumerate(labels)]
    write_arms(project, labels, {"main": labels, "pr": answers})
    for page in screens(page_of_run(project)):
        classes = page.locator(".changes table", has_text="became")
        assert words(classes, ".fall") == ["1 → 0"] * (fallen - more)
        assert words(classes, "tbody tr")[0].endswith("class32 (1) and 7 more")
        assert ("This list leaves out 15 more." in page.inner_text(".changes")) == bool(more)
        assert f"Worst rows 10 of {10 * fallen}" in words(page, "h4")
        classes.evaluate("node => node.previousElementSibling.scrollIntoView()")


def test_long_japanese_classes_lie_flat_and_apart(project, screens):
    names = [
        f"{topic}に関するお問い合わせ・法人のお客様向け"
        for topic in ("請求と支払い", "配送の遅延", "返品と交換", "解約")
    ]
    labels = names * 10
    write_arms(project, labels, {"main": labels, "pr": labels[1:5] + labels[4:], "next": labels[2:10] + labels[8:]})
    for page in screens(page_of_run(project)):
        matrices = page.locator(".matrix")
        assert words(matrices.first, "tr:first-child th") == ["#1", "#2", "#3", "#4"]
        assert words(matrices.first, ".class") == [f"{name} #{place}" for place, name in enumerate(sorted(names), 1)]
        for one, other in combinations([matrix.bounding_box() for matrix in matrices.all()], 2):
            assert one["x"] + one["width"] <= other["x"] or one["y"] + one["height"] <= other["y"]
        matrices.first.evaluate("node => node.closest('.card').scrollIntoView()")


def test_an_arabic_slice_keeps_its_place_before_its_count(project, screens):
    labels, north = ["نعم", "لا"] * 60, "المنطقة الشمالية"
    arms = {"main": labels, "pr": ["لا"] * 60 + labels[60:]}
    rule = 'op: ">=", threshold: baseline, each: region'
    write_arms(project, labels, arms, rule=rule, region=[north] * 60 + ["south"] * 60)
    for page in screens(page_of_run(project)):
        for selector, name, count in (".figures small", north, "60"), (".changes td", "لا", "30"):
            node = page.locator(selector, has_text=name).first
            named, counted = box_of(node, name), box_of(node, count)
            assert named["right"] <= counted["left"] or named["bottom"] <= counted["top"] + 1
        assert not page.locator("[title*='<'], [data-label*='<'], [aria-label*='<']").count()
