"""What a reviewer sees of a page."""

import json
import re

SCREENS = ({"width": 1280, "height": 800}, {"width": 390, "height": 844})
# The cells and figures that stick out sideways of any box around them, and the numbers that take two lines.
CUT = """() => [...document.querySelectorAll("td, th, .n")].filter(node => {
    const box = node.getBoundingClientRect(), range = document.createRange();
    if (!box.width) return false;
    for (let outer = node.closest(".fit, .card"); outer; outer = outer.parentElement)
        if (box.right > outer.getBoundingClientRect().right + 1) return true;
    if (!node.matches("td.n:not(.range), b.n")) return false;
    range.selectNode(node.firstChild);
    const lines = new Set([...range.getClientRects()].map(line => line.top));
    return lines.size > 1 || node.scrollWidth > box.width + 1 && node.matches("td");
}).map(node => node.textContent)"""


def is_on_first_screen(page, selector):
    bottom = page.locator(selector).last.evaluate("node => node.getBoundingClientRect().bottom")
    return 0 < bottom <= page.viewport_size["height"]


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def page_of_run(project):
    run = project.evaluate("--eval-html=page.html")
    assert run.report is not None, run.text
    return (project.path / "page.html").read_text()


def index_of(project):
    return (project.path / "evalcontract-report/changes/index.html").read_text()


def rows_in_index(project):
    """The first list, as the page's script gets it."""
    return json.loads(re.search('<script type="application/json">(.*?)</script>', index_of(project))[1])


def box_of(node, text):
    """Where the browser has put the first piece of text in a node that holds `text`."""
    return node.evaluate(
        """(node, text) => {
            const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), range = document.createRange();
            while (!walker.currentNode.data?.includes(text)) if (!walker.nextNode()) return null;
            const start = walker.currentNode.data.indexOf(text);
            range.setStart(walker.currentNode, start);
            range.setEnd(walker.currentNode, start + text.length);
            return range.getBoundingClientRect().toJSON();
        }""",
        text,
    )


def write_arms(project, label, candidates, *, metric="accuracy", rule='op: ">=", threshold: baseline', **columns):
    """A contract whose baseline is `main`. `candidates` has the answers of each, and the ids are r0, r1 and so on."""
    ids = [f"r{row}" for row in range(len(label))]
    project.csv("test.csv", id=ids, label=label, **columns)
    for name, answers in candidates.items():
        project.csv(f"{name}.csv", id=ids, prediction=answers)
    entries = ", ".join(f"{name}: {{predictions: {name}.csv}}" for name in candidates)
    project.write(
        "task.yaml",
        f"""
        metric: {{id: {metric}}}
        data: {{path: test.csv, id: id, label: label}}
        evaluation: {{constraints: [{{component: {metric}, {rule}}}]}}
        candidates: {{{entries}}}
        {"baseline: main" if "main" in candidates else ""}
        """,
    )
