"""A run's headline facts, in the words that the app and the commands share."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from grpotop.collecting import grouped_by
from grpotop.formatting import count, duration, number, step_range
from grpotop.model.diagnosis import Certainty, Diagnosis
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Finding, Kind
from grpotop.model.health import Concern, Health
from grpotop.model.run import ConsoleWarning, Run

MISSING = "-"
ZERO_CLIP = "With one update per batch the policy ratio is 1, so nothing is clipped."
_BRIEF_CAUSES = {Cause.GPU_OOM: "GPU memory", Cause.SIGNAL: "signal", Cause.UNKNOWN: "unknown"}
# Runs that advanced within this long of each other count as equally recent, so that the choice among live
# runs does not change with every step. It is our own choice.
_EQUALLY_RECENT_SECONDS = 60
# In floats, 0.29 * 100 is a little under 29. This keeps it from being rounded down to 28.
_FLOAT_SLACK = 1e-9
_LONGEST_QUOTED_WARNING = 200


def most_relevant(runs: Sequence[Run]) -> Run:
    """Choose the run to show first: preferably one that is active, has metrics and is recent.

    Of those that are about equally recent, the first in `runs` is chosen.
    """
    active = [run for run in runs if run.progress.state.is_going]
    candidates = active or runs
    with_metrics = [run for run in candidates if run.metrics]
    candidates = with_metrics or candidates
    cutoff = max(map(_updated_at, candidates)) - _EQUALLY_RECENT_SECONDS
    return next(run for run in candidates if _updated_at(run) > cutoff)


def _updated_at(run: Run) -> float:
    return run.progress.updated_at or 0


def matching_metrics(run: Run, globs: Sequence[str]) -> list[str]:
    """List a run's metrics that match any of some globs, or all of them if no glob is given."""
    if not globs:
        return list(run.metrics)
    return [name for name in run.metrics if _matches_any_glob(name, globs)]


def _matches_any_glob(name: str, globs: Sequence[str]) -> bool:
    # A name with brackets in it does not match itself as a glob.
    return name in globs or any(fnmatchcase(name, glob) for glob in globs)


def step_text(run: Run) -> str:
    """Write a run's step and its limit, as in `47/120`. A step that was inferred has `~` before it."""
    progress = run.progress
    if progress.step is None:
        text = MISSING
    elif run.steps_inferred:
        text = f"~{progress.step}"
    else:
        text = str(progress.step)
    if progress.max_steps:
        text += f"/{progress.max_steps}"
    return text


def done_text(run: Run) -> str:
    """Write a run's progress as a percentage, or "" if it is unknown. It is rounded down, so 99.9% is 99%."""
    fraction = run.progress.fraction
    if fraction is None:
        return ""
    return f"{int(fraction * 100 + _FLOAT_SLACK)}%"


def value_or_missing(value: float | None) -> str:
    return MISSING if value is None else number(value)


def age_text(run: Run, now: float) -> str:
    """Write how long ago a run last advanced."""
    if run.progress.updated_at is None:
        return "?"
    return duration(now - run.progress.updated_at)


def outcome_text(run: Run) -> str:
    """Say how a run that is over ended, as in `died at step 47/120: GPU out of memory`."""
    text = _state_and_step_text(run)
    if run.ending:
        text += f": {run.ending.summary}"
    return text


def _state_and_step_text(run: Run) -> str:
    state = run.progress.state.value
    if run.is_starting or not run.progress.step:
        return f"{state} before its first step"
    return f"{state} at step {step_text(run)}"


def ending_text(run: Run) -> str:
    """Give a run's outcome and the evidence for it, as sentences."""
    text = outcome_text(run)
    if run.ending:
        evidence = evidence_text(run.ending)
        if evidence.startswith(run.ending.summary):
            text = f"{_state_and_step_text(run)}: {evidence}"  # The summary need not be said twice.
        elif evidence:
            text += f". {evidence}"
    return text[0].upper() + text[1:]


def brief_cause(ending: Ending) -> str:
    """Name the cause of an ending in few enough words for a narrow column."""
    if ending.cause in _BRIEF_CAUSES:
        return _BRIEF_CAUSES[ending.cause]
    return ending.summary.partition(",")[0]


def place_text(ending: Ending) -> str:
    """Say where an ending's evidence is, as in `rank 2, train.log:1893`. Return "" if it is in no log."""
    if not ending.source:
        return ""
    place = ending.source.name
    if ending.line is not None:
        place += f":{ending.line}"
    if ending.rank is None:
        return place
    return f"rank {ending.rank}, {place}"


def evidence_text(ending: Ending, most_characters: int = 200) -> str:
    """Quote an ending's evidence, cut to `most_characters`, and add where it was raised and found."""
    text = ending.evidence
    if len(text) > most_characters:
        text = text[: max(0, most_characters - 1)] + "…"
    if ending.frame:
        text += f", at {ending.frame}"
    if ending.source:
        text += f" ({place_text(ending)})"
    return text


