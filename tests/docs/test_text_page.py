"""The page on generated text, and its example with a small stand-in for the model."""

import json
import shutil

import pytest

from support import ROOT, text_references
from support.manual import code_blocks

STAND_IN = '''
class Translator:
    """Translates by writing in capitals."""

    def __init__(self, beams=1, most_tokens=64):
        self.most_tokens = most_tokens

def predict(model, rows):
    return [" ".join(text.upper().split()[: model.most_tokens]) for text in rows["english"]]
'''


def test_the_page_fails_its_candidate_as_it_says(project):
    for _, title, text in code_blocks("how-to/gate-generated-text.md"):
        project.write(title, text)
    run = project.run()
    assert (run.code, run.value("main", "token_f1"), run.value("pr", "token_f1")) == (1, 1, pytest.approx(2 / 3))


def test_the_examples_contract_passes_one_arm_and_fails_the_clipped_one(project):
    shutil.copy(ROOT / "examples/translation/task.yaml", project.path)
    project.write("models.py", STAND_IN)
    sentences = [" ".join([*text_references.LATIN, "number", str(row)]) for row in range(200)]
    rows = ({"id": row, "english": text, "german": text.upper()} for row, text in enumerate(sentences))
    project.write("sentences.jsonl", "\n".join(map(json.dumps, rows)))
    run = project.run()
    assert (run.code, run.statuses["greedy"]) == (0, "eligible"), run.text
    assert run.check("clipped", "chrf>=baseline")["outcome"] == "failed"
