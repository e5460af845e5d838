"""One run in the store: what its logs say, together with its samples, checkpoints, state and health."""

from msgspec.structs import replace

from grpotop.analysis.job_findings import advice_for_ending, with_job_findings
from grpotop.jobs.running import RunJobs
from grpotop.jobs.signs_of_life import SignsOfLife
from grpotop.jobs.state import JudgedState, judge_state
from grpotop.model.health import Health, Muted
from grpotop.model.run import Checkpoint, ConsoleFile, ConsoleWarning, Run, State
from grpotop.model.sample import SampleSummary
from grpotop.model.saved_state import RunLabel, SavedState
from grpotop.runs.assembly import UserNames, assemble
from grpotop.runs.group import Group
from grpotop.runs.jobs_without_logs import RunWithoutLogs
from grpotop.samples.joining import with_samples


class StoredRun:
    """A run's data, and the name and health that `to_show` adds to it."""

    def __init__(self, name: str, data: Run, signs: SignsOfLife) -> None:
        self.name = name
        self.data = data
        self.signs = signs
        self.health = Health()
        self._shown = data
        self._shown_inputs: tuple[object, ...] = ()

    def to_show(self, jobs: RunJobs, muted: Muted, saved: SavedState, now: float) -> Run:
        """Return the run with its name, label, state and health. It is the same object until any changes."""
        judged = judge_state(self.signs, jobs, now)
        label = saved.label_of(self.data)
        inputs = (self.data, self.name, self.health, jobs, judged, label)
        if inputs != self._shown_inputs:
            self._shown_inputs = inputs
            run = with_label(self._with_state(judged, jobs), label)
            self._shown = replace(run, health=with_job_findings(run, self.health, muted, now))
        return self._shown

    def _with_state(self, judged: JudgedState, jobs: RunJobs) -> Run:
        ending = judged.ending
        if ending:
            ending = replace(ending, advice=advice_for_ending(ending, self.data, self.health))
        may_have_hung = judged.state is State.LIVE and self.signs.is_step_undated and not judged.is_starting
        return replace(
            self.data,
            name=self.name,
            progress=replace(self.data.progress, state=judged.state, may_have_hung=may_have_hung),
            pids=jobs.pids,
            ending=ending,
            slurm=jobs.slurm,
            consoles=self._all_consoles(jobs, is_starting=judged.is_starting),
            is_starting=judged.is_starting or not self.data.last_launch.has_rows,
        )

    def _all_consoles(self, jobs: RunJobs, *, is_starting: bool) -> tuple[ConsoleFile, ...]:
        """List the run's consoles, and those of its jobs that are not among its logs.

        While a new launch is starting, the jobs' consoles come first, since they have its output.
        """
        from_logs = self.data.consoles
        known_paths = {console.path for console in from_logs}
        from_jobs = [
            ConsoleFile(path, is_pane=path in jobs.panes) for path in jobs.consoles if path not in known_paths
        ]
        if is_starting:
            return (*from_jobs, *from_logs)
        return (*from_logs, *from_jobs)


class GroupedRun(StoredRun):
    """A run that is assembled from a group of logs. Each `update_` method tells whether it changed."""

    def __init__(self, name: str, group: Group, user_names: UserNames) -> None:
        run, signs = assemble(group.home, group.logs, user_names)
        super().__init__(name, run, signs)
        self.group = group
        self.as_logged = run
        """The run without what its samples, checkpoints and warnings add."""
        self._user_names = user_names
        self._assembled_logs = list(group.logs)
        self._samples: SampleSummary | None = None
        self._checkpoints: tuple[Checkpoint, ...] | None = None
        self._warnings: tuple[ConsoleWarning, ...] = ()

    def update_logs(self, group: Group) -> bool:
        self.group = group
        if group.logs == self._assembled_logs:
            return False
        self._assembled_logs = list(group.logs)
        self.as_logged, self.signs = assemble(group.home, self._assembled_logs, self._user_names)
        self._rebuild_data()
        return True

    def update_samples(self, summary: SampleSummary) -> bool:
        if summary is self._samples:
            return False
        self._samples = summary
        self._rebuild_data()
        return True

    def update_checkpoints(self, checkpoints: tuple[Checkpoint, ...]) -> bool:
        if checkpoints == self._checkpoints:
            return False
        self._checkpoints = checkpoints
        self._rebuild_data()
        return True

    def update_warnings(self, warnings: tuple[ConsoleWarning, ...]) -> bool:
        if warnings == self._warnings:
            return False
        self._warnings = warnings
        self._rebuild_data()
        return True

    def _rebuild_data(self) -> None:
        """Set `data` to the logged run with its checkpoints, warnings and samples added."""
        self.data = replace(self.as_logged, checkpoints=self._checkpoints, warnings=self._warnings)
        if self._samples:
            self.data = with_samples(self.data, self._samples)


def with_label(run: Run, label: RunLabel) -> Run:
    """Give a run the name and the note that the user has given it, and hide it if the user has."""
    if label.name:
        run = replace(run, name=label.name, name_before_renaming=run.found_name)
    if label.note or label.is_hidden:
        run = replace(run, note=label.note, is_hidden=label.hides(run))
    return run


def placeholder_run(run: RunWithoutLogs) -> StoredRun:
    """Make an empty run that is named for its Slurm job, or else for its console, script or output folder."""
    is_file = run.path in run.jobs.consoles or run.path.suffix == ".py"
    place_name = run.path.stem if is_file else run.path.name
    name = run.jobs.slurm.name if run.jobs.slurm else place_name
    data = Run(run.key, place_name, run.path, ids=frozenset({run.key}))
    if run.advice:
        data = replace(data, is_unseen=True, read_problems=(run.advice,))
    return StoredRun(name, data, SignsOfLife(has_files=False))