def warning_text(warning: ConsoleWarning) -> str:
    """Quote a warning, as in `warned 8 times: “The prompt is too long” (train.log:12).`"""
    text = warning.text
    if len(text) > _LONGEST_QUOTED_WARNING:
        text = text[: _LONGEST_QUOTED_WARNING - 1] + "…"
    times = "" if warning.count == 1 else f" {warning.count:,} times"
    return f"warned{times}: “{text}” ({warning.path.name}:{warning.line})."


def slurm_text(run: Run, now: float) -> str:
    """Describe a run's Slurm job, as in `job 7001 on node1, 2h10m left`. Return "" if it has none."""
    slurm = run.slurm
    if not slurm:
        return ""
    text = f"job {slurm.id}"
    if slurm.node:
        text += f" on {slurm.node}"
    if slurm.state == "RUNNING":
        seconds_left = slurm.seconds_left(now)
        if seconds_left is not None:
            text += f", {duration(seconds_left)} left"
    elif not slurm.is_queued:
        text += f", {slurm.state}"
    elif slurm.reason:
        text += f", waiting: {slurm.reason}"
    return text


def headline(concern: Concern) -> str:
    """State a finding or a diagnosis in one line. A diagnosis says how sure it is, and when it began."""
    if isinstance(concern, Finding):
        return concern.message
    doubt = "likely, " if concern.certainty is Certainty.LIKELY else ""
    return f"{concern.message} ({doubt}{onset_text(concern)})"


def onset_text(diagnosis: Diagnosis) -> str:
    return "from the start" if diagnosis.is_from_the_start else f"since step {diagnosis.step}"


def span_text(finding: Finding) -> str:
    """Give a finding's steps and whether it is still active, as in `steps 40-52, recovered`."""
    steps = step_range(finding.start_step, finding.end_step)
    if not finding.metric:
        return steps  # A finding about the job, such as its death, does not recover.
    status = "active" if finding.active else "recovered"
    return f"{steps}, {status}"


def skipped_lines(health: Health, name_of: Callable[[Kind], str]) -> list[str]:
    """List the checks that were skipped, in one line for each reason."""
    lines = []
    for kinds in grouped_by(health.skipped.get, health.skipped):
        names = ", ".join(map(name_of, kinds))
        reason = health.skipped[kinds[0]]
        lines.append(f"{names} ({reason})")
    return lines


def guesses_text(run: Run) -> str:
    """Say which of a run's metrics got their roles by a guess. Return "" if none did."""
    roles = run.roles
    guesses = []
    for role, metric in roles.names.items():
        if metric in roles.guessed:
            guesses.append(f"{metric} as {role.name.lower()}")
    for metric in roles.components.values():
        if metric in roles.guessed:
            guesses.append(f"{metric} as component")
    for metric in roles.validation.values():
        if metric in roles.guessed and not roles.role_of(metric):
            guesses.append(f"{metric} as validation")
    if not guesses:
        return ""
    return f"{', '.join(guesses)}. To correct this, set [roles] in config.toml."


def sampling_text(run: Run) -> str:
    """Say that the checks saw only some of a run's samples. Return "" if they saw them all."""
    summary = run.samples
    if not summary or not summary.is_sampled:
        return ""
    return f"the text was judged from {count(summary.texts_kept, 'sample')}, spread evenly over the steps"


def worst_trouble_text(runs: Sequence[Run], *, ignoring: Kind | None = None) -> str:
    """Name the worst diagnosis or finding of some runs, or say that one was not assessed. Return "" if fine.

    `ignoring` is a kind of finding that the caller shows in another way.
    """
    alarms = [alarm for run in runs for alarm in run.health.alarms]
    alarms = [alarm for alarm in alarms if ignoring is None or alarm.name != ignoring.value]
    if not alarms:
        return "not assessed" if any(run.health.unassessed for run in runs) else ""
    worst = max(alarms, key=lambda alarm: alarm.severity)
    return f"{worst.severity.label}: {alarm_title(worst, runs)}"


def alarm_title(alarm: Concern, runs: Sequence[Run]) -> str:
    """Name an alarm of some runs. Say so if it is only likely, or if only some of the runs have it."""
    remarks = []
    if isinstance(alarm, Diagnosis) and alarm.certainty is Certainty.LIKELY:
        remarks.append("likely")
    affected = [run for run in runs if any(other.name == alarm.name for other in run.health.alarms)]
    if len(affected) < len(runs):
        remarks.append(f"{len(affected)} of {len(runs)}")
    return f"{alarm.title} ({', '.join(remarks)})" if remarks else alarm.title
