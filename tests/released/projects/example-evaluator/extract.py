"""The system under test: list the addresses in a text. Usage: extract.py PATTERN INPUT OUTPUT"""

import json
import re
import sys
from pathlib import Path

pattern, source, target = sys.argv[1:]
Path(target).write_text(json.dumps(re.findall(pattern, Path(source).read_text())))
