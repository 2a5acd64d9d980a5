"""What a finished value was measured on, and how, as far as its file says."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

SAMPLE_COUNT = "the number of samples"  # in `Basis.context`


def digest(value: object) -> bytes:
    """Stands for content that is compared but never shown, because it may be large or hold a secret."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).digest()


class Sample(NamedTuple):
    """The digests of one sample."""

    target: bytes  # what decides whether an answer is right
    input: bytes  # how it was asked


@dataclass(frozen=True)
class Basis:
    """The keys of `scoring` and `context` are phrases for a message. Their values are text to show, or digests."""

    samples: Mapping[str, Sample] | None = None  # by id
    scoring: Mapping[str, str | bytes] = field(default_factory=dict)  # a difference makes two values incomparable
    context: Mapping[str, str | bytes] = field(default_factory=dict)  # a difference is a doubt
    # What stands in for `samples` where a file does not list them, from the surest to the least sure.
    count: int | None = None
    fingerprint: bytes | None = None  # of all samples with their targets and inputs; only a match proves anything
    origin: Mapping[str, str | bytes] = field(default_factory=dict)  # where they were loaded from
    how_to_list: str = ""  # empty if the tool never lists them
