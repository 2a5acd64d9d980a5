import pytest

from support.paid import Paid


@pytest.fixture
def paid(project, tmp_path_factory, monkeypatch):
    bill = tmp_path_factory.mktemp("bill") / "calls"
    monkeypatch.setenv("BILL", str(bill))
    return Paid(project.path, bill, 200)
