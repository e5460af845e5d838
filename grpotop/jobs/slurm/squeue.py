"""Asks `squeue` for the user's Slurm jobs."""

import hashlib
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from platformdirs import user_cache_path

from grpotop.files import cause
from grpotop.jobs.slurm.records import FORMAT_OPTION, parse_squeue
from grpotop.model.job import Job, SlurmStatus

SECONDS_BETWEEN_CALLS = 30
_COMMAND = (
    "squeue",
    "--me",
    "--all",  # Otherwise jobs in hidden partitions are left out.
    "--noheader",
    "--states=all",
    FORMAT_OPTION,
)
_NO_CLUSTER = "Could not establish a configuration source"  # Only the client is installed.
_MAX_ERROR_CHARACTERS = 200


class _Answer(Struct, frozen=True):
    text: str | None
    """What squeue printed, or None if it failed."""
    given_at: float


class SlurmJobs:
    """A source whose result is the user's batch jobs."""

    path = Path("squeue")

    def __init__(self, timeout_seconds: float, *, shares_answers: bool) -> None:
        """With `shares_answers`, squeue's output is cached on disk and shared among grpotop processes."""
        self.result: tuple[Job, ...] = ()
        self.trouble: str | None = None
        self._timeout_seconds = timeout_seconds
        self._shares_answers = shares_answers

    def poll(self) -> bool:
        """Ask squeue once, if it is installed. No more work is ever waiting."""
        if not shutil.which("squeue"):
            return False
        answer = self._shared_answer() if self._shares_answers else self._fresh_answer()
        jobs = self._jobs_from_answer(answer)
        if jobs != self.result:
            self.result = jobs
        return False

    def _jobs_from_answer(self, answer: _Answer) -> tuple[Job, ...]:
        """Turn an answer into the new list of jobs, carrying over what only the previous list knows."""
        if answer.text is None:
            # squeue failed. The jobs are kept, since dropping them would report them as ended.
            return tuple(map(_with_state_unknown, self.result))
        earlier = {job.key: job.slurm for job in self.result}
        jobs = parse_squeue(answer.text, answer.given_at)
        return tuple(_with_resume_time(job, earlier.get(job.key), answer.given_at) for job in jobs)

    def _fresh_answer(self) -> _Answer:
        return _Answer(self._run_squeue(), time.time())

    def _shared_answer(self) -> _Answer:
        """Take a recent answer from the cache, or get a fresh one and put it there."""
        cache_file = _cache_file()
        with suppress(OSError):
            cached_at = cache_file.stat().st_mtime
            if 0 <= time.time() - cached_at < SECONDS_BETWEEN_CALLS:
                return _Answer(os.fsdecode(cache_file.read_bytes()), cached_at)

        answer = self._fresh_answer()
        with suppress(OSError):
            cache_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            temporary_file = cache_file.with_suffix(f".{os.getpid()}")
            # A failure is cached too, as empty output, to spare a Slurm controller that is struggling.
            temporary_file.write_bytes(os.fsencode(answer.text or ""))
            temporary_file.replace(cache_file)
        return answer

    def _run_squeue(self) -> str | None:
        """Return what squeue prints. If it fails, set `trouble` and return None."""
        try:
            process = subprocess.run(
                _COMMAND,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=_squeue_variables(),
                timeout=self._timeout_seconds,
            )
        except subprocess.TimeoutExpired:
            self.trouble = f"no answer in {self._timeout_seconds:g} s"
            return None
        except OSError as error:
            self.trouble = cause(error)
            return None

        last_error_line = os.fsdecode(process.stderr).strip().rpartition("\n")[2]
        error_message = last_error_line.removeprefix("squeue: ")[:_MAX_ERROR_CHARACTERS]
        if _NO_CLUSTER in error_message:
            return ""
        if process.returncode != 0:
            self.trouble = error_message or f"exit code {process.returncode}"
            return None
        self.trouble = None
        return os.fsdecode(process.stdout)


def _squeue_variables() -> dict[str, str]:
    """Copy the environment without the user's own filters and formats, and ask for times in seconds."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    variables["SLURM_TIME_FORMAT"] = "%s"
    return variables


def _cache_file() -> Path:
    """Return the cache file for this node and cluster. Several nodes or clusters may share a home folder."""
    cluster = f"{os.uname().nodename} {shutil.which('squeue')} {os.environ.get('SLURM_CONF')}"
    digest = hashlib.sha256(os.fsencode(cluster)).hexdigest()
    return user_cache_path("grpotop") / f"squeue-{digest[:12]}"


def _with_state_unknown(job: Job) -> Job:
    if job.slurm is None or job.ended_at:
        return job
    return replace(job, slurm=job.slurm.with_state_unknown())


def _with_resume_time(job: Job, earlier: SlurmStatus | None, now: float) -> Job:
    """Record when a suspended job resumed, so that the suspension does not count towards a stall."""
    if not earlier or not job.slurm:
        return job
    resumed_at = earlier.resumed_at
    if earlier.is_suspended and not job.slurm.is_suspended:
        resumed_at = now
    return replace(job, slurm=replace(job.slurm, resumed_at=resumed_at))
