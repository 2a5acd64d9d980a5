"""Files as people save them: the result of the clean file, or a message that names the cause."""

import csv
import io
import json
import unicodedata

import pytest

IDS = ["007", "7", "b 2", "010", "11", "12"]
LABELS = ["cat", "NA", "None", "café", "cat", "big cat"]
GUESSES = ["cat", "NA", "None", "café", "NA", "cat"]
VALUES = [1234.5, -2.25, 3, 0.125, 40000, 6]
ESTIMATES = [1230.5, -2.5, 3, 0.375, 40001, 6.5]


def table(rows, separator=",", **options):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


def padded(rows, shape):
    return "".join(",".join(shape.format(cell) for cell in row) + "\n" for row in rows)


def indexed(rows, name):
    return table([[name, *rows[0]], *([number, *row] for number, row in enumerate(rows[1:]))])


FORMS = {
    "clean": table,
    "semicolons": lambda rows: table(rows, ";"),
    "semicolons-decimal-commas": lambda rows: table(decimal_commas(rows), ";"),
    "quoted-decimal-commas": lambda rows: table(decimal_commas(rows)),
    "tabs": lambda rows: table(rows, "\t"),
    "bars": lambda rows: table(rows, "|"),
    "sep-line": lambda rows: "sep=;\n" + table(rows, ";"),
    "bom": lambda rows: "\ufeff" + table(rows),
    "crlf": lambda rows: table(rows).replace("\n", "\r\n"),
    "cr": lambda rows: table(rows).replace("\n", "\r"),
    "no-final-newline": lambda rows: table(rows).rstrip(),
    "header-case": lambda rows: table([[name.upper() for name in rows[0]], *rows[1:]]),
    "all-quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "padded": lambda rows: padded(rows, " {}\u00a0 "),
    "padded-quotes": lambda rows: padded(rows, ' "{}" '),
    "empty-rows": lambda rows: table([[], *rows[:3], [], ["", ""], ["  "], *rows[3:], [], []]),
    "empty-columns": lambda rows: table([[*row, "", ""] for row in rows]),
    "title": lambda rows: 'Results of "run 5", March\n\n' + table(rows),
    "pandas-index": lambda rows: indexed(rows, ""),
    "pandas-index-twice-saved": lambda rows: indexed(rows, "Unnamed: 0"),
    "columns-swapped": lambda rows: table([row[::-1] for row in rows]),
    "note-over-two-lines": lambda rows: table([[*rows[0], "note"], *([*row, 'a,\n"b"'] for row in rows[1:])]),
    "decomposed-accents": lambda rows: unicodedata.normalize("NFD", table(rows)),
}


def rows_of(name, values):
    return [["id", name], *zip(IDS, values, strict=True)]


def contract(metric, truth, files):
    candidates = json.dumps({file: {"predictions": file} for file in files})
    return f"metric: {{id: {metric}}}\ndata: {{path: {truth}, id: id, label: label}}\ncandidates: {candidates}\n"


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "value"), [("accuracy", LABELS, GUESSES, 4 / 6), ("mae", VALUES, ESTIMATES, 1.0)]
)
def test_saved_tables_give_the_clean_result(project, metric, truth, predicted, value):
    for name, form in FORMS.items():
        project.write(f"{name}/truth.csv", form(rows_of("label", truth)).encode())
        project.write(f"{name}/task.yaml", contract(metric, "truth.csv", ["../clean.csv"]))
        project.write(f"{name}.csv", form(rows_of("prediction", predicted)).encode())
    project.write("task.yaml", contract(metric, "clean/truth.csv", [f"{name}.csv" for name in FORMS]))
    run = project.run()
    values = {
        (found["path"], candidate["name"]): candidate["values"].get(metric, {}).get("value")
        for found in run.report["contracts"]
        for candidate in found["candidates"]
    }
    assert len(values) == 2 * len(FORMS)
    assert values == dict.fromkeys(values, value)


