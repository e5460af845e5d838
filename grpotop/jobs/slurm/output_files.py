"""Finds the files that get a batch job's output. squeue gives only patterns, such as `%x-%j.out`."""

import glob
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

SqueueRecord = Mapping[str, str]
"""One job's fields, by squeue's names for them."""

_NO_VALUE = ("", "(null)", "N/A")
_PLACEHOLDER = re.compile(r"%(?P<width>\d{0,2})(?P<letter>[%AabJjNnrSstux])")
_MAX_PADDED_DIGITS = 10  # sbatch pads no number to more digits than this.
_TASK_ID_OUTSIDE_AN_ARRAY = str(2**32 - 2)
# `%S` expands to the job's unique id. Older versions of squeue reject a query that asks for that id, so it is
# found from the file names on disk. Until then a NUL, which no path can contain, marks its position.
_UNKNOWN_ID = "\0"
_ANY_ID = "s" + 13 * "[0-9A-Z]"


def output_files(record: SqueueRecord, started_at: float | None) -> tuple[Path, ...]:
    """List the files that get a job's stdout and stderr, each of them once."""
    patterns = [record[stream] for stream in ("STDOUT", "STDERR") if record[stream] not in _NO_VALUE]
    paths: list[Path] = []
    for pattern in patterns or [_default_name(record)]:
        name = os.path.join(record["WorkDir"], _expanded(pattern, record))
        if _UNKNOWN_ID in name:
            name = _with_id_from_disk(name, started_at or 0)
        path = Path(os.path.realpath(name))
        if path not in paths and not path.is_relative_to("/dev"):
            paths.append(path)
    return tuple(paths)


def _default_name(record: SqueueRecord) -> str:
    return f"slurm-{record['JobID']}.out"


def _is_in_array(record: SqueueRecord) -> bool:
    return record["ArrayTaskID"] != "N/A"


def _expanded(pattern: str, record: SqueueRecord) -> str:
    """Fill in the placeholders of a file's name, as sbatch does for the batch script."""
    if _is_in_array(record) and os.path.basename(pattern) == _default_name(record):
        pattern = os.path.join(os.path.dirname(pattern), "slurm-%A_%a.out")  # squeue misreports this default.
    if "\\" in pattern:  # A backslash anywhere turns all placeholders off.
        return pattern.replace("\\", "")
    values = _placeholder_values(record)

    def fill(placeholder: re.Match[str]) -> str:
        value = values[placeholder["letter"]]
        if not value.isdigit() or not placeholder["width"]:
            return value
        return value.zfill(min(int(placeholder["width"]), _MAX_PADDED_DIGITS))

    return _PLACEHOLDER.sub(fill, pattern)


def _placeholder_values(record: SqueueRecord) -> dict[str, str]:
    """Give the value of each letter that `man sbatch` lists under "filename pattern"."""
    task = record["ArrayTaskID"]
    short_host_name = record["BatchHost"].partition(".")[0]
    return {
        "%": "%",
        "A": record["ArrayJobID"],
        "a": task if _is_in_array(record) else _TASK_ID_OUTSIDE_AN_ARRAY,
        "b": task[-1],
        "J": record["JobID"],
        "j": record["JobID"],
        "N": short_host_name.replace("/", ""),  # A queued job's host is "n/a".
        "n": "0",
        "r": record["RestartCnt"],
        "S": _UNKNOWN_ID,
        "s": "batch",
        "t": "0",
        "u": record["UserName"],
        "x": record["Name"],
    }


def _with_id_from_disk(name: str, started_at: float) -> str:
    """Fill in the unknown id in a path, if exactly one matching file was written since the job started.

    Otherwise return the path with a literal `%S`.
    """
    written = []
    for candidate in glob.glob(glob.escape(name).replace(_UNKNOWN_ID, _ANY_ID)):
        with suppress(OSError):
            if os.stat(candidate).st_mtime >= started_at:
                written.append(candidate)
    if len(written) == 1:
        return written[0]
    return name.replace(_UNKNOWN_ID, "%S")
