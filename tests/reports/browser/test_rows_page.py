"""`changes/index.html`, as a reviewer works with it."""

import json
import shutil

import numpy as np
import pytest

from pytest_evalcontract.cli import main

from support import ROOT, boxes
from support.browser import box_of, index_of, is_on_first_screen, rows_in_index, words, write_arms
from support.masks import save_masks, write_contract
from support.reporting import AWKWARD

ANIMALS = ["cat", "dog", "fox"] * 400


def ids(page):
    return words(page, ".id")


def write_three_hundred(project):
    """The 300 oldest get worse, and the ten youngest better."""
    main, pr = ["dog"] * 15 + ANIMALS[15:], [*ANIMALS[:900], *ANIMALS[901:], "cat"]
    write_arms(project, ANIMALS, {"main": main, "pr": pr}, age=range(1200), site=["east", "west"] * 600)
    project.evaluate()


def test_three_hundred_rows_can_be_reached_narrowed_and_searched(project, screens):
    write_three_hundred(project)
    for page in screens(index_of(project)):
        assert is_on_first_screen(page, ".changed-row:first-child")
        assert words(page, ".changed-row")[0] == "r900 1 → 0 truth cat main cat pr dog age 900 site east"
        assert (page.inner_text(".status"), words(page, ".left-out")) == ("Rows 1 to 25 of 310", [])
        page.get_by_role("button", name="Next").click()
        assert ids(page)[0] == "r925"
        seen = page.evaluate("""() => {
            const [previous, next] = document.querySelectorAll(".pager button"), seen = [];
            for (previous.click(); ; next.click()) {
                seen.push(...[...document.querySelectorAll(".id")].map(node => node.textContent));
                if (next.disabled) return seen;
            }
        }""")
        assert seen[:300] == [f"r{row}" for row in range(900, 1200)]
        assert words(page, ".rise") == ["0 → 1"] * 10

        page.fill("[name=id]", " R11 ")
        assert (ids(page)[:2], page.inner_text(".status")) == (
            ["r11", "r1100"],
            "Rows 1 to 25 of 101 that match, among 310",
        )
        page.fill("[name=id]", "r77")
        assert page.inner_text(".status") == "None of the 310 rows in this list matches"
        page.fill("[name=id]", "")
        choose(page, "slice", "age > 899 (300)")
        choose(page, "class", "fox (105)")
        assert "of 100 that match" in page.inner_text(".status")
        choose(page, "slice", "site = west (154)")
        assert ids(page)[:2] == ["r905", "r911"]
        page.fill("[name=page]", "99")
        page.press("[name=page]", "Enter")
        assert page.inner_text(".status") == "Rows 51 to 52 of 52 that match, among 310"
        choose(page, "change", "got worse (300)")
        assert page.inner_text(".status") == "Rows 1 to 25 of 50 that match, among 310"


def choose(page, menu, name):
    options = [
        text.replace("\u2068", "").replace("\u2069", "")
        for text in page.locator(f"[name={menu}] option").all_text_contents()
    ]
    page.select_option(f"[name={menu}]", index=options.index(name))


