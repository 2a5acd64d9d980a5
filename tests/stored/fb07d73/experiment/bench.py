import json
import sys
from pathlib import Path

steps, corner = sys.argv[1:]
Path("field.csv").write_text(f"a,b\n1,2\n3,{corner}\n")
print(json.dumps({"steps": int(steps)}))
