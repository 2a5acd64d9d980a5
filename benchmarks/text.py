"""What a paired interval costs beside the two values of a text metric, and how the whole grows with the rows."""

import statistics
import sys
import time

import numpy as np
from harness import report

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.tasks.text.texts import TextRows
from pytest_evalcontract.verdict.limits import Limit

ROWS, WORDS, TURNS = 10_000, 5_000, 3
rng = np.random.default_rng(0)


def two_arms(count):
    """New sentences of 5 to 35 words each time, since sacrebleu remembers those that it has tokenised."""

    def text(sentences):
        return np.array([" ".join(f"w{word}" for word in sentence) for sentence in sentences], object)

    def with_errors(sentence, share):
        changed = np.where(rng.random(len(sentence)) < share, rng.integers(WORDS, size=len(sentence)), sentence)
        return changed[rng.random(len(sentence)) > 0.03]

    truth = [rng.integers(WORDS, size=length) for length in rng.integers(5, 36, count)]
    return [
        TextRows(truth=text(truth), predicted=text(with_errors(sentence, share) for sentence in truth))
        for share in (0.2, 0.21)
    ]


def seconds(name, count):
    """The processor time of the two values alone, and of the values with their interval."""
    rule = Constraint.model_validate({"component": name, "op": ">=", "threshold": "baseline"})
    arms = two_arms(count)
    start = time.process_time()
    ours, theirs = (Scored(built_ins()[name].make({}), rows) for rows in arms)
    difference = float(ours.value - theirs.value)
    values = time.process_time() - start
    interval = paired_interval(Arms([ours], [theirs]), Limit(rule, theirs.value), difference, 0.95).interval
    assert interval.low < difference < interval.high
    return values, time.process_time() - start


def measure(name):
    seconds(name, 100)  # imports the library
    turns = [(*seconds(name, ROWS), seconds(name, 10 * ROWS)[1]) for _ in range(TURNS)]
    values, whole, larger = map(statistics.median, zip(*turns, strict=True))
    cost = f"{name}, {ROWS:,} rows: values {values:.2f} s, with the interval {whole:.2f} s"
    growth = f"{name}, {10 * ROWS:,} rows: {larger:.2f} s"
    return [
        report(f"{cost}; {whole / values:.2f}x (at most 2x)", whole <= 2 * values),
        report(f"{growth}; {larger / whole:.1f}x the time (at most 11x)", larger <= 11 * whole),
    ]


if __name__ == "__main__":
    results = [held for name in sys.argv[1:] or ("bleu", "wer") for held in measure(name)]
    sys.exit(not all(results))
