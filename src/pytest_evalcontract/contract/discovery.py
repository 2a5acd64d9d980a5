"""Which files are contracts, and which belong to another tool."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from .yaml.companion import companion_of, is_companion
from .yaml.document import FILE_BYTES

if TYPE_CHECKING:
    from .reading import Files

CLIO_FOLDER = ".clio-coder"
SUFFIXES = (".yaml", ".yml", ".YAML", ".YML")
_EITHER = "metric|candidates|baseline|gate|pass_env"
_OUR_KEYS = {
    "task": f"{_EITHER}|extends|evaluation|evaluator|secondary_metrics|task_health|task_data_path|dataset_profile"
    "|task_config",
    "validation": f"{_EITHER}|artifacts|validators|runtime|task|notes|experiment|outcome|thresholds|verdicts|dead_ends"
    "|objective|checks",
}


def root_of(path: Path) -> Path:
    return path.parent.parent if path.parent.name == CLIO_FOLDER else path.parent


def main_file(path: Path, files: "Files") -> Path:
    """The contract that a companion or a list of verifiers belongs to; any other file is its own."""
    if is_companion(path):
        stem = path.name.rsplit(".", 2)[0]
        mains = [path.with_name(stem + suffix) for suffix in SUFFIXES]
        return next((main_file(main, files) for main in mains if files.is_file(main)), path)
    if path.stem == "verifiers":
        mains = [folder / f"validation{suffix}" for folder in (path.parent, root_of(path)) for suffix in SUFFIXES]
        return next((main for main in mains if files.is_file(main) and _reads_as_ours(main, files)), path)
    return path


def claim(path: Path, files: "Files") -> Literal["ours", "foreign"] | None:
    """Whose a file is that was met while walking folders. None: it has no contract's name, or is part of one."""
    if path.suffix not in SUFFIXES or main_file(path, files) != path:
        return None
    if is_companion(path):  # one without its contract is reported, never passed over
        return "ours"
    if path.stem.lower() in _OUR_KEYS:
        return "ours" if _reads_as_ours(path, files) else "foreign"
    lone_verifiers = path.stem == "verifiers" and path.parent.name == CLIO_FOLDER
    return "ours" if lone_verifiers or _has_companion(path, files) else None


def _has_companion(path: Path, files: "Files") -> bool:
    return any(files.is_file(other) for other in companion_of(path))


def _reads_as_ours(path: Path, files: "Files") -> bool:
    """Decided on the bytes, since neither a broken contract nor a Helm template can be parsed."""
    if path.parent.name == CLIO_FOLDER or _has_companion(path, files):
        return True
    try:
        content = files.read(path, FILE_BYTES + 1)
    except OSError:
        return True
    if len(content) > FILE_BYTES or not content.strip():
        return True  # nothing says that it is another tool's, and a contract that was cut off must not vanish
    text = re.sub(rb"[^\t\n -~]", b"", content.replace(b"\r", b"\n")).decode()
    first = re.search(r"^( *)([^\s#%-].*)", text, re.MULTILINE)
    if first is None:
        return False
    start = "[{,]\\s*" if re.match(r"\{(?!\{)", first[2]) else f"^(?:{first[1]})?"
    key = rf"{start}[\"']?({_OUR_KEYS[path.stem.lower()]})[\"']?[ \t]*:"
    return re.search(key, text, re.MULTILINE | re.IGNORECASE) is not None
