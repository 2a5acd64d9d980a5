"""A measurement's value for one candidate: its size, its work, its memory or its time."""

from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.task.schema import LATENCY, PEAK_RSS, QUANTILES, Protocol
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.host.user_code import fixture_of
from pytest_evalcontract.systems.batches import Batch, Feed
from pytest_evalcontract.systems.feeding import feed_of
from pytest_evalcontract.systems.measuring import timing
from pytest_evalcontract.verdict.records import Details
from pytest_evalcontract.verdict.stats.sequential import spread

from .sources import Sources
from .values import Measured


def measure(sources: Sources, measurement: str, protocol: Protocol | None) -> Measured:
    if measurement == "model_bytes" and (checkpoint := sources.files.checkpoint()):
        return Measured(_checkpoint_bytes(sources, checkpoint), "size of the checkpoint")
    require_runnable(sources, timed=measurement == LATENCY)
    if protocol is None:
        source = "size of the state dict" if measurement == "model_bytes" else measurement
        return Measured(sources.model.built().count(measurement), source)
    feed = feed_for(sources, protocol)
    if measurement == LATENCY:
        return _latency(sources, protocol, feed)
    if measurement == PEAK_RSS:
        return _peak_rss(sources, protocol, feed.batch(0))
    host, batch, flops = sources.model.built(), feed.batch(0), measurement == "forward_flops"
    with timing.opened(host, protocol if flops else protocol.model_copy(update={"device": "cuda"})) as (device, _):
        number = host.flops(protocol, batch) if flops else host.peak_memory(protocol, batch)
    return Measured(number, measurement, details=Details(device=device))


def _peak_rss(sources: Sources, protocol: Protocol, batch: Batch) -> Measured:
    worker = sources.model.new_worker(is_bare=True)
    try:
        return Measured(worker.peak_rss(protocol, batch), "peak of a new process")
    finally:
        worker.release()


def _checkpoint_bytes(sources: Sources, checkpoint: Path) -> int:
    try:
        others = sources.files.checkpoint_parts()
    except EvidenceError as error:
        raise EvidenceError(f"cannot measure: {error}") from None
    return sum(file.stat().st_size for file in {*list_files(checkpoint), *others})


def require_runnable(sources: Sources, *, timed: bool) -> None:
    if timed and sources.run.no_timing:
        raise NotMeasured(sources.run.no_timing)
    if not sources.files.entry.is_runnable:
        raise EvidenceError(f"cannot measure `{sources.files.name}`: it has no `model`")


def feed_for(sources: Sources, protocol: Protocol) -> Feed:
    if protocol.inputs:
        inputs = sources.run.judging_code(protocol.inputs, sources.contract.root)
        return Feed.of(Batch(inputs=inputs() if callable(inputs) and not fixture_of(protocol.inputs) else inputs))
    if protocol.batch_size is None:
        return Feed.of(Batch())
    public = sources.data.public()
    if len(public) < protocol.batch_size:
        raise EvidenceError(f"`batch_size` is {protocol.batch_size:,}, but the data has {len(public):,} rows")
    feed = feed_of(public, sources.files.entry, protocol.batch_size)
    return Feed.of(feed.batch(0)) if protocol.rows == "first" else feed


def _latency(sources: Sources, protocol: Protocol, feed: Feed) -> Measured:
    samples, device = timing.samples(sources.model.built(), protocol, feed)
    return Measured(
        float(np.quantile(samples, QUANTILES[protocol.statistic])),
        f"{protocol.statistic} on {device}",
        len(samples),
        f"{protocol.statistic} of {len(samples):,} calls on {device}",
        Details(samples_ms=tuple(samples), iqr=spread(samples), device=device, threads=protocol.threads),
    )
