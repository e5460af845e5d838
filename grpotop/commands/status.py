"""`grpotop status`"""

import time
from collections.abc import Sequence

from grpotop.analysis.summary import (
    age_text,
    evidence_text,
    most_relevant,
    slurm_text,
    step_text,
    value_or_missing,
)
from grpotop.commands.loading import loaded_runs
from grpotop.formatting import duration, printable
from grpotop.model.run import Kind, Run, State
from grpotop.model.terms import Role

_OLD_SECONDS = 900  # Our own choice.


def status(paths: Sequence[str], *, ascii_only: bool) -> int:
    with loaded_runs(paths, with_health=True, repeated=True) as runs:
        line = printable("  ".join(_words(most_relevant(runs))))
        line = line.replace("#", "##")  # To tmux, a single # begins a style or a command.
        print(line.encode("ascii", "replace").decode() if ascii_only else line)
    return 0


def _words(run: Run) -> list[str]:
    words = [run.name, run.progress.state.value, step_text(run)]
    if run.is_starting:
        words.append("from an earlier launch")
    if _needs_its_age(run, time.time()):
        words.append(f"{age_text(run, time.time())} ago")
    if Role.REWARD in run.roles.names:
        words.append(f"reward {value_or_missing(run.series(Role.REWARD).at(None))}")
    if (eta_seconds := run.progress.eta_seconds) is not None and not run.is_starting:
        words.append(f"ETA {duration(eta_seconds)}")
    if run.slurm:
        words.append(slurm_text(run, time.time()))
    if run.ending:
        evidence = evidence_text(run.ending, most_characters=60)
        words.append(
            evidence if evidence.startswith(run.ending.summary) else f"{run.ending.summary}: {evidence}"
        )
    elif alarms := [one for one in run.health.alarms if one.kind is not Kind.STALLED]:  # The state says that.
        worst = alarms[0]
        words.append(f"{worst.severity.label}: {worst.kind.value.replace('_', ' ')}")
    elif run.health.unassessed:
        words.append("not assessed")
    if run.health.errors:
        words.append("error: a check failed")
    return words


def _needs_its_age(run: Run, now: float) -> bool:
    """Say whether the step that is shown could be taken for a recent one, and is not."""
    updated_at, state = run.progress.updated_at, run.progress.state
    if updated_at is None or run.is_starting:
        return False
    return state is State.STALLED or (state in (State.LIVE, State.QUIET) and now - updated_at > _OLD_SECONDS)
