"""Which jobs belong to which run. Those that end are remembered, so that a death can be told.

A job claims a run only on evidence that it trains it. A Slurm job or a process that says it trains must
write one of the run's files, or name its folder. Any other Python process must also have been there when
the run moved on.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grpotop.jobs.running import RunJobs, run_jobs
from grpotop.model.job import Job, JobKind
from grpotop.runs.group import Group
from grpotop.runs.jobs_without_logs import RunWithoutLogs, place_of, runs_without_logs
from grpotop.runs.places import Places

_MOST_ENDED_JOBS_KEPT = 256

_LogKey = tuple[Path, int]
"""A log's file, and its position among the logs of that file."""


@dataclass(frozen=True)
class _Claim:
    """The logs that a job is taken to write."""

    logs: frozenset[_LogKey]
    is_guess: bool = False


class JobMatcher:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._claims: dict[str, _Claim] = {}
        """By the key of the job."""
        self._seen_running: set[str] = set()
        self._places = Places(())
        self._groups_by_path: dict[Path, list[Group]] = {}

    @property
    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    @property
    def claimants(self) -> list[Job]:
        return [self._jobs[key] for key in self._claims]

    def update(self, jobs: Iterable[Job], now: float) -> None:
        """Take the present list of jobs. Any that has left the list is taken to have ended `now`."""
        current = {job.key: job for job in jobs}
        self._seen_running.update(job.key for job in current.values() if job.ended_at is None)

        ended = []
        for job in self._jobs.values():
            if job.key not in current and self._is_worth_remembering(job):
                ended.append(_as_ended(job, now))
        ended.sort(key=lambda job: job.ended_at or now)

        self._jobs = {job.key: job for job in ended[-_MOST_ENDED_JOBS_KEPT:]} | current
        self._claims = {key: claim for key, claim in self._claims.items() if key in self._jobs}
        self._seen_running &= self._jobs.keys()

    def take_groups(self, groups: Sequence[Group]) -> None:
        self._places = Places(groups)
        groups_by_path: dict[Path, list[Group]] = defaultdict(list)
        for group in groups:
            for path in {group.home.path, *(found.path for found in group.logs)}:
                groups_by_path[path].append(group)
        self._groups_by_path = dict(groups_by_path)

    def facts_for_grouping(self) -> frozenset[object]:
        """Collect all that the jobs can tell the grouping of logs, in order to notice when it changes."""
        facts = set()
        for job in self._jobs.values():
            logs = frozenset(path for path in (*job.files, job.output_folder) if path in self._groups_by_path)
            if logs:
                facts.add(
                    (job.key, job.kind, job.started_at, job.nearby, job.consoles, job.output_folder, logs)
                )
        return frozenset(facts)

    def match(self) -> None:
        """Renew the claim of every job. A job for which there is no evidence now keeps the claim it had."""
        unmatched = []
        for job in self._jobs.values():
            claim = self._claim_by_its_files(job)
            if claim:
                self._claims[job.key] = claim
            elif job.started_at and job.ended_at is None:
                unmatched.append(job)
        for job in unmatched:
            claim = self._claim_of_a_relative(job) or self._guessed_claim(job)
            if claim:
                self._claims[job.key] = claim

    def claimed_sources(self) -> set[Path]:
        return {source for claim in self._claims.values() for source, _index in claim.logs}

    def claimants_of(self, groups: Iterable[Group]) -> list[Job]:
        if not self._claims:
            return []
        logs = _log_keys(groups)
        return [self._jobs[key] for key, claim in self._claims.items() if not logs.isdisjoint(claim.logs)]

    def jobs_of(self, group: Group) -> RunJobs:
        """Sum up the jobs that claim a group. Guesses count only if no job is sure to be its."""
        claimants = self.claimants_of([group])
        sure = [job for job in claimants if not self._claims[job.key].is_guess]
        if sure:
            return run_jobs(sure)
        return run_jobs(claimants, is_guess=True)

    def runs_without_logs(self) -> list[RunWithoutLogs]:
        unmatched = [job for job in self.jobs if job.key not in self._claims and self._is_worth_listing(job)]
        return runs_without_logs(unmatched, self.claimants)

    def _is_worth_remembering(self, job: Job) -> bool:
        """Tell whether a job's end would show: it has a run, or it started and is listed as one."""
        return job.key in self._claims or bool(job.started_at and place_of(job))

    def _is_worth_listing(self, job: Job) -> bool:
        """Rule out a Slurm job that was over, with no fault, before we first saw it."""
        if job.key in self._seen_running or job.slurm is None:
            return True
        return job.slurm.state not in ("COMPLETED", "CANCELLED")

    def _claim_by_its_files(self, job: Job) -> _Claim | None:
        """Claim the runs whose files a job has open, or whose folder its command line names."""
        written = [group for path in job.files for group in self._groups_by_path.get(path, ())]
        named = self._groups_by_path.get(job.output_folder, []) if job.output_folder else []

        is_unsure = job.kind is JobKind.POSSIBLE_TRAINER
        ended_unclaimed = job.ended_at is not None and job.key not in self._claims
        if is_unsure or ended_unclaimed:
            written = _moved_since_start(job, written)
            named = _moved_since_start(job, named)
        if not written and not named:
            return None
        return _Claim(_log_keys([*written, *named]), is_guess=is_unsure and not written)

    def _claim_of_a_relative(self, job: Job) -> _Claim | None:
        """Copy the claim of a running job that belongs to the same launch."""
        if not job.nearby and not job.files:
            return None
        for other in self.claimants:
            if other is not job and not other.ended_at and _is_of_same_launch(job, other):
                return self._claims[other.key]
        return None

    def _guessed_claim(self, job: Job) -> _Claim | None:
        """Guess that a trainer with no open log writes the one run near it that no other job explains."""
        if job.kind is JobKind.SLURM or job.is_idle:
            return None
        folders = [job.output_folder] if job.output_folder else job.nearby
        near = {group for folder in folders for group in self._places.under(folder)}
        candidates = [group for group in _moved_since_start(job, near) if not self._has_other_job(group, job)]
        if len(candidates) != 1:
            return None
        return _Claim(_log_keys(candidates), is_guess=True)

    def _has_other_job(self, group: Group, job: Job) -> bool:
        """Tell whether another job claims a run, and is still there or was when the run last moved."""
        for other in self.claimants_of([group]):
            was_there = other.ended_at is None or other.ended_at >= group.updated_at
            if other.key != job.key and was_there:
                return True
        return False


def _as_ended(job: Job, now: float) -> Job:
    if job.ended_at:
        return job
    slurm = job.slurm.with_state_unknown() if job.slurm else None
    return replace(job, ended_at=now, slurm=slurm)


def _is_of_same_launch(job: Job, other: Job) -> bool:
    """Tell whether `other` is a process that a Slurm job runs, or a process's twin, parent or child."""
    if job.kind is JobKind.SLURM:
        return other.pid is not None and not set(job.consoles).isdisjoint(other.consoles)
    return other.command == job.command or other.pid == job.parent_pid or other.parent_pid == job.pid


def _moved_since_start(job: Job, groups: Iterable[Group]) -> list[Group]:
    return [group for group in groups if group.updated_at > (job.started_at or 0)]


def _log_keys(groups: Iterable[Group]) -> frozenset[_LogKey]:
    return frozenset(found.key for group in groups for found in group.logs)
