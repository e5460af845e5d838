"""The user's Slurm jobs, from `squeue`."""

import glob
import hashlib
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_cache_path

from grpotop.files import cause
from grpotop.model.job import Job, JobKind, SlurmStatus

SECONDS_BETWEEN_CALLS = 30
_FIELDS = (
    *(
        "JobID",
        "JobArrayID",
        "ArrayJobID",
        "ArrayTaskID",
        "State",
        "Reason",
        "BatchHost",
        "TimeLeft",
        "StartTime",
    ),
    *("EndTime", "RestartCnt", "UserName", "BatchFlag", "WorkDir", "STDOUT", "STDERR", "Name"),
)
# A field with a suffix and no width is never cut. No name or path holds this character.
_SEPARATOR = "\x1f"
_COMMAND = (
    "squeue",
    "--me",
    "--all",  # Otherwise jobs in hidden partitions are left out.
    "--noheader",
    "--states=all",
    "--Format=" + ",".join(f"{name}:{_SEPARATOR}" for name in _FIELDS),
)
_NO_CLUSTER = "Could not establish a configuration source"  # Only the client is installed.
_NOT_IN_AN_ARRAY = str(2**32 - 2)
_PATTERN = re.compile(r"%(\d{0,2})([%AabJjNnrSstux])")
_UNKNOWN_ID = "\0"
_ANY_ID = "s" + 13 * "[0-9A-Z]"
_TIME_LEFT = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")


class SlurmJobs:
    path = Path("squeue")

    def __init__(self, timeout_seconds: float, *, shares_answers: bool) -> None:
        """With `shares_answers`, one that another grpotop got a moment ago will do."""
        self.result: tuple[Job, ...] = ()
        self.trouble: str | None = None
        self._timeout_seconds, self._shares_answers = timeout_seconds, shares_answers

    def poll(self) -> bool:
        if not shutil.which("squeue"):
            return False
        text, asked_at = self._shared_answer() if self._shares_answers else (self._ask(), time.time())
        if text is None:
            # Nothing is known now, which is not to say that anything has ended.
            self.result = tuple(map(_out_of_date, self.result))
            return False
        before = {job.key: job.slurm for job in self.result}
        jobs = tuple(
            _with_resume_noted(job, before.get(job.key), asked_at) for job in parse_squeue(text, asked_at)
        )
        if jobs != self.result:
            self.result = jobs
        return False

    def _ask(self) -> str | None:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
        try:
            done = subprocess.run(
                _COMMAND,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env={**variables, "SLURM_TIME_FORMAT": "%s"},
                timeout=self._timeout_seconds,
            )
        except subprocess.TimeoutExpired:
            self.trouble = f"no answer in {self._timeout_seconds:g} s"
        except OSError as error:
            self.trouble = cause(error)
        else:
            said = os.fsdecode(done.stderr).strip().rpartition("\n")[2].removeprefix("squeue: ")[:200]
            if _NO_CLUSTER in said:
                return ""
            self.trouble = (said or f"exit code {done.returncode}") if done.returncode else None
            return None if self.trouble else os.fsdecode(done.stdout)
        return None

    def _shared_answer(self) -> tuple[str | None, float]:
        """A failure is kept too, as an empty answer, so that a controller in trouble is left alone."""
        cluster = os.fsencode(
            f"{os.uname().nodename} {shutil.which('squeue')} {os.environ.get('SLURM_CONF')}"
        )
        path = user_cache_path("grpotop") / f"squeue-{hashlib.sha256(cluster).hexdigest()[:12]}"
        with suppress(OSError):
            if 0 <= time.time() - (asked_at := path.stat().st_mtime) < SECONDS_BETWEEN_CALLS:
                return os.fsdecode(path.read_bytes()), asked_at
        text = self._ask()
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(os.fsencode(text or ""))
            draft.replace(path)
        return text, time.time()


def parse_squeue(text: str, asked_at: float) -> tuple[Job, ...]:
    """Read the batch jobs. An interactive allocation has no log, nor has a job's later component."""
    records = (line.split(_SEPARATOR) for line in text.split(f"{_SEPARATOR}\n"))
    rows = (
        dict(zip(_FIELDS, map(str.strip, cells), strict=True))
        for cells in records
        if len(cells) == len(_FIELDS)
    )
    return tuple(
        _job(row, asked_at) for row in rows if row["BatchFlag"] != "0" and not _is_later_component(row)
    )


