"""Every key, metric and option has a description, and the reference's tables show today's."""

import json
import re
import runpy

import pytest

from pytest_evalcontract.cli import main

from support import ROOT

GENERATE = runpy.run_path(str(ROOT / "docs/generate.py"))


def is_a_sentence(text):
    return bool(text) and text.endswith(".") and not text.startswith(("It is", "They are")) and len(text) <= 120


@pytest.mark.parametrize("page", GENERATE["PAGES"], ids=lambda page: page.name)
def test_the_tables_are_up_to_date(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("<!-- generated") == len(GENERATE["BLOCK"].findall(text)), "a marker is misspelt or not closed"
    assert GENERATE["with_tables"](text) == text, "run `python docs/generate.py`"


def test_a_table_is_rewritten_and_keeps_its_links():
    stale = (
        "Above\n<!-- generated: Objective -->\n| [`trials`](more.md) | Old. |\n| `gone` | Old. |\n<!-- end -->\nBelow"
    )
    text = GENERATE["with_tables"](stale)
    assert "| [`trials`](more.md) | Pairs of runs before the first decision. | `10` |\n" in text
    assert "| `direction` | Which way is better: `higher` or `lower`. | required |\n" in text
    assert (text[:5], text[-5:], "Old" in text) == ("Above", "Below", False)


def test_every_key_is_described():
    fields = {f"{name}.{key}": f for name, node in GENERATE["SECTIONS"].items() for key, f in node.model_fields.items()}
    assert {"TaskFile.metric", "Endpoint.model", "Tool.contains"} <= fields.keys()
    assert [name for name, field in fields.items() if not is_a_sentence(field.description)] == []


@pytest.mark.parametrize(("table", "column"), [("metrics", 2), ("options", 1), ("doubts", 1), ("doubts", 2)])
def test_every_metric_option_and_doubt_is_described(table, column):
    _, *rows = GENERATE["TABLES"][table]()
    assert rows
    assert [row[0] for row in rows if not is_a_sentence(row[column])] == []


@pytest.mark.parametrize("kind", ["task", "validation", "verifiers"])
def test_an_editor_gets_the_descriptions(capsys, kind):
    assert main(["schema", kind]) == 0
    schema = json.loads(capsys.readouterr().out)
    keys = [item for section in (schema, *schema["$defs"].values()) for item in section["properties"].items()]
    assert [key for key, entry in keys if not entry.get("description")] == []


def test_every_argument_of_the_command_is_described(capsys, monkeypatch):
    def help_of(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help"])
        return capsys.readouterr().out

    monkeypatch.setenv("COLUMNS", "200")
    commands = re.findall(r"^    (\w+)  ", help_of(), re.MULTILINE)
    assert "schema" in commands
    for command in commands:
        arguments = re.findall(r"^  \S.*\n(?:    .*\n)*", help_of(command), re.MULTILINE)
        assert [text for text in arguments if not re.search(r"\S\s{2,}\S", text)] == [], command
