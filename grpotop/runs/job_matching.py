"""Matches jobs to the runs that they train. Ended jobs are remembered, so that a death can be reported.

A job claims a run only on evidence. A Slurm job, or a process whose command line says that it trains, must
write one of the run's files or name its folder. For any other Python process, the run must also have advanced
since the process started. With no such evidence, a claim may still be shared or guessed.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from grpotop.jobs.running import RunJobs, run_jobs
from grpotop.model.job import Job, JobKind
from grpotop.runs.folder_index import FolderIndex
from grpotop.runs.group import Group
from grpotop.runs.jobs_without_logs import RunWithoutLogs, leaves_a_trace, runs_without_logs

_MAX_ENDED_JOBS = 256

_LogKey = tuple[Path, int]
"""A log's file, and its position among the logs of that file."""


class _Claim(Struct, frozen=True):
    """The logs that a job is taken to write."""

    logs: frozenset[_LogKey]
    is_guess: bool = False


class JobMatcher:
    """Holds the known jobs and their claims. Call `match` after `update` or `index_groups`."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._claims: dict[str, _Claim] = {}
        """Each job's claim, by the job's key."""
        self._seen_running: set[str] = set()
        """The keys of the jobs that were seen before they ended."""
        self._folder_index = FolderIndex(())
        self._groups_by_path: dict[Path, list[Group]] = {}

    @property
    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    @property
    def claimants(self) -> list[Job]:
        """The jobs that have claimed a run."""
        return [self._jobs[key] for key in self._claims]

    def update(self, jobs: Iterable[Job], now: float) -> None:
        """Replace the list of jobs. A job that is missing from the new list is taken to have ended `now`."""
        current = {job.key: job for job in jobs}
        self._seen_running.update(job.key for job in current.values() if job.ended_at is None)

        ended = []
        for job in self._jobs.values():
            if job.key not in current and self._is_worth_remembering(job):
                ended.append(_as_ended(job, now))
        ended.sort(key=lambda job: job.ended_at or now)

        self._jobs = {job.key: job for job in ended[-_MAX_ENDED_JOBS:]} | current
        self._claims = {key: claim for key, claim in self._claims.items() if key in self._jobs}
        self._seen_running &= self._jobs.keys()

    def index_groups(self, groups: Sequence[Group]) -> None:
        """Replace the groups that jobs are matched against."""
        self._folder_index = FolderIndex(groups)
        groups_by_path: dict[Path, list[Group]] = defaultdict(list)
        for group in groups:
            for path in {group.home.path, *(found.path for found in group.logs)}:
                groups_by_path[path].append(group)
        self._groups_by_path = dict(groups_by_path)

    def facts_for_grouping(self) -> frozenset[object]:
        """Collect the facts about jobs that grouping uses. If they change, the logs must be regrouped."""
        facts = set()
        for job in self._jobs.values():
            logs = frozenset(path for path in (*job.files, job.output_folder) if path in self._groups_by_path)
            if logs:
                facts.add(
                    (job.key, job.kind, job.started_at, job.nearby, job.consoles, job.output_folder, logs)
                )
        return frozenset(facts)

    def match(self) -> None:
        """Work out every job's claim again. A job for which there is no evidence keeps its earlier claim.

        Claims from files are settled first, because sharing or guessing a claim depends on those.
        """
        unmatched = []
        for job in self._jobs.values():
            claim = self._claim_from_files(job)
            if claim:
                self._claims[job.key] = claim
            elif job.started_at and job.ended_at is None:
                unmatched.append(job)
        for job in unmatched:
            claim = self._claim_of_same_launch(job) or self._guessed_claim(job)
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
        """Summarise the jobs that claim a group. Guessed claims count only if there is no certain one."""
        claimants = self.claimants_of([group])
        certain_claimants = [job for job in claimants if not self._claims[job.key].is_guess]
        if certain_claimants:
            return run_jobs(certain_claimants)
        return run_jobs(claimants, is_guess=True)

    def runs_without_logs(self) -> list[RunWithoutLogs]:
        unmatched = [job for job in self.jobs if job.key not in self._claims and self._is_worth_listing(job)]
        return runs_without_logs(unmatched, self.claimants)

    def _is_worth_remembering(self, job: Job) -> bool:
        """Tell whether a job must be kept after it ends: it has a run, or is itself listed as a run."""
        return job.key in self._claims or bool(job.started_at and leaves_a_trace(job))

    def _is_worth_listing(self, job: Job) -> bool:
        """Return False for a Slurm job that had already completed or been cancelled when first seen."""
        if job.key in self._seen_running or job.slurm is None:
            return True
        return job.slurm.state not in ("COMPLETED", "CANCELLED")

    def _claim_from_files(self, job: Job) -> _Claim | None:
        """Claim the runs whose files a job has open, or whose folder its command line names."""
        written = [group for path in job.files for group in self._groups_by_path.get(path, ())]
        named = self._groups_by_path.get(job.output_folder, []) if job.output_folder else []

        may_not_be_trainer = job.kind is JobKind.POSSIBLE_TRAINER
        ended_unclaimed = job.ended_at is not None and job.key not in self._claims
        if may_not_be_trainer or ended_unclaimed:  # For such a job, a matching path is not enough evidence.
            written = _advanced_since_start(job, written)
            named = _advanced_since_start(job, named)
        if not written and not named:
            return None
        return _Claim(_log_keys([*written, *named]), is_guess=may_not_be_trainer and not written)

    def _claim_of_same_launch(self, job: Job) -> _Claim | None:
        """Copy the claim of a running job that belongs to the same launch."""
        if not job.nearby and not job.files:
            return None
        for other in self.claimants:
            if other is not job and not other.ended_at and _is_of_same_launch(job, other):
                return self._claims[other.key]
        return None

    def _guessed_claim(self, job: Job) -> _Claim | None:
        """Guess the run of a process that has no log open, as when it opens its log only to append a row.

        Exactly one run under the process's folders must have advanced since it started and have no other job.
        """
        if job.kind is JobKind.SLURM or job.is_idle:
            return None
        folders = [job.output_folder] if job.output_folder else job.nearby
        near = {group for folder in folders for group in self._folder_index.under(folder)}
        candidates = [
            group for group in _advanced_since_start(job, near) if not self._has_other_job(group, job)
        ]
        if len(candidates) != 1:
            return None
        return _Claim(_log_keys(candidates), is_guess=True)

    def _has_other_job(self, group: Group, job: Job) -> bool:
        """Tell whether another job claims the group, and is running or was when the group last advanced."""
        for other in self.claimants_of([group]):
            was_running = other.ended_at is None or other.ended_at >= group.updated_at
            if other.key != job.key and was_running:
                return True
        return False


def _as_ended(job: Job, now: float) -> Job:
    if job.ended_at:
        return job
    slurm = job.slurm.with_state_unknown() if job.slurm else None
    return replace(job, ended_at=now, slurm=slurm)


def _is_of_same_launch(job: Job, other: Job) -> bool:
    """Tell whether two jobs are parts of one launch.

    For a Slurm job, `other` must be a process that writes to the same console. For a process, `other` must
    have the same command line, or be its parent or its child.
    """
    if job.kind is JobKind.SLURM:
        return other.pid is not None and not set(job.consoles).isdisjoint(other.consoles)
    return other.command == job.command or other.pid == job.parent_pid or other.parent_pid == job.pid


def _advanced_since_start(job: Job, groups: Iterable[Group]) -> list[Group]:
    """Keep the groups that have logged a step since the job started."""
    return [group for group in groups if group.updated_at > (job.started_at or 0)]


def _log_keys(groups: Iterable[Group]) -> frozenset[_LogKey]:
    return frozenset(found.key for group in groups for found in group.logs)