def _is_later_component(row: dict[str, str]) -> bool:
    """A heterogeneous job has a record for each component, as `3+0` and `3+1`. The first runs the script."""
    return row["JobArrayID"].partition("+")[2] not in ("", "0")


def _job(row: dict[str, str], asked_at: float) -> Job:
    status = SlurmStatus(row["JobArrayID"], row["Name"], row["State"], has_run=row["RestartCnt"] != "0")
    if status.is_queued:
        status = replace(status, reason=None if row["Reason"] == "None" else row["Reason"])
    elif row["BatchHost"] != "n/a":
        status = replace(status, node=row["BatchHost"], has_run=True)
    if not status.is_queued and not status.is_over and (left := _TIME_LEFT.fullmatch(row["TimeLeft"])):
        days, hours, minutes, seconds = (int(part or 0) for part in left.groups())
        status = replace(status, deadline=asked_at + ((24 * days + hours) * 60 + minutes) * 60 + seconds)
    named = (row[stream] for stream in ("STDOUT", "STDERR") if row[stream] not in ("", "(null)", "N/A"))
    paths = [_output_path(pattern, row) for pattern in named] or [
        _output_path(f"slurm-{row['JobID']}.out", row)
    ]
    consoles = tuple(dict.fromkeys(path for path in paths if not path.is_relative_to("/dev")))
    return Job(
        key=f"Slurm job {row['JobID']}",
        kind=JobKind.SLURM,
        started_at=None if status.is_queued else _time(row["StartTime"]) or asked_at,
        ended_at=(_time(row["EndTime"]) or asked_at) if status.is_over else None,
        files=frozenset(consoles if status.has_run else ()),
        consoles=consoles,
        nearby=(Path(os.path.realpath(row["WorkDir"])),),
        slurm=status,
    )


def _output_path(pattern: str, row: dict[str, str]) -> Path:
    """As sbatch expands it for the batch script."""
    task = row["ArrayTaskID"]
    if task != "N/A" and os.path.basename(pattern) == f"slurm-{row['JobID']}.out":
        pattern = os.path.join(os.path.dirname(pattern), "slurm-%A_%a.out")  # squeue misreports this default.
    values = {
        "%": "%",
        "A": row["ArrayJobID"],
        "a": _NOT_IN_AN_ARRAY if task == "N/A" else task,
        "b": task[-1],
        "J": row["JobID"],
        "j": row["JobID"],
        "N": row["BatchHost"].partition(".")[0].replace("/", ""),
        "n": "0",
        "r": row["RestartCnt"],
        "S": _UNKNOWN_ID,
        "s": "batch",
        "t": "0",
        "u": row["UserName"],
        "x": row["Name"],
    }

    def expanded(match: re.Match[str]) -> str:
        value = values[match[2]]
        return value.zfill(min(10, int(match[1] or 0))) if value.isdigit() else value

    name = pattern.replace("\\", "") if "\\" in pattern else _PATTERN.sub(expanded, pattern)
    path = os.path.join(row["WorkDir"], name)
    if _UNKNOWN_ID in path:
        path = _with_id_found(path, _time(row["StartTime"]) or 0)
    return Path(os.path.realpath(path))


def _with_id_found(path: str, started_at: float) -> str:
    """Fill in a job's unique id from the one fitting file that has been written since the job started.

    Older versions of squeue refuse the whole query if it asks for that id.
    """
    written = []
    for candidate in glob.glob(glob.escape(path).replace(_UNKNOWN_ID, _ANY_ID)):
        with suppress(OSError):
            if os.stat(candidate).st_mtime >= started_at:
                written.append(candidate)
    return written[0] if len(written) == 1 else path.replace(_UNKNOWN_ID, "%S")


def _time(text: str) -> float | None:
    return float(text) if text.isdigit() else None


def _out_of_date(job: Job) -> Job:
    return replace(job, slurm=job.slurm.unknown()) if job.slurm and not job.ended_at else job


def _with_resume_noted(job: Job, before: SlurmStatus | None, now: float) -> Job:
    """Note when a suspended job goes on, as the pause must not count towards a stall."""
    if not before or not job.slurm:
        return job
    resumed_at = now if before.is_suspended and not job.slurm.is_suspended else before.resumed_at
    return replace(job, slurm=replace(job.slurm, resumed_at=resumed_at))
