"""The current list of runs. A run is assembled again only when one of its logs changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from grpotop.jobs.running import NO_JOBS
from grpotop.model.health import Health, Muted
from grpotop.model.job import Job
from grpotop.model.reading import Reading
from grpotop.model.run import Checkpoint, ConsoleWarning, Run
from grpotop.model.sample import SampleSummary
from grpotop.model.saved_state import SavedState
from grpotop.runs.assembly import UserNames
from grpotop.runs.group import Group
from grpotop.runs.grouping import Grouper
from grpotop.runs.job_matching import JobMatcher
from grpotop.runs.log_store import LogStore
from grpotop.runs.naming import natural_order, run_names
from grpotop.runs.stored_run import GroupedRun, StoredRun, placeholder_run
from grpotop.runs.strays import StrayDetector


class RunStore:
    """Builds the list of runs from readings and jobs. Only the monitor's thread uses it.

    The `take_` methods store new input. Call `rebuild` after new readings or jobs, and then `runs` to get the
    result.
    """

    def __init__(
        self,
        wanted: Callable[[Path], bool],
        named: Collection[Path],
        user_names: UserNames,
        muted: Muted,
    ) -> None:
        """Only runs with a log at a `wanted` path are listed.

        `named` holds the paths that the user gave, which are listed even if they do not look like training.
        """
        self._is_wanted = wanted
        self._named = frozenset(named)
        self._user_names = user_names
        self._muted = muted
        self.saved_state = SavedState()

        self._logs = LogStore()
        self._grouper = Grouper()
        self._jobs = JobMatcher()
        self._groups_by_source: dict[Path, list[Group]] = {}

        # These hold runs by their keys.
        self._stored: dict[str, GroupedRun] = {}
        self._placeholders: dict[str, StoredRun] = {}
        """Empty runs that stand for the jobs that have not written a log yet."""
        self._shown: dict[str, Run] = {}
        """Each stored run as it was last published, with its state and health."""
        self._outdated_keys: set[str] = set()
        """The runs whose entry in `_shown` may be out of date."""
        self._unchecked_keys: set[str] = set()
        """The runs that have changed since the health checks last examined them."""

        # What has happened since the last rebuild.
        self._changed_sources: set[Path] = set()
        self._have_jobs_changed = False
        self._needs_immediate_regroup = False
        """Whether a log has appeared, gone or changed in a way that affects which runs are listed."""
        self.has_deferred_regroup = False
        """Whether a log has grown enough that its grouping could change. The caller decides when to regroup.
        """
        self._job_facts_when_grouped: frozenset[object] = frozenset()

    def take_reading(self, source: Path, reading: Reading, found_at: float) -> None:
        """Store a source's latest reading, and record how urgently the logs need regrouping."""
        facts_before = self._logs.listing_facts(source)
        if self._logs.update(source, reading, found_at):
            self.has_deferred_regroup = True
        if self._logs.listing_facts(source) != facts_before:
            self._needs_immediate_regroup = True
        self._changed_sources.add(source)

    def take_jobs(self, jobs: Iterable[Job], now: float) -> None:
        self._jobs.update(jobs, now)
        self._have_jobs_changed = True

    def take_saved_state(self, state: SavedState) -> None:
        if state.labels != self.saved_state.labels:
            self._outdated_keys.update(self._stored)
        self.saved_state = state

    def take_health(self, key: str, health: Health) -> None:
        """Store the result of a run's health checks, and mark the run as checked."""
        stored = self._stored[key]
        self._unchecked_keys.discard(key)
        if health != stored.health:
            stored.health = health
            self._outdated_keys.add(key)

    def take_samples(self, key: str, summary: SampleSummary) -> None:
        stored = self._stored.get(key)
        if stored and stored.update_samples(summary):
            self._mark_outdated(key, needs_check=bool(summary.steps))

    def take_checkpoints(self, key: str, checkpoints: tuple[Checkpoint, ...]) -> None:
        stored = self._stored.get(key)
        if stored and stored.update_checkpoints(checkpoints):
            self._mark_outdated(key, needs_check=True)

    def take_warnings(self, key: str, warnings: tuple[ConsoleWarning, ...]) -> None:
        stored = self._stored.get(key)
        if stored and stored.update_warnings(warnings):
            self._mark_outdated(key, needs_check=True)

    def rebuild(self, *, may_regroup: bool) -> bool:
        """Bring the runs up to date, and tell whether all the logs were regrouped.

        Grouping is slow in a big tree. If logs have only grown, they are regrouped only when `may_regroup`
        is true.
        """
        is_deferred_regroup_due = may_regroup and self.has_deferred_regroup
        needs_regroup = (
            self._needs_immediate_regroup or is_deferred_regroup_due or self._do_jobs_change_groups()
        )
        if needs_regroup:
            self._regroup()
        elif self._changed_sources or self._have_jobs_changed:
            self._refresh_changed_groups()
            self._jobs.match()
        self._changed_sources = set()
        self._have_jobs_changed = False
        return needs_regroup

    def runs(self, now: float) -> tuple[Run, ...]:
        """Return all the runs as they stand at the time `now`. Those that have no log yet come last."""
        self._update_shown(now)
        return (*self._shown.values(), *self._update_placeholders(now))

    def has_news_by(self, now: float) -> bool:
        """Judge the runs' states at the time `now`, and tell whether any may have changed."""
        return bool(self._placeholders) or self._update_shown(now)

    def as_logged(self, key: str) -> Run | None:
        """Return a run without what its samples and checkpoints add."""
        stored = self._stored.get(key)
        return stored.as_logged if stored else None

    def unchecked(self, among: Collection[str] | None) -> Iterator[Run]:
        """Yield the fully loaded runs that need their health checked. `among` limits them to some keys."""
        keys = list(self._unchecked_keys if among is None else among)
        for key in keys:
            if key in self._unchecked_keys and self._stored[key].data.is_loaded:
                yield self._stored[key].data

    def keys_with_active_jobs(self) -> list[str]:
        """List the runs that have a live process, or a Slurm job that is not over."""
        keys = []
        for key in self._outdated_keys & self._shown.keys():  # A run with a job is always among these.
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
        """Refresh `_shown` for each run that may have changed, and tell whether any did.

        Time alone can change the state of a run that has a job or is still active, so such runs stay marked
        as outdated. All others are skipped until their data changes.
        """
        claimed = {group.home.identity for group in self._claimed_groups()}
        keys = [key for key in self._outdated_keys | claimed if key in self._stored]
        self._outdated_keys = set()
        has_changed = False
        for key in keys:
            stored = self._stored[key]
            jobs = self._jobs.jobs_of(stored.group) if key in claimed else NO_JOBS
            run = stored.to_show(jobs, self._muted, self.saved_state, now)
            if run is not self._shown[key]:
                self._shown[key] = run
                has_changed = True
            if key in claimed or run.progress.state.is_going:
                self._outdated_keys.add(key)
        return has_changed

    def _update_placeholders(self, now: float) -> list[Run]:
        """Rebuild `_placeholders` from the jobs that have not written a log, and return their runs.

        An existing placeholder is reused, so that an unchanged run stays the same object.
        """
        wanted = [pending for pending in self._jobs.runs_without_logs() if self._is_wanted(pending.path)]
        previous_placeholders = self._placeholders
        self._placeholders = {}
        if not wanted:
            return []

        listed_paths = {str(run.path) for run in self._shown.values()}
        runs = []
        for pending in wanted:
            # The key is the job's path as text. A queued Slurm job has its own key, so it is always listed.
            if pending.key in listed_paths:
                continue
            placeholder = previous_placeholders.get(pending.key) or placeholder_run(pending)
            self._placeholders[pending.key] = placeholder
            runs.append(placeholder.to_show(pending.jobs, self._muted, self.saved_state, now))
        return runs

    def _groups_of(self, sources: Iterable[Path]) -> set[Group]:
        return {group for source in sources for group in self._groups_by_source.get(source, ())}

    def _claimed_groups(self) -> set[Group]:
        return self._groups_of(self._jobs.claimed_sources())

    def _do_jobs_change_groups(self) -> bool:
        return self._have_jobs_changed and self._jobs.facts_for_grouping() != self._job_facts_when_grouped

    def _mark_outdated(self, key: str, *, needs_check: bool) -> None:
        self._outdated_keys.add(key)
        if needs_check:
            self._unchecked_keys.add(key)

    def _refresh_changed_groups(self) -> None:
        """Give each group whose sources have changed its latest logs, and assemble its run again."""
        for group in self._groups_of(self._changed_sources):
            group.logs = self._logs.current(group)
            key = group.home.identity
            if key in self._stored and self._stored[key].update_logs(group):
                self._mark_outdated(key, needs_check=True)

    def _regroup(self) -> None:
        """Group all the logs again, match the jobs to the new groups, and replace the list of runs."""
        groups = self._grouper.group(self._logs, self._jobs.jobs)
        # Only the groups show which deleted files have been replaced. Once those files are forgotten, the
        # groups that held them are out of date, so the logs are grouped a second time.
        if self._logs.forget_superseded(groups):
            groups = self._grouper.group(self._logs, self._jobs.jobs)
        self._groups_by_source = _by_source(groups)

        self._jobs.index_groups(groups)
        self._jobs.match()
        self._job_facts_when_grouped = self._jobs.facts_for_grouping()
        self._needs_immediate_regroup = False
        self.has_deferred_regroup = False

        wanted = [group for group in groups if any(self._is_wanted(found.path) for found in group.logs)]
        detector = StrayDetector(wanted, self._jobs, self._named)
        self._replace_listed_runs([group for group in wanted if not detector.is_stray(group)])

    def _replace_listed_runs(self, groups: list[Group]) -> None:
        """Make these groups the runs that are listed, in the order of their names."""
        names = dict(zip(groups, run_names(groups), strict=True))
        in_order = sorted(groups, key=lambda group: natural_order(names[group]))
        self._stored = {
            group.home.identity: self._updated_stored_run(group, names[group]) for group in in_order
        }
        self._shown = {key: self._shown.get(key, stored.data) for key, stored in self._stored.items()}
        self._unchecked_keys &= self._stored.keys()

    def _updated_stored_run(self, group: Group, name: str) -> GroupedRun:
        """Return a group's stored run with its name and logs updated, or a new one for a new group."""
        key = group.home.identity
        stored = self._stored.get(key)
        if stored is None:
            self._mark_outdated(key, needs_check=True)
            return GroupedRun(name, group, self._user_names)
        if stored.name != name:
            stored.name = name
            self._mark_outdated(key, needs_check=False)
        if stored.update_logs(group):
            self._mark_outdated(key, needs_check=True)
        return stored


def _by_source(groups: Iterable[Group]) -> dict[Path, list[Group]]:
    """Index groups by the sources of their logs. A source that holds several runs has several groups."""
    groups_by_source: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        for found in group.logs:
            groups_by_source[found.source].append(group)
    return dict(groups_by_source)
