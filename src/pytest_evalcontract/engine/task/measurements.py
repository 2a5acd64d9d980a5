"""A measurement's value for one candidate, and a timing against the baseline."""

import os
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from pytest_evalcontract.contract.task.schema import LATENCY, Constraint, Protocol
from pytest_evalcontract.evidence.models import timing
from pytest_evalcontract.evidence.models.batches import Batch
from pytest_evalcontract.evidence.models.systems import System
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.host.user_code import fixture_of
from pytest_evalcontract.verdict.limits import Ruling
from pytest_evalcontract.verdict.stats.latency import rule_on_blocks
from pytest_evalcontract.verdict.stats.sequential import quantile, spread

from .subject import Subject
from .values import Measured, user_code

_QUANTILES = {"median": 0.5, "p95": 0.95}


def measure(subject: Subject, measurement: str, protocol: Protocol | None) -> Measured:
    if measurement == "model_bytes" and (checkpoint := subject.checkpoint()):
        return Measured(sum(file.stat().st_size for file in list_files(checkpoint)), "size of the checkpoint")
    _must_be_runnable(subject, timed=measurement == LATENCY)
    if protocol is None:
        source = "size of the state dict" if measurement == "model_bytes" else measurement
        return Measured(subject.built().count(measurement), source)
    batch = _batch(subject, protocol)
    if measurement == LATENCY:
        return _latency(subject, protocol, batch)
    system, flops = subject.built(), measurement == "forward_flops"
    with timing.opened(system, protocol if flops else protocol.model_copy(update={"device": "cuda"})) as (device, _):
        number = system.flops(protocol, batch) if flops else system.peak_memory(protocol, batch)
    return Measured(number, measurement, details={"device": device})


def rule_on_timing(constraint: Constraint, protocol: Protocol, subject: Subject, baseline: Subject) -> Ruling:
    pair = subject, baseline
    for arm in pair:
        _must_be_runnable(arm, timed=True)
    in_workers = any(arm.candidate.git for arm in pair)
    arms = partial(_systems, pair, protocol, in_workers=in_workers)
    pairing = timing.Pairing(arms, protocol, (_batch(subject, protocol), _batch(baseline, protocol)), in_workers)
    return rule_on_blocks(constraint, pairing.blocks(), protocol.repeats, lambda: pairing.arrangement)


def _must_be_runnable(subject: Subject, *, timed: bool) -> None:
    if timed and subject.run.no_timing:
        raise NotMeasured(subject.run.no_timing)
    if not (subject.candidate.model or subject.candidate.predict):
        raise EvidenceError(f"cannot measure `{subject.name}`: it has no `model`")


def _latency(subject: Subject, protocol: Protocol, batch: Batch) -> Measured:
    # Timings are ranked against each other, so if one needs a worker, all get one.
    in_workers = any(other.git and (other.model or other.predict) for other in subject.contract.candidates.values())
    with _systems((subject,), protocol, in_workers=in_workers) as (system,):
        samples, device = timing.samples(system, protocol, batch)
    return Measured(
        quantile(samples, _QUANTILES[protocol.statistic]),
        f"{protocol.statistic} on {device}",
        len(samples),
        f"{protocol.statistic} of {len(samples):,} calls on {device}",
        {"samples_ms": samples, "iqr": spread(samples), "device": device, "threads": protocol.threads},
    )


@contextmanager
def _systems(subjects: tuple[Subject, ...], protocol: Protocol, *, in_workers: bool) -> Iterator[tuple[System, ...]]:
    if not in_workers:
        yield tuple(subject.built() for subject in subjects)
        return
    # Cores differ in speed from moment to moment, so single-threaded arms share one.
    shared = protocol.threads == 1 and len(subjects) > 1 and hasattr(os, "sched_setaffinity")
    rng = random.SystemRandom()
    cpu = rng.choice(sorted(os.sched_getaffinity(0))) if shared else None
    with ExitStack() as stack:
        workers = {}
        for subject in rng.sample(subjects, len(subjects)):
            workers[subject.name] = subject.fork(cpu)
            stack.callback(workers[subject.name].end)
        for worker in workers.values():
            worker.as_system().build()
        yield tuple(workers[subject.name].as_system() for subject in subjects)


def _batch(subject: Subject, protocol: Protocol) -> Batch:
    if protocol.inputs:
        inputs = user_code(subject, protocol.inputs, subject.contract.root)
        return Batch(inputs=inputs() if callable(inputs) and not fixture_of(protocol.inputs) else inputs)
    if protocol.batch_size is None:
        return Batch()
    public = subject.dataset.public()
    if len(public) < protocol.batch_size:
        raise EvidenceError(f"`batch_size` is {protocol.batch_size:,}, but the data has {len(public):,} rows")
    return next(public.batches(subject.candidate, protocol.batch_size))
