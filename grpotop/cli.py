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

from grpotop.environment import limit_numpys_threads, reuse_freed_memory
from grpotop.errors import ERROR_EXIT_CODE, UsageError, warn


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
    "export": Command("grpotop.commands.export", "print every logged value as CSV or JSON, or draw a figure"),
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

# Python starts a garbage collection after this many allocations. It is set above what reading one slice of a
# log allocates, so that reading does not keep triggering collections.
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
        return ERROR_EXIT_CODE
    except KeyboardInterrupt:
        # Shells report a command that a signal ended as 128 plus the signal's number.
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader of the pipe, such as `head`, has exited. Redirect stdout to /dev/null, or Python would
        # report the same error again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception:
        # An uncaught exception would exit with 1, which `check` uses to mean that there is a finding.
        traceback.print_exc()
        return ERROR_EXIT_CODE
    return exit_code


def _prepare_process() -> None:
    """Apply the process-wide settings: numpy's threads, the use of memory, and stdout's error handling."""
    limit_numpys_threads()
    reuse_freed_memory()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _run_command(arguments: Sequence[str]) -> int:
    """Run the subcommand that the first argument names. If it names none, run the app with all arguments."""
    if arguments and arguments[0] in COMMANDS:
        name, *rest = arguments
        return _parse_and_run(COMMANDS[name], f"grpotop {name}", rest)
    return _parse_and_run(APP, "grpotop", arguments, epilog=_list_of_commands())


def _parse_and_run(
    command: Command, program: str, arguments: Sequence[str], epilog: str | None = None
) -> int:
    """Import a command's module, parse its arguments, run it, and return its exit code."""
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
