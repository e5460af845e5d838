"""A way to run a command as a process of its own."""

import subprocess
import sys


def in_subprocess(*arguments, code="from grpotop.cli import main; main()"):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    ).stdout
