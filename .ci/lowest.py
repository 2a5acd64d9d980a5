"""Write a requirements file with the lowest version that pyproject.toml allows of each dependency and named extra.

    python .ci/lowest.py lowest.txt html judge

The pins are exact, so an installer fails rather than quietly lifting a bound that cannot be installed.
"""

import re
import sys
import tomllib
from pathlib import Path


def pin_lowest(requirement: str) -> str:
    bounded = re.fullmatch(r"(?P<name>[\w.-]+)>=(?P<version>[\d.]+)(,<[\d.]+)?", requirement)
    if bounded is None:
        sys.exit(f"pyproject.toml: write `{requirement}` as NAME>=VERSION, so that its lowest version can be tested")
    return f"{bounded['name']}=={bounded['version']}"


def main(output: Path, extras: list[str]) -> None:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    requirements = list(project["dependencies"])
    for extra in extras:
        requirements += project["optional-dependencies"][extra]
    output.write_text("".join(f"{pin_lowest(requirement)}\n" for requirement in requirements))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
