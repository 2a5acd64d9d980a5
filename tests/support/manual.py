"""Reads the manual's code blocks, and runs its commands."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from support import ROOT


def code_blocks(page):
    """Gives the language, title and text of each block on a page under docs/, in order."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', text, re.MULTILINE | re.DOTALL)


def blocks_in(page, language):
    return [text for found, _, text in code_blocks(page) if found == language]


def shell(project, script):
    """Stops at the first failure, as CI does. Gives that exit code, and all output."""
    text = ""
    for program, *args in map(shlex.split, script.splitlines()):
        if program == "pytest":
            result = project.pytester.runpytest_inprocess(*args)
            code, output = result.ret, result.stdout.str()
        else:
            argv = [Path(sys.executable).with_name(program) if program == "evalcontract" else program, *args]
            result = subprocess.run(argv, capture_output=True, text=True)
            code, output = result.returncode, result.stdout + result.stderr
        text += output
        if code:
            break
    return code, text
