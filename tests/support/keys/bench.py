"""Loads and runs contracts in one folder, and tells all that a run did."""

import json
import os
import shutil
import subprocess
import threading
from functools import partial
from itertools import accumulate

from pytest_evalcontract.contract.load import load
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.engine.validation.history import annotated
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.protect.pins import data_problems
from pytest_evalcontract.tasks.registry import known_names

from . import task, validation
from .places import FOLDER, JUDGE_URL
from support import engine
from support.judge_server import by_reference, failed

# These repeat what was written, so they would show an effect where there is none.
ECHOED_BY_RULES = {"identity", "digest", "warnings", "advice", "checks", "definitions", "assumptions"}
ECHOED_BY_DETAILS = dict.fromkeys(("batch_size", "threads", "concurrency", "assumptions"), True)
ECHOED_BY_RECORDS = {"message": True, "details": ECHOED_BY_DETAILS | {"answers": {"origin"}}}  # which is new each run


class Judges:
    """Answers as the model that is asked for is named."""

    def __init__(self):
        self.asked, self.meeting = set(), threading.Barrier(2)

    def __call__(self, request):
        is_first = str(request.row) not in self.asked
        self.asked.add(str(request.row))
        if request.model == "flaky" and is_first:
            return failed(500)
        if request.model == "slow":
            threading.Event().wait(0.05)
        if request.model == "in-pairs":
            try:
                self.meeting.wait(1)
            except threading.BrokenBarrierError:
                return failed(400)
        return by_reference(request)


class Bench:
    def __init__(self, folder, server, *, in_git=False):
        self.folder, self.server, self.known, self.seen = folder, server, known_names(), {}
        for name, text in (task.FILES | validation.FILES).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(self._filled(text).replace("PYTEST_PID", str(os.getpid())))
            (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
        if in_git:
            (folder / ".gitignore").write_text("*.log\nwork/\n__pycache__/\n")
            (folder / "notes.txt").write_text("")
            self._commit()

    def _commit(self):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for words in ["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "files"]:
            subprocess.run(["git", *identity, *words], cwd=self.folder, check=True, capture_output=True)

    def _filled(self, text):
        return text.replace(JUDGE_URL, self.server.url).replace(FOLDER, str(self.folder))

    def text(self, place, mapping):
        return self._filled(json.dumps(place.around(mapping), indent=1))

    def load(self, place, mapping):
        path = self.folder / place.file
        path.write_text(self.text(place, mapping))
        return load(path, WorkingTree(), self.known)

    def results(self, place, mapping):
        if (text := self.text(place, mapping)) not in self.seen:
            self.seen[text] = self.run(place, mapping)
        return self.seen[text]

    def run(self, place, mapping):
        contract = self.load(place, mapping)
        return self._exit_code_after_an_edit(contract.path) if place.protected else self._observed(contract)

    def _exit_code_after_an_edit(self, contract):
        self._commit()
        with (self.folder / "notes.txt").open("a") as notes:
            notes.write("more\n")
        return engine.evaluate(self.folder, [contract, "--eval-protect=HEAD", "--eval-report=work/protected"])[0]

    def _observed(self, contract):
        """The plan, its records, and what the user's code and the judges were given."""
        work, log = self.folder / "work", self.folder / "seen.log"
        ticks = iter(list(accumulate(range(1000))))  # each call is slower than the last; a worker needs it pickled
        run = Run(self.folder, work / "report", work / "scratch", job="job", clock=partial(next, ticks))
        self.server.script, self.server.requests = Judges(), []
        log.write_text("")
        try:
            found = [data_problems(contract, run), *_carried_out(evaluation_of(contract, run))]
        finally:
            run.close()
            shutil.rmtree(work, ignore_errors=True)
        asked = sorted(json.dumps(request.body) for request in self.server.requests)
        return found, sorted(log.read_text().splitlines()), asked


def _carried_out(evaluation):
    rules = annotated(evaluation, evaluation.plan) if evaluation.kind == "validation" else evaluation.plan
    yield rules.model_dump(exclude=ECHOED_BY_RULES), evaluation.needs()
    for check in rules.checks:
        record = evaluation.records(check.candidate, check.id)[0]
        is_waived = check.waived and record.outcome == "inconclusive"
        yield record.model_dump(exclude=ECHOED_BY_RECORDS), check.needed, check.cuda, is_waived
    for name in rules.candidates:
        evaluation.release(name)
