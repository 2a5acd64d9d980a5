import runpy

from support.system_runs import copy_example, edit


def test_a_readme_costs_no_call_and_a_worse_prompt_few(project):
    copy_example(project, "cheap-gate", "how-to/pay-for-each-answer-once.md")
    runpy.run_path(str(project.path / "make_data.py"))
    project.write("README.md", "A project.")
    project.commit()
    assert project.evaluate().code == 0

    project.write("README.md", "Routes tickets.")
    unchanged = project.evaluate()
    assert unchanged.code == 0
    assert unchanged.text.count("0 asked in 0 calls") == 2

    edit(project, "prompts/route.json", '"password", "login"', '"passphrase"')
    worse = project.evaluate()
    assert worse.statuses["pr"] == "rejected"
    assert "pr: stopped early, after 125 of 2,000 rows" in worse.text
