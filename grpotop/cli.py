"""The entry point, which picks a command, runs it, and turns its failures into exit codes.

Each command is a module with two functions: `add_arguments(parser)` declares what it takes, and
`run(options)` returns its exit code. Only the chosen module is imported, so that every command starts fast.
"""

import argparse
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from grpotop.environment import limit_numpys_threads
from grpotop.errors import UsageError, warn


@dataclass(frozen=True)
class Command:
    """The module that runs a command, and the command's line in the help."""

    module: str
    summary: str


APP = Command("grpotop.tui.app_command", "top for GRPO training runs")
COMMANDS = {
    "demo": Command(
        "grpotop.tui.demo_command", "open the app on bundled real runs, one of them replayed live"
    ),
    "ls": Command("grpotop.commands.ls", "list runs"),
    "export": Command("grpotop.commands.export", "print every logged value, as CSV or JSON"),
    "check": Command(
        "grpotop.commands.check", "say what is going wrong; exit with 1 if that reaches --fail-on"
    ),
    "samples": Command(
        "grpotop.commands.samples",
        "print completions, or with --trends the phrases that rose and fell in them",
    ),
    "compare": Command(
        "grpotop.commands.compare", "say which configuration won, over its seeds and at equal steps"
    ),
    "checkpoints": Command(
        "grpotop.commands.checkpoints",
        "list the checkpoints on disk, and mark the best and the last sound one",
    ),
    "status": Command("grpotop.commands.status", "print one line, for a tmux status bar"),
    "watch": Command(
        "grpotop.commands.watch",
        "no screen: print a line when a run dies, stalls, finishes or gets a finding",
    ),
}

# This is more objects than one slice of a log allocates, so that reading sets off no garbage collection.
_ALLOCATIONS_PER_COLLECTION = 10_000


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
    _prepare_process()
    try:
        exit_code = _run_command(arguments)
        sys.stdout.flush()
    except UsageError as error:
        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The output was piped to `head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception:
        # Python would exit with 1, which from `check` means that there is a finding.
        traceback.print_exc()
        return 2
    return exit_code


def _prepare_process() -> None:
    limit_numpys_threads()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run_command(arguments: Sequence[str]) -> int:
    """Run the command that the first word names. Any other first word is a path or a flag for the app."""
    if arguments and arguments[0] in COMMANDS:
        name, *rest = arguments
        return _parse_and_run(COMMANDS[name], f"grpotop {name}", rest)
    return _parse_and_run(APP, "grpotop", arguments, epilog=_list_of_commands())


def _parse_and_run(
    command: Command, program: str, arguments: Sequence[str], epilog: str | None = None
) -> int:
    module = import_module(command.module)
    parser = argparse.ArgumentParser(
        prog=program,
        description=command.summary,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.add_arguments(parser)
    exit_code: int = module.run(parser.parse_intermixed_args(arguments))
    return exit_code


def _list_of_commands() -> str:
    lines = [f"  {name:12} {command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(["commands (grpotop COMMAND --help):", *lines])
