"""The current list of runs. A run is put together again only when one of its logs changes."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from grpotop.analysis.job_findings import advice_for_ending, with_job_findings
from grpotop.jobs.state import NO_JOBS, RunJobs, Signs, judge
from grpotop.model.finding import Health, Kind
from grpotop.model.job import Job
from grpotop.model.reading import Reading
from grpotop.model.run import Checkpoint, ConsoleFile, Run
from grpotop.model.sample import SampleSummary
from grpotop.runs.assembly import UserNames, assemble
from grpotop.runs.group import Group
from grpotop.runs.grouping import Grouper
from grpotop.runs.job_matching import JobMatcher, Waiting
from grpotop.runs.log_store import LogStore
from grpotop.runs.naming import natural_order, run_names
from grpotop.runs.strays import Strays
from grpotop.samples.joining import with_samples


class _StoredRun:
    """A run with its name, state and health. It stays the same object for as long as those do."""

    def __init__(self, name: str, assembled: Run, signs: Signs) -> None:
        self.name, self.assembled, self.signs = name, assembled, signs
        self.health = Health()
        self._made_from: tuple[object, ...] = ()
        self._shown = assembled

    def run(self, jobs: RunJobs, muted: Collection[Kind], now: float) -> Run:
        run = self.assembled
        verdict = judge(self.signs, jobs, now)
        made_from = run, self.name, self.health, jobs, verdict
        if made_from != self._made_from:
            ending = verdict.ending and replace(
                verdict.ending, advice=advice_for_ending(verdict.ending, run, self.health)
            )
            known = {console.path for console in run.consoles}
            unread = [ConsoleFile(path) for path in jobs.consoles if path not in known]
            run = replace(
                run,
                name=self.name,
                progress=replace(run.progress, state=verdict.state),
                pids=jobs.pids,
                ending=ending,
                slurm=jobs.slurm,
                consoles=(*unread, *run.consoles) if verdict.is_starting else (*run.consoles, *unread),
                is_starting=verdict.is_starting,
            )
            self._made_from = made_from
            self._shown = replace(run, health=with_job_findings(run, self.health, muted, now))
        return self._shown


class _GroupedRun(_StoredRun):
    def __init__(self, name: str, group: Group, user_names: UserNames) -> None:
        self.group, self._user_names, self._logs = group, user_names, list(group.logs)
        super().__init__(name, *assemble(group.home, self._logs, user_names))
        self.of_logs = self.assembled
        self._samples: SampleSummary | None = None
        self._checkpoints: tuple[Checkpoint, ...] | None = None

    def take_samples(self, summary: SampleSummary) -> bool:
        """Like the next two, it says whether anything has changed."""
        if is_new := summary is not self._samples:
            self._samples = summary
            self._join()
        return is_new

    def take_checkpoints(self, checkpoints: tuple[Checkpoint, ...]) -> bool:
        if is_new := checkpoints != self._checkpoints:
            self._checkpoints = checkpoints
            self._join()
        return is_new

    def refresh(self) -> bool:
        if is_new := self.group.logs != self._logs:
            self._logs = list(self.group.logs)
            self.of_logs, self.signs = assemble(self.group.home, self._logs, self._user_names)
            self._join()
        return is_new

    def _join(self) -> None:
        run = replace(self.of_logs, checkpoints=self._checkpoints)
        self.assembled = with_samples(run, self._samples) if self._samples else run


class RunStore:
    def __init__(
        self,
        wanted: Callable[[Path], bool],
        named: Collection[Path],
        user_names: UserNames,
        muted: Collection[Kind],
    ) -> None:
        """It lists the runs with a source at a `wanted` path. A `named` one need not show training."""
        self._wanted, self._named = wanted, frozenset(named)
        self._user_names, self._muted = user_names, muted
        self._logs, self._grouper, self._jobs = LogStore(), Grouper(), JobMatcher()
        self._groups: dict[Path, list[Group]] = {}
        """By the sources of their logs."""
        self._stored: dict[str, _GroupedRun] = {}
        self._waiting: dict[str, _StoredRun] = {}
        self._shown: dict[str, Run] = {}
        self._maybe_changed: set[str] = set()
        """The runs that may differ from what is shown of them."""
        self._unchecked: set[str] = set()
        self._changed: set[Path] = set()
        self._grouped_with: frozenset[object] = frozenset()
        self._must_regroup = self._must_match = False
        self.may_regroup = False
        """Whether a log has grown so much that it could be grouped otherwise."""

    def take_reading(self, source: Path, reading: Reading, found_at: float) -> None:
        before = self._logs.outline(source)
        self.may_regroup |= self._logs.take(source, reading, found_at)
        self._must_regroup |= self._logs.outline(source) != before
        self._changed.add(source)

    def take_jobs(self, jobs: Iterable[Job], now: float) -> None:
        self._jobs.update(jobs, now)
        self._must_match = True

    def take_health(self, key: str, health: Health) -> None:
        stored = self._stored[key]
        self._unchecked.discard(key)
        if health != stored.health:
            stored.health = health
            self._maybe_changed.add(key)

    def take_samples(self, key: str, summary: SampleSummary) -> None:
        if key in self._stored and self._stored[key].take_samples(summary):
            self._note_change(key, needs_check=bool(summary.steps))

    def take_checkpoints(self, key: str, checkpoints: tuple[Checkpoint, ...]) -> None:
        stored = self._stored.get(key)
        if stored and stored.take_checkpoints(checkpoints):
            # Only the advice to go back names a checkpoint.
            self._note_change(key, needs_check=stored.health.unsound_from is not None)

    def as_logged(self, key: str) -> Run | None:
        """Without what its samples and checkpoints add."""
        return self._stored[key].of_logs if key in self._stored else None

    def rebuild(self, *, regroups: bool) -> bool:
        """Bring the runs up to date, and say whether that took going through all logs to group them.

        Unless it `regroups`, logs that have only grown stay where they are.
        """
        self._must_regroup |= regroups and self.may_regroup
        self._must_regroup |= self._must_match and self._jobs.bearing_on_groups != self._grouped_with
        if has_regrouped := self._must_regroup:
            self._regroup()
        else:
            for group in {group for source in self._changed for group in self._groups.get(source, ())}:
                group.logs = self._logs.current(group)
                self._refresh(group.home.identity)
            if self._changed or self._must_match:
                self._jobs.match()
        self._changed, self._must_match = set(), False
        return has_regrouped

    def unchecked(self, among: Collection[str] | None) -> Iterator[Run]:
        """The runs that are read to their end, and have changed since their health was taken."""
        for key in list(self._unchecked if among is None else among):
            if key in self._unchecked and (run := self._stored[key].assembled).loaded == 1:
                yield run

    def has_news_by(self, now: float) -> bool:
        """Whether the passing of time alone may have changed a run."""
        return bool(self._waiting) or self._update_shown(now)

    def keys_with_jobs_going(self) -> list[str]:
        runs = (self._shown[key] for key in self._maybe_changed if key in self._shown)
        return [run.key for run in runs if run.pids or (run.slurm and not run.slurm.is_over)]

    def runs(self, now: float) -> tuple[Run, ...]:
        self._update_shown(now)
        listed = self._shown.values()
        waiting = [one for one in self._jobs.waiting() if self._wanted(one.path)]
        keys = {str(run.path) for run in listed} if waiting else set()
        waiting = [one for one in waiting if one.key not in keys]
        self._waiting = {one.key: self._waiting.get(one.key) or _waiting_run(one) for one in waiting}
        return (*listed, *(self._waiting[one.key].run(one.jobs, self._muted, now) for one in waiting))

    def jobs_with_runs(self) -> list[Job]:
        """Those that have claimed a run that is listed."""
        return self._jobs.claimants_of(
            group for group in self._claimed_groups() if group.home.identity in self._stored
        )

    def sources_of(self, keys: Collection[str]) -> set[Path]:
        return {found.source for key in keys if key in self._stored for found in self._stored[key].group.logs}

    def _update_shown(self, now: float) -> bool:
        """Says whether any has changed. A run with no news, no job and no pace cannot."""
        claimed, has_changed = {group.home.identity for group in self._claimed_groups()}, False
        keys = [key for key in self._maybe_changed | claimed if key in self._stored]
        self._maybe_changed = set()
        for key in keys:
            stored = self._stored[key]
            run = stored.run(
                self._jobs.jobs_of(stored.group) if key in claimed else NO_JOBS, self._muted, now
            )
            has_changed |= run is not self._shown[key]
            self._shown[key] = run
            if key in claimed or run.progress.state.is_going:
                self._maybe_changed.add(key)
        return has_changed

    def _claimed_groups(self) -> set[Group]:
        return {group for source in self._jobs.claimed_sources() for group in self._groups.get(source, ())}

    def _refresh(self, key: str) -> None:
        if key in self._stored and self._stored[key].refresh():
            self._note_change(key, needs_check=True)

    def _note_change(self, key: str, *, needs_check: bool) -> None:
        self._maybe_changed.add(key)
        if needs_check:
            self._unchecked.add(key)

    def _regroup(self) -> None:
        groups = self._grouper.group(self._logs, self._jobs.jobs)
        if self._logs.forget_superseded(groups):
            groups = self._grouper.group(self._logs, self._jobs.jobs)
        self._groups = {}
        for group in groups:
            for found in group.logs:
                self._groups.setdefault(found.source, []).append(group)
        self._jobs.take_groups(groups)
        self._jobs.match()
        self._grouped_with, self._must_regroup, self.may_regroup = self._jobs.bearing_on_groups, False, False
        self._list_runs([group for group in groups if any(self._wanted(found.path) for found in group.logs)])

    def _list_runs(self, wanted: list[Group]) -> None:
        strays = Strays(wanted, self._jobs, self._named)
        shown = [group for group in wanted if group not in strays]
        before, self._stored = self._stored, {}
        for name, group in sorted(
            zip(run_names(shown), shown, strict=True), key=lambda pair: natural_order(pair[0])
        ):
            stored = before.get(group.home.identity) or _GroupedRun(name, group, self._user_names)
            if stored.name != name:
                self._maybe_changed.add(group.home.identity)
            stored.name, stored.group = name, group
            self._stored[group.home.identity] = stored
            self._refresh(group.home.identity)
        self._shown = {key: self._shown.get(key) or one.assembled for key, one in self._stored.items()}
        self._unchecked &= self._stored.keys()
        for key in self._stored.keys() - before.keys():
            self._note_change(key, needs_check=True)


def _waiting_run(waiting: Waiting) -> _StoredRun:
    path, slurm = waiting.path, waiting.jobs.slurm
    name = path.stem if path in waiting.jobs.consoles else path.name
    return _StoredRun(slurm.name if slurm else name, Run(waiting.key, name, path), Signs(has_files=False))
