"""A run's headline facts, in the words that the app and the commands share."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from grpotop.formatting import duration, number
from grpotop.model import Finding, Health, Role, Run, State

MISSING = "-"


def most_relevant(runs: Sequence[Run]) -> Run:
    """A run that is going, or else the last to have been updated. Near ties go to the first listed."""
    going = [run for run in runs if run.progress.state in (State.LIVE, State.STALLED)]
    candidates = (
        [run for run in going if run.metrics] or going or [run for run in runs if run.metrics] or runs
    )
    newest = max(run.progress.updated_at or 0 for run in candidates)
    return next(run for run in candidates if (run.progress.updated_at or 0) > newest - 60)


def matching_metrics(run: Run, globs: Sequence[str]) -> list[str]:
    return [
        name
        for name in run.metrics
        if not globs or any(name == glob or fnmatchcase(name, glob) for glob in globs)
    ]


def step_text(run: Run) -> str:
    step, limit = run.progress.step, run.progress.max_steps
    text = MISSING if step is None else f"{'~' if run.steps_inferred else ''}{step}"
    return f"{text}/{limit}" if limit else text


def done_text(run: Run) -> str:
    """How far along the run is, rounded down so that 100% means over. Empty where its end is unknown."""
    fraction = run.progress.fraction
    return "" if fraction is None else f"{int(fraction * 100)}%"


def reward_text(run: Run) -> str:
    reward = run.series(Role.REWARD).at(None)
    return MISSING if reward is None else number(reward)


def age_text(run: Run, now: float) -> str:
    return "?" if run.progress.updated_at is None else duration(now - run.progress.updated_at)


def span_text(finding: Finding) -> str:
    start, end = finding.start_step, finding.end_step
    steps = f"step {start}" if start == end else f"steps {start}-{end}"
    return f"{steps}, {'active' if finding.active else 'recovered'}"


def skipped_lines(health: Health) -> list[str]:
    """The skipped checks, gathered by reason."""
    reasons: dict[str, list[str]] = {}
    for kind, reason in health.skipped.items():
        reasons.setdefault(reason, []).append(kind.value)
    return [f"{', '.join(kinds)} ({reason})" for reason, kinds in reasons.items()]
