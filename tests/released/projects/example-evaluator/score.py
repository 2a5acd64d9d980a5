"""The evaluator, which alone knows the truth. Usage: score.py [--check] PREDICTIONS"""

import json
import sys
from pathlib import Path

TRUTH = {"ada@north.example", "grace@south.example", "sales@shop.north.example"}

found = json.loads(Path(sys.argv[-1]).read_text())
if "--check" in sys.argv:
    sys.exit(0 if isinstance(found, list) and len(set(found)) == len(found) else "need a list of distinct addresses")
right = len(TRUTH.intersection(found))
print(json.dumps({"recall": right / len(TRUTH), "precision": right / len(found) if found else None}))