def test_saved_json_gives_the_clean_result(project):
    project.write("truth.csv", table(rows_of("label", LABELS)))
    lines = "".join(
        json.dumps({"ID": key, "Prediction": value}) + "\n" for key, value in zip(IDS, GUESSES, strict=True)
    )
    mapping = json.dumps(dict(zip(IDS, GUESSES, strict=True)), indent="\t", ensure_ascii=False)
    files = {"P.JSONL": lines.replace("\n", "\n\n"), "p.json": mapping}
    files |= {f"windows-{name}": "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    for name, text in files.items():
        project.write(name, text.encode())
    project.write("m.json", '\ufeff{\r\n"accuracy": 6.666666666666666E-1}'.encode())
    project.write("task.yaml", contract("accuracy", "truth.csv", files))
    project.write("task.pytest.yaml", "candidates: {finished: {metrics: m.json}}")
    run = project.run()
    assert [run.value(name, "accuracy") for name in [*files, "finished"]] == [4 / 6] * 5


def test_an_ambiguous_table_is_refused_with_its_cause(project):
    clean = table(rows_of("prediction", ESTIMATES))
    whole = table(rows_of("prediction", [1230, 2, 3, 0, 40001, 6]))
    noted = table([["id", "note", "prediction"], *zip(IDS, "uvwxyé", ESTIMATES, strict=True)])
    cases = {
        "utf16.csv": (clean.encode("utf-16"), "utf16.csv:1: this is not UTF-8 text; save the file as UTF-8"),
        "utf16le.csv": (clean.encode("utf-16-le"), "save the file as UTF-8"),
        "latin.csv": (noted.encode("cp1252"), "latin.csv:7: this is not UTF-8 text"),
        "commas.csv": (whole.replace("1230", '"1,230"'), "commas.csv:2: `prediction` is `1,230`; its mark may be"),
        "points.csv": (whole.replace(",", ";").replace("1230", "1.230"), "is `1.230`; its mark may be"),
        "both.csv": (clean.replace("1230.5", '"1,230.5"'), "both.csv:2: `prediction` is `1,230.5`; every row needs"),
        "unquoted.csv": (clean.replace("-2.5", "-2,5"), "unquoted.csv:3: more values than the header on line 1"),
        "spare.csv": (clean.replace("\n", ",\n").replace("-2.5,", "-2,5"), "spare.csv:3: more values than the header"),
        "percent.csv": (clean.replace("6.5", "6.5%"), "percent.csv:7: `prediction` is `6.5%`"),
        "inches.csv": (noted.replace("w", '5" disk'), "inches.csv:4: a stray quotation mark"),
        "open.csv": ("Title\n" + noted.replace("x", '"x'), "open.csv:6: a stray quotation mark"),
        "lines.csv": (noted.replace("v", '"v\nv"').replace("6.5", "?"), "lines.csv:8: `prediction` is `?`"),
        "total.csv": (clean + "Total,9\n", "not in the data (Total; first at total.csv:8)"),
        "shards.csv": (clean.replace("\n11,", "\nid,prediction\n11,"), "shards.csv:6: the header stands here again"),
        "fence.csv": (f"```csv\n{clean}```\n", "fence.csv:1: this is a Markdown code fence"),
    }
    for name, (content, _) in cases.items():
        project.write(name, content)
    project.write("truth.csv", table(rows_of("label", VALUES)))
    project.write("task.yaml", contract("mae", "truth.csv", cases))
    run = project.run()
    assert set(run.statuses.values()) == {"invalid"}
    for name, (_, message) in cases.items():
        assert message in run.check(name, "evidence")["message"]


def test_saved_contracts_are_found_and_read(project):
    clean = "# A gate\nmetric:\n  id: accuracy\ncandidates:\n  a:\n    metrics: ../m.json\n"
    forms = {
        "bom/task.yaml": "\ufeff" + clean,
        "crlf/task.yaml": clean.replace("\n", "\r\n"),
        "cr/task.yaml": clean.replace("\n", "\r"),
        "markers/task.yml": f"---\n{clean}...\n",
        "indented/task.yaml": "  " + clean.replace("\n", "  \n  "),
        "capitals/Task.YAML": clean,
        "json/task.yaml": json.dumps({"metric": {"id": "accuracy"}, "candidates": {"a": {"metrics": "../m.json"}}}),
    }
    project.write("m.json", '{"accuracy": 0.5}')
    for name, text in forms.items():
        project.write(name, text.encode())
    assert {found["path"]: found["winner"] for found in project.run().report["contracts"]} == dict.fromkeys(forms, "a")

    project.write("utf16/task.yaml", clean.encode("utf-16"))
    project.write("tab/task.yaml", clean.replace("  id", "\tid").encode())
    project.write("web/task.yaml", clean.replace("id: ", "id:\u00a0").replace("cand", "  direction: higher\ncand"))
    run = project.run()
    assert run.code != 0
    for message in ("utf16/task.yaml:1: this is not UTF-8 text", "indent with spaces", "replace its no-break spaces"):
        assert message in run.text
