"""The pages on doubts. That their table is the code's is held by test_generated.py."""

from pytest_evalcontract.contract.doubts import Assumption

from support import ROOT
from support.manual import code_blocks


def test_the_page_blocks_its_candidate_and_then_lifts_the_doubt(project):
    *files, (_, _, message), (_, _, assumption) = code_blocks("how-to/settle-a-doubt.md")
    for _, title, text in files:
        project.write(title, text)
    run = project.run()
    assert (run.code, message in run.text) == (1, True), run.text
    project.write("task.yaml", (project.path / "task.yaml").read_text() + assumption)
    run = project.run()
    assert (run.code, "Mail that it is unsure of is delivered." in run.text) == (0, True)


def test_every_doubt_is_in_the_table_and_is_raised_somewhere():
    table = (ROOT / "docs/reference/doubts.md").read_text()
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    for assumption in Assumption:
        assert f"| `{assumption.word}" in table
        assert assumption.remedy in table
        assert f"Assumption.{assumption.name}" in source
