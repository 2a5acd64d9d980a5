"""A stand-in for your benchmark: it prints one JSON object. Report a time here to gate on speed."""

import bisect
import json
import sys

steps = 0


def key(item: int) -> int:
    global steps
    steps += 1
    return item


def scan(items: range, wanted: int) -> int:
    return next(index for index, item in enumerate(items) if key(item) >= wanted)


def bisection(items: range, wanted: int) -> int:
    return bisect.bisect_left(items, wanted, key=key)


find = {"scan": scan, "bisect": bisection}[sys.argv[1]]
checksum = sum(find(range(1000), wanted) for wanted in range(0, 1000, 10))
print(json.dumps({"steps": steps, "checksum": checksum}))
