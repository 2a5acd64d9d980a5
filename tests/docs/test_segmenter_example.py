import runpy
import shutil

from support import ROOT
from support.manual import blocks_in

PAGE = "how-to/gate-a-segmenter.md"


def test_the_segmenter(project):
    example = ROOT / "examples/segmenter"
    assert blocks_in(PAGE, "yaml") == [(example / "task.yaml").read_text()]
    for name in ("make_data.py", "segmenter.py", "task.yaml"):
        shutil.copy(example / name, project.path)
    runpy.run_path(str(project.path / "make_data.py"))
    run = project.evaluate()
    assert run.code == 0, run.text
    assert run.statuses == {"main": "eligible", "smoother": "eligible", "stricter": "rejected"}
    table, log = blocks_in(PAGE, "text")
    assert (project.path / "scans.csv").read_text().startswith(table)
    assert log.strip() in run.text, run.text
    assert (run.folder / "changes/index.html").read_text().count("data:image/jpeg") >= 24


def test_the_image_classifiers_page_shows_its_example():
    contract = (ROOT / "examples/image-classifier/task.yaml").read_text()
    assert blocks_in("how-to/gate-an-image-classifier.md", "yaml") == [contract]
