"""Which jobs belong to which run. Those that end are remembered, so that a death can be told.

A job claims a run only on evidence that it trains it. A Slurm job or a process that says it trains must
write one of the run's files, or name its folder. Any other Python process must also have been there when
the run moved on.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grpotop.jobs.state import RunJobs, run_jobs
from grpotop.model.job import Job, JobKind
from grpotop.runs.group import Group
from grpotop.runs.places import Places

_REMEMBERED_DEATHS = 256


@dataclass(frozen=True)
class _Claim:
    logs: frozenset[tuple[Path, int]]
    is_guess: bool = False


@dataclass(frozen=True)
class Waiting:
    key: str
    path: Path
    jobs: RunJobs


class JobMatcher:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._claims: dict[str, _Claim] = {}
        self._seen_going: set[str] = set()
        self._places = Places(())
        self._by_path: dict[Path, list[Group]] = {}

    @property
    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    @property
    def claimants(self) -> list[Job]:
        return [self._jobs[key] for key in self._claims]

    def update(self, jobs: Iterable[Job], now: float) -> None:
        current = {job.key: job for job in jobs}
        self._seen_going.update(key for key, job in current.items() if job.ended_at is None)
        ended = [_ended(job, now) for key, job in self._jobs.items() if key not in current]
        worth_keeping = [
            job for job in ended if job.key in self._claims or (job.started_at and _place_of(job))
        ]
        worth_keeping.sort(key=lambda job: job.ended_at or now)
        self._jobs = {job.key: job for job in worth_keeping[-_REMEMBERED_DEATHS:]} | current
        self._claims = {key: claim for key, claim in self._claims.items() if key in self._jobs}
        self._seen_going &= self._jobs.keys()

    @property
    def bearing_on_groups(self) -> frozenset[object]:
        """All that the grouping of the present logs can take from the jobs."""
        return frozenset(
            (job.key, job.kind, job.started_at, job.nearby, job.consoles, job.output_folder, touched)
            for job in self._jobs.values()
            if (
                touched := frozenset(
                    path for path in (*job.files, job.output_folder) if path in self._by_path
                )
            )
        )

    def take_groups(self, groups: Sequence[Group]) -> None:
        self._places, self._by_path = Places(groups), {}
        for group in groups:
            for path in {group.home.path, *(found.path for found in group.logs)}:
                self._by_path.setdefault(path, []).append(group)

    def match(self) -> None:
        by_path, unmatched = self._by_path, []
        for job in self._jobs.values():
            written = [group for path in job.files for group in by_path.get(path, ())]
            named = by_path.get(job.output_folder, []) if job.output_folder else []
            if job.kind is JobKind.POSSIBLE_TRAINER or (job.ended_at and job.key not in self._claims):
                written, named = (_moved_during(job, found) for found in (written, named))
            if written or named:
                is_guess = job.kind is JobKind.POSSIBLE_TRAINER and not written
                self._claims[job.key] = _Claim(_log_keys(*written, *named), is_guess)
            elif job.ended_at is None and job.started_at:
                unmatched.append(job)
        for job in unmatched:
            if claim := self._inherited(job) or self._guessed(job):
                self._claims[job.key] = claim

    def claimed_sources(self) -> set[Path]:
        return {source for claim in self._claims.values() for source, _ in claim.logs}

    def jobs_of(self, group: Group) -> RunJobs:
        keys = _log_keys(group) if self._claims else frozenset()
        claims = {key: claim for key, claim in self._claims.items() if not keys.isdisjoint(claim.logs)}
        sure = [self._jobs[key] for key, claim in claims.items() if not claim.is_guess]
        return run_jobs(sure or [self._jobs[key] for key in claims], is_guess=not sure)

    def claimants_of(self, groups: Iterable[Group]) -> list[Job]:
        keys = _log_keys(*groups) if self._claims else frozenset()
        return [self._jobs[key] for key, claim in self._claims.items() if not keys.isdisjoint(claim.logs)]

    def waiting(self) -> list[Waiting]:
        """The jobs that have written no log yet. Those that share an output folder or a console are one."""
        going = [job for job in self.claimants if not job.ended_at]
        taken = {place for job in going for place in (job.output_folder, *job.consoles)}
        folders = {path: job.output_folder for job in self.jobs if job.output_folder for path in job.consoles}
        together: dict[tuple[str, Path], list[Job]] = {}
        for job in self._jobs.values():
            place = _place_of(job)
            if job.key in self._claims or not self._is_worth_listing(job):
                continue
            if job.slurm and not (place and job.started_at):  # Queued jobs may all name one file.
                together[job.key, place or job.nearby[0]] = [job]
            elif place and place not in taken:
                place = folders.get(place, place)
                together.setdefault((str(place), place), []).append(job)
        return [Waiting(key, path, run_jobs(jobs)) for (key, path), jobs in together.items()]

    def _is_worth_listing(self, job: Job) -> bool:
        """Not one that was over without a fault before we first saw it."""
        return (
            job.key in self._seen_going or not job.slurm or job.slurm.state not in ("COMPLETED", "CANCELLED")
        )

    def _inherited(self, job: Job) -> _Claim | None:
        """From a worker of the same launch, or for a Slurm job from a process that it runs."""
        for other in self.claimants:
            if job.kind is JobKind.SLURM:
                is_related = other.pid is not None and not set(job.consoles).isdisjoint(other.consoles)
            else:
                is_related = (
                    other.command == job.command or other.pid == job.parent_pid or other.parent_pid == job.pid
                )
            if is_related and other is not job and not other.ended_at and (job.nearby or job.files):
                return self._claims[other.key]
        return None

    def _guessed(self, job: Job) -> _Claim | None:
        """A trainer that shows no file may be writing the one run near it that nothing else explains."""
        if job.kind is JobKind.SLURM or job.is_idle:
            return None
        places = (job.output_folder,) if job.output_folder else job.nearby
        near = _moved_during(
            job, dict.fromkeys(group for place in places for group in self._places.under(place))
        )
        free = [group for group in near if not self._is_explained(group, job)]
        return _Claim(_log_keys(*free), is_guess=True) if len(free) == 1 else None

    def _is_explained(self, group: Group, job: Job) -> bool:
        """By another job that is still there, or was when the run last moved."""
        keys = _log_keys(group)
        others = (
            self._jobs[key] for key, claim in self._claims.items() if key != job.key and keys & claim.logs
        )
        return any(other.ended_at is None or other.ended_at >= group.updated_at for other in others)


def _ended(job: Job, now: float) -> Job:
    return job if job.ended_at else replace(job, ended_at=now, slurm=job.slurm and job.slurm.unknown())


def _place_of(job: Job) -> Path | None:
    """Where to list a job that has no run yet. None for one that may not be training."""
    if job.kind is JobKind.POSSIBLE_TRAINER:
        return None
    return job.output_folder or next(iter(job.consoles), None)


def _moved_during(job: Job, groups: Iterable[Group]) -> list[Group]:
    return [group for group in groups if group.updated_at > (job.started_at or 0)]


def _log_keys(*groups: Group) -> frozenset[tuple[Path, int]]:
    return frozenset(found.key for group in groups for found in group.logs)
