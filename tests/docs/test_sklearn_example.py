import shutil
import sys

import pytest

from support import ROOT

pytest.importorskip("sklearn")


def test_it_gates_scikit_learn_models_and_never_imports_torch(project):
    example = ROOT / "examples/sklearn"
    shutil.copytree(example, project.path / "examples/sklearn", ignore=shutil.ignore_patterns("trained", "*-report"))
    project.write(
        "conftest.py",
        """
        import sys

        asked = []
        sys.addaudithook(lambda event, args: event == "import" and args[0] == "torch" and asked.append(args[0]))

        def pytest_unconfigure():
            print("torch was imported:", bool(asked) or "torch" in sys.modules)
        """,
    )
    assert project.pytester.run(sys.executable, "examples/sklearn/train.py").ret == 0
    run = project.run("examples/sklearn", process=True)
    assert run.code == 0, run.text
    assert "torch was imported: False" in run.text
    assert run.statuses == {"logistic": "eligible", "forest": "rejected"}
    assert "forest: size <= 1000000 does not hold" in run.text
    assert run.value("logistic", "size") == (project.path / "examples/sklearn/trained/logistic.joblib").stat().st_size
    assert run.value("logistic", "log_loss") < 0.2
    assert run.candidate("logistic")["values"]["latency"]["support"] == 50
