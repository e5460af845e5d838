"""The current list of runs. A run is put together again only when one of its logs changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from grpotop.jobs.running import NO_JOBS
from grpotop.model.finding import Health, Kind
from grpotop.model.job import Job
from grpotop.model.reading import Reading
from grpotop.model.run import Checkpoint, Run
from grpotop.model.sample import SampleSummary
from grpotop.runs.assembly import UserNames
from grpotop.runs.group import Group
from grpotop.runs.grouping import Grouper
from grpotop.runs.job_matching import JobMatcher
from grpotop.runs.log_store import LogStore
from grpotop.runs.naming import natural_order, run_names
from grpotop.runs.stored_run import GroupedRun, StoredRun, stored_run_without_logs
from grpotop.runs.strays import Strays


class RunStore:
    """Takes readings and jobs with its `take_` methods. After `rebuild`, `runs` gives the result.

    Only the monitor's thread uses it.
    """

    def __init__(
        self,
        wanted: Callable[[Path], bool],
        named: Collection[Path],
        user_names: UserNames,
        muted: Collection[Kind],
    ) -> None:
        """List the runs with a log at a `wanted` path. One at a `named` path need not look like training."""
        self._is_wanted = wanted
        self._named = frozenset(named)
        self._user_names = user_names
        self._muted = muted

        self._logs = LogStore()
        self._grouper = Grouper()
        self._jobs = JobMatcher()
        self._groups_by_source: dict[Path, list[Group]] = {}

        # These hold runs by their keys.
        self._stored: dict[str, GroupedRun] = {}
        self._stored_without_logs: dict[str, StoredRun] = {}
        self._shown: dict[str, Run] = {}
        self._maybe_outdated: set[str] = set()
        """The runs that may differ from what is shown of them."""
        self._unchecked: set[str] = set()
        """The runs that have changed since their health was taken."""

        # What has happened since the last rebuild.
        self._changed_sources: set[Path] = set()
        self._have_jobs_changed = False
        self._must_regroup = False
        self.may_regroup = False
        """Whether a log has grown so much that it could be grouped otherwise."""
        self._job_facts_when_grouped: frozenset[object] = frozenset()

    def take_reading(self, source: Path, reading: Reading, found_at: float) -> None:
        outline_before = self._logs.outline(source)
        if self._logs.take(source, reading, found_at):
            self.may_regroup = True
        if self._logs.outline(source) != outline_before:
            self._must_regroup = True
        self._changed_sources.add(source)

    def take_jobs(self, jobs: Iterable[Job], now: float) -> None:
        self._jobs.update(jobs, now)
        self._have_jobs_changed = True

    def take_health(self, key: str, health: Health) -> None:
        stored = self._stored[key]
        self._unchecked.discard(key)
        if health != stored.health:
            stored.health = health
            self._maybe_outdated.add(key)

    def take_samples(self, key: str, summary: SampleSummary) -> None:
        stored = self._stored.get(key)
        if stored and stored.take_samples(summary):
            self._note_change(key, needs_check=bool(summary.steps))

    def take_checkpoints(self, key: str, checkpoints: tuple[Checkpoint, ...]) -> None:
        stored = self._stored.get(key)
        if stored and stored.take_checkpoints(checkpoints):
            # The checks use checkpoints only to advise going back to one.
            self._note_change(key, needs_check=stored.health.unsound_from is not None)

    def rebuild(self, *, regroups: bool) -> bool:
        """Bring the runs up to date, and tell whether that took grouping all the logs again.

        Grouping is slow in a big tree, so logs that have only grown are regrouped only if `regroups` is true.
        """
        has_regrouped = self._must_regroup or (regroups and self.may_regroup) or self._do_jobs_change_groups()
        if has_regrouped:
            self._regroup()
        elif self._changed_sources or self._have_jobs_changed:
            self._refresh_changed_groups()
            self._jobs.match()
        self._changed_sources = set()
        self._have_jobs_changed = False
        return has_regrouped

    def runs(self, now: float) -> tuple[Run, ...]:
        """Return all the runs as they stand at the time `now`. Those that have no log yet come last."""
        self._update_shown(now)
        return (*self._shown.values(), *self._runs_without_logs(now))

    def has_news_by(self, now: float) -> bool:
        """Tell whether the passing of time alone may have changed a run."""
        return bool(self._stored_without_logs) or self._update_shown(now)

    def as_logged(self, key: str) -> Run | None:
        """Return a run without what its samples and checkpoints add."""
        stored = self._stored.get(key)
        return stored.as_logged if stored else None

    def unchecked(self, among: Collection[str] | None) -> Iterator[Run]:
        """Yield the runs that are read to their end and need checking. `among` limits them to some keys."""
        keys = list(self._unchecked if among is None else among)
        for key in keys:
            if key in self._unchecked and self._stored[key].data.loaded == 1:
                yield self._stored[key].data

    def keys_with_jobs_going(self) -> list[str]:
        """List the runs that have a live process, or a Slurm job that is not over."""
        keys = []
        for key in self._maybe_outdated & self._shown.keys():  # A run with a job is always among these.
            run = self._shown[key]
            if run.pids or (run.slurm and not run.slurm.is_over):
                keys.append(key)
        return keys

    def jobs_with_runs(self) -> list[Job]:
        """List the jobs that have claimed a run that is listed."""
        listed = [group for group in self._claimed_groups() if group.home.identity in self._stored]
        return self._jobs.claimants_of(listed)

    def sources_of(self, keys: Collection[str]) -> set[Path]:
        """Collect the files and folders that some runs are read from."""
        sources: set[Path] = set()
        for key in keys:
            if key in self._stored:
                sources.update(found.source for found in self._stored[key].group.logs)
        return sources

    def _update_shown(self, now: float) -> bool:
        """Judge the state of each run that may have changed, and tell whether any has.

        A run cannot change by itself unless it has a job or is still going, so the others are passed over.
        """
        claimed = {group.home.identity for group in self._claimed_groups()}
        keys = [key for key in self._maybe_outdated | claimed if key in self._stored]
        self._maybe_outdated = set()
        has_changed = False
        for key in keys:
            stored = self._stored[key]
            jobs = self._jobs.jobs_of(stored.group) if key in claimed else NO_JOBS
            run = stored.to_show(jobs, self._muted, now)
            if run is not self._shown[key]:
                self._shown[key] = run
                has_changed = True
            if key in claimed or run.progress.state.is_going:
                self._maybe_outdated.add(key)
        return has_changed

    def _runs_without_logs(self, now: float) -> list[Run]:
        """Make a run of each wanted job that has written no log, unless a run is listed at its place."""
        wanted = [one for one in self._jobs.runs_without_logs() if self._is_wanted(one.path)]
        stored_before = self._stored_without_logs
        self._stored_without_logs = {}
        if not wanted:
            return []

        listed_places = {str(run.path) for run in self._shown.values()}
        runs = []
        for one in wanted:
            if one.key not in listed_places:
                stored = stored_before.get(one.key) or stored_run_without_logs(one)
                self._stored_without_logs[one.key] = stored
                runs.append(stored.to_show(one.jobs, self._muted, now))
        return runs

    def _groups_of(self, sources: Iterable[Path]) -> set[Group]:
        return {group for source in sources for group in self._groups_by_source.get(source, ())}

    def _claimed_groups(self) -> set[Group]:
        return self._groups_of(self._jobs.claimed_sources())

    def _do_jobs_change_groups(self) -> bool:
        return self._have_jobs_changed and self._jobs.facts_for_grouping() != self._job_facts_when_grouped

    def _note_change(self, key: str, *, needs_check: bool) -> None:
        self._maybe_outdated.add(key)
        if needs_check:
            self._unchecked.add(key)

    def _refresh_changed_groups(self) -> None:
        """Give each group whose sources have changed their latest logs, and put its run together again."""
        for group in self._groups_of(self._changed_sources):
            group.logs = self._logs.current(group)
            key = group.home.identity
            if key in self._stored and self._stored[key].take_group(group):
                self._note_change(key, needs_check=True)

    def _regroup(self) -> None:
        """Sort all the logs into groups again, match the jobs to those, and list them."""
        groups = self._grouper.group(self._logs, self._jobs.jobs)
        if self._logs.forget_superseded(groups):
            groups = self._grouper.group(self._logs, self._jobs.jobs)
        self._groups_by_source = _by_source(groups)

        self._jobs.take_groups(groups)
        self._jobs.match()
        self._job_facts_when_grouped = self._jobs.facts_for_grouping()
        self._must_regroup = False
        self.may_regroup = False

        wanted = [group for group in groups if any(self._is_wanted(found.path) for found in group.logs)]
        strays = Strays(wanted, self._jobs, self._named)
        self._list_runs([group for group in wanted if group not in strays])

    def _list_runs(self, groups: list[Group]) -> None:
        """Make these groups the runs that are listed, in the order of their names."""
        names = dict(zip(groups, run_names(groups), strict=True))
        in_order = sorted(groups, key=lambda group: natural_order(names[group]))
        self._stored = {group.home.identity: self._run_of(group, names[group]) for group in in_order}
        self._shown = {key: self._shown.get(key, stored.data) for key, stored in self._stored.items()}
        self._unchecked &= self._stored.keys()

    def _run_of(self, group: Group, name: str) -> GroupedRun:
        """Bring the stored run of a group up to date, or make one if the group is new."""
        key = group.home.identity
        stored = self._stored.get(key)
        if stored is None:
            self._note_change(key, needs_check=True)
            return GroupedRun(name, group, self._user_names)
        if stored.name != name:
            stored.name = name
            self._note_change(key, needs_check=False)
        if stored.take_group(group):
            self._note_change(key, needs_check=True)
        return stored


def _by_source(groups: Iterable[Group]) -> dict[Path, list[Group]]:
    """Index groups by the sources of their logs. A source that holds several runs has several groups."""
    groups_by_source: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        for found in group.logs:
            groups_by_source[found.source].append(group)
    return dict(groups_by_source)
