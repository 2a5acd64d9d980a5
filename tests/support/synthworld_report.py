"""A report in the shape that `synthworld evaluate` prints."""

import hashlib
import json

PUBLIC = '{"records": []}\n'
SLICE = {"dimension": "overall", "value": "all", "outcome": "false_edge", "count": 2, "support": 5}


def synthworld(f1=1.0, **changes):
    report = {
        "synthetic": True,
        "schema_version": "0.2.0",
        "scoring_version": "0.1.0",
        "task": "relationship_inference",
        "seed": 7,
        "persona_count": 10,
        "benchmark_version": "1.0.0",
        "checksum_scheme": "synthworld-json-v1",
        "artifact_checksums": [["public", hashlib.sha256(PUBLIC.encode()).hexdigest()], ["benchmark", "b" * 64]],
        "metrics": [{"synthetic": True, "name": "edge_f1", "value": f1, "support": 3, "family": None}],
        "slices": [{"synthetic": True, **SLICE}],
    }
    return json.dumps(report | changes)
