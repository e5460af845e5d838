"""`grpotop.load()`, which reads runs for notebooks and scripts. `docs/python.md` is its manual.

The classes here are public wrappers around the internal model. They expose the same plain strings as the
commands' JSON, so that the internal model can change without breaking users' scripts.
"""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex, overload

from msgspec.structs import replace

from grpotop.analysis.summary import step_text
from grpotop.config import load_config
from grpotop.dataframes import metrics_frame, samples_frame
from grpotop.errors import UnreadableError, UsageError
from grpotop.files import cause
from grpotop.formatting import count, printable
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Finding
from grpotop.model.run import Run
from grpotop.model.sample import SamplePage, StudyRequest
from grpotop.model.series import Series
from grpotop.model.terms import Setting
from grpotop.monitor import Monitor
from grpotop.samples.caveats import how_to_get_samples
from grpotop.samples.page_loader import every_page

if TYPE_CHECKING:
    import pandas

AnyPath = str | os.PathLike[str]

# A tree may have thousands of runs, so a message or a repr lists at most this many runs or problems.
_MOST_LISTED = 20


class LoadError(Exception):
    """A path does not exist, no run could be read from the paths, or `config.toml` has a mistake."""


class ReadWarning(UserWarning):
    """Something could not be read, so the result is incomplete."""


@dataclass(frozen=True)
class LoadedFinding:
    """A symptom that a run showed. Its fields are those of a finding in `grpotop check --json`."""

    kind: str
    severity: str
    metric: str
    start_step: int
    end_step: int
    active: bool
    message: str
    advice: str
    part_of: str | None
    pattern: str


@dataclass(frozen=True)
class LoadedDiagnosis:
    """A cause of a run's trouble. Its fields are those of a diagnosis in `grpotop check --json`."""

    cause: str
    severity: str
    certainty: str
    step: int
    message: str
    evidence: tuple[str, ...]
    advice: str
    findings: tuple[str, ...]


class LoadedRun:
    """One training run, as it was when it was loaded."""

    def __init__(self, run: Run, all_run_paths: Collection[Path]) -> None:
        self.name: str = run.name
        self.path: Path = run.path
        self.state: str = run.progress.state.value
        self.step: int | None = run.progress.step
        self.note: str | None = run.note or None
        self.steps_inferred: bool = run.steps_inferred
        self.settings: dict[str, Setting] = dict(run.settings)
        self.metrics: dict[str, Series] = dict(run.metrics)
        self.roles: dict[str, str] = {role.name.lower(): name for role, name in run.roles.names.items()}
        self.guessed: frozenset[str] = run.roles.guessed
        self.findings: tuple[LoadedFinding, ...] = tuple(map(_public_finding, run.health.findings))
        self.diagnoses: tuple[LoadedDiagnosis, ...] = tuple(map(_public_diagnosis, run.health.diagnoses))
        self.unassessed: str | None = run.health.unassessed
        self.problems: tuple[str, ...] = run.problems
        self._run = run
        self._all_run_paths = all_run_paths

    def to_pandas(self) -> "pandas.DataFrame":
        """Build a table with a row for each step: `run`, `step`, `time`, and a column for each metric."""
        return metrics_frame([self._run])

    def samples_to_pandas(self) -> "pandas.DataFrame":
        """Read the run's completions from disk, and build a table with a row for each."""
        problems: list[str] = []
        frame = samples_frame(self._run, self._sample_pages(problems))
        if frame.empty and not problems:
            problems.append(how_to_get_samples(self._run))
        _warn_of_problems([f"{self.name}: {problem}" for problem in problems])
        return frame

    def __repr__(self) -> str:
        return f"<run {_describe(self._run)}>"

    def _sample_pages(self, problems: list[str]) -> Iterator[SamplePage]:
        """Yield one page of samples for each step. Read errors and caveats are appended to `problems`."""
        try:
            for page in every_page(self._run, self._all_run_paths, None, None):
                problem = page.trouble or page.caveat
                if problem:
                    problems.append(problem)
                yield page
        except (OSError, UnreadableError) as error:
            problems.append(cause(error))


class LoadedRuns(Sequence[LoadedRun]):
    """The runs that `load` found, in the order of their names. An index is a position or a name."""

    def __init__(self, runs: Iterable[LoadedRun], problems: Iterable[str]) -> None:
        self._runs = tuple(runs)
        self.problems: tuple[str, ...] = tuple(problems)
        """Everything that could not be read, whether or not it belongs to a run."""

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: SupportsIndex | str) -> LoadedRun: ...

    @overload
    def __getitem__(self, index: slice) -> "LoadedRuns": ...

    def __getitem__(self, index: SupportsIndex | str | slice) -> "LoadedRun | LoadedRuns":
        if isinstance(index, slice):
            return LoadedRuns(self._runs[index], self.problems)
        if isinstance(index, str):
            return self._run_named(index)
        return self._runs[index]

    def __contains__(self, run_or_name: object) -> bool:
        return any(run_or_name in (run, run.name) for run in self._runs)

    def to_pandas(self) -> "pandas.DataFrame":
        """Build a table with a row for each step of each run, and a column for each metric of any run."""
        return metrics_frame([loaded._run for loaded in self._runs])

    def __repr__(self) -> str:
        lines = [count(len(self), "run")]
        lines += _indented_first_few([_describe(loaded._run) for loaded in self._runs])
        if self.problems:
            lines.append(count(len(self.problems), "read problem"))
            lines += _indented_first_few(self.problems)
        return "\n".join(lines)

    def _run_named(self, name: str) -> LoadedRun:
        for run in self._runs:
            if run.name == name:
                return run
        names = ", ".join(_first_few([run.name for run in self._runs]))
        raise KeyError(f"no run is named {name!r}; the names are {names}")


