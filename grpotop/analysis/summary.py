"""A run's headline facts, in the words that the app and the commands share."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from grpotop.formatting import count, duration, number
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Finding, Health
from grpotop.model.run import Run

MISSING = "-"
ZERO_CLIP = "With one update per batch the policy ratio is 1, so nothing is clipped."
_BRIEF_CAUSES = {Cause.GPU_OOM: "GPU memory", Cause.SIGNAL: "signal", Cause.UNKNOWN: "unknown"}


def most_relevant(runs: Sequence[Run]) -> Run:
    """A run that is going, or else the last to have been updated. Near ties go to the first listed."""
    going = [run for run in runs if run.progress.state.is_going]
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
    return "" if fraction is None else f"{int(fraction * 100 + 1e-9)}%"


def value_or_missing(value: float | None) -> str:
    return MISSING if value is None else number(value)


def age_text(run: Run, now: float) -> str:
    return "?" if run.progress.updated_at is None else duration(now - run.progress.updated_at)


def outcome_text(run: Run) -> str:
    """Of a run that is over: `died at step 47/120: GPU out of memory`."""
    when = (
        f"at step {step_text(run)}" if run.progress.step and not run.is_starting else "before its first step"
    )
    text = f"{run.progress.state.value} {when}"
    return f"{text}: {run.ending.summary}" if run.ending else text


def ending_text(run: Run) -> str:
    """The outcome and its evidence, as sentences."""
    outcome, evidence = outcome_text(run), evidence_text(run.ending) if run.ending else ""
    if run.ending and evidence.startswith(run.ending.summary):
        text = outcome.removesuffix(run.ending.summary) + evidence
    else:
        text = ". ".join(filter(None, (outcome, evidence)))
    return text[0].upper() + text[1:]


def brief_cause(ending: Ending) -> str:
    """For a narrow column."""
    return _BRIEF_CAUSES.get(ending.cause, ending.summary.partition(",")[0])


def place_text(ending: Ending) -> str:
    """Where the evidence stands: `rank 2, train.log:1893`. Empty if that is not in a log."""
    rank = "" if ending.rank is None else f"rank {ending.rank}, "
    return f"{rank}{ending.source.name}:{ending.line}" if ending.source else ""


def evidence_text(ending: Ending, most_characters: int = 200) -> str:
    text = ending.evidence
    if len(text) > most_characters:
        text = text[: max(0, most_characters - 1)] + "…"
    if ending.frame:
        text += f", at {ending.frame}"
    return f"{text} ({place_text(ending)})" if ending.source else text


def slurm_text(run: Run, now: float) -> str:
    """`job 7001 on node1, 2h10m left`. Empty for a run with no Slurm job."""
    slurm = run.slurm
    if not slurm:
        return ""
    text = f"job {slurm.id} on {slurm.node}" if slurm.node else f"job {slurm.id}"
    if (left := slurm.seconds_left(now)) is not None and slurm.state == "RUNNING":
        return f"{text}, {duration(left)} left"
    if slurm.is_queued:
        return f"{text}, waiting: {slurm.reason}" if slurm.reason else text
    return text if slurm.state == "RUNNING" else f"{text}, {slurm.state}"


def span_text(finding: Finding) -> str:
    start, end = finding.start_step, finding.end_step
    steps = f"step {start}" if start == end else f"steps {start}-{end}"
    if not finding.metric:
        return steps
    return f"{steps}, {'active' if finding.active else 'recovered'}"


def skipped_lines(health: Health) -> list[str]:
    """The skipped checks, gathered by reason."""
    reasons: dict[str, list[str]] = {}
    for kind, reason in health.skipped.items():
        reasons.setdefault(reason, []).append(kind.value)
    return [f"{', '.join(kinds)} ({reason})" for reason, kinds in reasons.items()]


def guesses_text(run: Run) -> str:
    """Empty where no role was guessed."""
    roles = run.roles
    meanings = [(name, role.name.lower()) for role, name in roles.names.items()]
    meanings += [(name, "component") for name in roles.components.values()]
    meanings += [(name, "validation") for name in roles.validation.values() if not roles.role_of(name)]
    guesses = ", ".join(f"{name} as {role}" for name, role in meanings if name in roles.guessed)
    return f"{guesses}. To correct this, set [roles] in config.toml." if guesses else ""


def sampling_text(run: Run) -> str:
    """Empty unless the checks saw only some of the run's samples."""
    summary = run.samples
    if not summary or not summary.is_sampled:
        return ""
    return f"the text was judged from {count(summary.texts_kept, 'sample')}, spread evenly over the steps"
