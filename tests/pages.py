"""Reading and running the code blocks of the manual's pages."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, *languages):
    """The language and code of each block in one of these languages, in order."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def run_shell(code, command):
    """Run a block's lines in the current folder, and give what `sqlmln` printed."""
    printed = ""
    for line in code.splitlines():
        program, *arguments = shlex.split(line)
        if program == "sqlmln":
            run = command(*arguments)
            assert run.status == 0, f"{line}\n{run.err}"
            printed += run.out
        elif program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            subprocess.run(line, shell=True, check=True)
    return printed