def test_a_list_says_how_many_rows_and_columns_it_leaves_out(project, screens, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.report.page.index._ROOM", 16_000)
    columns = {f"c{number}": ["x"] * 300 for number in range(32)}
    write_arms(project, ["a", "b"] * 150, {"main": ["a", "b"] * 150, "pr": ["b", "a"] * 150}, **columns)
    project.evaluate()
    for page in screens(index_of(project)):
        assert words(page, ".left-out") == [
            "This list has the first 106 of 300 rows, the worst first. It leaves out 194.",
            "It leaves out 2 columns of the data, which the CSV has.",
        ]
        assert page.inner_text(".status") == "Rows 1 to 25 of 106"


def test_answers_that_differ_only_late_are_shown_from_there(project, screens):
    start, end = "The terms stay as they were agreed. " * 100, " Thank you."
    before, after = (f"{start}The fee is {fee} euros.{end}" for fee in ("ten", "ninety"))
    write_arms(project, [before, "b"], {"main": [before, "b"], "pr": [after, "b"]}, metric="exact_match")
    project.evaluate()
    for page in screens(index_of(project)):
        assert (words(page, "del"), words(page, "ins")) == (["ten"], ["ninety"])
        assert words(page, "dd")[2].startswith("[3,411 characters before]")
        page.locator("ins").scroll_into_view_if_needed()


def test_rows_of_a_fixed_limit_have_no_baseline_and_a_link_opens_its_list(project, screens):
    rule = 'op: ">=", threshold: 0.9'
    write_arms(project, ["نعم", "لا"] * 3, {"first": ["لا"] * 6, "second": ["نعم"] * 6}, rule=rule, note=["رقم 5."] * 6)
    project.evaluate("--eval-html=report.html")
    assert "changes/index.html#changes/task/second" in (project.path / "report.html").read_text()
    for page in screens(index_of(project)):
        assert words(page, ".changed-row")[0] == "r0 0 truth نعم first لا note رقم 5."
        assert words(page, "del, ins") == []
        note = page.locator(".cells dd").first
        assert box_of(note, ".")["right"] <= box_of(note, "رقم")["left"]
        page.evaluate("location.hash = document.querySelectorAll('.listing')[1].id")
        page.reload()
        assert ids(page) == ["r0", "r2", "r4", "r1", "r3", "r5"]


def test_cases_say_what_broke_and_how_often(project, screens):
    project.write("cases.yaml", "- {id: capital, question: Of France?, expect: [{type: contains, value: Paris}]}")
    project.csv("pr.csv", id=["capital"] * 3, prediction=["Paris", "Lyon", "Paris"])
    project.write(
        "task.yaml",
        """
        metric: {id: expectations}
        data: {path: cases.yaml, id: id, label: expect}
        samples: 3
        candidates: {pr: {predictions: pr.csv}}
        """,
    )
    project.evaluate()
    for page in screens(index_of(project)):
        (row,) = words(page, ".changed-row")
        assert row.startswith("capital right in 2 of 3 broke contains: Paris")
        assert row.endswith("pr Paris | Lyon question Of France?")


def test_users_text_stays_text_and_no_other_script_may_run(project, visit):
    texts = [*AWKWARD, "</script><!--<script>", "__proto__"]
    project.write("test.json", json.dumps([{"id": text, "label": text, AWKWARD[0]: text} for text in texts]))
    project.write("main.json", json.dumps(dict(zip(texts, texts, strict=True))))
    project.write("pr.json", json.dumps(dict.fromkeys(texts, texts[-2])))
    contract = {
        "metric": {"id": "accuracy"},
        "data": {"path": "test.json", "id": "id", "label": "label"},
        "evaluation": {"constraints": [{"component": "accuracy", "op": ">=", "threshold": "baseline"}]},
        "candidates": {"main": {"predictions": "main.json"}, texts[0]: {"predictions": "pr.json"}},
        "baseline": "main",
    }
    project.write("task.yaml", json.dumps(contract))
    project.evaluate()
    page = visit(index_of(project))
    assert (page.title(), page.locator("script").count(), page.locator("img, [onmouseover]").count()) == (
        "Rows and errors",
        2,
        0,
    )
    assert {AWKWARD[0], "\\x1b[31mred\\x1b]0;title\\x07\\x0d\\u202e"} <= set(page.locator("dd").all_text_contents())

    other = page.context.browser.new_page()
    other.set_content(index_of(project).replace("</body>", "<script>document.title = 'ran'</script></body>"))
    assert (other.title(), len(ids(other))) == ("Rows and errors", len(texts) - 1)
    other.close()


def test_the_rows_of_a_released_report_are_shown(project, visit):
    shutil.copytree(ROOT / "tests/stored/fb07d73/report", project.path / "job")
    main(["merge", "job", "--output=evalcontract-report"])
    page = visit(index_of(project))
    section = page.locator("[id='changes/systems/task/command.csv']")
    section.evaluate("node => node.open = true")
    section.locator(".changed-row").first.wait_for()
    assert words(section, ".changed-row")[0].endswith("r50 1 → 0 truth 1 main 1 command 0 x 50 site north")


def test_a_picture_stays_with_its_row(project, screens):
    truth = np.zeros((8, 12), np.uint8)
    truth[:4, :6], truth[4:, 6:] = 1, 2
    for name, masks in ("truth", [truth] * 10), ("main", [truth] * 10), ("pr", [truth % 2] * 5 + [truth & 2] * 5):
        save_masks(project, name, masks)
    write_contract(project, {})
    project.evaluate()
    for page in screens(index_of(project)):
        assert words(page, ".left-out") == ["Only the first 8 rows have a picture."]
        assert page.locator(".picture").count() == 8
        assert page.locator("[name=class] option").count() == 3
        page.fill("[name=id]", "m9")
        assert page.locator(".picture").count() == 0
        page.fill("[name=id]", "m6")
        assert words(page, "figcaption") == ["truth", "main", "pr"]


@pytest.mark.parametrize(("threshold", "panels"), [("baseline", ["truth", "main", "pr"]), (0.9, ["truth", "pr"])])
def test_boxes_are_drawn_and_narrowed_to_a_class(project, screens, threshold, panels):
    """`pr` misses the dog, which is on every other image."""
    cat, dog = {"category_id": 1, "bbox": [10, 20, 40, 30]}, {"category_id": 2, "bbox": [60, 40, 50, 40]}
    images = [{"id": n, "width": 120, "height": 90, "label": [cat, dog][: 1 + n % 2]} for n in range(12)]
    truth = boxes.as_coco(images, ("cat", "dog"))
    found = [box | {"score": 0.9} for box in truth["annotations"]]
    for name, content in ("truth", truth), ("main", found), ("pr", [box for box in found if box["category_id"] == 1]):
        project.write(f"{name}.json", json.dumps(content))
    boxes.write_contract(project, {"component": "coco_ap", "op": ">=", "threshold": threshold})
    run = project.evaluate()
    assert f"class      dog: {'1 -> ' * ('main' in panels)}0 (in 6 rows)" in run.text, run.text
    assert sorted(rows_in_index(project)["own"]["id"], key=int) == ["1", "3", "5", "7", "9", "11"]  # none without a dog
    for page in screens(index_of(project)):
        choose(page, "class", "dog (6)")
        assert ids(page) == ["1", "3", "5", "7", "9", "11"]
        assert words(page.locator(".changed-row").first, "figcaption") == panels
