"""`grpotop status`, which prints one line for a tmux status bar."""

import time
from argparse import ArgumentParser, Namespace

from grpotop.analysis.summary import (
    age_text,
    evidence_text,
    most_relevant,
    slurm_text,
    step_text,
    value_or_missing,
    worst_trouble_text,
)
from grpotop.commands.arguments import add_ascii_flag, add_paths
from grpotop.commands.loading import loaded_monitor
from grpotop.formatting import duration, printable
from grpotop.model.ending import Ending
from grpotop.model.finding import Kind
from grpotop.model.run import Run, State
from grpotop.model.terms import Role

# A live or quiet run's step is shown with its age once it is older than this. It is our own choice.
_STALE_SECONDS = 900
# A status bar has little room for the line that shows how a job died.
_LONGEST_EVIDENCE = 60


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_ascii_flag(parser)


def run(options: Namespace) -> int:
    with loaded_monitor(options.paths, with_health=True, for_status_bar=True) as monitor:
        chosen = most_relevant(monitor.snapshot.runs)
        snapshot = monitor.confirm_diagnoses([chosen])
        line = _status_line(snapshot.runs_by_key.get(chosen.key, chosen), time.time())
        if options.ascii:
            line = line.encode("ascii", "replace").decode()
        print(line)
    return 0


def _status_line(run: Run, now: float) -> str:
    fields = _progress_fields(run, now)
    trouble = _worst_trouble(run)
    if trouble:
        fields.append(trouble)
    if run.health.errors:
        fields.append("error: a check failed")
    # In a tmux status bar, `#` begins a style or a command, so it is escaped by doubling.
    return printable("  ".join(fields)).replace("#", "##")


def _progress_fields(run: Run, now: float) -> list[str]:
    """List the fields that describe a run's progress: its name, state, step, reward, ETA and Slurm job."""
    fields = [run.name, run.progress.state.value, step_text(run)]
    if run.is_starting:
        fields.append("from an earlier launch")
    if run.progress.may_have_hung:
        fields.append("may have hung")
    elif _is_stale(run, now):
        fields.append(f"{age_text(run, now)} ago")
    if Role.REWARD in run.roles.names:
        latest_reward = run.series(Role.REWARD).latest
        fields.append(f"reward {value_or_missing(latest_reward)}")
    if run.eta_seconds is not None:
        fields.append(f"ETA {duration(run.eta_seconds)}")
    if run.slurm:
        fields.append(slurm_text(run, now))
    return fields


def _is_stale(run: Run, now: float) -> bool:
    """Return whether a run that has not ended last logged so long ago that the line should give the age."""
    progress = run.progress
    if progress.updated_at is None or run.is_starting:
        return False
    if progress.state is State.STALLED:
        return True
    return progress.state in (State.LIVE, State.QUIET) and now - progress.updated_at > _STALE_SECONDS


def _worst_trouble(run: Run) -> str:
    """Describe how the run ended, or else its worst alarm, or else that it was not assessed."""
    if run.ending:
        return _ending_text(run.ending)
    return worst_trouble_text([run], ignoring=Kind.STALLED)  # The run's state already says that.


def _ending_text(ending: Ending) -> str:
    evidence = evidence_text(ending, most_characters=_LONGEST_EVIDENCE)
    if evidence.startswith(ending.summary):
        return evidence
    return f"{ending.summary}: {evidence}"
