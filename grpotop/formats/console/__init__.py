"""A job's console output, under any name: lines of metrics and progress bars among any amount of other text.

This module says where consoles lie on disk. The others are imported only when a console is met:

- `reader` receives the bytes, `scanning` finds the relevant lines, and `recorder` dispatches each of them.
- `prefixes` removes what launchers put before a line. `grpotop.jobs.endings` uses it too.
- `trainer_lines`, `multiline` and `python_literals` parse what known trainers print. `numbered_rows` records
  the rows that come with a step. `hugging_face_dicts` and `dict_steps` find the steps of those that do not.
- `custom_lines` and the other `custom_` modules read metrics that a script prints in a format of its own.
  `taught_lines` reads those that the user's patterns describe, and `unread` says why a console gave no rows.
- `progress_bars` follows tqdm's bars, and `stage` detects when another training begins.
- `step_offsets`, `last_words` and `chatter` work out where and when the job last made progress.
- `view_rows` makes the rows of the console view.
"""

import re
from pathlib import Path

from msgspec.structs import replace

from grpotop.formats.file_names import name_before_rotation
from grpotop.formats.wandb import home_in_launch_folder, is_in_wandb_folder
from grpotop.model.log import Format

CONSOLE = Format(
    "console",
    file_names=r".*\.(?:log|out|err|[oe]\d+|log\.\d+)",
    precision=1,
    precision_in_full=3,
    home_of=home_in_launch_folder,
    rounded=True,
    is_console=True,
)


PANE = replace(CONSOLE, name="tmux pane")
"""A console that is read from a terminal. Its job may write the same lines to a file too."""


def is_named_like_a_console(path: Path) -> bool:
    return bool(re.fullmatch(CONSOLE.file_names, name_before_rotation(path.name)))


def is_console_copy(path: Path) -> bool:
    """Tell whether a file is the copy of a job's console that W&B or Ray keeps."""
    return is_in_wandb_folder(path.parent) or "/ray/session_" in str(path)


def twin_of(path: Path) -> Path | None:
    """Return the path of a job's stderr file given its stdout file, or the other way round.

    Return None if the name does not say which stream the file holds. The other file need not exist.
    """
    for stream, other in (("out", "err"), ("err", "out")):
        # This covers `job.out`, `stdout.txt` and `out-12.log`, and then PBS's `job.o12`.
        name = re.sub(rf"(?:(?<=std)|(?<![a-z])){stream}(?=$|\.|[-_]\d)", other, path.name)
        name = re.sub(rf"\.{stream[0]}(?=\d+$)", f".{other[0]}", name)
        if name != path.name:
            return path.with_name(name)
    return None
