"""Turns what `squeue` prints into jobs."""

import os
import re
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from grpotop.jobs.slurm.output_files import SqueueRecord, output_files
from grpotop.model.job import Job, JobKind, SlurmStatus

FIELDS = (
    "JobID",
    "JobArrayID",
    "ArrayJobID",
    "ArrayTaskID",
    "State",
    "Reason",
    "BatchHost",
    "TimeLeft",
    "StartTime",
    "EndTime",
    "RestartCnt",
    "UserName",
    "BatchFlag",
    "WorkDir",
    "STDOUT",
    "STDERR",
    "Name",
)
# Each field is requested with this suffix and no width, which stops squeue from truncating it. The character
# does not occur in ordinary names or paths.
_SEPARATOR = "\x1f"
FORMAT_OPTION = "--Format=" + ",".join(f"{name}:{_SEPARATOR}" for name in FIELDS)
_TIME_LEFT = re.compile(r"(?:(?P<days>\d+)-)?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d+)")


def parse_squeue(text: str, asked_at: float) -> tuple[Job, ...]:
    """Read the batch jobs in an answer that squeue gave at the time `asked_at`."""
    jobs = []
    for line in text.split(f"{_SEPARATOR}\n"):
        cells = [cell.strip() for cell in line.split(_SEPARATOR)]
        if len(cells) != len(FIELDS):
            continue
        record = dict(zip(FIELDS, cells, strict=True))
        if _runs_a_batch_script(record):
            jobs.append(_job(record, asked_at))
    return tuple(jobs)


def _runs_a_batch_script(record: SqueueRecord) -> bool:
    """Return False for records that have no log: interactive allocations, and a job's later components.

    A heterogeneous job has a record for each component, such as `3+0` and `3+1`. The first runs the script.
    """
    component = record["JobArrayID"].partition("+")[2]
    return record["BatchFlag"] != "0" and component in ("", "0")


def _job(record: SqueueRecord, asked_at: float) -> Job:
    status = _status(record, asked_at)
    start_time = _timestamp(record["StartTime"])  # For a queued job, this is only an estimate.
    consoles = output_files(record, start_time)

    started_at = None
    ended_at = None
    if not status.is_queued:
        started_at = start_time or asked_at
    if status.is_over:
        ended_at = _timestamp(record["EndTime"]) or asked_at
    return Job(
        key=f"Slurm job {record['JobID']}",
        kind=JobKind.SLURM,
        started_at=started_at,
        ended_at=ended_at,
        files=frozenset(consoles) if status.has_run else frozenset(),
        consoles=consoles,
        nearby=(Path(os.path.realpath(record["WorkDir"])),),
        slurm=status,
    )


def _status(record: SqueueRecord, asked_at: float) -> SlurmStatus:
    was_requeued = record["RestartCnt"] != "0"
    status = SlurmStatus(record["JobArrayID"], record["Name"], record["State"], has_run=was_requeued)
    if status.is_queued:
        has_reason = record["Reason"] != "None"
        return replace(status, reason=record["Reason"] if has_reason else None)

    if record["BatchHost"] != "n/a":
        status = replace(status, node=record["BatchHost"], has_run=True)
    seconds_left = _duration_seconds(record["TimeLeft"])
    if seconds_left is not None and not status.is_over:
        status = replace(status, deadline=asked_at + seconds_left)
    return status


def _duration_seconds(text: str) -> float | None:
    """Read a duration such as `1-02:03:04` or `03:04`. Return None for a word such as `UNLIMITED`."""
    match = _TIME_LEFT.fullmatch(text)
    if match is None:
        return None
    parts = {unit: int(digits) for unit, digits in match.groupdict(default="0").items()}
    return timedelta(**parts).total_seconds()


def _timestamp(text: str) -> float | None:
    """Parse a time in seconds since 1970. Return None for a word such as `N/A`."""
    return float(text) if text.isdigit() else None
