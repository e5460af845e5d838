"""Takes a capture of a tmux pane's text. Both commands that it runs only read."""

import os
import subprocess
from pathlib import Path

import psutil
from msgspec import Struct

from grpotop.errors import UnreadableError
from grpotop.files import cause
from grpotop.jobs.process_details import has_ended
from grpotop.model.job import TmuxPane

_TIMEOUT_SECONDS = 2  # A capture takes a few milliseconds. Our own choice.
_STATUS = "#{pane_tty} #{cursor_y} #{pane_height} #{alternate_on}"
# In `/proc/PID/stat`, after the name: the process's group, and the group that its terminal listens to.
_GROUP_FIELD = 2
_FOREGROUND_GROUP_FIELD = 5


class Capture(Struct, frozen=True):
    lines: tuple[str, ...]
    """The lines that are complete and not blank. Those that the pane has wrapped are joined again."""
    open_line: str = ""
    """The last line, if it may still be written to or drawn over."""


def capture(pane: TmuxPane, most_rows: int | None) -> Capture | None:
    """Return a pane's text, with at most `most_rows` of its history. Raise `UnreadableError` on a failure.

    Return None while a full-screen program hides the text.
    """
    status = ["display-message", "-p", "-t", pane.id, _STATUS]
    first_row = f"-{most_rows}" if most_rows else "-"
    text = ["capture-pane", "-p", "-J", "-t", pane.id, "-S", first_row]
    # As one list of commands, both see the pane at the same moment.
    status_line, _, body = _run_tmux(pane, [*status, ";", *text]).partition("\n")
    match status_line.split():
        case [pane.terminal, cursor_row, height, "0"]:
            return _split(body, rows_below_cursor=int(height) - 1 - int(cursor_row))
        case [pane.terminal, *_]:
            return None
    raise UnreadableError("the trainer's terminal is not this tmux pane's, so the pane is not read")


def last_written_at(pane: TmuxPane) -> float:
    """Return when anything was last printed to a pane. Linux keeps this to within eight seconds."""
    return os.stat(pane.terminal).st_mtime


def has_trainer_ended(pane: TmuxPane) -> bool:
    try:
        process = psutil.Process(pane.pid)
        return process.create_time() != pane.started_at or has_ended(process)
    except psutil.Error:
        return True


def is_trainer_in_foreground(pane: TmuxPane) -> bool:
    """Tell whether the trainer has the terminal to itself. After `&` or Ctrl+Z, the user works there too."""
    try:
        fields = Path(f"/proc/{pane.pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return fields[_GROUP_FIELD] == fields[_FOREGROUND_GROUP_FIELD]


def _run_tmux(pane: TmuxPane, commands: list[str]) -> str:
    try:
        process = subprocess.run(
            ["tmux", "-u", "-S", pane.socket, *commands],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UnreadableError(f"tmux gave no answer in {_TIMEOUT_SECONDS} s") from None
    except OSError as error:
        raise UnreadableError(f"tmux could not be run: {cause(error)}") from None
    if process.returncode != 0:
        raise UnreadableError(f"tmux: {process.stderr.decode(errors='replace').strip()}")
    return process.stdout.decode(errors="replace")


def _split(text: str, rows_below_cursor: int) -> Capture:
    """Set the last line apart, unless the cursor has moved on below it."""
    rows = [row.rstrip() for row in text.removesuffix("\n").split("\n")]
    lines = tuple(filter(None, rows))
    is_cursor_past_text = not any(rows[-1 - rows_below_cursor :])
    if is_cursor_past_text or not lines:
        return Capture(lines)
    return Capture(lines[:-1], open_line=lines[-1])