def load(*paths: AnyPath | Iterable[AnyPath]) -> LoadedRuns:
    """Read the runs at `paths`, each of which is a log, a run folder, a tree of runs, or a list of those.

    With no path, it looks where the commands do: in the current folder, the configured roots and your jobs.
    It raises `LoadError` if a path does not exist or no run is found. If anything else could not be read, it
    issues a `ReadWarning`, and the result's `problems` say what that was.
    """
    names = _path_names(paths)
    if paths and not names:
        raise LoadError("the list of paths is empty")
    try:
        monitor = Monitor(names, load_config(), live=False)
        try:
            runs = _read_runs(monitor, has_named_paths=bool(names))
        finally:
            monitor.close_and_wait()
    except UsageError as error:
        raise LoadError(printable(str(error))) from None
    _warn_of_problems(runs.problems)
    return runs


def _path_names(paths: Iterable[AnyPath | Iterable[AnyPath]]) -> list[str]:
    """Flatten the arguments of `load` to strings, and expand `~` as a shell would."""
    flat_paths: list[AnyPath] = []
    for path in paths:
        if isinstance(path, str | bytes | os.PathLike):
            flat_paths.append(path)
        else:
            flat_paths.extend(path)
    return [os.path.expanduser(os.fsdecode(path)) for path in flat_paths]


def _read_runs(monitor: Monitor, *, has_named_paths: bool) -> LoadedRuns:
    """Load the runs, with the metrics that `export` prints and the findings that `check` prints."""
    logged_runs = monitor.load().runs
    monitor.require_runs()
    # Some checks need the samples, but loading samples also adds derived metrics that the trainer never
    # logged. So each run keeps its metrics from the first load, and takes only its health from the second.
    checked = monitor.load_samples([run.key for run in logged_runs], StudyRequest(is_bounded=True))
    runs = []
    for run in logged_runs:
        health = checked.runs_by_key.get(run.key, run).health
        runs.append(LoadedRun(replace(run, health=health), checked.run_paths))
    problems = _read_problems(monitor)
    if has_named_paths:
        problems += _paths_without_runs(monitor)
    return LoadedRuns(runs, problems)


def _read_problems(monitor: Monitor) -> list[str]:
    """List everything that could not be read: internal errors, notices, and each run's own problems."""
    snapshot = monitor.snapshot
    problems = [f"internal error: {error}" for error in snapshot.errors]
    problems += dict.fromkeys([*snapshot.notices, *map(str, snapshot.unread)])
    for run in snapshot.runs:
        problems += [f"{run.name}: {problem}" for problem in run.read_problems]
        if run.samples and run.samples.trouble:
            problems.append(f"{run.name}: samples: {run.samples.trouble}")
    return problems


def _paths_without_runs(monitor: Monitor) -> list[str]:
    """Return a problem for each searched path that has no run, unless a notice already explains it."""
    snapshot = monitor.snapshot
    problems = []
    for path in snapshot.searched:
        is_explained = any(notice.startswith(f"{path}: ") for notice in snapshot.notices)
        if not is_explained and not monitor.runs_at(path):
            problems.append(f"{path}: no runs found")
    return problems


def _public_finding(finding: Finding) -> LoadedFinding:
    return LoadedFinding(
        kind=finding.kind.value,
        severity=finding.severity.label,
        metric=finding.metric,
        start_step=finding.start_step,
        end_step=finding.end_step,
        active=finding.active,
        message=finding.message,
        advice=finding.advice,
        part_of=finding.part_of.value if finding.part_of else None,
        pattern=finding.pattern,
    )


def _public_diagnosis(diagnosis: Diagnosis) -> LoadedDiagnosis:
    return LoadedDiagnosis(
        cause=diagnosis.cause.value,
        severity=diagnosis.severity.label,
        certainty=diagnosis.certainty.value,
        step=diagnosis.step,
        message=diagnosis.message,
        evidence=diagnosis.evidence,
        advice=diagnosis.advice,
        findings=diagnosis.kinds,
    )


def _describe(run: Run) -> str:
    """Summarise a run in one line, for a repr."""
    facts = [run.progress.state.value, f"step {step_text(run)}", count(len(run.metrics), "metric")]
    facts += [diagnosis.title for diagnosis in run.health.diagnoses]
    if run.health.findings:
        facts.append(count(len(run.health.findings), "finding"))
    if run.health.unassessed:
        facts.append("not assessed")
    if run.problems:
        facts.append(count(len(run.problems), "problem"))
    return printable(f"{run.name}: {', '.join(facts)}")


def _warn_of_problems(problems: Sequence[str]) -> None:
    """Issue one warning for all the problems. It is attributed to the user's line that called grpotop."""
    if problems:
        warnings.warn("; ".join(_first_few(problems)), ReadWarning, stacklevel=3)


def _indented_first_few(texts: Sequence[str]) -> list[str]:
    return [f"  {text}" for text in _first_few(texts)]


def _first_few(texts: Sequence[str]) -> list[str]:
    """Return the first `_MOST_LISTED` texts, made safe to print, and `and N more` if there are others."""
    shown = [printable(text) for text in texts[:_MOST_LISTED]]
    if len(texts) > _MOST_LISTED:
        shown.append(f"and {len(texts) - _MOST_LISTED:,} more")
    return shown
