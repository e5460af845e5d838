"""A job's console output, under any name: lines of metrics and progress bars among any amount of other text.

This module says where consoles lie on disk. `reader` reads them, and is imported only when one is met.
"""

import re
from pathlib import Path

from grpotop.formats.wandb import is_in_wandb_folder, wandb_home
from grpotop.model.log import Format

CONSOLE = Format(
    "console",
    file_names=r".*\.(?:log|out|err|[oe]\d+|log\.\d+)",
    precision=1,
    precision_in_full=3,
    home_of=wandb_home,
    rounded=True,
    is_console=True,
)


def is_console_copy(path: Path) -> bool:
    """Tell whether a file is the copy of a job's console that W&B or Ray keeps."""
    return is_in_wandb_folder(path.parent) or "/ray/session_" in str(path)


def twin_of(path: Path) -> Path | None:
    """Return the file that would have a job's stderr if `path` has its stdout, or the other way round."""
    for stream, other in (("out", "err"), ("err", "out")):
        # This covers `job.out`, `stdout.txt` and `out-12.log`, and then PBS's `job.o12`.
        name = re.sub(rf"(?:(?<=std)|(?<![a-z])){stream}(?=$|\.|[-_]\d)", other, path.name)
        name = re.sub(rf"\.{stream[0]}(?=\d+$)", f".{other[0]}", name)
        if name != path.name:
            return path.with_name(name)
    return None
