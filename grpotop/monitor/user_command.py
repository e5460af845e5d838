"""Runs the command that the user gave to `watch`."""

import subprocess
import sys
from collections.abc import Callable, Mapping

from grpotop.environment import users_environment

# The command is expected to send a notification, which should take less than this.
# The value is our own choice.
_PATIENCE_SECONDS = 10


def run_user_command(
    command: str, variables: Mapping[str, str], stdin: bytes, report: Callable[[str], object]
) -> None:
    """Run a shell command and wait for it to end. A slow command is reported, but is not killed.

    The command's stdout is sent to stderr, so that it does not mix with the events that `watch` prints.
    """
    try:
        process = subprocess.Popen(
            command,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=sys.stderr.fileno(),
            env={**users_environment(), **variables},
        )
    except OSError as error:
        report(f"could not be started: {error}")
        return
    try:
        process.communicate(stdin, _PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        report(f"still runs after {_PATIENCE_SECONDS} s, as process {process.pid}")
        process.communicate()
    if process.returncode:
        report(f"failed with exit code {process.returncode}")
